//! Keeps the records that have been read, so that the page can ask for any of them by its index.
//!
//! Texts and the index are in logs that swap to disk, so memory does not grow with the records.
//! Indexes count from 0, in the order of reading, and include rejected records.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Charset, Format};
use recordmill_engine::read::{Bookmark, OpenedInput, RecordEntry};
use recordmill_store::{SwapSpace, TextLog};

use crate::error::{ViewerError, ViewerResult};
use crate::fault_log::FaultLog;
use crate::target::BytePosition;

/// How many numbers one entry of the index has, and how many bytes.
const ENTRY_FIELDS: usize = 13;
const ENTRY_LEN: u64 = 8 * ENTRY_FIELDS as u64;

pub struct RecordCache {
    /// The JSON of records, envelopes and bookmarks, and the reasons for rejections.
    texts: TextLog,
    /// A [`CachedRecord`] for each record, each of the same length.
    index: TextLog,
    /// The latest record's envelope, which the next records share for as long as it is the same.
    envelope: Option<Arc<str>>,
    envelope_text: Range<u64>,
    /// The latest bookmark, which the next records share too.
    bookmark: Option<Arc<Bookmark>>,
    bookmark_text: Range<u64>,
    /// The file's documents by their number. An archive or a workbook may have several.
    pub documents: BTreeMap<u64, CachedDocument>,
    pub faults: FaultLog,
    /// How many records there are, the rejected ones included.
    pub records: u64,
    pub rejected: u64,
    pub bytes_read: u64,
    pub is_done: bool,
    /// What is in no record, and the tables that the file has. Both are known once reading is done.
    pub left_out: BTreeMap<String, u64>,
    pub tables: Vec<String>,
    /// What has ended reading early.
    pub failure: Option<String>,
}

#[derive(Clone)]
pub struct CachedDocument {
    pub input: Arc<OpenedInput>,
    /// The character set of its latest record, if reading has decided on one.
    pub charset: Option<Charset>,
}

impl CachedDocument {
    /// Whether its records are trees of segments, rather than plain JSON.
    pub fn has_segments(&self) -> bool {
        self.input.format.is_some_and(Format::is_tree) || self.input.rules.has_layout()
    }
}

/// Where a record stands in its document and in the cache.
pub struct CachedRecord {
    pub document: u64,
    pub bytes: Range<u64>,
    pub line: u64,
    /// Which loop of its message it is, from 1. It is 0 for a record that is no loop.
    pub loop_number: u64,
    /// Counts the sound records from 1. It is 0 for a rejected one.
    pub number: u64,
    /// Where the cache has the record's JSON, or the reason why it was rejected.
    pub text: Range<u64>,
    /// Where the cache has the JSON of the record's envelope. It may be empty.
    pub envelope: Range<u64>,
    /// How many records come before it in its document, before any grouping or cutting into loops.
    pub number_in_document: u64,
    /// Where the cache has the JSON of the latest bookmark before it. It may be empty.
    bookmark: Range<u64>,
}

impl CachedRecord {
    pub fn is_rejected(&self) -> bool {
        self.number == 0
    }

    pub fn start(&self) -> BytePosition {
        BytePosition { document: self.document, byte: self.bytes.start }
    }

    pub fn text_len(&self) -> u64 {
        self.text.end - self.text.start
    }

    fn to_fields(&self) -> [u64; ENTRY_FIELDS] {
        [
            self.document,
            self.bytes.start,
            self.bytes.end,
            self.line,
            self.loop_number,
            self.number,
            self.text.start,
            self.text.end,
            self.envelope.start,
            self.envelope.end,
            self.number_in_document,
            self.bookmark.start,
            self.bookmark.end,
        ]
    }

    fn from_fields(fields: [u64; ENTRY_FIELDS]) -> Self {
        Self {
            document: fields[0],
            bytes: fields[1]..fields[2],
            line: fields[3],
            loop_number: fields[4],
            number: fields[5],
            text: fields[6]..fields[7],
            envelope: fields[8]..fields[9],
            number_in_document: fields[10],
            bookmark: fields[11]..fields[12],
        }
    }
}

impl RecordCache {
    /// `first_document` lets the page show the raw text of a file that gives no record.
    pub fn new(space: &Arc<SwapSpace>, first_document: Option<OpenedInput>) -> Self {
        let mut documents = BTreeMap::new();
        if let Some(input) = first_document {
            documents.insert(0, CachedDocument { input: Arc::new(input), charset: None });
        }
        Self {
            texts: TextLog::new(space),
            index: TextLog::new(space),
            envelope: None,
            envelope_text: 0..0,
            documents,
            bookmark: None,
            bookmark_text: 0..0,
            faults: FaultLog::new(space),
            records: 0,
            rejected: 0,
            bytes_read: 0,
            is_done: false,
            left_out: BTreeMap::new(),
            tables: Vec::new(),
            failure: None,
        }
    }

    pub fn space(&self) -> &SwapSpace {
        self.texts.space()
    }

    pub fn document(&self, number: u64) -> ViewerResult<CachedDocument> {
        self.documents.get(&number).cloned().ok_or(ViewerError::UnknownDocument)
    }

    /// Where the next text will begin.
    pub fn texts_end(&self) -> u64 {
        self.texts.end()
    }

    pub fn push_text(&mut self, piece: &[u8]) -> io::Result<()> {
        self.texts.push(piece)
    }

    /// Adds a record to the index. Its text is all that has been pushed since `text_start`.
    pub fn finish_record(&mut self, entry: &RecordEntry<'_>, text_start: u64) -> io::Result<()> {
        let text_end = self.texts.end();
        let envelope = &entry.context.envelope;
        if self.envelope != *envelope {
            self.texts.push(envelope.as_deref().unwrap_or_default().as_bytes())?;
            self.envelope = envelope.clone();
            self.envelope_text = text_end..self.texts.end();
        }
        if let Some(bookmark) = &entry.context.bookmark
            && !self.bookmark.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, bookmark))
        {
            let start = self.texts.end();
            self.texts.push(&serde_json::to_vec(bookmark)?)?;
            self.bookmark = Some(bookmark.clone());
            self.bookmark_text = start..self.texts.end();
        }
        let document = CachedDocument { input: entry.input.clone(), charset: entry.charset };
        self.documents.insert(entry.input.number, document);

        let record = CachedRecord {
            document: entry.input.number,
            bytes: entry.place.start..entry.place.end,
            line: entry.place.line.max(1),
            loop_number: entry.place.part,
            number: if entry.text.is_ok() { self.sound_records() + 1 } else { 0 },
            text: text_start..text_end,
            envelope: self.envelope_text.clone(),
            number_in_document: entry.place.number,
            bookmark: self.bookmark_text.clone(),
        };
        self.index.push(record.to_fields().map(u64::to_le_bytes).as_flattened())?;
        self.records += 1;
        if record.is_rejected() {
            self.rejected += 1;
        }
        Ok(())
    }

    pub fn sound_records(&self) -> u64 {
        self.records - self.rejected
    }

    pub fn record(&self, index: u64) -> ViewerResult<CachedRecord> {
        if index >= self.records {
            return Err(ViewerError::NoSuchRecord(index.saturating_add(1)));
        }
        let start = index * ENTRY_LEN;
        let mut fields = [[0; 8]; ENTRY_FIELDS];
        self.index.read(start..start + ENTRY_LEN).read_exact(fields.as_flattened_mut())?;
        Ok(CachedRecord::from_fields(fields.map(u64::from_le_bytes)))
    }

    /// Where reading can begin for this record, if not at the file's start.
    pub fn bookmark(&self, record: &CachedRecord) -> io::Result<Option<Bookmark>> {
        if record.bookmark.is_empty() {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&self.text(&record.bookmark, u64::MAX)?)?))
    }

    /// Whether all records that begin up to this position have been read.
    pub fn has_passed(&self, position: BytePosition) -> ViewerResult<bool> {
        Ok(self.is_done || self.records > 0 && self.record(self.records - 1)?.start() > position)
    }

    /// The first `max_len` bytes of a text.
    pub fn text(&self, range: &Range<u64>, max_len: u64) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        self.texts.read(range.clone()).take(max_len).read_to_end(&mut text)?;
        Ok(text)
    }

    /// Reads from the start of a text, as [`Read::read`] does.
    pub fn read_text(&self, range: &Range<u64>, buffer: &mut [u8]) -> io::Result<usize> {
        self.texts.read(range.clone()).read(buffer)
    }

    /// The index of the record that has this byte, or else of the nearest before it, or else 0.
    pub fn index_at(&self, position: BytePosition) -> ViewerResult<Option<u64>> {
        if self.records == 0 {
            return Ok(None);
        }
        // A binary search for the first record that starts after the byte.
        let mut candidates = 0..self.records;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if self.record(middle)?.start() <= position {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        let Some(index) = candidates.start.checked_sub(1) else { return Ok(Some(0)) };
        // What stands before a document's first record belongs to that one.
        if self.record(index)?.document < position.document && index + 1 < self.records {
            return Ok(Some(index + 1));
        }
        // All loops of a message have that message's bytes, so the first of them is chosen.
        let earlier_loops = self.record(index)?.loop_number.saturating_sub(1);
        Ok(Some(index - earlier_loops))
    }
}
