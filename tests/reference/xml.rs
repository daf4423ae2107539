//! XML by `quick-xml`, with `roxmltree` as the judge of what is well-formed.

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};
use recordmill::{Format, Profile};
use serde_json::{Map, Value};

use super::read_every_way;

#[derive(Default)]
struct Element {
    name: String,
    members: Map<String, Value>,
    has_children: bool,
    /// The texts before, between and after its children, each with whether it is only layout.
    texts: Vec<(String, bool)>,
}

impl Element {
    fn add_text(&mut self, text: &str, may_be_layout: bool) {
        let (own, is_layout) = self.texts.last_mut().unwrap();
        *own += text;
        *is_layout &=
            text.is_empty() || may_be_layout && text.chars().all(|c| " \t\r\n".contains(c));
    }

    fn add_child(&mut self, name: String, value: Value) {
        match self.members.get_mut(&name) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = vec![first.take(), value].into(),
            None => _ = self.members.insert(name, value),
        }
        self.has_children = true;
        self.texts.push((String::new(), true));
    }

    fn into_value(mut self) -> Value {
        let kept =
            self.texts.into_iter().filter(|(_, is_layout)| !(*is_layout && self.has_children));
        let text =
            Some(kept.map(|(text, _)| text).collect::<String>()).filter(|text| !text.is_empty());
        if self.members.is_empty() {
            return text.into();
        }
        self.members.extend(text.map(|text| ("#text".into(), text.into())));
        self.members.into()
    }
}

/// The outermost elements named `each`, or the root. Nothing if the text is malformed.
fn records(text: &str, each: Option<&str>) -> Option<Vec<Value>> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut records) = (Vec::<Element>::new(), Vec::new());
    loop {
        match (reader.read_event().ok()?, open.last_mut()) {
            (Event::Eof, _) => return open.is_empty().then_some(records),
            (Event::Start(tag), _) => {
                let name = tag.name().0;
                if open.is_empty() && each.is_some_and(|each| name.rsplit(':').next() != Some(each))
                {
                    continue;
                }
                let mut element = Element {
                    name: name.into(),
                    texts: vec![(String::new(), true)],
                    ..Element::default()
                };
                for attribute in tag.attributes() {
                    let attribute = attribute.ok()?;
                    let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
                    element.members.insert(format!("@{}", attribute.key.0), value.into());
                }
                open.push(element);
            }
            (Event::End(_), Some(_)) => {
                let element = open.pop()?;
                match open.last_mut() {
                    Some(parent) => parent.add_child(element.name.clone(), element.into_value()),
                    None => records.push(element.into_value()),
                }
            }
            (Event::Text(text), Some(element)) => element.add_text(&text.xml10_content(), true),
            (Event::CData(text), Some(element)) => element.add_text(&text.xml10_content(), false),
            (Event::GeneralRef(name), Some(element)) => match name.resolve_char_ref().ok()? {
                Some(character) => element.add_text(&character.to_string(), false),
                None => element.add_text(resolve_xml_entity(&name)?, false),
            },
            _ => {}
        }
    }
}

pub fn check(text: &str, each: Option<&str>, windows: &[usize]) {
    let profile = Profile::new().format(Format::Xml).encoding("utf-8").unwrap();
    let profile = each.into_iter().fold(profile, Profile::each);
    let outcome = read_every_way(text.as_bytes(), &profile, windows).unwrap();
    // The references know no declared entities, and `serde_json` no deep values.
    if text.contains("<!DOCTYPE")
        || text.matches('<').count() > 100 && text.matches("</").count() < 50
    {
        return;
    }
    match records(text, each) {
        Some(expected) if outcome.report.succeeded() => assert_eq!(outcome.records(), expected),
        Some(_) => {
            assert!(roxmltree::Document::parse(text).is_err(), "{:?}", outcome.report.diagnostics)
        }
        // What stands in no record is not checked in full.
        None => assert!(
            !outcome.report.succeeded() || each.is_some() || text.contains("<?"),
            "a fault passed in silence"
        ),
    }
}
