//! Which elements hold structure, and what a schema asks of the others.
//!
//! Each line of the two lists has a tag, and then its elements that stay:
//!
//! | Entry | Stands for |
//! |---|---|
//! | `01`, `01_3` | A code of up to three characters, in an element or a component |
//! | `02:1` | A code of up to this length |
//! | `06-24` | The same, in every second element |
//! | `01a` | A code of letters alone, where a diagnosis may stand by mistake |
//! | `01#` | A count, a length or a line's number |
//! | `08v` | A version of X12 |

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use recordmill_definitions::edi::{ElementPosition, Standard};
use recordmill_definitions::schema::{CodeList, FieldSchema, Schemas, pack_tag};
use regex::bytes::Regex;

pub const USUAL_CODE_LEN: usize = 3;
/// Tags of X12 without an entry in its list. Those that are also names or words are left out.
const OTHER_X12_TAGS: &str = include_str!("other_x12_tags.txt");

#[derive(Clone, Copy)]
pub enum Structure {
    Code { max_len: usize },
    Letters,
    Count,
    Version,
}

/// The codes and patterns that any of the schemas has for one element.
#[derive(Default)]
pub struct Restrictions {
    lists: Vec<CodeList>,
    patterns: Vec<Regex>,
}

impl Restrictions {
    /// Whether the value is in each list, and fits each pattern.
    pub fn outcomes(&self, value: &[u8]) -> impl Iterator<Item = bool> {
        let in_lists = self.lists.iter().map(|list| list.contains(value));
        in_lists.chain(self.patterns.iter().map(|pattern| pattern.is_match(value)))
    }

    pub fn lists(&self, value: &[u8]) -> bool {
        self.lists.iter().any(|list| list.contains(value))
    }

    fn add(&mut self, field: &FieldSchema) {
        if let Some(list) = &field.codes
            && !self.lists.iter().any(|known| Arc::ptr_eq(known, list) || known == list)
        {
            self.lists.push(list.clone());
        }
        if let Some(pattern) = &field.pattern
            && self.patterns.iter().all(|known| known.as_str() != pattern.as_str())
        {
            self.patterns.push(pattern.clone());
        }
    }
}

/// A packed tag, an element, and a component from 0.
pub type ElementId = (u32, usize, usize);

pub fn element_id(tag: &[u8], position: ElementPosition) -> ElementId {
    (pack_tag(tag), position.element, position.component)
}

#[derive(Default)]
pub struct KnownElements {
    tags: HashSet<u32>,
    pub structure: HashMap<ElementId, Structure>,
    pub restrictions: HashMap<ElementId, Restrictions>,
}

impl KnownElements {
    pub fn new(standard: &Standard, schemas: Option<&Schemas>) -> Self {
        let list = if standard.is_x12() {
            include_str!("x12_codes.txt")
        } else {
            include_str!("edifact_codes.txt")
        };
        let mut known = Self::default();
        for line in list.lines() {
            let (tag, entries) = line.split_once(' ').unwrap_or((line, ""));
            known.tags.insert(pack_tag(tag.as_bytes()));
            for entry in entries.split_whitespace() {
                known.add_entry(tag.as_bytes(), entry);
            }
        }
        if standard.is_x12() {
            let tags = OTHER_X12_TAGS.split_whitespace();
            known.tags.extend(tags.map(|tag| pack_tag(tag.as_bytes())));
        }
        for segment in schemas.iter().flat_map(|schemas| &schemas.segments) {
            let tag = pack_tag(segment.tag.as_bytes());
            known.tags.insert(tag);
            for (element, definition) in (1..).zip(&segment.elements) {
                let fields =
                    [(0, &definition.whole)].into_iter().chain((0..).zip(&definition.components));
                for (component, field) in
                    fields.filter(|(_, field)| field.codes.is_some() || field.pattern.is_some())
                {
                    known.restrictions.entry((tag, element, component)).or_default().add(field);
                }
            }
        }
        known
    }

    fn add_entry(&mut self, tag: &[u8], entry: &str) -> Option<()> {
        let (places, suffix) =
            entry.split_at(entry.find([':', 'a', '#', 'v']).unwrap_or(entry.len()));
        let structure = match suffix {
            "" => Structure::Code { max_len: USUAL_CODE_LEN },
            "a" => Structure::Letters,
            "#" => Structure::Count,
            "v" => Structure::Version,
            _ => Structure::Code { max_len: suffix[1..].parse().ok()? },
        };
        let (first, last) = places.split_once('-').unwrap_or((places, places));
        let first = ElementPosition::parse(first.as_bytes())?;
        let last = ElementPosition::parse(last.as_bytes())?;
        for element in (first.element..=last.element).step_by(2) {
            self.structure.insert(element_id(tag, ElementPosition { element, ..first }), structure);
        }
        Some(())
    }

    pub fn has_tag(&self, tag: &[u8]) -> bool {
        (2..=3).contains(&tag.len()) && self.tags.contains(&pack_tag(&tag.to_ascii_uppercase()))
    }
}
