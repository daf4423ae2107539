//! Schemas for EDIFACT and X12: the loops of a message, and the elements of its segments.

mod dates;
mod elements;
mod fast_checks;
mod file;
mod levels;
mod replay;
mod rules;
mod structure;
mod values;
mod walker;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use recordmill_core::Format;

use crate::edi::ElementPosition;
pub use elements::ElementChecker;
pub use fast_checks::FastCheck;
pub use file::{SchemaLoader, is_schema};
pub use levels::{MAX_LEVELS, is_detail, is_level, level_id};
pub use replay::{LoopFinder, SegmentFields};
use rules::SyntaxRule;
pub use values::ValueSyntax;
pub use walker::{LoopWalker, SegmentPlace, StructureFault};

/// Where `--each` names a loop, the framer gives each segment that opens one this key. Cutting the
/// message into its loops takes the key out again.
pub const NAMED_LOOP_KEY: &[u8] = b"#";
/// The framer gives this key to a level that has yet to be moved under its parent. Moving it takes
/// the key out again.
pub const DETACHED_KEY: &[u8] = b"^";

/// A tag in one number.
#[inline(always)]
pub fn pack_tag(text: &[u8]) -> u32 {
    match *text {
        [a, b, c] => u32::from_be_bytes([0, a, b, c]),
        [a, b] => u32::from_be_bytes([0, 0, a, b]),
        _ => 0,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataType {
    Any,
    Letters,
    Number,
    Integer,
    Date,
    Time,
}

/// A simple element, or a component.
#[derive(Clone)]
pub struct FieldSchema {
    pub id: String,
    pub name: String,
    pub required: bool,
    pub unused: bool,
    pub data_type: DataType,
    pub min: usize,
    pub max: usize,
    pub codes: Option<Arc<HashSet<Box<[u8]>, foldhash::fast::RandomState>>>,
    pub pattern: Option<regex::bytes::Regex>,
    /// Where the code of its date format stands.
    pub dated_by: Option<ElementPosition>,
}

pub struct ElementSchema {
    pub whole: FieldSchema,
    pub repeats: usize,
    /// Empty if it is simple.
    pub components: Vec<FieldSchema>,
    /// A bit for each required component.
    pub required: u64,
}

#[derive(Default)]
pub struct SegmentSchema {
    pub tag: String,
    pub name: String,
    pub elements: Vec<ElementSchema>,
    /// A bit for each required element.
    pub required: u128,
    rules: Vec<SyntaxRule>,
    /// Whether it may have further elements, of which nothing is known.
    pub is_open: bool,
    /// The field whose codes tell it from others with its tag.
    pub qualifier: Option<ElementPosition>,
    /// For each element times 16, plus its component.
    pub fast_checks: Vec<FastCheck>,
}

impl SegmentSchema {
    #[inline(always)]
    fn element(&self, number: usize) -> Option<&ElementSchema> {
        self.elements.get(number.wrapping_sub(1))
    }

    /// Whether those elements may stand together that have a bit in `filled`.
    #[inline(always)]
    pub fn accepts_elements(&self, filled: u128) -> bool {
        self.required & !filled == 0
            && self.rules.iter().all(|rule| rule.violation(filled).is_none())
    }

    pub fn field(&self, position: ElementPosition) -> Option<&FieldSchema> {
        let element = self.elements.get(position.element.checked_sub(1)?)?;
        if element.components.is_empty() {
            Some(&element.whole).filter(|_| position.component == 0)
        } else {
            element.components.get(position.component)
        }
    }
}

/// A segment's place in a message. With children it opens a loop.
pub struct StructureNode {
    pub tag: u32,
    /// Its number among the segments of all schemas.
    pub segment: usize,
    pub loop_name: String,
    pub required: bool,
    pub unused: bool,
    pub max: u32,
    pub children: Vec<usize>,
    /// Each has a bit for some of its children: the required ones, and for each of the message's tags those that have it.
    pub required_children: u128,
    pub children_by_tag: Vec<u128>,
    /// Neighbours with one tag may come in any order. This is the first of those round it.
    pub run_start: u8,
    /// Whether it opens a line item, a claim or a level.
    pub is_detail: bool,
}

pub const MOST_CHILDREN: usize = u128::BITS as usize;

pub struct MessageSchema {
    pub format: Format,
    pub kind: String,
    /// Empty if it is for all.
    pub versions: Vec<String>,
    /// The first stands for the message itself.
    pub nodes: Vec<StructureNode>,
    /// A number for each tag.
    pub tags: foldhash::HashMap<u32, usize>,
    /// The tag of its levels, which name their own parent.
    pub level_tag: Option<u32>,
}

impl MessageSchema {
    /// Whether a segment has this tag, or a loop this name, in any case.
    pub fn has_tag_or_loop(&self, name: &str) -> bool {
        let tag = pack_tag(name.as_bytes());
        tag != 0 && self.tags.contains_key(&tag)
            || self.loop_names().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn loop_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| node.loop_name.as_str()).filter(|name| !name.is_empty())
    }

    /// The tags that can stand, at any depth, in a loop that `tag` opens. It is empty if it opens none.
    pub fn tags_inside(&self, tag: u32) -> Vec<u32> {
        let openers = self.nodes[1..].iter().filter(|node| node.tag == tag);
        let mut pending: Vec<usize> = openers.flat_map(|node| node.children.clone()).collect();
        let mut tags = Vec::new();
        while let Some(node) = pending.pop() {
            tags.push(self.nodes[node].tag);
            pending.extend(&self.nodes[node].children);
        }
        tags
    }
}

#[derive(Default)]
pub struct Schemas {
    pub messages: Vec<MessageSchema>,
    pub segments: Vec<SegmentSchema>,
}

impl Schemas {
    /// The names of the loops in all messages of one standard.
    pub fn loop_names(&self, format: Format) -> impl Iterator<Item = &str> {
        let own = self.messages.iter().filter(move |message| message.format == format);
        own.flat_map(MessageSchema::loop_names)
    }

    /// One for the very version wins over one for its start, and that over one for all.
    pub fn find(&self, format: Format, kind: &str, version: &str) -> Option<usize> {
        let fit = |message: &MessageSchema| match message
            .versions
            .iter()
            .filter(|own| {
                version.starts_with(*own)
                    || own.len() > 6 && version.len() > 6 && own.starts_with(version)
            })
            .map(String::len)
            .max()
        {
            None if !message.versions.is_empty() => None,
            len => Some((message.versions.iter().any(|own| own == version), len)),
        };
        let own = self
            .messages
            .iter()
            .enumerate()
            .filter(|(_, message)| message.format == format && message.kind == kind);
        own.filter_map(|(index, message)| Some((fit(message)?, index)))
            .max()
            .map(|(_, index)| index)
    }

    /// The headers and trailers, which every message has.
    pub fn service(tag: &[u8]) -> Option<&'static SegmentSchema> {
        static SERVICE: LazyLock<Vec<SegmentSchema>> =
            LazyLock::new(|| SchemaLoader::service().unwrap_or_default());
        SERVICE.iter().find(|segment| segment.tag.as_bytes() == tag)
    }
}
