//! What redacting and shrinking need of each type of file.

use std::io::Read;
use std::ops::Range;

use super::error::RedactError;
use super::redactor::Redactor;
use super::windows::for_each_window;

/// Where a part of the file begins, such as a message, a segment, a row or an element.
///
/// The part goes on up to the next one that is no deeper, so it holds those in between.
#[derive(Clone, Copy)]
pub struct PartStart {
    pub at: u64,
    pub depth: usize,
    /// A trailer or an end tag closes the part above it, and cannot be removed alone.
    pub is_removable: bool,
}

/// Each method takes a whole text from its start.
pub trait FileType {
    /// Replaces the values through [`Redactor::rewrite`], which it calls once. No length changes.
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError>;

    /// Visits the start of each part, in the order of the text.
    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError>;

    /// The text without some of its parts. Counts and totals change by what is dropped.
    fn cut(&self, text: &mut dyn Read, dropped: &[Range<u64>]) -> Result<Vec<u8>, RedactError> {
        let mut out = Vec::new();
        let mut filter = RangeFilter::new(dropped);
        for_each_window(text, |window| {
            filter.copy_kept(window.offset, window.bytes, &mut out);
            Ok(window.bytes.len())
        })?;
        Ok(out)
    }
}

/// Tells what is dropped, for offsets that never go back.
pub struct RangeFilter<'a> {
    /// The ranges that have not been passed yet. They are in order, and do not overlap.
    dropped: &'a [Range<u64>],
}

impl<'a> RangeFilter<'a> {
    pub fn new(dropped: &'a [Range<u64>]) -> Self {
        Self { dropped }
    }

    #[inline]
    pub fn is_dropped(&mut self, offset: u64) -> bool {
        while self.dropped.first().is_some_and(|range| range.end <= offset) {
            self.dropped = &self.dropped[1..];
        }
        self.dropped.first().is_some_and(|range| range.start <= offset)
    }

    /// Adds what is not dropped of `bytes`, which begin at `offset`.
    pub fn copy_kept(&mut self, mut offset: u64, mut bytes: &[u8], out: &mut Vec<u8>) {
        while !bytes.is_empty() {
            let is_dropped = self.is_dropped(offset);
            let run_end = match self.dropped.first() {
                Some(range) if is_dropped => range.end,
                Some(range) => range.start,
                None => u64::MAX,
            };
            let (run, rest) = bytes.split_at((run_end - offset).min(bytes.len() as u64) as usize);
            if !is_dropped {
                out.extend_from_slice(run);
            }
            offset += run.len() as u64;
            bytes = rest;
        }
    }
}

/// Text of no known type. Its words are replaced, and its parts are its lines.
pub struct UnknownText;

impl FileType for UnknownText {
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError> {
        redactor.rewrite(text, |redactor, window, out| {
            let len = window.whole_words_len();
            redactor.replacer.replace_words(&mut out[..len]);
            Ok(len)
        })
    }

    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError> {
        for_each_window(text, |window| {
            for line_end in memchr::memchr_iter(b'\n', window.bytes) {
                visit(PartStart {
                    at: window.offset_of(line_end + 1),
                    depth: 0,
                    is_removable: true,
                });
            }
            Ok(window.bytes.len())
        })
    }
}
