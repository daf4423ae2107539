//! What the page wants to see, and in which record and row that is.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{ViewerError, ViewerResult};
use crate::fault_log::StoredFault;
use crate::places::LoopPlaces;
use crate::record_cache::RecordCache;
use crate::session::ViewSession;
use crate::tree::{RowRole, TreeRow, field_rows};

/// How many faults of a job's rejected record are searched for the one that rejected it.
const MAX_REJECT_FAULTS: usize = 1000;

/// A byte of one of the file's documents.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BytePosition {
    pub document: u64,
    pub byte: u64,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// The record with this index, or the last one if there are fewer.
    Record(u64),
    /// These bytes, beside the record with this index or else the one that has them.
    Bytes { index: Option<u64>, document: u64, bytes: Range<u64> },
    /// The row with this number in a record's tree.
    Row { index: u64, number: u64 },
    /// The fault with this number.
    Fault(u64),
    /// The record that a job has rejected in this file, at its fault.
    Rejected,
}

/// What is highlighted when a record opens.
#[derive(Clone)]
pub enum Highlight {
    Nothing,
    Bytes { document: u64, bytes: Range<u64> },
    Row(u64),
    Fault(Box<StoredFault>),
}

impl Highlight {
    pub fn position(&self) -> Option<BytePosition> {
        match self {
            Self::Bytes { document, bytes } => {
                Some(BytePosition { document: *document, byte: bytes.start })
            }
            Self::Fault(fault) => Some(fault.position),
            Self::Nothing | Self::Row(_) => None,
        }
    }
}

pub struct FoundTarget {
    /// The index of the record to show, unless the file has none.
    pub index: Option<u64>,
    pub highlight: Highlight,
}

impl Target {
    /// Returns nothing if reading has not come so far yet.
    pub fn find(self, session: &ViewSession) -> ViewerResult<Option<FoundTarget>> {
        let cache = session.cache();
        let (index, highlight) = match self {
            Self::Record(index) if index >= cache.records && !cache.is_done => return Ok(None),
            Self::Record(index) => {
                (cache.records.checked_sub(1).map(|last| last.min(index)), Highlight::Nothing)
            }
            Self::Row { index, number } => (Some(index), Highlight::Row(number)),
            Self::Bytes { index, document, bytes } => {
                // The limit leaves room to add a margin without overflow.
                let end = bytes.end.min(u64::MAX / 2);
                (index, Highlight::Bytes { document, bytes: bytes.start.min(end)..end })
            }
            Self::Fault(number) => (None, fault_highlight(&cache, number)?),
            Self::Rejected => return find_rejected(session, &cache),
        };
        let Some(position) = highlight.position().filter(|_| index.is_none()) else {
            return Ok(Some(FoundTarget { index, highlight }));
        };
        if !cache.has_passed(position)? {
            return Ok(None);
        }
        let Some(mut index) = cache.index_at(position)? else {
            return Ok(Some(FoundTarget { index: None, highlight }));
        };
        if let Highlight::Fault(fault) = &highlight
            && index > 0
            && is_rejected_by(&cache, index - 1, fault)?
        {
            index -= 1;
        }
        let record = cache.record(index)?;
        let last_index = cache.records - 1;
        drop(cache);
        if record.loop_number > 0 && record.document == position.document {
            index += LoopPlaces::of(session, &record)?.number_at(position.byte) - 1;
        }
        Ok(Some(FoundTarget { index: Some(index.min(last_index)), highlight }))
    }
}

/// Whether the fault has cut the record off. It then stands where the next one begins.
fn is_rejected_by(cache: &RecordCache, index: u64, fault: &StoredFault) -> ViewerResult<bool> {
    let record = cache.record(index)?;
    let ends_at_fault =
        record.document == fault.position.document && record.bytes.end == fault.position.byte;
    let reason = cache.text(&record.text, fault.message.len() as u64)?;
    Ok(record.is_rejected() && ends_at_fault && fault.message.as_bytes().starts_with(&reason))
}

fn fault_highlight(cache: &RecordCache, number: u64) -> ViewerResult<Highlight> {
    let fault = cache.faults.get(number..number.saturating_add(1))?.pop();
    Ok(fault.map_or(Highlight::Nothing, |fault| Highlight::Fault(fault.into())))
}

fn find_rejected(session: &ViewSession, cache: &RecordCache) -> ViewerResult<Option<FoundTarget>> {
    let origin = session.file.reject.as_ref().ok_or(ViewerError::NoFile)?;
    let position = BytePosition { document: origin.document, byte: origin.bytes.start };
    if !cache.has_passed(BytePosition { byte: origin.bytes.end, ..position })? {
        return Ok(None);
    }
    let mut index = cache.index_at(position)?;
    if let Some(first) = index
        && let Ok(wanted) = cache.record(first.saturating_add(origin.part.saturating_sub(1)))
        && wanted.loop_number == origin.part
    {
        index = Some(first + origin.part.saturating_sub(1));
    }
    // A fault that cuts a record off stands at its end.
    let bytes = origin.bytes.start..origin.bytes.end.saturating_add(1);
    let mut faults = Vec::new();
    for entry in cache.faults.find(origin.document, &bytes, MAX_REJECT_FAULTS)? {
        faults.push(cache.faults.load(&entry)?);
    }
    // A record that the mapping or an output has rejected has no such fault.
    let cause = faults.into_iter().find(|fault| fault.code == origin.code);
    let highlight = cause.map_or(Highlight::Nothing, |fault| Highlight::Fault(fault.into()));
    Ok(Some(FoundTarget { index, highlight }))
}

/// The index of the smallest row that has this byte. The record's own rows win over its envelope's.
pub fn row_at(rows: &[TreeRow], byte: u64) -> Option<usize> {
    let size = |row: &TreeRow| {
        let place = row.places.iter().find(|place| place.contains(&byte) || place.start == byte)?;
        // A segment may have its whole line, and then stands only for that line's start.
        let fits = row.role != RowRole::Segment
            || place.start == byte
            || place.end - place.start <= row.key.len() as u64;
        if fits { Some((row.is_context, place.end - place.start)) } else { None }
    };
    let sized = rows.iter().enumerate().filter_map(|(index, row)| Some((size(row)?, index)));
    sized.min().map(|(_, index)| index)
}

/// The index of the row that a fault is about. For an element that is missing, that is its segment.
pub fn row_of_fault(rows: &[TreeRow], fault: &StoredFault) -> Option<usize> {
    let byte = fault.position.byte;
    if let Some(value) = fault.value.as_ref().filter(|value| !value.is_empty()) {
        return row_at(rows, value.start).filter(|&index| rows[index].is_value());
    }
    let Some(element) = &fault.element else { return row_at(rows, byte) };
    let segments = rows.iter().enumerate().filter(|(_, row)| row.role == RowRole::Segment);
    let begun = segments.filter_map(|(index, row)| Some((row.start_up_to(byte)?, index)));
    let (_, segment) = begun.max()?;
    let row = &rows[segment];
    let has_byte = row.places.iter().any(|place| (place.start..=place.end).contains(&byte));
    if fault.segment.as_ref() != Some(&row.key) && !has_byte {
        return None;
    }
    field_rows(rows, segment).find(|&index| rows[index].key == *element).or(Some(segment))
}
