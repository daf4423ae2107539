//! Reads a record a second time, so that its parser marks where each value stands.
//!
//! A plain file is read from the bookmark before the record, and any other from its start.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use recordmill_core::is_mark_byte;
use recordmill_engine::Error;
use recordmill_engine::read::{RecordEntry, RecordStream, Resumption};
use recordmill_store::Spool;

use crate::error::ViewerResult;
use crate::record_cache::CachedRecord;
use crate::session::ViewSession;
use crate::sync::lock;
use crate::tree::{RecordShape, visit_rows};

/// Where the loops of one message stand. The cache has only their message's bytes.
pub struct LoopPlaces {
    /// The document and the start of the message.
    message: (u64, u64),
    loops: Vec<Range<u64>>,
}

impl LoopPlaces {
    /// The places of all loops in the message that `record` is a loop of.
    pub fn of(session: &ViewSession, record: &CachedRecord) -> ViewerResult<Arc<Self>> {
        let message = (record.document, record.bytes.start);
        let mut latest = lock(&session.loop_places);
        if let Some(known) = latest.as_ref().filter(|places| places.message == message) {
            return Ok(known.clone());
        }
        let mut loops = Vec::new();
        read_again(session, record, record.bytes.clone(), |entry| {
            loops.push(own_bytes(entry).unwrap_or(record.bytes.clone()));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(latest.insert(Arc::new(Self { message, loops })).clone())
    }

    /// The bytes from a loop's first value to its last. `number` counts from 1.
    pub fn bytes_of(&self, number: u64) -> Option<Range<u64>> {
        self.loops.get(number.checked_sub(1)? as usize).cloned()
    }

    /// The number of the loop that has this byte, or else of the nearest before it, or else 1.
    pub fn number_at(&self, byte: u64) -> u64 {
        let begun = (1..).zip(&self.loops).filter(|(_, bytes)| bytes.start <= byte);
        begun
            .max_by_key(|(_, bytes)| (bytes.contains(&byte), bytes.start))
            .map_or(1, |(number, _)| number)
    }
}

fn own_bytes(entry: &RecordEntry<'_>) -> Option<Range<u64>> {
    let mut bytes: Option<Range<u64>> = None;
    visit_rows(entry.text.ok()?.cursor(), RecordShape::Segments, |row| {
        for place in row.places.iter().filter(|_| !row.is_context) {
            let all = bytes.get_or_insert(place.clone());
            *all = all.start.min(place.start)..all.end.max(place.end);
        }
        ControlFlow::Continue(())
    });
    bytes
}

/// The record's text, with marks on the values in and around `bytes`.
///
/// Returns `None` if the second reading differs from the first, since its marks could be wrong.
pub fn marked_text(
    session: &ViewSession,
    record: &CachedRecord,
    bytes: Range<u64>,
) -> ViewerResult<Option<Spool>> {
    let mut marked = Spool::new(&session.profile.swap_space());
    let mut unmarked_len = 0;
    read_again(session, record, bytes, |entry| {
        let Some(text) = entry.text.ok().filter(|_| entry.place.part == record.loop_number) else {
            return Ok(ControlFlow::Continue(()));
        };
        text.for_each_piece(|piece| {
            unmarked_len += piece.iter().filter(|&&byte| !is_mark_byte(byte)).count() as u64;
            marked.push(piece);
            Ok(())
        })?;
        Ok(ControlFlow::Break(()))
    })?;
    marked.verify()?;
    Ok(if unmarked_len == record.text_len() { Some(marked) } else { None })
}

/// Visits the entries that have the record's place: the record itself, or all loops of its message.
fn read_again(
    session: &ViewSession,
    record: &CachedRecord,
    marked_bytes: Range<u64>,
    mut visit: impl FnMut(&RecordEntry<'_>) -> Result<ControlFlow<()>, Error>,
) -> ViewerResult<()> {
    let input = session.file.input();
    let mut stream =
        RecordStream::with_marks(input, &session.reading_profile, &session.rules, marked_bytes);
    let (file_number, bookmark) = {
        let cache = session.cache();
        (cache.document(record.document)?.input.file_number, cache.bookmark(record)?)
    };
    stream.select_files(BTreeSet::from([file_number]));
    if let Some(bookmark) = bookmark {
        let file = session.file.clone();
        stream.resume(Resumption {
            open_at: Arc::new(move |byte| Ok(Box::new(file.reader_at(byte)))),
            bookmark: Arc::new(bookmark),
            first: record.number_in_document,
        });
    }
    let wanted = (record.document, record.number_in_document);
    while let Some(entry) = stream.next_entry()? {
        let found = (entry.input.number, entry.place.number);
        if found > wanted || found == wanted && visit(&entry)?.is_break() {
            break;
        }
    }
    Ok(())
}
