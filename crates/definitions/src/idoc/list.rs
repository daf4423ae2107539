//! Reads a plain list of segments: a row for each field, with `segment`, `field` and `width`.

use thiserror::Error;

use super::definitions::{BasicType, FieldError, IdocDefinitions, Placement, SegmentDefinition};
use super::widths::PREFIX_LEN;
use crate::sheet::{NAME_TITLES, START_TITLES, Sheet, SheetRow, WIDTH_TITLES, whole_number};

/// This is more than any of SAP's own types has.
const MAX_SEGMENTS: usize = 500;

const SEGMENT_TITLES: &[&str] = &[
    "segment",
    "segmenttype",
    "segmentname",
    "idocsegment",
    "segnam",
    "segtyp",
    "segmenttyp",
    "seg",
];
const PARENT_TITLES: &[&str] = &["parent", "parentsegment", "parseg"];
const TEXT_TITLES: &[&str] = &["description", "desc", "text", "shorttext", "beschreibung"];

#[derive(Debug, Error)]
pub enum SegmentListError {
    #[error("line {line}: `{name}` is no name of an IDoc segment, such as Z1BOX")]
    BadSegment { line: u64, name: String },
    #[error("line {line}: the row has a width, and no name of a field")]
    NoField { line: u64 },
    #[error("line {line}: the width of `{field}` is `{value}`; write a whole number")]
    BadWidth { line: u64, field: String, value: String },
    #[error("line {line}: {source}")]
    Field { line: u64, source: FieldError },
    #[error(
        "line {line}: `{field}` does not start where the field before it ends; list each field"
    )]
    Gap { line: u64, field: String },
    #[error("line {line}: the parents of `{name}` go round in a circle")]
    CircularParents { line: u64, name: String },
    #[error("line {line}: a list may have {MAX_SEGMENTS} segments")]
    TooManySegments { line: u64 },
    #[error("it lists no field under its header")]
    Empty,
}

pub(crate) struct SegmentList {
    pub(super) segments: Vec<ListedSegment>,
    /// Without a column of parents, a segment may stand anywhere.
    pub has_parents: bool,
}

pub(super) struct ListedSegment {
    pub definition: SegmentDefinition,
    /// The name of its parent, which is empty for a segment at the top.
    pub parent: String,
    line: u64,
    /// Where the next field must start, if the list has positions.
    next_start: Option<u32>,
}

#[derive(Default)]
struct Columns {
    segment: Option<usize>,
    field: Option<usize>,
    width: Option<usize>,
    start: Option<usize>,
    parent: Option<usize>,
    text: Option<usize>,
}

impl Columns {
    fn of(header: &SheetRow) -> Self {
        let field = header.column(NAME_TITLES);
        // `Position` often only numbers the fields, so it and the titles after it do not count.
        let start_titles = START_TITLES.split(|title| *title == "position").next();
        Self {
            segment: header.column(SEGMENT_TITLES),
            field,
            width: header.column(WIDTH_TITLES),
            start: header.column(start_titles.unwrap_or_default()),
            parent: header.column(PARENT_TITLES),
            text: header.column(TEXT_TITLES).filter(|text| Some(*text) != field),
        }
    }

    /// The columns of a list, and the index of its first row.
    fn find(sheet: &Sheet) -> Option<(Self, usize)> {
        if let Some(header) = sheet.find_header(is_header) {
            let columns = Self::of(&sheet.rows[header]);
            let mut rows = sheet.rows[header + 1..].iter();
            // A layout may call its kinds of record segments too.
            let is_layout = sheet.rows[header].column(START_TITLES).is_some()
                && !rows.any(|row| follows_sap_naming(row.cell(columns.segment)));
            return (!is_layout).then_some((columns, header + 1));
        }
        let first = sheet.rows.iter().position(|row| row.filled_cells().len() > 1)?;
        let [segment, _, width] = sheet.rows[first].filled_cells()[..] else { return None };
        let columns = Self { segment: Some(0), field: Some(1), width: Some(2), ..Self::default() };
        (follows_sap_naming(segment) && whole_number(width).is_some()).then_some((columns, first))
    }
}

fn is_header(row: &SheetRow) -> bool {
    let columns = Columns::of(row);
    columns.segment.is_some() && columns.field.is_some() && columns.width.is_some()
}

fn follows_sap_naming(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let has_prefix =
        name.starts_with(['Y', 'Z', '/']) || name.starts_with("E1") || name.starts_with("E2");
    has_prefix && name.len() >= 4 && is_segment_name(&name)
}

fn is_segment_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_/".contains(&byte);
    (1..=30).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// `Z1BOX` for the definition `Z2BOX000`. A type stays as it is.
fn type_of(name: &str) -> String {
    if name.get(1..2) != Some("2") {
        return name.into();
    }
    let mut rest = &name[2..];
    let final_digits = rest.bytes().rev().take_while(u8::is_ascii_digit).count();
    // An HR infotype, such as E2P0001, ends in four digits of its own.
    let is_infotype = rest.len() == 5 && final_digits == 4;
    if rest.len() > 4 && final_digits >= 3 && !is_infotype {
        rest = &rest[..rest.len() - 3];
    }
    format!("{}1{rest}", &name[..1])
}

impl SegmentList {
    pub fn has_header(sheet: &Sheet) -> bool {
        sheet.find_header(is_header).is_some()
    }

    /// Returns `None` if the sheet is no such list.
    pub fn read(sheet: &Sheet) -> Result<Option<Self>, SegmentListError> {
        let Some((columns, first)) = Columns::find(sheet) else { return Ok(None) };
        let mut list = Self { segments: Vec::new(), has_parents: columns.parent.is_some() };
        let mut name = String::new();
        for row in &sheet.rows[first..] {
            if is_header(row) || row.is_total() && row.cell(columns.field).is_empty() {
                continue;
            }
            // A segment may be named only in its first row, or in a row of its own.
            if !row.cell(columns.segment).is_empty() {
                name = row.cell(columns.segment).to_ascii_uppercase();
            }
            let has_field =
                !row.cell(columns.field).is_empty() || !row.cell(columns.width).is_empty();
            // The control record is the same in each IDoc.
            if has_field && !name.starts_with("EDI_DC") {
                list.add_row(&name, row, &columns)?;
            }
        }
        if list.segments.is_empty() {
            return Err(SegmentListError::Empty);
        }
        for segment in &list.segments {
            if list.depth(segment) > MAX_SEGMENTS {
                let name = segment.definition.name.clone();
                return Err(SegmentListError::CircularParents { line: segment.line, name });
            }
        }
        Ok(Some(list))
    }

    fn add_row(
        &mut self,
        name: &str,
        row: &SheetRow,
        columns: &Columns,
    ) -> Result<(), SegmentListError> {
        let line = row.line;
        let field = row.cell(columns.field);
        if field.is_empty() {
            return Err(SegmentListError::NoField { line });
        }
        let value = row.cell(columns.width);
        let Some(width) = whole_number(value) else {
            return Err(SegmentListError::BadWidth {
                line,
                field: field.into(),
                value: value.into(),
            });
        };
        let segment = self.segment_named(name, line)?;
        if segment.parent.is_empty() {
            segment.parent = row.cell(columns.parent).to_ascii_uppercase();
        }
        if let Some(start) = whole_number(row.cell(columns.start)) {
            if segment.next_start.is_some_and(|expected| expected != start) {
                return Err(SegmentListError::Gap { line, field: field.into() });
            }
            segment.next_start = Some(start.saturating_add(width));
        }
        let definition = &mut segment.definition;
        definition
            .add_field(field, row.cell(columns.text), width.into())
            .map_err(|source| SegmentListError::Field { line, source })?;
        // Some lists begin each segment with the data record's own fields, which end with HLEVEL.
        if field.eq_ignore_ascii_case("HLEVEL") && definition.width() == PREFIX_LEN {
            definition.fields.clear();
        }
        Ok(())
    }

    fn segment_named(
        &mut self,
        name: &str,
        line: u64,
    ) -> Result<&mut ListedSegment, SegmentListError> {
        let known = self.segments.iter().rposition(|segment| segment.definition.name == name);
        if known.is_none() {
            if !is_segment_name(name) {
                return Err(SegmentListError::BadSegment { line, name: name.into() });
            }
            if self.segments.len() >= MAX_SEGMENTS {
                return Err(SegmentListError::TooManySegments { line });
            }
            let definition = SegmentDefinition {
                name: name.into(),
                segment_type: type_of(name),
                fields: Vec::new(),
            };
            self.segments.push(ListedSegment {
                definition,
                parent: String::new(),
                line,
                next_start: None,
            });
        }
        let index = known.unwrap_or(self.segments.len() - 1);
        Ok(&mut self.segments[index])
    }

    /// How many listed segments stand above this one. In a circle it is above `MAX_SEGMENTS`.
    fn depth<'a>(&'a self, mut segment: &'a ListedSegment) -> usize {
        for depth in 0..=self.segments.len() {
            let parent_type = type_of(&segment.parent);
            let is_parent = |other: &&ListedSegment| other.definition.segment_type == parent_type;
            match self.segments.iter().find(is_parent) {
                Some(parent) => segment = parent,
                None => return depth,
            }
        }
        usize::MAX
    }
}

impl IdocDefinitions {
    /// Adds the segments of a list to each type that lacks them, so the types must come first.
    /// Where there is no type, the list's segments make up one.
    pub(crate) fn add_list(&mut self, mut list: SegmentList) {
        if self.basic_types.is_empty() {
            self.basic_types.push(BasicType { name: String::new(), placements: Vec::new() });
        }
        let depths: Vec<usize> = list.segments.iter().map(|segment| list.depth(segment)).collect();
        let mut listed = Vec::new();
        for segment in list.segments.drain(..) {
            listed.push((self.define(segment.definition), segment.parent));
        }
        if !list.has_parents {
            self.unplaced.extend(listed.iter().map(|(segment, _)| segment));
            return;
        }
        for index in 0..self.basic_types.len() {
            let known = &self.basic_types[index].placements;
            let mut added = Vec::new();
            for (&(segment, ref parent), depth) in listed.iter().zip(&depths) {
                if known.iter().any(|placement| placement.segment == segment) {
                    continue;
                }
                let parent = self.find(parent.as_bytes());
                let above = known.iter().find(|placement| Some(placement.segment) == parent);
                let level = above.map_or(*depth, |placement| placement.level) + 1;
                added.push(Placement { segment, parent, level, min: 0, max: u64::MAX });
            }
            self.basic_types[index].placements.append(&mut added);
        }
    }
}
