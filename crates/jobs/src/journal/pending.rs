//! Buffers journal entries, which are written in the transaction that commits their scope.
//!
//! A scope can be of any size, so the entries wait as frames in a spool, which can swap to disk. No
//! spool outlives its process, so the frames' format is free to change.

use std::io::{self, BufRead};
use std::mem;
use std::sync::Arc;

use recordmill_store::{Spool, SwapSpace};
use recordmill_writers::{FrameKind, each_frame, push_frame};
use serde::{Deserialize, Serialize};

use super::Journal;
use super::bucket::BucketMessage;
use super::business_keys::KeyedPlace;
use super::delivered::{DeliveredMessages, MessageIdentity, MessagePlace};
use super::files::{CommittedFile, FileTail};
use super::outbox::OutboxEntry;
use super::rejects::RejectEntry;
use super::sent::SentEntry;
use super::trails::OriginSpan;
use crate::error::JobResult;

/// The frame holds a [`JournalEntry`] as JSON.
const ENTRY_FRAME: FrameKind = FrameKind::new(0);
/// The frame holds the bytes of the entry after it.
const BYTES_FRAME: FrameKind = FrameKind::new(1);
/// The frame holds a piece of the document of the delivery before it.
const BODY_FRAME: FrameKind = FrameKind::new(2);

/// What a job notes of an input's messages grows with that input, and must leave most of the budget
/// to the records.
pub fn max_bookkeeping_memory(space: &SwapSpace) -> usize {
    space.budget() / 16
}

/// One row for the journal.
#[derive(Serialize, Deserialize)]
pub enum JournalEntry {
    /// A file that is made anew, and so has none of the records of one that it replaces.
    NewFile(CommittedFile),
    GrownFile(CommittedFile, FileTail),
    /// Its bytes are the encoded places of its records.
    Span(OriginSpan),
    Reject(RejectEntry),
    /// Its document follows through [`PendingEntries::add_body`].
    Delivery(OutboxEntry),
    /// Its bytes are the message's JSON.
    Message(BucketMessage),
    /// Its bytes are the envelope and the packed messages.
    Delivered(DeliveredMessages),
    /// A message in the record that the reject before it stands for.
    RejectedMessage {
        ordinal: u64,
        place: MessagePlace,
        message: MessageIdentity,
    },
    /// A delivered message that may be the mended form of a rejected one.
    Mending {
        place: MessagePlace,
        message: MessageIdentity,
        is_resend: bool,
    },
    /// The fingerprint of the latest record's message, if that record is one of its loops.
    OpenMessage {
        reader: u64,
        message: Option<u128>,
    },
    Keys(Box<KeyedPlace>),
    Sent(Box<SentEntry>),
}

/// Entries that wait for their commit, in order. Dropping them undoes them.
pub struct PendingEntries {
    frames: Spool,
}

impl PendingEntries {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self { frames: Spool::new(space).with_max_memory(max_bookkeeping_memory(space)) }
    }

    pub fn add(&mut self, entry: &JournalEntry) {
        self.add_with_bytes(entry, b"");
    }

    pub fn add_with_bytes(&mut self, entry: &JournalEntry, bytes: &[u8]) {
        push_frame(&mut self.frames, BYTES_FRAME, bytes);
        push_frame(&mut self.frames, ENTRY_FRAME, &serde_json::to_vec(entry).unwrap_or_default());
    }

    /// Adds the document of the delivery that was added last.
    pub fn add_body(&mut self, mut body: impl BufRead) -> io::Result<()> {
        loop {
            let piece = body.fill_buf()?;
            if piece.is_empty() {
                return Ok(());
            }
            push_frame(&mut self.frames, BODY_FRAME, piece);
            let len = piece.len();
            body.consume(len);
        }
    }

    pub fn append(&mut self, other: Self) {
        self.frames.append(other.frames);
    }

    /// Takes all entries out.
    pub fn take(&mut self) -> Self {
        let empty = Self::new(self.frames.space());
        mem::replace(self, empty)
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.frames.space());
    }

    /// Writes the entries as rows of `run`. The caller holds the transaction.
    pub fn write_to(&self, journal: &Journal, run: u64) -> JobResult<()> {
        let mut writer =
            EntryWriter { journal, run, bytes: Vec::new(), last_delivery: 0, last_scope: 0 };
        each_frame(self.frames.pieces(), |kind, frame| Ok(writer.write_frame(kind, frame)?))?;
        Ok(())
    }
}

/// Turns frames back into rows.
struct EntryWriter<'a> {
    journal: &'a Journal,
    run: u64,
    /// The bytes of the entry that comes next.
    bytes: Vec<u8>,
    last_delivery: i64,
    last_scope: i64,
}

impl EntryWriter<'_> {
    fn write_frame(&mut self, kind: FrameKind, frame: &[u8]) -> JobResult<()> {
        match kind {
            BYTES_FRAME => frame.clone_into(&mut self.bytes),
            BODY_FRAME => self.journal.insert_body_piece(self.last_delivery, frame)?,
            _ => self.write_entry(&serde_json::from_slice(frame)?)?,
        }
        Ok(())
    }

    fn write_entry(&mut self, entry: &JournalEntry) -> JobResult<()> {
        let Self { journal, run, .. } = *self;
        match entry {
            JournalEntry::NewFile(file) => {
                journal.save_file(file, FileTail::Committed)?;
                journal.forget_spans(&file.path)
            }
            JournalEntry::GrownFile(file, tail) => journal.save_file(file, *tail),
            JournalEntry::Span(span) => journal.insert_span(run, span, &self.bytes),
            JournalEntry::Reject(reject) => journal.insert_reject(run, reject),
            JournalEntry::Delivery(delivery) => {
                let scope = if delivery.joins_scope { Some(self.last_scope) } else { None };
                self.last_delivery = journal.insert_delivery(run, delivery, scope)?;
                self.last_scope = scope.unwrap_or(self.last_delivery);
                Ok(())
            }
            JournalEntry::Message(message) => journal.insert_message(run, message, &self.bytes),
            JournalEntry::Delivered(row) => journal.insert_delivered(row, &self.bytes),
            JournalEntry::RejectedMessage { ordinal, place, message } => {
                journal.insert_rejected_message(run, *ordinal, *place, message)
            }
            JournalEntry::Mending { place, message, is_resend } => {
                journal.close_mended(*place, message, *is_resend)
            }
            JournalEntry::OpenMessage { reader, message } => {
                journal.set_open_message(*reader, *message)
            }
            JournalEntry::Keys(keyed) => journal.insert_keys(run, keyed),
            JournalEntry::Sent(sent) => journal.insert_sent(run, sent),
        }
    }
}
