//! Finds a text in a file, whatever its case: in the raw text, and in values that are written otherwise there.
//!
//! One request searches only for a short time, so that the page can show hits early and can stop.

use std::collections::HashSet;
use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use recordmill_core::{Charset, JsonBuffer, JsonCursor};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use crate::error::ViewerResult;
use crate::excerpt::choose_charset;
use crate::record_cache::{CachedDocument, CachedRecord};
use crate::session::ViewSession;
use crate::target::{BytePosition, Target};
use crate::tree::{RecordShape, visit_rows};

/// The search ends here, so that its memory is bounded.
const MAX_HITS: usize = 10_000;
const MAX_DURATION: Duration = Duration::from_millis(250);
/// How much raw text is searched at a time.
const BLOCK_LEN: usize = 1 << 20;
/// A larger record is searched as a stream.
const MAX_IN_MEMORY_LEN: u64 = 4 << 20;
/// How many bytes of its line are shown on each side of a hit.
const CONTEXT_LEN: usize = 30;

#[derive(Clone, Serialize)]
pub struct Hit {
    target: Target,
    /// The record that has it. For a loop, that is known only once the hit is opened.
    index: Option<u64>,
    /// What stands before it, the text that was found, and what stands after it.
    context: [String; 3],
    #[serde(skip)]
    position: BytePosition,
}

#[derive(Serialize)]
pub struct SearchPage {
    hits: Vec<Hit>,
    /// How many have been found so far.
    count: usize,
    is_done: bool,
    /// Whether the search has ended at the limit on hits.
    is_cut_off: bool,
}

pub struct Search {
    session: Arc<ViewSession>,
    wanted: String,
    pattern: Regex,
    /// Matches all JSON that may hold the text, which spares parsing most records.
    prefilter: Regex,
    hits: Vec<Hit>,
    /// The raw text has been searched up to here.
    position: BytePosition,
    raw: Option<RawText>,
    /// The index of the next record whose values are to be searched.
    next_record: u64,
    /// Where the records begin that have a hit in their raw text. Their values are not searched too.
    records_with_hits: HashSet<BytePosition>,
    is_done: bool,
}

/// The document whose raw text is being searched.
struct RawText {
    document: CachedDocument,
    stream: Box<dyn Read + Send>,
    /// The bytes from the search's position on that have been read.
    block: Vec<u8>,
}

impl Search {
    pub fn new(session: Arc<ViewSession>, wanted: &str) -> ViewerResult<Self> {
        let mut json = JsonBuffer::default();
        json.escaped(wanted.as_bytes());
        let as_json = regex::escape(&String::from_utf8_lossy(json.as_bytes()));
        Ok(Self {
            session,
            wanted: wanted.into(),
            pattern: ignoring_case(&regex::escape(wanted))?,
            // JSON input keeps its own escapes, behind which any text may hide.
            prefilter: ignoring_case(&format!(r"{as_json}|\\[u/]"))?,
            hits: Vec::new(),
            position: BytePosition::default(),
            raw: None,
            next_record: 0,
            records_with_hits: HashSet::new(),
            is_done: wanted.is_empty(),
        })
    }

    pub fn is_for(&self, session: &Arc<ViewSession>, wanted: &str) -> bool {
        Arc::ptr_eq(&self.session, session) && self.wanted == wanted
    }

    /// Returns the hits with these indexes. If it lacks some, it first goes on for a short time.
    pub fn page(&mut self, indexes: Range<usize>) -> ViewerResult<SearchPage> {
        let started = Instant::now();
        while !self.is_done && self.hits.len() < indexes.end && started.elapsed() < MAX_DURATION {
            if self.search_block()?.is_break() {
                break;
            }
            self.is_done |= self.hits.len() >= MAX_HITS;
        }
        Ok(SearchPage {
            hits: self.hits.iter().skip(indexes.start).take(indexes.len()).cloned().collect(),
            count: self.hits.len(),
            is_done: self.is_done,
            is_cut_off: self.hits.len() >= MAX_HITS,
        })
    }

    /// Searches the next block and the records that end in it. It breaks if it must wait for reading.
    fn search_block(&mut self) -> ViewerResult<ControlFlow<()>> {
        let block_end =
            BytePosition { byte: self.position.byte + BLOCK_LEN as u64, ..self.position };
        if !self.session.cache().has_passed(block_end)? {
            return Ok(ControlFlow::Break(()));
        }
        let first_new = self.hits.len();
        self.search_raw_text()?;
        self.search_values()?;
        self.hits[first_new..].sort_by_key(|hit| hit.position);
        if self.raw.is_none() {
            let cache = self.session.cache();
            match cache.documents.range(self.position.document + 1..).next() {
                Some((&document, _)) => self.position = BytePosition { document, byte: 0 },
                None => self.is_done = true,
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// At a document's end, it leaves `raw` empty.
    fn search_raw_text(&mut self) -> ViewerResult<()> {
        let Some(mut raw) = self.raw.take().or_else(|| self.open_document()) else {
            self.position.byte = u64::MAX;
            return Ok(());
        };
        // A hit that begins in this block may end after it.
        let full_len = BLOCK_LEN + 4 * self.wanted.len() + CONTEXT_LEN;
        // A fault tells of a place that cannot be read.
        let _ = raw
            .stream
            .by_ref()
            .take((full_len - raw.block.len()) as u64)
            .read_to_end(&mut raw.block);
        let is_last = raw.block.len() <= BLOCK_LEN;

        let charset = choose_charset(&raw.document, &raw.block);
        let decoded = (charset != Charset::Utf8).then(|| charset.decode(&raw.block).0);
        let text = decoded.as_ref().map_or(&raw.block[..], |text| text.as_bytes());
        let matches: Vec<_> =
            self.pattern.find_iter(text).take(MAX_HITS - self.hits.len()).collect();
        // `counted` is a place in `text`, and `offset` the same place in the document's own bytes.
        let mut counted = 0;
        let mut offset = 0;
        for found in matches {
            offset += charset.encoded_len(&text[counted..found.start()]);
            counted = found.start();
            if offset < BLOCK_LEN {
                let start = self.position.byte + offset as u64;
                let bytes = start..start + charset.encoded_len(found.as_bytes()) as u64;
                self.add_raw_hit(bytes, context(text, found.range()))?;
            }
        }
        if is_last {
            self.position.byte = u64::MAX;
        } else {
            raw.block.drain(..BLOCK_LEN);
            self.position.byte += BLOCK_LEN as u64;
            self.raw = Some(raw);
        }
        Ok(())
    }

    fn open_document(&self) -> Option<RawText> {
        let session = &self.session;
        let document = session.cache().document(self.position.document).ok()?;
        let stream = session.file.document_from(&document.input, 0, &session.profile).ok()?;
        Some(RawText { document, stream, block: Vec::new() })
    }

    fn add_raw_hit(&mut self, bytes: Range<u64>, context: [String; 3]) -> ViewerResult<()> {
        let position = BytePosition { byte: bytes.start, ..self.position };
        let cache = self.session.cache();
        let mut index = None;
        if let Some(nearest) = cache.index_at(position)?
            && let record = cache.record(nearest)?
            && record.document == position.document
            && record.bytes.contains(&bytes.start)
        {
            self.records_with_hits.insert(record.start());
            if record.loop_number == 0 {
                index = Some(nearest);
            }
        }
        let target = Target::Bytes { index, document: position.document, bytes };
        self.hits.push(Hit { target, index, context, position });
        Ok(())
    }

    /// Searches the values of the records whose raw text has been searched without a hit.
    fn search_values(&mut self) -> ViewerResult<()> {
        while self.next_record < self.session.cache().records && self.hits.len() < MAX_HITS {
            let record = self.session.cache().record(self.next_record)?;
            if (BytePosition { document: record.document, byte: record.bytes.end }) > self.position
            {
                break;
            }
            if !record.is_rejected() && !self.records_with_hits.contains(&record.start()) {
                self.search_record(&record)?;
            }
            self.next_record += 1;
        }
        Ok(())
    }

    fn search_record(&mut self, record: &CachedRecord) -> ViewerResult<()> {
        let session = &self.session;
        let is_small = record.text_len() <= MAX_IN_MEMORY_LEN;
        if is_small
            && !self.prefilter.is_match(&session.cache().text(&record.text, MAX_IN_MEMORY_LEN)?)
        {
            return Ok(());
        }
        let shape = RecordShape::of(&session.cache().document(record.document)?);
        let index = self.next_record;
        visit_rows(JsonCursor::streaming(session.text_reader(record.text.clone())), shape, |row| {
            // Each record repeats its envelope, so only the first of them is searched.
            let is_repeated = row.is_context && index > 0;
            if let Some(found) = self.pattern.find(row.value.as_bytes()).filter(|_| !is_repeated) {
                self.hits.push(Hit {
                    target: Target::Row { index, number: row.number },
                    index: Some(index),
                    context: context(row.value.as_bytes(), found.range()),
                    position: record.start(),
                });
            }
            if self.hits.len() < MAX_HITS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        Ok(())
    }
}

fn ignoring_case(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).case_insensitive(true).build()
}

fn context(text: &[u8], found: Range<usize>) -> [String; 3] {
    let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let before = text[found.start.saturating_sub(CONTEXT_LEN)..found.start].rsplit(is_break).next();
    let after = text[found.end..text.len().min(found.end + CONTEXT_LEN)].split(is_break).next();
    // The context may begin or end inside a character.
    let show = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).trim_matches(char::REPLACEMENT_CHARACTER).into()
    };
    [before.unwrap_or_default(), &text[found], after.unwrap_or_default()].map(show)
}
