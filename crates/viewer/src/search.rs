//! Finds a text in the values of the records, whatever its case.
//!
//! One request searches only for a short time, so that the page can show hits early and can stop.

use std::io::{self, Read};
use std::ops::Range;
use std::time::{Duration, Instant};

use recordmill_core::{Charset, JsonBuffer, JsonCursor, JsonKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use crate::error::{ViewerError, ViewerResult};
use crate::record_cache::CachedRecord;
use crate::session::ViewSession;
use crate::summary::{RecordSummary, summarize};

const MAX_HITS: usize = 50;
const MAX_DURATION: Duration = Duration::from_millis(250);
/// A larger record is searched as a stream. Of a larger rejected one, only the start is searched.
const MAX_IN_MEMORY_LEN: u64 = 4 << 20;

#[derive(Serialize)]
pub struct SearchPage {
    hits: Vec<RecordSummary>,
    /// The index of the record to go on with.
    next: u64,
}

/// Searches onwards from the record with the index `first`.
pub fn search(session: &ViewSession, wanted: &str, first: u64) -> ViewerResult<SearchPage> {
    let patterns = SearchPatterns::new(wanted)?;
    let started = Instant::now();
    let mut hits = Vec::new();
    let mut index = first;
    while hits.len() < MAX_HITS
        && started.elapsed() < MAX_DURATION
        && index < session.cache().records
    {
        let record = session.cache().record(index)?;
        if patterns.match_record(session, &record)? {
            hits.push(summarize(&session.cache(), index)?);
        }
        index += 1;
    }
    Ok(SearchPage { hits, next: index })
}

struct SearchPatterns {
    /// Matches the wanted text.
    value: Regex,
    /// Matches all JSON that may hold the text, which spares parsing most records.
    prefilter: Regex,
}

impl SearchPatterns {
    fn new(wanted: &str) -> Result<Self, regex::Error> {
        let mut json = JsonBuffer::default();
        json.escaped(wanted.as_bytes());
        let as_json = regex::escape(&String::from_utf8_lossy(json.as_bytes()));
        Ok(Self {
            // JSON input keeps its own escapes, behind which any text may hide.
            prefilter: ignoring_case(&format!(r"{as_json}|\\[u/]"))?,
            value: ignoring_case(&regex::escape(wanted))?,
        })
    }

    fn match_record(&self, session: &ViewSession, record: &CachedRecord) -> ViewerResult<bool> {
        // A rejected record has no values, so its raw text is searched.
        if record.is_rejected() {
            return Ok(self.value.is_match(raw_text(session, record)?.as_bytes()));
        }
        if record.text_len() > MAX_IN_MEMORY_LEN {
            let reader = CachedTextReader { session, rest: record.text.clone() };
            return Ok(self.match_any_value(JsonCursor::streaming(reader)));
        }
        let json = session.cache().text(&record.text, MAX_IN_MEMORY_LEN)?;
        Ok(self.prefilter.is_match(&json) && self.match_any_value(JsonCursor::new(&json)))
    }

    /// Keys are not searched.
    fn match_any_value(&self, mut cursor: JsonCursor<'_>) -> bool {
        let mut open_containers = Vec::new();
        let mut next = cursor.value();
        loop {
            match next {
                Some(token) if token.is_container() => open_containers.push(token.kind),
                Some(token) if self.value.is_match(cursor.text(token)) => return true,
                Some(_) => {}
                None => {
                    open_containers.pop();
                }
            }
            cursor.release();
            next = match open_containers.last() {
                Some(JsonKind::Object) => cursor.member().map(|(_, value)| value),
                Some(_) => cursor.value(),
                None => return false,
            };
        }
    }
}

fn ignoring_case(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).case_insensitive(true).build()
}

fn raw_text(session: &ViewSession, record: &CachedRecord) -> ViewerResult<String> {
    let document = session.cache().documents.get(&record.document).cloned();
    let document = document.ok_or(ViewerError::UnknownDocument)?;
    let start = record.bytes.start;
    let end = record.bytes.end.min(start + MAX_IN_MEMORY_LEN);
    let bytes = session.file.excerpt(&document.input, start..end, &session.profile)?;
    let charset = document.charset.unwrap_or_else(|| Charset::guess(&bytes).0);
    Ok(charset.decode(&bytes).0.into_owned())
}

/// Reads a text from the cache. It takes the lock for each read, so that loading can go on.
struct CachedTextReader<'a> {
    session: &'a ViewSession,
    rest: Range<u64>,
}

impl Read for CachedTextReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.session.cache().read_text(&self.rest, buffer)?;
        self.rest.start += len as u64;
        Ok(len)
    }
}
