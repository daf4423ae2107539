//! The structure of a message, and the set of all schemas that are loaded.

use std::path::PathBuf;

use recordmill_core::Format;

use super::business_rules::BusinessRule;
use super::segment::SegmentSchema;

/// A loop's members are kept as bits of a `u128`.
pub(super) const MAX_CHILDREN: usize = u128::BITS as usize;

/// An X12 version such as `005010` has this length. The name of a guide follows it.
const X12_VERSION_LEN: usize = 6;

/// A tag of two or three characters as one number. Any other text gives 0.
#[inline(always)]
pub fn pack_tag(text: &[u8]) -> u32 {
    match *text {
        [a, b, c] => u32::from_be_bytes([0, a, b, c]),
        [a, b] => u32::from_be_bytes([0, 0, a, b]),
        _ => 0,
    }
}

/// A segment's place in a message. A node with children opens a loop.
#[derive(Default)]
pub struct StructureNode {
    /// As [`pack_tag`] gives it.
    pub tag: u32,
    /// The index of its definition in [`Schemas::segments`].
    pub segment: usize,
    /// Its tag, and after a dot which variant of it.
    pub(super) key: String,
    /// It is empty if the schema gives none.
    pub(super) loop_name: String,
    pub(super) required: bool,
    /// Whether the guide forbids it.
    pub(super) unused: bool,
    /// How often it may stand in one pass of the loop around it.
    pub(super) max: u32,
    pub(super) children: Vec<usize>,
    /// A bit for the position of each required child.
    pub(super) required_children: u128,
    /// By the numbers of [`MessageSchema::tags`], a bit for each child with that tag.
    pub(super) children_by_tag: Vec<u128>,
    /// A bit for each child with the [tag of a level](MessageSchema::level_tag).
    pub(super) level_children: u128,
    /// Neighbours with one tag may come in any order. This is the position of the first of them.
    pub(super) run_start: u8,
    /// Whether it opens a line item, a claim or a level.
    pub(super) is_detail: bool,
}

pub struct MessageSchema {
    /// The file that it was loaded from. A bundled schema has none.
    pub file: Option<PathBuf>,
    pub format: Format,
    /// Such as `ORDERS` or `850`.
    pub(super) message_type: String,
    /// It is empty if the schema is for all versions.
    pub(super) versions: Vec<String>,
    /// The first node stands for the message itself.
    pub nodes: Vec<StructureNode>,
    /// A small number for each packed tag.
    pub tags: foldhash::HashMap<u32, usize>,
    /// The packed tag of its levels, which name their own parent.
    pub level_tag: Option<u32>,
    pub rules: Vec<BusinessRule>,
}

/// How well a schema fits a message's version. A greater one fits better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VersionFit {
    is_exact: bool,
    /// The length of the schema's longest version that fits. A schema for all has none.
    len: Option<usize>,
}

impl MessageSchema {
    /// Whether a segment has this tag, or a loop has this name in upper or lower case.
    pub fn has_tag_or_loop(&self, name: &str) -> bool {
        let tag = pack_tag(name.as_bytes());
        tag != 0 && self.tags.contains_key(&tag)
            || self.loop_names().any(|known| known.eq_ignore_ascii_case(name))
    }

    pub fn loop_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| node.loop_name.as_str()).filter(|name| !name.is_empty())
    }

    /// The tags that can stand, at any depth, in a loop that `tag` opens. It is empty if `tag`
    /// opens none.
    pub fn tags_inside(&self, tag: u32) -> Vec<u32> {
        let mut pending: Vec<usize> = Vec::new();
        for opener in self.nodes[1..].iter().filter(|node| node.tag == tag) {
            pending.extend(&opener.children);
        }
        let mut tags = Vec::new();
        while let Some(node) = pending.pop() {
            tags.push(self.nodes[node].tag);
            pending.extend(&self.nodes[node].children);
        }
        tags
    }

    fn version_fit(&self, version: &str) -> Option<VersionFit> {
        // A message may also name its guide without the suffix of the guide's addenda.
        let fits = |known: &&String| {
            version.starts_with(*known)
                || version.len() > X12_VERSION_LEN && known.starts_with(version)
        };
        let len = self.versions.iter().filter(fits).map(String::len).max();
        if len.is_none() && !self.versions.is_empty() {
            return None;
        }
        Some(VersionFit { is_exact: self.versions.iter().any(|known| known == version), len })
    }
}

/// Messages refer to their segments by index, so that they can share definitions.
#[derive(Default)]
pub struct Schemas {
    pub messages: Vec<MessageSchema>,
    pub segments: Vec<SegmentSchema>,
}

impl Schemas {
    /// Whether any schema for this type of message has the tag. Returns nothing if there is none.
    pub fn has_tag(&self, message_type: &str, tag: &str) -> Option<bool> {
        let mut messages =
            self.messages.iter().filter(|message| message.message_type == message_type).peekable();
        messages.peek()?;
        let tag = pack_tag(tag.as_bytes());
        Some(messages.any(|message| message.tags.contains_key(&tag)))
    }

    pub fn has_rules(&self) -> bool {
        self.messages.iter().any(|message| !message.rules.is_empty())
    }

    /// The names of the loops in all messages of one standard.
    pub fn loop_names(&self, format: Format) -> impl Iterator<Item = &str> {
        let messages = self.messages.iter().filter(move |message| message.format == format);
        messages.flat_map(MessageSchema::loop_names)
    }

    /// The index of the schema for a message.
    ///
    /// One for the very version wins over one for its start, and that over one for all versions.
    /// Among equals, the one that was loaded last wins.
    pub fn find(&self, format: Format, message_type: &str, version: &str) -> Option<usize> {
        let (_, index) = self
            .messages
            .iter()
            .enumerate()
            .filter(|(_, message)| message.format == format && message.message_type == message_type)
            .filter_map(|(index, message)| Some((message.version_fit(version)?, index)))
            .max()?;
        Some(index)
    }
}
