//! Finds a header that stands inside a segment, as it does where a file that was cut off has
//! another joined to it. Such a header ends the segment, whatever the delimiters say.

use recordmill_core::Window;
use recordmill_core::byte_block::{ByteBlock, Simd, SimdLevel, dispatch};
use recordmill_core::edi::Delimiter;
use recordmill_definitions::edi::is_line_break;

use super::EdiFramer;
use crate::DOS_END_MARK;
use crate::edi::recognise::{LOOKAHEAD, UnwrappedStart};

/// The result of the latest search in one window, which serves all segments before it.
#[derive(Default)]
pub struct EmbeddedHeaderSearch {
    /// Where the next header is, or else the window's length. `None` calls for a new search.
    found: Option<usize>,
    /// False if the window ends too soon to tell whether that is a header.
    pub is_certain: bool,
    /// The terminator that the search went by.
    terminator: Option<Delimiter>,
}

impl EmbeddedHeaderSearch {
    /// Where the next header from `from` on is, or else the window's length.
    #[inline]
    pub fn next(&mut self, framer: &EdiFramer, window: Window<'_>, from: usize) -> usize {
        match self.found {
            Some(at) if at >= from => at,
            _ => {
                let at = self.search(framer, window, from);
                self.found = Some(at);
                at
            }
        }
    }

    /// Calls for a new search if the terminator has changed, since that tells where segments begin.
    pub fn use_terminator(&mut self, terminator: Delimiter) {
        if self.terminator.replace(terminator) != Some(terminator) {
            self.forget();
        }
    }

    /// Forgets the header that was found, once it has ended a segment.
    pub fn forget(&mut self) {
        self.found = None;
    }

    fn search(&mut self, framer: &EdiFramer, window: Window<'_>, from: usize) -> usize {
        let input = window.bytes;
        self.is_certain = true;
        let mut at = from;
        while let Some(offset) = find_candidate(&input[at..], framer) {
            at += offset;
            let rest = &input[at..];
            // A UNH where a segment begins is read as any other segment.
            if rest[2] != b'H' || !begins_segment(framer, input, from, at) {
                self.is_certain = rest.len() >= LOOKAHEAD || window.last;
                if !self.is_certain || UnwrappedStart::new(rest).is_certain_header(framer.standard)
                {
                    return at;
                }
            }
            at += 1;
        }
        input.len()
    }
}

/// The offset of the first ISA in X12, or of the first UNA, UNB or UNH in EDIFACT. It may pass over a
/// UNH that comes right after a terminator.
fn find_candidate(text: &[u8], framer: &EdiFramer) -> Option<usize> {
    if framer.standard.is_x12() {
        return framer.isa_finder.find(text);
    }
    let terminator = framer.syntax().delimiters.terminator;
    let terminator = (terminator.byte_len() == 1).then_some(terminator.first_byte());
    dispatch!(SimdLevel::new(), simd => find_edifact_candidate(simd, text, terminator))
}

#[inline(always)]
fn find_edifact_candidate<S: Simd>(simd: S, text: &[u8], terminator: Option<u8>) -> Option<usize> {
    // A tag that begins in the last two bytes of a block is found in the next.
    const STEP: usize = 62;
    let mut at = 0;
    while let Some(bytes) = text[at..].first_chunk() {
        let block = ByteBlock::new(simd, bytes);
        let segment_starts = terminator.map_or(0, |terminator| block.any_of([terminator]) << 1);
        let third_letters = block.any_of(*b"AB") >> 2 | block.any_of(*b"H") >> 2 & !segment_starts;
        let found = block.any_of(*b"U") & block.any_of(*b"N") >> 1 & third_letters;
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += STEP;
    }
    let is_candidate = |tag: &[u8]| matches!(tag, [b'U', b'N', b'A' | b'B' | b'H']);
    text[at..].windows(3).position(is_candidate).map(|offset| at + offset)
}

/// Whether a segment begins at `at`, given that one begins at `from`.
#[inline]
fn begins_segment(framer: &EdiFramer, input: &[u8], from: usize, at: usize) -> bool {
    let terminator = framer.syntax().delimiters.terminator;
    let before = trim_blank_end(&input[from..at]);
    let follows_terminating_break = is_line_break(terminator.first_byte())
        && input[..at].last().is_some_and(|&byte| is_line_break(byte));
    before.is_empty() || follows_terminating_break || before.ends_with(terminator.as_bytes())
}

/// `text` without the white space, zeros and DOS end marks that pad the end of a file.
pub fn trim_blank_end(text: &[u8]) -> &[u8] {
    let is_blank = |byte: &&u8| matches!(**byte, b' ' | b'\t' | b'\r' | b'\n' | 0 | DOS_END_MARK);
    &text[..text.len() - text.iter().rev().take_while(is_blank).count()]
}
