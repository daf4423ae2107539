//! A schema's own rules: each is a jq condition that a message, or each of its loops, must meet.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::levels::is_level;
use super::loader::SchemaError;
use super::message::{StructureNode, pack_tag};
use super::segment::{CodeList, SegmentSchema};

/// A `[[rule]]` as it is written.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSpec {
    /// A loop's name, or a tag such as `CLM/NM1[82]`. Without it, the rule is about the message.
    #[serde(rename = "loop")]
    pub loop_name: Option<String>,
    pub check: String,
    pub code: String,
    pub message: String,
}

pub struct BusinessRule {
    pub spec: RuleSpec,
    /// Where its loops begin. It is empty if the rule is about the message.
    pub places: Vec<LoopPlace>,
    /// The files for `lookup`, by name.
    pub tables: Arc<BTreeMap<String, PathBuf>>,
}

/// A kind of segment that opens a loop.
#[derive(Clone)]
pub struct LoopPlace {
    tag: u32,
    /// The tag of the loop around it, or 0 for the message. If absent, any will do.
    parent: Option<u32>,
    /// The key of a field, and the codes of which it must have one.
    qualifier: Option<(String, CodeList)>,
}

impl LoopPlace {
    /// `field` gives the segment's value under a key.
    pub fn fits<'v>(&self, tag: &[u8], parent: &[u8], field: impl Fn(&str) -> &'v [u8]) -> bool {
        self.tag == pack_tag(tag)
            && self.parent.is_none_or(|wanted| wanted == pack_tag(parent))
            && self.qualifier.as_ref().is_none_or(|(key, codes)| codes.contains(field(key)))
    }

    /// The places that a rule's `loop` stands for in a message of these nodes.
    pub(super) fn find(
        name: &str,
        nodes: &[StructureNode],
        segments: &[SegmentSchema],
    ) -> Result<Vec<Self>, SchemaError> {
        if let Some(place) = Self::of_tag(name, nodes) {
            return Ok(vec![place]);
        }
        let mut places = Vec::new();
        for parent in nodes {
            for node in parent.children.iter().map(|&child| &nodes[child]) {
                if node.loop_name.eq_ignore_ascii_case(name) {
                    places.push(Self::of_node(&segments[node.segment], parent.tag));
                }
            }
        }
        if places.is_empty() {
            return Err(SchemaError::NoSuchLoop(name.into()));
        }
        Ok(places)
    }

    fn of_node(segment: &SegmentSchema, parent: u32) -> Self {
        let tag = segment.tag.as_bytes();
        let qualifier = segment.qualifier.and_then(|position| {
            let codes = segment.field(position)?.codes.clone()?;
            Some((format!("{}{}", segment.tag, position.suffix()), codes))
        });
        // A level stands under the one that it names, wherever the schema has it.
        Self { tag: pack_tag(tag), parent: (!is_level(tag)).then_some(parent), qualifier }
    }

    /// Reads `TAG`, with a parent such as `CLM/` or `/` before it, and codes such as `[82|DN]` after it.
    fn of_tag(text: &str, nodes: &[StructureNode]) -> Option<Self> {
        let known_tag = |tag: &str| {
            let packed = pack_tag(tag.to_ascii_uppercase().as_bytes());
            nodes[1..].iter().any(|node| node.tag == packed).then_some(packed)
        };
        let (parent, own) = match text.split_once('/') {
            Some(("", own)) => (Some(0), own),
            Some((parent, own)) => (Some(known_tag(parent)?), own),
            None => (None, text),
        };
        let Some((tag, codes)) = own.split_once('[') else {
            return Some(Self { tag: known_tag(own)?, parent, qualifier: None });
        };
        let tag = tag.to_ascii_uppercase();
        let key = format!("{tag}{}", if tag == "HL" { "03" } else { "01" });
        let codes = codes
            .strip_suffix(']')?
            .split('|')
            .map(|code| code.trim().to_ascii_uppercase().into_bytes().into());
        let qualifier = Some((key, CodeList::new(codes.collect())));
        Some(Self { tag: known_tag(&tag)?, parent, qualifier })
    }
}
