//! The fields of IDoc segments, and the segments' places in their basic types.

use std::collections::HashMap;

use recordmill_core::JsonLiteral;
use thiserror::Error;

use super::widths::{DATA_LEN, PREFIX_LEN};

/// Records use these keys themselves.
pub(super) const RESERVED_NAMES: [&str; 3] = ["tag", "segments", "data"];

/// The most characters that a segment's fields have together.
const MAX_WIDTH: usize = DATA_LEN - PREFIX_LEN;

/// Why a field cannot be added to a segment.
#[derive(Debug, Error)]
pub enum FieldError {
    #[error("{segment} has the field `{name}` twice; rename or remove one")]
    Repeated { segment: String, name: String },
    #[error("records use the name `{0}` themselves; write it in capitals")]
    Reserved(String),
    #[error("the field `{0}` has the width 0")]
    NoWidth(String),
    #[error(
        "with `{name}`, the fields of {segment} are wider than the {MAX_WIDTH} characters of a segment"
    )]
    TooWide { segment: String, name: String },
}

pub struct FieldDefinition {
    pub name: String,
    /// Its description.
    pub text: String,
    /// Its JSON key, with the comma before it.
    pub key: JsonLiteral,
    /// Its bounds in characters of the segment's payload. Fields are in order and do not overlap.
    pub start: usize,
    pub end: usize,
}

pub struct SegmentDefinition {
    /// Its name in flat files, such as `E2EDP01011`.
    pub name: String,
    /// Its name in XML, such as `E1EDP01`.
    pub segment_type: String,
    pub fields: Vec<FieldDefinition>,
}

impl SegmentDefinition {
    pub(super) fn width(&self) -> usize {
        self.fields.last().map_or(0, |last| last.end)
    }

    /// Adds a field that begins where the last one ends.
    pub(super) fn add_field(
        &mut self,
        name: &str,
        text: &str,
        width: u64,
    ) -> Result<(), FieldError> {
        let start = self.width();
        if RESERVED_NAMES.contains(&name) {
            return Err(FieldError::Reserved(name.into()));
        }
        if self.fields.iter().any(|field| field.name == name) {
            return Err(FieldError::Repeated { segment: self.name.clone(), name: name.into() });
        }
        if width == 0 {
            return Err(FieldError::NoWidth(name.into()));
        }
        if width > (MAX_WIDTH - start) as u64 {
            return Err(FieldError::TooWide { segment: self.name.clone(), name: name.into() });
        }
        self.fields.push(FieldDefinition {
            name: name.into(),
            text: text.into(),
            key: JsonLiteral::key(",", name, ""),
            start,
            end: start + width as usize,
        });
        Ok(())
    }
}

/// A segment's place in one basic type.
pub struct Placement {
    /// This and `parent` are indices in [`IdocDefinitions::segments`].
    pub segment: usize,
    pub parent: Option<usize>,
    /// Its hierarchy level, as data records state it.
    pub level: usize,
    /// How often it must and may stand under one parent.
    pub min: u64,
    pub max: u64,
}

/// A basic type such as `ORDERS05`, or an extension of one.
pub(super) struct BasicType {
    pub name: String,
    pub placements: Vec<Placement>,
}

#[derive(Default)]
pub struct IdocDefinitions {
    pub segments: Vec<SegmentDefinition>,
    /// The index of each segment, under its type and under each of its names.
    by_name: HashMap<Vec<u8>, usize>,
    pub(super) basic_types: Vec<BasicType>,
    /// The segments that a list has given no place, so that they may stand anywhere.
    pub unplaced: Vec<usize>,
}

impl IdocDefinitions {
    /// Finds a definition by its own name, by its type, or by the name of another version.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        if let Some(index) = self.find_by_name_or_type(name) {
            return Some(index);
        }
        let (stem, version) = name.split_last_chunk::<3>()?;
        if !version.iter().all(u8::is_ascii_digit) {
            return None;
        }
        self.find_by_name_or_type(stem)
    }

    /// A definition's name has a `2` where its type has a `1`.
    fn find_by_name_or_type(&self, name: &[u8]) -> Option<usize> {
        if let Some(&index) = self.by_name.get(name) {
            return Some(index);
        }
        // A namespace such as `/ABC/` stands before those two characters.
        let namespace_len =
            name.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let (namespace, name) = name.split_at(namespace_len);
        let segment_type = match name {
            [letter, b'2', rest @ ..] => [namespace, &[*letter, b'1'], rest].concat(),
            _ => Vec::new(),
        };
        self.by_name.get(&segment_type).copied()
    }

    /// The segments of a basic type or extension in their order. If only one type is defined, it
    /// serves for every name.
    pub fn placements(&self, type_name: &[u8]) -> &[Placement] {
        if let [only] = &self.basic_types[..] {
            return &only.placements;
        }
        let named = self.basic_types.iter().rfind(|known| known.name.as_bytes() == type_name);
        named.map_or(&[], |basic_type| &basic_type.placements)
    }

    /// Adds a segment, and returns its index. Of two versions of one segment the longer is kept,
    /// since it reads both.
    pub(super) fn define(&mut self, segment: SegmentDefinition) -> usize {
        let known = self.by_name.get(segment.segment_type.as_bytes()).copied();
        let index = known.unwrap_or(self.segments.len());
        self.by_name.insert(segment.name.clone().into(), index);
        self.by_name.insert(segment.segment_type.clone().into(), index);
        if known.is_none() {
            self.segments.push(segment);
        } else if segment.fields.len() >= self.segments[index].fields.len() {
            self.segments[index] = segment;
        }
        index
    }
}
