//! Works out where each field of a table starts, and how wide it is.

use super::TableError;
use super::rows::{FieldRow, Record};
use crate::import::outcome::Notes;

pub(super) struct PlacedRecord<'a> {
    pub label: &'a str,
    /// They are in order, and do not overlap.
    pub fields: Vec<PlacedField<'a>>,
}

pub(super) struct PlacedField<'a> {
    pub row: &'a FieldRow,
    /// It counts from 1.
    pub start: u64,
    pub width: u32,
}

/// How a table counts its positions.
#[derive(Clone, Copy)]
pub(super) struct Counting {
    /// What it calls a line's first position: 0 or 1.
    first: u32,
    /// Whether an end names the position after the field.
    has_open_ends: bool,
}

impl Counting {
    pub fn find(records: &[Record], notes: &mut Notes) -> Self {
        let mut first = 1;
        // The fields whose numbers fit only one way to read an end.
        let mut open_ends = 0;
        let mut closed_ends = 0;
        for record in records {
            for (index, field) in record.fields.iter().enumerate() {
                if field.start == Some(0) {
                    first = 0;
                }
                let (Some(start), Some(end)) = (field.start, field.end) else { continue };
                let next_start = record.fields.get(index + 1).and_then(|next| next.start);
                let after = field.width.map(|width| start.saturating_add(width)).or(next_start);
                if after == Some(end) {
                    open_ends += 1;
                } else if after == Some(end.saturating_add(1)) || start == end {
                    closed_ends += 1;
                }
            }
        }
        if first == 0 {
            notes.add("", "its positions count from 0, so each `start` is one higher");
        }
        // In a table that counts from 1, one such field is more likely a slip.
        let has_open_ends = open_ends > closed_ends && (first == 0 || open_ends > 1);
        if has_open_ends {
            notes.add("", "each end is taken as the position after its field");
        }
        Self { first, has_open_ends }
    }
}

impl PlacedField<'_> {
    /// The position after it.
    fn after(&self) -> u64 {
        self.start + u64::from(self.width)
    }
}

/// A field that lies inside another, such as the year in a date, goes to `left_out`.
pub(super) fn place<'a>(
    record: &'a Record,
    counting: Counting,
    notes: &mut Notes,
    left_out: &mut Vec<String>,
) -> Result<PlacedRecord<'a>, TableError> {
    let has_positions = !is_only_numbered(record);
    if !has_positions {
        notes.add(
            &record.fields[0].place,
            "its positions only number the fields, so the lengths place them",
        );
    }
    let from_one = |position: u32| u64::from(position) + 1 - u64::from(counting.first);
    let mut placed: Vec<PlacedField<'_>> = Vec::new();
    for (index, row) in record.fields.iter().enumerate() {
        let after = row
            .end
            .map(|end| if counting.has_open_ends { from_one(end) } else { from_one(end) + 1 });
        let start = match (row.start.filter(|_| has_positions), after, row.width) {
            (Some(start), ..) => from_one(start),
            (None, Some(after), Some(width)) if after > u64::from(width) => {
                after - u64::from(width)
            }
            _ => placed.last().map_or(1, PlacedField::after),
        };
        let width_up_to = |after: u64| u32::try_from(after.saturating_sub(start)).unwrap_or(0);
        let by_end = after.map(width_up_to);
        if let (Some(width), Some(by_end), Some(end)) = (row.width, by_end, row.end)
            && width != by_end
        {
            let place = row.place.clone();
            let field = row.name.clone();
            let start = row.start.unwrap_or(start as u32);
            return Err(TableError::Contradiction { place, field, start, end, width });
        }
        let next_start = record.fields.get(index + 1).and_then(|next| next.start);
        let by_next = next_start.map(from_one).map(width_up_to);
        // A lone `X` or `9` is a type, and says less of the width than the next start does.
        let by_type = row.field_type.width;
        let width =
            row.width.or(by_end).or(by_type.filter(|width| *width > 1)).or(by_next).or(by_type);
        let Some(width @ 1..) = width.or(row.field_type.bare_digit) else {
            return Err(TableError::NoWidth { place: row.place.clone(), field: row.name.clone() });
        };
        placed.push(PlacedField { row, start, width });
    }
    let fields = without_overlaps(placed, &notes.file, left_out)?;
    Ok(PlacedRecord { label: &record.label, fields })
}

/// Whether the starts are 1, 2, 3 and so on, although the fields are wider than that allows.
fn is_only_numbered(record: &Record) -> bool {
    let Some((_, before_last)) = record.fields.split_last() else { return false };
    let is_in_turn = (1..).zip(&record.fields).all(|(number, field)| field.start == Some(number));
    let is_wide =
        |field: &FieldRow| field.width.or(field.field_type.width).is_some_and(|width| width > 1);
    is_in_turn && before_last.iter().any(is_wide)
}

fn without_overlaps<'a>(
    mut placed: Vec<PlacedField<'a>>,
    file: &str,
    left_out: &mut Vec<String>,
) -> Result<Vec<PlacedField<'a>>, TableError> {
    placed.sort_by_key(|field| (field.start, u32::MAX - field.width));
    let mut kept: Vec<PlacedField<'_>> = Vec::new();
    for field in placed {
        let Some(previous) = kept.last().filter(|previous| field.start < previous.after()) else {
            kept.push(field);
            continue;
        };
        let FieldRow { place, name, .. } = field.row;
        let outer = &previous.row.name;
        if field.after() > previous.after() {
            return Err(TableError::Overlap {
                place: place.clone(),
                field: name.clone(),
                previous: outer.clone(),
            });
        }
        left_out.push(format!(
            "{file}: {place}: `{name}` lies inside `{outer}`, and fields cannot overlap"
        ));
    }
    Ok(kept)
}
