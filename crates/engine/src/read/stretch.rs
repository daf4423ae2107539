//! Reads and frames one stretch of a plain file, on any thread, by a [`Fork`].
//!
//! The file is divided into regions of about a window each. A region's stretch runs from the first
//! record that seems to begin in it to the first that seems to begin after it. The jobs of two
//! neighbouring regions find their boundary by the same search, so neither waits for the other's.
//!
//! A job waits only for the lead-in from the job before it. That cannot deadlock: the pool starts
//! jobs in order, and each job sends its lead-in before it frames or fails.

use std::ops::Range;

use crossbeam_channel::{Receiver, Sender};
use recordmill_core::{Charset, Fork, LeadIn, Window};

use super::batch::InputBatch;
use super::cutter::whole_characters;
use super::random_access::{HeldBytes, RandomAccess};

/// The search for a record's start reads these lengths in turn, until it finds one.
const PROBE_LENS: [usize; 4] = [2 << 10, 10 << 10, 32 << 10, 512 << 10];
/// How many bytes past its stretch a fork can see, to decide where the last segment or row ends.
const LOOKAHEAD: usize = 5 << 10;
/// The search begins this far before a region, since the byte before a record shows that it begins.
const LOOKBEHIND: u64 = 1;

/// Why a file's bytes can be framed without transcoding. Only such a file is read by forks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PlainText {
    /// The framer takes the file's own bytes, and handles their character set itself.
    Raw,
    Utf8,
    /// The text has been ASCII so far. Its first other byte will decide the character set, so a
    /// stretch with such a byte is left to the cutter.
    Ascii,
}

/// A fork of a document's framer, with what it needs to read a stretch.
pub(super) struct ForkedDocument {
    pub fork: Box<dyn Fork>,
    pub source: RandomAccess,
    pub text: PlainText,
    /// Whether a record was open when the fork was made.
    pub in_record: bool,
    pub line_break: u8,
}

/// The work on one region of the file.
pub(super) struct StretchJob {
    pub document: ForkedDocument,
    pub region: Range<u64>,
    /// Each job gets the lead-in from the one before it, and passes it on before it begins to frame.
    pub lead_in: Option<Receiver<LeadIn>>,
    pub next_lead_in: Sender<LeadIn>,
}

/// The result of a [`StretchJob`].
pub(super) enum Stretch {
    Framed(FramedStretch),
    /// No record begins in the region.
    Empty,
    /// No record's start was found, or the fork could not read or frame the stretch.
    Failed,
}

pub(super) struct FramedStretch {
    pub fork: Box<dyn Fork>,
    /// The stretch's offsets in the file. The fork may have stopped before their end, or after it.
    pub bytes: Range<u64>,
    pub starts_in_record: bool,
}

impl StretchJob {
    /// Fills and plans `batch`, if the result is [`Stretch::Framed`].
    pub fn run(self, batch: &mut InputBatch) -> Stretch {
        let Self { mut document, region, lead_in, next_lead_in } = self;
        let bytes = document.read(region, batch);
        let len = bytes.as_ref().map_or(0, |bytes| (bytes.end - bytes.start) as usize);
        let text = &batch.buffer[..batch.filled];
        let own_lead_in =
            if len > 0 { document.fork.lead_in(text, len) } else { LeadIn::default() };
        let lead_in = lead_in.and_then(|receiver| receiver.recv().ok()).unwrap_or_default();
        // Sending fails only if no later job is left to want the lead-in.
        _ = next_lead_in.send(lead_in.followed_by(own_lead_in));

        let Some(bytes) = bytes else { return Stretch::Failed };
        if document.text == PlainText::Ascii && !text.is_ascii() {
            return Stretch::Failed;
        }
        if len == 0 {
            return Stretch::Empty;
        }
        let plan = &mut batch.plan;
        plan.reset(document.in_record);
        document.fork.prepare(&lead_in, plan);
        let starts_in_record = plan.in_record();
        plan.reset(starts_in_record);
        plan.end_at(len);
        let is_raw = document.text == PlainText::Raw;
        let window = Window {
            bytes: if is_raw { text } else { whole_characters(text) },
            last: false,
            charset: Charset::Utf8,
        };
        batch.consumed = document.fork.frame(window, plan);
        batch.charset = if is_raw { None } else { Some(Charset::Utf8) };
        batch.line_break = document.line_break;
        if batch.consumed == 0 || plan.is_stopped() {
            return Stretch::Failed;
        }
        Stretch::Framed(FramedStretch { fork: document.fork, bytes, starts_in_record })
    }
}

impl ForkedDocument {
    /// Reads the region's stretch into the batch, and returns its offsets in the file. An I/O error
    /// gives `None`: the cutter then reads those bytes itself, and reports the error.
    fn read(&self, region: Range<u64>, batch: &mut InputBatch) -> Option<Range<u64>> {
        let buffer = &mut batch.buffer;
        let mut held = HeldBytes::at(region.start.saturating_sub(LOOKBEHIND));
        let start = self.find_start(region.start, &mut held, buffer)?;
        if start >= region.end {
            return Some(start..start);
        }
        // The search for the end reads on from the start, so that no byte is read twice for it.
        let mut held = HeldBytes::at(start);
        let end = self.find_start(region.end, &mut held, buffer).unwrap_or(region.end);
        let wanted_end = end + LOOKAHEAD as u64;
        self.source.read_up_to(wanted_end, &mut held, buffer).ok()?;
        batch.filled = held.len.min((wanted_end - start) as usize);
        Some(start..end)
    }

    fn find_start(&self, from: u64, held: &mut HeldBytes, buffer: &mut Vec<u8>) -> Option<u64> {
        let offset = from.saturating_sub(LOOKBEHIND);
        for len in PROBE_LENS {
            self.source.read_up_to(offset + len as u64, held, buffer).ok()?;
            let probe = buffer[..held.len].get(offset.checked_sub(held.start)? as usize..)?;
            let found = self.fork.find_start(probe);
            if found.is_some() || probe.len() < len {
                return found.map(|at| offset + at as u64);
            }
        }
        None
    }
}
