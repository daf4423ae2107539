//! The table `trails`: which bytes of which input stand behind each delivered record.
//!
//! A row covers a span: consecutive records of one delivery that come from one file, in its order.
//! The column `places` has two LEB128 numbers for each record: how far it starts after the record
//! before it, and its length.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use super::runs::RUN_AND_SHARES;
use crate::error::JobResult;

/// A row of `trails`, without its `places`.
#[derive(Serialize, Deserialize)]
pub struct OriginSpan {
    /// The output's file, table, address or command.
    pub target: String,
    /// The delivery's idempotency key, if it has one.
    pub key: Option<String>,
    /// How many records the target has before these.
    pub position: u64,
    pub count: u64,
    pub file: Arc<str>,
    pub start: u64,
    pub end: u64,
}

impl Journal {
    pub(super) fn insert_span(&self, run: u64, span: &OriginSpan, places: &[u8]) -> JobResult<()> {
        let OriginSpan { target, key, position, count, file, start, end } = span;
        self.execute(
            "INSERT INTO trails VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![run, target, key, position, count, file, start, end, places],
        )
    }

    /// Inserts one span for records that stand at these bytes, in the order of their starts.
    pub(super) fn insert_records(
        &self,
        run: u64,
        target: String,
        file: &Arc<str>,
        records: impl Iterator<Item = Range<u64>>,
    ) -> JobResult<()> {
        let file = file.clone();
        let mut span =
            OriginSpan { target, key: None, position: 0, count: 0, file, start: 0, end: 0 };
        let mut places = Vec::new();
        let mut previous_start = None;
        for Range { start, end } in records {
            if previous_start.is_none() {
                span.start = start;
            }
            push_leb128(&mut places, start - previous_start.unwrap_or(start));
            push_leb128(&mut places, end.saturating_sub(start));
            previous_start = Some(start);
            span.count += 1;
            span.end = span.end.max(end);
        }
        self.insert_span(run, &span, &places)
    }

    pub(super) fn forget_spans(&self, target: &str) -> JobResult<()> {
        self.execute("DELETE FROM trails WHERE target = ?", [target])
    }

    pub fn has_written(&self, run: u64, target: &str) -> JobResult<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM trails WHERE target = ? AND +run = ?)";
        Ok(self.query_number(query, params![target, run])? > 0)
    }

    /// The offset in its input up to which a run, its parts and its routes have committed records.
    pub fn committed_bytes(&self, run: u64) -> JobResult<u64> {
        let query = format!("
            WITH own (id) AS ({RUN_AND_SHARES})
            SELECT coalesce(max(end), 0) FROM (
                SELECT end FROM trails WHERE run IN own UNION ALL SELECT end FROM messages WHERE run IN own
            )");
        self.query_number(&query, [run])
    }

    /// How many records a target has got so far.
    pub fn count_records_in(&self, target: &str) -> JobResult<u64> {
        let query = "
            SELECT coalesce(
                (SELECT position + count FROM trails WHERE target = ? ORDER BY position DESC LIMIT 1),
                0
            )";
        self.query_number(query, [target])
    }
}

/// Adds a number to `places`: seven bits a byte, lowest first, with the top bit set on all but the
/// last byte.
#[inline]
pub fn push_leb128(places: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        places.push(number as u8 | 0x80);
        number >>= 7;
    }
    places.push(number as u8);
}

/// The byte ranges of the records in a span that begins at `span_start`.
pub fn record_ranges(span_start: u64, places: &[u8]) -> impl Iterator<Item = Range<u64>> {
    let mut numbers = places.split_inclusive(|&byte| byte < 0x80).map(decode_leb128);
    let mut start = span_start;
    iter::from_fn(move || {
        start += numbers.next()?;
        Some(start..start + numbers.next()?)
    })
}

fn decode_leb128(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7F))
}
