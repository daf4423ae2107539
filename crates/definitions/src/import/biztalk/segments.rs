//! Reads a segment of BizTalk's XML Schema, with its elements and rules.

use regex::Regex;

use super::{BizTalkError, MessageReader, annotation, info, usage};
use crate::import::message::{COMPONENT_RULES_NOTE, count};
use crate::import::segment::{self, Element, MAX_COMPONENTS, MAX_ELEMENTS, Segment, code_list};
use crate::xsd::{self, Content, Facets, Member, Order, XmlNode};

impl<'a> MessageReader<'a, '_> {
    pub(super) fn segment(
        &mut self,
        member: Member<'a>,
        content: &Content<'a>,
    ) -> Result<Segment, BizTalkError> {
        self.check_parts(member, content, MAX_ELEMENTS)?;
        let mut segment = Segment { name: title(member).into(), ..Segment::default() };
        for &part in &content.members {
            segment.elements.push(self.element(part)?);
        }
        for written in rules(member) {
            match rule(written, &content.members) {
                Some(rule) => segment.rules.push(rule),
                None => self.notes.add(
                    member.name,
                    "a rule of an unknown kind, or about an element that is not there, is not kept",
                ),
            }
        }
        Ok(segment)
    }

    fn check_parts(
        &mut self,
        member: Member<'a>,
        content: &Content<'a>,
        max: usize,
    ) -> Result<(), BizTalkError> {
        if content.order != Order::Sequence {
            self.notes.add(member.name, "a choice of elements is kept as a plain sequence");
        }
        if content.members.len() <= max {
            return Ok(());
        }
        let line = xsd::line(member.declaration);
        Err(BizTalkError::TooManyParts { line, name: member.name.into(), max })
    }

    fn element(&mut self, member: Member<'a>) -> Result<Element, BizTalkError> {
        let content = self.xsd.content(member.declaration, &[])?;
        let mut element = self.simple_element(member)?;
        let repetitions = annotation(member, "max_repetitions").and_then(|text| text.parse().ok());
        element.repeats = count(repetitions.unwrap_or(member.max));
        self.check_parts(member, &content, MAX_COMPONENTS)?;
        for &part in &content.members {
            if !self.xsd.content(part.declaration, &[])?.members.is_empty() {
                return Err(xsd::circular(part.declaration).into());
            }
            element.components.push(self.simple_element(part)?);
        }
        if !rules(member).is_empty() {
            self.notes.add(member.name, COMPONENT_RULES_NOTE);
        }
        Ok(element)
    }

    fn simple_element(&mut self, member: Member<'a>) -> Result<Element, BizTalkError> {
        let facets = self.xsd.facets(member.declaration)?;
        // A title such as `Name_93` ends with the element's number.
        let title = title(member);
        let is_number =
            |id: &str| id.len() <= 4 && id.ends_with(|sign: char| sign.is_ascii_digit());
        let (name, id) =
            title.rsplit_once('_').filter(|(_, id)| is_number(id)).unwrap_or((title, ""));
        let data_type = data_type(&facets).or(annotation(member, "edi_datatype")).unwrap_or("AN");
        // BizTalk's patterns for dates and times describe their form in its XML.
        let has_pattern = !facets.patterns.is_empty() && !matches!(data_type, "DT" | "TM");
        let mut pattern = String::new();
        if has_pattern {
            pattern = format!("^(?:{})$", facets.patterns.join("|"));
            if Regex::new(&pattern).is_err() {
                self.notes.add(member.name, "a pattern in XML Schema's own syntax is not kept");
                pattern.clear();
            }
        }
        let format =
            segment::format(self.standard, data_type, facets.min_len.unwrap_or(0), facets.max_len);
        let codes = match member.declaration.attribute("type") {
            Some(name) => {
                self.code_lists.entry(name).or_insert_with(|| code_list(facets.values)).clone()
            }
            None => code_list(facets.values),
        };
        Ok(Element {
            id: id.into(),
            name: name.into(),
            usage: usage(member),
            format,
            codes,
            pattern,
            ..Element::default()
        })
    }
}

/// `N2` for a text that restricts `X12_N2`.
fn data_type<'a>(facets: &Facets<'a>) -> Option<&'a str> {
    let of = |name: &&'a str| name.strip_prefix("X12_").or(name.strip_prefix("EDIFACT_"));
    facets.type_names.iter().filter_map(of).find(|name| name.len() <= 2)
}

fn title<'a>(member: Member<'a>) -> &'a str {
    annotation(member, "notes")
        .or_else(|| xsd::documentation(member.declaration))
        .unwrap_or_default()
}

/// The rules stand at the declaration, and are often repeated where it is used.
fn rules<'a>(member: Member<'a>) -> Vec<XmlNode<'a>> {
    let of = |element| -> Vec<_> {
        let children = info(element).into_iter().flat_map(|info| info.children());
        children.filter(|child| xsd::kind(*child) == "Rule").collect()
    };
    let declared = of(member.declaration);
    if declared.is_empty() { of(member.place) } else { declared }
}

/// A rule's `qualifier` is its first element, and its subjects are the others.
fn rule(written: XmlNode<'_>, elements: &[Member<'_>]) -> Option<String> {
    let letter = match written.attribute("subjects")?.rsplit('_').next()? {
        "Paired" => 'P',
        "Required" => 'R',
        "Exclusion" => 'E',
        "Conditional" => 'C',
        "ListConditional" => 'L',
        _ => return None,
    };
    let subjects = written.children().filter_map(|subject| subject.attribute("name"));
    let qualifier = written.attribute("qualifier").filter(|name| !name.is_empty());
    let mut numbers = Vec::new();
    for name in qualifier.into_iter().chain(subjects) {
        numbers.push(element_index(name, elements)? + 1);
    }
    (numbers.len() > 1).then(|| segment::rule(letter, &numbers))
}

/// Rules do not always follow a renaming, such as of `C001` to `C001_4` or of `N402` to `N4_02`.
fn element_index(name: &str, elements: &[Member<'_>]) -> Option<usize> {
    let position =
        |is_it: &dyn Fn(&str) -> bool| elements.iter().position(|element| is_it(element.name));
    position(&|own| own == name)
        .or_else(|| position(&|own| own.replace('_', "") == name))
        .or_else(|| position(&|own| own.split('_').next() == name.split('_').next()))
}
