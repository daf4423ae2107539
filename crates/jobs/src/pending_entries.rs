//! What the journal is to learn when a scope commits. Until then it waits in the store.

use std::io::{self, BufRead};
use std::sync::Arc;

use recordmill_store::{Spool, SwapSpace};
use recordmill_writers::{FrameKind, each_frame, push_frame};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, Written};
use crate::{Delivery, JobResult};
use recordmill_engine::read::RecordPlace;

const NOTE: FrameKind = FrameKind::new(0);
/// Belongs to the note after it.
const BYTES: FrameKind = FrameKind::new(1);
/// Belongs to the letter before it.
const BODY: FrameKind = FrameKind::new(2);

#[derive(Serialize, Deserialize)]
pub enum Note {
    /// With whether it may be torn from now on.
    File(Written, bool),
    Trail {
        target: String,
        key: Option<String>,
        position: u64,
        count: u64,
        file: Arc<str>,
        start: u64,
        end: u64,
    },
    Reject {
        ordinal: u64,
        document: u64,
        file: Arc<str>,
        place: RecordPlace,
        code: String,
        message: Arc<str>,
    },
    Letter {
        output: usize,
        target: String,
        delivery: Delivery,
        records: u64,
    },
    Message {
        ordinal: u64,
        file: Arc<str>,
        place: RecordPlace,
    },
}

pub struct PendingEntries(Spool);

impl PendingEntries {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self(Spool::new(space))
    }

    pub fn add(&mut self, note: &Note, bytes: &[u8]) {
        push_frame(&mut self.0, BYTES, bytes);
        push_frame(&mut self.0, NOTE, &serde_json::to_vec(note).unwrap_or_default());
    }

    pub fn add_body(&mut self, mut body: impl BufRead) -> io::Result<()> {
        while let piece @ [_, ..] = body.fill_buf()? {
            push_frame(&mut self.0, BODY, piece);
            let len = piece.len();
            body.consume(len);
        }
        Ok(())
    }

    /// Leaves these empty.
    pub fn take(&mut self) -> Self {
        let empty = Self::new(self.0.space());
        std::mem::replace(self, empty)
    }

    pub fn append(&mut self, other: Self) {
        self.0.append(other.0);
    }

    pub fn enter(&self, journal: &Journal, run: u64) -> JobResult<()> {
        let (mut bytes, mut letter) = (Vec::new(), 0);
        let mut enter = |kind, frame: &[u8]| -> JobResult<usize> {
            match kind {
                BYTES => {
                    frame.clone_into(&mut bytes);
                    return Ok(0);
                }
                BODY => {
                    return journal
                        .execute("INSERT INTO bodies VALUES (?, ?)", params![letter, frame]);
                }
                _ => {}
            }
            match serde_json::from_slice(frame)? {
                Note::File(file, is_open) => {
 journal.set_file(&file, is_open)?;
 // A file that is made anew has none of its namesake's records.
 journal.execute("DELETE FROM trails WHERE target = ? AND ?", params![file.path, file.stage.is_some()]) }
                Note::Trail { target, key, position, count, file, start, end } => {
                    journal.execute("INSERT INTO trails VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", params![run, target, key, position, count, file, start, end, bytes])
                }
                Note::Reject { ordinal, document, file, place, code, message } => journal.execute(
                    "INSERT INTO rejects (run, ordinal, document, file, start, end, line, code, message, part) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
                     ON CONFLICT DO UPDATE SET document = ?3, start = ?5, end = ?6, line = ?7",
                    params![run, ordinal, document, file, place.start, place.end, place.line, code, message, place.part]),
                Note::Letter { output, target, delivery, records } => {
                    journal.execute("INSERT INTO letters (run, output, target, delivery, records) VALUES (?, ?, ?, ?, ?)", params![run, output, target, serde_json::to_string(&delivery)?, records])?;
                    letter = journal.connection.last_insert_rowid();
                    Ok(1)
                }
                Note::Message { ordinal, file, place } => {
                    journal.execute("INSERT INTO messages (run, ordinal, file, start, end, json) VALUES (?, ?, ?, ?, ?, ?)", params![run, ordinal, file, place.start, place.end, bytes])
                }
            }
        };
        Ok(each_frame(self.0.pieces(), |kind, frame| {
            enter(kind, frame).map(drop).map_err(io::Error::other)
        })?)
    }
}

/// Where in the inputs the records of one delivery stand.
pub struct Trail {
    pub target: String,
    pub key: Option<String>,
    /// The target's records so far.
    pub position: u64,
    file: Arc<str>,
    count: u64,
    start: u64,
    latest: RecordPlace,
    places: Vec<u8>,
    notes: PendingEntries,
}

impl Trail {
    pub fn new(target: &str, position: u64, space: &Arc<SwapSpace>) -> Self {
        Self {
            target: target.into(),
            key: None,
            position,
            file: "".into(),
            count: 0,
            start: 0,
            latest: RecordPlace::default(),
            places: Vec::new(),
            notes: PendingEntries::new(space),
        }
    }

    #[inline]
    pub fn add(&mut self, file: &Arc<str>, place: RecordPlace) {
        if self.count == 0
            || self.places.len() >= 32 << 10
            || place.start < self.latest.start
            || !Arc::ptr_eq(file, &self.file) && *file != self.file
        {
            self.close();
            (self.file, self.start, self.latest) = (file.clone(), place.start, place);
        }
        for mut number in [place.start - self.latest.start, place.end.saturating_sub(place.start)] {
            while number >= 0x80 {
                self.places.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.places.push(number as u8);
        }
        (self.latest, self.count, self.position) = (place, self.count + 1, self.position + 1);
    }

    pub fn finish(&mut self) -> PendingEntries {
        self.close();
        self.notes.take()
    }

    fn close(&mut self) {
        let count = std::mem::take(&mut self.count);
        if count > 0 {
            let note = Note::Trail {
                target: self.target.clone(),
                key: self.key.clone(),
                position: self.position - count,
                count,
                file: self.file.clone(),
                start: self.start,
                end: self.latest.end,
            };
            self.notes.add(&note, &std::mem::take(&mut self.places));
        }
    }
}

/// The start and end of each record of a trail that begins at `start`.
pub fn places(mut start: u64, places: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    let mut numbers = places.split_inclusive(|&byte| byte < 0x80).map(|bytes| {
        bytes.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7F))
    });
    std::iter::from_fn(move || {
        start += numbers.next()?;
        Some((start, start + numbers.next()?))
    })
}
