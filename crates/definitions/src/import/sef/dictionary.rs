//! Builds a segment's definition from the dictionary of a SEF file.
//!
//! A guide carries the whole standard, and uses little of it. So an entry is parsed only when a
//! message needs it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::SefError;
use super::codes::{CodeReader, ElementCodes, Place, places_in};
use super::parts::{Part, Parts};
use super::sections::{Entry, Sections};
use crate::import::message::{COMPONENT_RULES_NOTE, Standard};
use crate::import::outcome::Notes;
use crate::import::segment::{self, Element, MAX_COMPONENTS, Segment, Usage};

/// All sets of a whole release have under a million elements together. A short file could ask for
/// far more, so each element counts toward this, and a long list of codes as several.
const MAX_SIZE: usize = 3_000_000;

type Entries<'a> = HashMap<&'a str, &'a Entry>;

pub(super) struct Dictionary<'a> {
    standard: Standard,
    sections: &'a Sections,
    segments: Entries<'a>,
    composites: Entries<'a>,
    elements: Entries<'a>,
    codes: Entries<'a>,
    code_reader: CodeReader,
    parsed_codes: HashMap<&'a str, ElementCodes<'a>>,
    /// The elements with subsets of codes, each with a place at which it has been met.
    met_places: HashSet<(&'a str, String)>,
    /// The segments that need no definition, each as `set/ordinal`.
    skipped_segments: HashSet<String>,
    size: usize,
}

/// A segment at one place in a set.
pub(super) struct SegmentUse<'a> {
    pub line: usize,
    pub set: &'a str,
    pub ordinal: u32,
    pub tag: &'a str,
    pub mask: Option<u32>,
}

/// Of two entries with one key, the later counts.
fn by_key(entries: &[Entry]) -> Entries<'_> {
    entries.iter().map(|entry| (entry.key.as_str(), entry)).collect()
}

fn undefined(line: usize, key: &str, section: &'static str) -> SefError {
    SefError::Undefined { line, key: key.into(), section }
}

impl<'a> Dictionary<'a> {
    pub fn new(sections: &'a Sections, standard: Standard) -> Self {
        Self {
            standard,
            sections,
            segments: by_key(&sections.segments),
            composites: by_key(&sections.composites),
            elements: by_key(&sections.elements),
            codes: by_key(&sections.codes),
            code_reader: CodeReader::default(),
            parsed_codes: HashMap::new(),
            met_places: HashSet::new(),
            skipped_segments: HashSet::new(),
            size: 0,
        }
    }

    pub fn skip_segment(&mut self, set: &str, ordinal: u32) {
        self.skipped_segments.insert(format!("{set}/{ordinal}"));
    }

    /// Reports each subset of codes for a place in a set at which its element does not stand.
    pub fn note_stray_subsets(&self, notes: &mut Notes) {
        for entry in &self.sections.codes {
            for place in places_in(entry).filter(|place| !place.starts_with('/')) {
                let segment = place.split("///").next().unwrap_or_default();
                let is_met = self.met_places.contains(&(entry.key.as_str(), place.into()));
                if !is_met && !self.skipped_segments.contains(segment) {
                    let remark =
                        "a subset of codes is for a place without that element, and is not kept";
                    notes.add(&format!("line {}", entry.line), remark);
                }
            }
        }
    }

    pub fn segment(
        &mut self,
        used: &SegmentUse<'_>,
        notes: &mut Notes,
    ) -> Result<Rc<Segment>, SefError> {
        let SegmentUse { line, set, ordinal, tag, mask } = *used;
        let entry = *self.segments.get(tag).ok_or_else(|| undefined(line, tag, ".SEGS"))?;
        let written = Parts::parse(entry, notes)?;
        let mut elements = Vec::new();
        for (index, part) in written.masked(tag, mask, notes)?.iter().enumerate() {
            let place = Place { set, ordinal, tag, element: index + 1, component: None };
            elements.push(match self.composites.get(part.id) {
                Some(&composite) => self.composite(composite, part, place, notes)?,
                None => self.element(part, &place, written.line)?,
            });
        }
        let name = self.sections.segment_names.get(tag).cloned().unwrap_or_default();
        Ok(Rc::new(Segment { name, rules: written.rules, qualifier: None, elements }))
    }

    fn composite(
        &mut self,
        entry: &'a Entry,
        part: &Part<'_>,
        place: Place<'_>,
        notes: &mut Notes,
    ) -> Result<Element, SefError> {
        let mut composite = self.bare_element(part);
        let written = Parts::parse(entry, notes)?;
        if written.parts.len() > MAX_COMPONENTS {
            return Err(SefError::TooManyParts { line: entry.line, key: entry.key.clone() });
        }
        if !written.rules.is_empty() && part.usage != Usage::Unused {
            notes.add(part.id, COMPONENT_RULES_NOTE);
        }
        for (index, component) in written.masked(part.id, part.mask, notes)?.iter().enumerate() {
            let place = Place { component: Some((part.id, index + 1)), ..place };
            composite.components.push(self.element(component, &place, entry.line)?);
        }
        Ok(composite)
    }

    /// `line` is that of the segment or composite.
    fn element(
        &mut self,
        part: &Part<'_>,
        place: &Place<'_>,
        line: usize,
    ) -> Result<Element, SefError> {
        if self.size > MAX_SIZE {
            return Err(SefError::TooLarge { line });
        }
        self.size += 1;
        let spellings = place.spellings();
        let codes = self.codes.get_key_value(part.id).map(|(id, entry)| (*id, *entry));
        if let Some((id, entry)) = codes
            && entry.value.contains('%')
        {
            self.met_places.insert((id, spellings[0].clone()));
        }
        let mut element = self.bare_element(part);
        if part.usage == Usage::Unused {
            return Ok(element);
        }
        let entry =
            self.elements.get(part.id).ok_or_else(|| undefined(line, part.id, ".ELMS or .COMS"))?;
        let (data_type, min, max) = type_and_lengths(&entry.value).ok_or_else(|| {
            SefError::expected(entry.line, "a type and two lengths, such as AN,1,35", &entry.value)
        })?;
        let min = part.min_len.unwrap_or(min).into();
        let max = part.max_len.unwrap_or(max).into();
        element.format = segment::format(self.standard, data_type, min, Some(max));

        if let Some((id, entry)) = codes {
            if !self.parsed_codes.contains_key(id) {
                self.parsed_codes.insert(id, self.code_reader.read(entry)?);
            }
            element.codes = self.parsed_codes[id].at(&spellings);
            self.size += element.codes.as_ref().map_or(0, |codes| codes.len() / 1024);
        }
        Ok(element)
    }

    fn bare_element(&self, part: &Part<'_>) -> Element {
        Element {
            id: part.id.into(),
            name: self.sections.element_names.get(part.id).cloned().unwrap_or_default(),
            usage: part.usage,
            repeats: part.repeats,
            ..Element::default()
        }
    }
}

fn type_and_lengths(written: &str) -> Option<(&str, u32, u32)> {
    let mut items = written.split(',');
    Some((items.next()?, items.next()?.parse().ok()?, items.next()?.parse().ok()?))
}
