//! Imports the XML Schema of one X12 or EDIFACT message, as BizTalk and Logic Apps have it.
//!
//! Loops, segments, composites and elements are all elements of the XML. Their annotations give
//! tags, names and rules.

mod segments;

use std::collections::HashMap;
use std::rc::Rc;

use roxmltree::NodeId;
use thiserror::Error;

use super::message::{
    ENVELOPE_TAGS, Group, Line, MAX_LOOP_DEPTH, MINIMUM_NOTE, Message, Standard, count,
};
use super::outcome::Notes;
use super::pattern::{Pattern, pattern};
use super::segment::{CodeList, Segment, Usage};
use crate::edi::is_tag;
use crate::xsd::{self, Content, Member, Order, XmlNode, Xsd, XsdError};

/// Loops that name each other several times could otherwise unfold without bound.
const MAX_PLACES: usize = 20_000;

/// `X12_00401_850`, `EFACT_D96A_ORDERS_EAN008` or `X12_997_Root`.
static ROOT_NAME: Pattern = pattern!(
    r"(?i)^(X12|EFACT|EDIFACT)_(?:(\d{5,}\w*?|[A-Z0-9][A-Z0-9.]{2,4})_)?(\d{3}|[A-Z]{6})(?:_(.*))?$"
);
static DIRECTORY: Pattern = pattern!(r"^([DS])\.?(\d\d[A-Z])$");
/// `TS837_2300_Loop` is the loop 2300 of a HIPAA guide.
static GUIDE_LOOP: Pattern = pattern!(r"^TS\d{3}\w*?_(\d{4}[A-Z]*)(?:\d*)_Loop\d*$");

#[derive(Debug, Error)]
pub(super) enum BizTalkError {
    #[error(transparent)]
    Xsd(#[from] XsdError),
    #[error(
        "it describes no EDI message or IDoc: it has no root element such as X12_00401_850 or \
         EFACT_D96A_ORDERS, and none with an IDOC"
    )]
    NoMessage,
    #[error("line {line}: `{name}` has no segments")]
    NoSegments { line: usize, name: String },
    #[error(
        "line {line}: `{name}` stands for a segment, but has no tag of two or three characters"
    )]
    NoTag { line: usize, name: String },
    #[error("line {line}: `{name}` has more than {max} parts, which a schema cannot hold")]
    TooManyParts { line: usize, name: String, max: usize },
}

pub(super) fn is_xsd(text: &str) -> bool {
    text.trim_start().starts_with('<') && text.contains("/2001/XMLSchema\"")
}

pub(super) fn read(text: &str, notes: &mut Notes) -> Result<Message, BizTalkError> {
    let document = xsd::parse(text)?;
    let xsd = Xsd::new(&document)?;
    let root = find_root(&xsd).ok_or(BizTalkError::NoMessage)?;
    let name = ROOT_NAME.captures(xsd::name(root)).ok_or(BizTalkError::NoMessage)?;
    let part = |index| name.get(index).map_or("", |part| part.as_str()).to_uppercase();
    let standard = if part(1) == "X12" { Standard::X12 } else { Standard::Edifact };

    let mut reader = MessageReader {
        xsd: &xsd,
        standard,
        notes,
        segments: HashMap::new(),
        code_lists: HashMap::new(),
        places: 0,
    };
    let content = xsd.content(root, &ENVELOPE_TAGS)?;
    let lines = reader.lines(&content, 0)?;
    if lines.is_empty() {
        return Err(BizTalkError::NoSegments { line: xsd::line(root), name: name[0].into() });
    }
    let versions = match standard {
        Standard::X12 => x12_versions(&xsd, &content, part(2), &part(4))?,
        Standard::Edifact => edifact_versions(&part(2)),
    };
    let guide = if part(4) == "ROOT" { String::new() } else { part(4) };
    Ok(Message { standard, message_type: part(3), versions, guide, lines })
}

/// The element that the schema names as its root, or else the first that is named like one.
fn find_root<'a>(xsd: &Xsd<'a>) -> Option<XmlNode<'a>> {
    let stated = xsd.root.descendants().find_map(|node| node.attribute("root_reference"));
    let mut roots = xsd.elements();
    roots.retain(|element| ROOT_NAME.is_match(xsd::name(*element)));
    let named = roots.iter().find(|element| Some(xsd::name(**element)) == stated);
    named.or(roots.first()).copied()
}

/// A HIPAA guide names itself in the codes of ST03. Any other schema is for a whole release.
fn x12_versions<'a>(
    xsd: &Xsd<'a>,
    message: &Content<'a>,
    release: String,
    suffix: &str,
) -> Result<Vec<String>, XsdError> {
    if let Some(header) = message.members.iter().find(|member| member.name == "ST")
        && let Some(guide) = xsd.content(header.declaration, &[])?.members.get(2)
    {
        let codes = xsd.facets(guide.declaration)?.values;
        if !codes.is_empty() {
            return Ok(codes.into_iter().map(String::from).collect());
        }
    }
    // Release 4010 has no ST03, and its three claims differ only in their suffix.
    let version = match (release.as_str(), suffix) {
        ("", _) => return Ok(Vec::new()),
        ("00401", "I") => "004010X096".into(),
        ("00401", "D") => "004010X097".into(),
        ("00401", "P") => "004010X098".into(),
        _ => release,
    };
    Ok(vec![version])
}

/// A service message has the version of the syntax in place of a directory, and fits all.
fn edifact_versions(written: &str) -> Vec<String> {
    match DIRECTORY.captures(written) {
        Some(parts) => vec![format!("{}.{}", &parts[1], &parts[2])],
        None => Vec::new(),
    }
}

struct MessageReader<'a, 'b> {
    xsd: &'b Xsd<'a>,
    standard: Standard,
    notes: &'b mut Notes,
    /// The definition of each declaration so far.
    segments: HashMap<NodeId, Rc<Segment>>,
    /// The codes of each named type so far.
    code_lists: HashMap<&'a str, Option<CodeList>>,
    places: usize,
}

impl<'a> MessageReader<'a, '_> {
    fn lines(&mut self, content: &Content<'a>, depth: usize) -> Result<Vec<Line>, BizTalkError> {
        let mut lines = Vec::new();
        for &member in &content.members {
            self.places += 1;
            if depth > MAX_LOOP_DEPTH || self.places > MAX_PLACES {
                return Err(xsd::circular(member.place).into());
            }
            if ENVELOPE_TAGS.contains(&member.name) {
                continue;
            }
            if member.min > 1 {
                self.notes.add(member.name, MINIMUM_NOTE);
            }
            let inner = self.xsd.content(member.declaration, &[])?;
            if self.is_segment(member, &inner)? {
                lines.push(self.segment_line(member, &inner)?);
            } else {
                self.add_group(member, &inner, depth, &mut lines)?;
            }
        }
        Ok(lines)
    }

    /// A segment has a tag, or holds an element of text or a composite that is named after it.
    fn is_segment(&self, member: Member<'a>, content: &Content<'a>) -> Result<bool, XsdError> {
        if member.name.contains("Loop") {
            return Ok(false);
        }
        if annotation(member, "tag_name").is_some() {
            return Ok(true);
        }
        for part in &content.members {
            let is_text = self.xsd.content(part.declaration, &[])?.members.is_empty();
            if is_text || is_tag(member.name) && part.name.starts_with(member.name) {
                return Ok(true);
            }
        }
        Ok(content.members.is_empty())
    }

    fn segment_line(
        &mut self,
        member: Member<'a>,
        content: &Content<'a>,
    ) -> Result<Line, BizTalkError> {
        // A second definition of REF is named REF_2, sometimes in `tag_name` too.
        let written = annotation(member, "tag_name").unwrap_or(member.name);
        let tag = written.split('_').next().unwrap_or_default();
        if !is_tag(tag) {
            return Err(BizTalkError::NoTag {
                line: xsd::line(member.place),
                name: member.name.into(),
            });
        }
        let id = member.declaration.id();
        if !self.segments.contains_key(&id) {
            let segment = self.segment(member, content)?;
            self.segments.insert(id, Rc::new(segment));
        }
        Ok(Line {
            tag: tag.into(),
            segment: self.segments.get(&id).cloned(),
            usage: usage(member),
            max: count(member.max),
            loop_name: String::new(),
            children: Vec::new(),
        })
    }

    fn add_group(
        &mut self,
        member: Member<'a>,
        content: &Content<'a>,
        depth: usize,
        lines: &mut Vec<Line>,
    ) -> Result<(), BizTalkError> {
        let members = self.lines(content, depth + 1)?;
        // Neighbours with one tag may come in any order anyway.
        let has_one_tag = members.iter().all(|line| line.tag == members[0].tag);
        if content.order == Order::Intricate || content.order == Order::Any && !has_one_tag {
            let remark = "a choice or a free order of segments is kept as a plain sequence";
            self.notes.add(member.name, remark);
        }
        let name =
            GUIDE_LOOP.captures(member.name).map_or(member.name.into(), |parts| parts[1].into());
        let group = Group { name, usage: usage(member), max: count(member.max), members };
        if content.order == Order::Any || member.name.contains("SubLoop") {
            group.add_members(lines, self.notes);
        } else {
            group.add_as_loop(lines, self.notes);
        }
        Ok(())
    }
}

fn usage(member: Member<'_>) -> Usage {
    if member.max == 0 || annotation(member, "Used") == Some("No") {
        return Usage::Unused;
    }
    Usage::of_min(member.min)
}

/// The `recordInfo` or `fieldInfo` of an element.
fn info<'a>(element: XmlNode<'a>) -> Option<XmlNode<'a>> {
    let holder = xsd::child(xsd::child(element, "annotation")?, "appinfo")?;
    xsd::child(holder, "recordInfo").or_else(|| xsd::child(holder, "fieldInfo"))
}

/// An attribute of a member's annotation, where it is used or else where it is declared.
fn annotation<'a>(member: Member<'a>, attribute: &str) -> Option<&'a str> {
    let of = |element| info(element)?.attribute(attribute);
    of(member.place).or_else(|| of(member.declaration))
}
