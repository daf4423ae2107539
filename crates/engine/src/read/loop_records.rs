//! Holds the loops or rows that one message has been cut into, until they have been handed out.
//!
//! The text is kept in pieces that each begin with their length. An empty piece ends a record. Most
//! messages are small, and all their pieces stay in one buffer. Those of a large one move to a log.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::Code;
use recordmill_store::{Spool, SwapSpace, TextLog};

use super::entry::Rejection;
use super::loops::LoopOutput;
use crate::record::RecordText;

/// The buffer moves to the log once it has this much text. A longer record is lent as a spool.
const MAX_BUFFER_LEN: usize = 256 << 10;
/// A rejected record has this byte in place of its opening brace, and then its code and the reason.
const REJECTED_MARK: u8 = b'!';
const _: () = assert!(Code::ALL.len() <= 256, "a code must fit one byte");
const LENGTH_LEN: usize = size_of::<u32>();

pub(super) struct LoopRecords {
    space: Arc<SwapSpace>,
    /// The pieces after those in the log. While the log is read, it holds the latest record.
    buffer: Vec<u8>,
    log: Option<TextLog>,
    /// The records that have not been taken.
    pub count: u64,
    /// Where the next record begins, in the log or else in the buffer.
    position: u64,
    latest: Range<usize>,
    latest_spool: Option<Spool>,
    latest_rejection: Option<Rejection>,
    /// Whether each record has its id before it.
    has_ids: bool,
    /// The [part](super::RecordPlace::part) of the latest record: its id, or else its number from 1.
    pub part: u64,
    /// How many records have been taken.
    pub taken: u64,
}

impl LoopRecords {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        let buffer = Vec::with_capacity(8 << 10);
        Self {
            space: space.clone(),
            buffer,
            log: None,
            count: 0,
            position: 0,
            latest: 0..0,
            latest_spool: None,
            latest_rejection: None,
            has_ids: false,
            part: 0,
            taken: 0,
        }
    }

    /// Begins a record with its id. Either all records have one, or none.
    #[inline]
    pub fn push_id(&mut self, id: u64) {
        self.has_ids = true;
        self.buffer.extend_from_slice(&id.to_le_bytes());
    }

    pub fn push_rejected(&mut self, rejection: &Rejection) -> io::Result<()> {
        self.push(&[REJECTED_MARK, rejection.code as u8])?;
        self.push(rejection.message.as_bytes())?;
        self.end_record()
    }

    /// Must be called after the last record.
    pub fn finish(&mut self) -> io::Result<()> {
        if self.log.is_some() { self.move_to_log() } else { Ok(()) }
    }

    fn move_to_log(&mut self) -> io::Result<()> {
        self.log.get_or_insert_with(|| TextLog::new(&self.space)).push(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Moves on to the next record. There must be one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<()> {
        self.count -= 1;
        self.taken += 1;
        self.part = self.taken;
        if self.log.is_some() {
            self.advance_in_log()?;
        } else {
            self.advance_in_buffer();
        }
        self.latest_rejection = match &self.buffer[self.latest.clone()] {
            [REJECTED_MARK, code, reason @ ..] => {
                Some(Rejection::new(Code::ALL[usize::from(*code)], String::from_utf8_lossy(reason)))
            }
            _ => None,
        };
        Ok(())
    }

    /// The record's further pieces are moved up to its first.
    #[inline]
    fn advance_in_buffer(&mut self) {
        let mut at = self.position as usize;
        if self.has_ids
            && let Some(&id) = self.buffer[at..].first_chunk()
        {
            self.part = u64::from_le_bytes(id);
            at += id.len();
        }
        self.latest = at + LENGTH_LEN..at + LENGTH_LEN;
        while let Some(&len) = self.buffer[at..].first_chunk() {
            let piece = at + LENGTH_LEN..at + LENGTH_LEN + u32::from_le_bytes(len) as usize;
            at = piece.end;
            if piece.is_empty() {
                break;
            }
            if piece.start > self.latest.end {
                self.buffer.copy_within(piece.clone(), self.latest.end);
            }
            self.latest.end += piece.len();
        }
        self.position = at as u64;
    }

    fn advance_in_log(&mut self) -> io::Result<()> {
        let Some(log) = &self.log else { return Ok(()) };
        let mut rest = log.read(self.position..log.end());
        self.buffer.clear();
        self.latest_spool = None;
        if self.has_ids {
            let mut id = [0; size_of::<u64>()];
            rest.read_exact(&mut id)?;
            self.part = u64::from_le_bytes(id);
        }
        loop {
            let mut len = [0; LENGTH_LEN];
            rest.read_exact(&mut len)?;
            let start = self.buffer.len();
            self.buffer.resize(start + u32::from_le_bytes(len) as usize, 0);
            rest.read_exact(&mut self.buffer[start..])?;
            let is_last = self.buffer.len() == start;
            if self.latest_spool.is_some() || self.buffer.len() > 2 * MAX_BUFFER_LEN {
                self.latest_spool.get_or_insert_with(|| Spool::new(&self.space)).push(&self.buffer);
                self.buffer.clear();
            }
            if is_last {
                break;
            }
        }
        self.latest = 0..self.buffer.len();
        self.position = log.end() - rest.remaining();
        Ok(())
    }

    /// The record that [`Self::advance`] has moved to.
    #[inline]
    pub fn latest(&self) -> Result<RecordText<'_>, &Rejection> {
        match (&self.latest_rejection, &self.latest_spool) {
            (Some(rejection), _) => Err(rejection),
            (None, Some(spool)) => Ok(RecordText::of(spool)),
            (None, None) => Ok(RecordText::Slice(&self.buffer[self.latest.clone()])),
        }
    }
}

impl LoopOutput for LoopRecords {
    #[inline]
    fn push(&mut self, piece: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(&(piece.len() as u32).to_le_bytes());
        self.buffer.extend_from_slice(piece);
        if self.buffer.len() >= MAX_BUFFER_LEN { self.move_to_log() } else { Ok(()) }
    }

    #[inline]
    fn end_record(&mut self) -> io::Result<()> {
        self.count += 1;
        self.push(b"")
    }
}
