//! Counts a run of ordinary segments 64 bytes at a time, without a step for each of them.
//!
//! Each mask has one bit for each byte of a block. The run ends before the first segment that needs
//! a closer look, which `body` then gives it.

use recordmill_core::scan::with_wide_instructions;
use recordmill_core::{Span, WideBlock};
use recordmill_definitions::edi::Syntax;

use super::body::{EDIFACT_INITIALS, X12_INITIALS, is_surely_body};

/// What makes a segment ordinary in one interchange.
#[derive(Clone, Copy)]
pub struct RunRules<'a> {
    pub syntax: &'a Syntax,
    pub is_x12: bool,
    /// The first other byte will decide the character set, and so ends the run.
    pub needs_ascii: bool,
}

pub struct PlainRun {
    /// The offset after its last terminator.
    pub end: usize,
    pub segments: u64,
}

/// Finds the run at the start of `span`, whose terminators all stand within that.
pub fn find(input: &[u8], span: Span, rules: RunRules<'_>) -> PlainRun {
    with_wide_instructions(
        #[inline(always)]
        move || find_inline(input, span, rules),
    )
}

#[inline(always)]
fn find_inline(input: &[u8], span: Span, rules: RunRules<'_>) -> PlainRun {
    let delimiters = &rules.syntax.delimiters;
    let terminator = delimiters.terminator.first_byte();
    let release = delimiters.release.and_then(|release| release.as_bytes().last().copied());
    let initials = if rules.is_x12 { X12_INITIALS } else { EDIFACT_INITIALS };
    let mut run = PlainRun { end: span.start, segments: 0 };
    // These are the bits that one block passes to the first byte of the next.
    let mut start_carry = 1;
    let mut release_carry = 0;
    let mut at = span.start;
    while at < span.end
        && let Some(block) = input[at..].first_chunk().map(WideBlock::new)
    {
        let terminators = block.any_of([terminator]);
        let line_breaks = block.any_of(*b"\r\n") & !terminators;
        // The addition carries each bit after a terminator past the line breaks that follow that.
        let (sum, overflows) = (terminators << 1 | start_carry).overflowing_add(line_breaks);
        start_carry = terminators >> 63 | u64::from(overflows);
        let starts = sum & !line_breaks;

        let mut stops = if span.end - at < 64 { u64::MAX << (span.end - at) } else { 0 };
        if rules.needs_ascii {
            stops |= block.in_range(0x80, 0xFF);
        }
        if let Some(release) = release {
            // A line break may stand between a release character and the terminator.
            let may_release = block.any_of([release]) | line_breaks;
            stops |= terminators & (may_release << 1 | release_carry);
            release_carry = may_release >> 63;
        }
        let mut doubtful_starts = starts & (!block.in_range(b'A', b'Z') | block.any_of(initials));
        while doubtful_starts != 0 {
            let offset = doubtful_starts.trailing_zeros();
            let head = input[at + offset as usize..].first_chunk();
            if !head.is_some_and(|&head| is_surely_body(head, rules.is_x12)) {
                stops |= 1 << offset;
                break;
            }
            doubtful_starts &= doubtful_starts - 1;
        }

        let before_first_stop = !stops & stops.wrapping_sub(1);
        let passed = terminators & before_first_stop;
        if passed != 0 {
            run.segments += u64::from(passed.count_ones());
            run.end = at + 64 - passed.leading_zeros() as usize;
        }
        if stops != 0 {
            break;
        }
        at += 64;
    }
    run
}
