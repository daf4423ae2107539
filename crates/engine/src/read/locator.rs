//! Turns a place in a batch into a place in its input.

use std::sync::Arc;

use recordmill_core::{Charset, FaultPlace};

use super::batch::{InputBatch, OpenedInput};
use crate::diagnostic::printable;

const BEFORE: usize = 60;
const AFTER: usize = 80;

pub struct Locator {
    pub input: Arc<OpenedInput>,
    /// Where the present batch begins, and where the next will.
    start: Origin,
    end: Origin,
    /// The last place asked for, and its distance from the batch's start in the input's bytes.
    cursor: (usize, u64),
    /// The same for line breaks.
    line_cursor: (usize, u64),
}

#[derive(Clone, Default)]
struct Origin {
    byte: u64,
    breaks: u64,
    /// The last bytes before it.
    tail: Vec<u8>,
}

pub struct Located {
    pub byte: u64,
    pub line: u64,
    pub excerpt: String,
    pub mark: usize,
}

impl Locator {
    pub fn new(input: Arc<OpenedInput>) -> Self {
        let (byte, breaks) = input
            .resumed
            .as_ref()
            .map_or((input.bom_len, 0), |resumed| (resumed.bookmark.byte, resumed.bookmark.breaks));
        let end = Origin { byte, breaks, tail: Vec::new() };
        Self { input, start: Origin::default(), end, cursor: (0, 0), line_cursor: (0, 0) }
    }

    pub fn bytes_read(&self) -> u64 {
        self.end.byte
    }

    pub fn breaks_read(&self) -> u64 {
        self.end.breaks
    }

    pub fn enter(&mut self, batch: &InputBatch) {
        self.start.clone_from(&self.end);
        self.end.byte += batch.encoded_len;
        self.end.breaks += batch.breaks;
        self.end.tail.extend(&batch.buffer[batch.consumed.saturating_sub(BEFORE)..batch.consumed]);
        self.end.tail.drain(..self.end.tail.len().saturating_sub(BEFORE));
        (self.cursor, self.line_cursor) = ((0, 0), (0, 0));
    }

    /// Cheap for places that are asked for in order.
    pub fn byte(&mut self, batch: &InputBatch, at: usize) -> u64 {
        let (from, distance) = if at >= self.cursor.0 { self.cursor } else { (0, 0) };
        self.cursor = (at, distance + batch.encoded_len_of(from..at));
        self.start.byte + self.cursor.1
    }

    /// From 1, and as cheap.
    pub fn line(&mut self, batch: &InputBatch, at: usize) -> u64 {
        let (from, breaks) = if at >= self.line_cursor.0 { self.line_cursor } else { (0, 0) };
        self.line_cursor = (at, breaks + batch.breaks_in(from..at));
        if self.input.is_binary { 1 } else { self.start.breaks + self.line_cursor.1 + 1 }
    }

    /// The place of the batch's record `index`, which is the input's record `number`.
    #[inline]
    pub fn place(&mut self, batch: &InputBatch, index: usize, number: u64) -> super::RecordPlace {
        let (start, end) =
            (batch.tape.marks[index].start as usize, batch.tape.marks[index].end as usize);
        super::RecordPlace {
            line: self.line(batch, start),
            start: self.byte(batch, start),
            end: self.byte(batch, end),
            number,
            part: 0,
        }
    }

    pub fn locate(&mut self, batch: &InputBatch, place: &FaultPlace) -> Located {
        let input = &batch.buffer[..batch.filled];
        let at = place.at.min(input.len());
        let mut line = self.line(batch, at);
        if self.input.is_binary {
            return Located { byte: self.byte(batch, at), line, excerpt: String::new(), mark: 0 };
        }
        let (mut before, mut after) = (input[at.saturating_sub(BEFORE)..at].to_vec(), &input[at..]);
        if place.around.is_empty() {
            before.splice(..0, self.start.tail.iter().copied());
        } else {
            before.drain(..before.len().saturating_sub(at.saturating_sub(place.around.start)));
            after = &after[..after.len().min(place.around.end.saturating_sub(at))];
        }
        before.drain(..before.len().saturating_sub(BEFORE));
        // At the input's end, its last line is what tells.
        while at == input.len()
            && let Some(byte) = before.pop_if(|byte| byte.is_ascii_whitespace())
        {
            line -= u64::from(byte == batch.line_break);
        }

        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let line_start = before.iter().rposition(is_break).map(|at| at + 1);
        let line_end = after.iter().take(AFTER).position(is_break);
        let (cut_left, cut_right) = (
            line_start.is_none() && before.len() == BEFORE,
            line_end.is_none() && after.len() > AFTER,
        );
        let (before, after) = (
            &before[line_start.unwrap_or(0)..],
            &after[..line_end.unwrap_or(after.len().min(AFTER))],
        );
        let show = |bytes: &[u8]| {
            let inner = bytes.iter().take_while(|&&byte| byte & 0xC0 == 0x80).count().min(3);
            let legacy = batch.charset.is_none() && !Charset::proves_utf8(&bytes[inner..]);
            printable(&if legacy { Charset::Latin1 } else { Charset::Utf8 }.decode(bytes).0)
        };
        let before = if cut_left {
            format!("…{}", show(before).trim_start_matches('\u{FFFD}'))
        } else {
            show(before)
        };
        let after = if cut_right {
            format!("{}…", show(after).trim_end_matches('\u{FFFD}'))
        } else {
            show(after)
        };
        Located {
            byte: self.byte(batch, at),
            line,
            mark: before.chars().count(),
            excerpt: before + after.trim_end(),
        }
    }
}
