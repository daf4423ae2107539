//! Collects the origins of a delivery's records, for `recordmill trace`.

use std::mem;
use std::sync::Arc;

use recordmill_engine::read::RecordPlace;
use recordmill_store::SwapSpace;

use super::pending::{JournalEntry, PendingEntries};
use super::trails::{OriginSpan, push_leb128};

/// A span ends when the encoded places of its records have this size.
const MAX_PLACES_BYTES: usize = 32 << 10;

/// Where in the inputs the records of one delivery stand.
pub struct Provenance {
    /// The output's file, table, address or command.
    pub target: String,
    /// The delivery's idempotency key, if it has one.
    pub key: Option<String>,
    /// How many records the target has so far.
    pub target_records: u64,
    span_file: Arc<str>,
    span_start: u64,
    span_records: u64,
    span_places: Vec<u8>,
    last_place: RecordPlace,
    ended_spans: PendingEntries,
}

impl Provenance {
    pub fn new(target: &str, target_records: u64, space: &Arc<SwapSpace>) -> Self {
        Self {
            target: target.into(),
            key: None,
            target_records,
            span_file: "".into(),
            span_start: 0,
            span_records: 0,
            span_places: Vec::new(),
            last_place: RecordPlace::default(),
            ended_spans: PendingEntries::new(space),
        }
    }

    /// Notes the origin of the target's next record.
    #[inline]
    pub fn add(&mut self, file: &Arc<str>, place: RecordPlace) {
        // This runs for every record, so the names are compared only if the pointers differ.
        let continues_span = self.span_records > 0
            && self.span_places.len() < MAX_PLACES_BYTES
            && place.start >= self.last_place.start
            && (Arc::ptr_eq(file, &self.span_file) || *file == self.span_file);
        if !continues_span {
            self.end_span();
            self.span_file = file.clone();
            self.span_start = place.start;
            self.last_place = place;
        }
        push_leb128(&mut self.span_places, place.start - self.last_place.start);
        push_leb128(&mut self.span_places, place.end.saturating_sub(place.start));
        self.last_place = place;
        self.span_records += 1;
        self.target_records += 1;
    }

    /// Adds an entry that commits with the origins.
    pub fn add_entry(&mut self, entry: &JournalEntry) {
        self.ended_spans.add(entry);
    }

    /// Takes the journal entries for the records that were added since the last call.
    pub fn take_entries(&mut self) -> PendingEntries {
        self.end_span();
        self.ended_spans.take()
    }

    fn end_span(&mut self) {
        let count = mem::take(&mut self.span_records);
        if count == 0 {
            return;
        }
        let span = OriginSpan {
            target: self.target.clone(),
            key: self.key.clone(),
            position: self.target_records - count,
            count,
            file: self.span_file.clone(),
            start: self.span_start,
            end: self.last_place.end,
        };
        let places = mem::take(&mut self.span_places);
        self.ended_spans.add_with_bytes(&JournalEntry::Span(span), &places);
    }
}
