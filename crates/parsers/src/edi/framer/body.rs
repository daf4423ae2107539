//! The framer's hot loop, over the ordinary segments inside a message.
//!
//! It finds a *run* of them 64 bytes at a time, by masks with one bit for each byte. The run ends
//! before the first segment that needs a closer look, which `segments` gives it.

use recordmill_core::byte_block::{ByteBlock, Simd, SimdLevel, dispatch};
use recordmill_core::{Plan, Span};
use recordmill_definitions::edi::Syntax;

use super::EdiFramer;

/// The first letters of each standard's service segments. One is repeated, so that both
/// lists have one type.
const EDIFACT_INITIALS: [u8; 4] = *b"UUUU";
const X12_INITIALS: [u8; 4] = *b"BGIS";

/// A run that is nested has at most this many bytes, since each segment adds to the plan.
const MAX_NESTED_RUN_LEN: usize = 4096;

/// What makes a segment ordinary in one interchange.
#[derive(Clone, Copy)]
struct RunRules<'a> {
    syntax: &'a Syntax,
    is_x12: bool,
    /// The first byte beyond ASCII will decide the character set, and so ends the run.
    needs_ascii: bool,
}

/// The offset after each terminator of a run that is nested.
pub struct SegmentEnds {
    /// The last 64 are room for writes past the last end.
    offsets: [u32; MAX_NESTED_RUN_LEN + 64],
    len: usize,
}

impl Default for SegmentEnds {
    fn default() -> Self {
        Self { offsets: [0; _], len: 0 }
    }
}

impl SegmentEnds {
    /// Adds the terminators of the block at `at`. Writing four at a time, even past the last, is
    /// cheaper than a branch for each.
    #[inline(always)]
    fn add(&mut self, at: usize, mut terminators: u64) {
        let room = &mut self.offsets[self.len % MAX_NESTED_RUN_LEN..][..64];
        self.len += terminators.count_ones() as usize;
        for group in room.as_chunks_mut::<4>().0 {
            for offset in group {
                *offset = at as u32 + terminators.trailing_zeros() + 1;
                terminators &= terminators.wrapping_sub(1);
            }
            if terminators == 0 {
                break;
            }
        }
    }
}

impl EdiFramer {
    /// Takes the ordinary segments that end within `span`, and returns where the next begins. They
    /// are only counted, unless the message has a schema.
    #[inline(always)]
    pub(super) fn read_body(
        &mut self,
        syntax: &Syntax,
        input: &[u8],
        span: Span,
        plan: &mut Plan,
    ) -> usize {
        let needs_ascii = self.undecided_charset.is_some();
        let rules = RunRules { syntax, is_x12: self.standard.is_x12(), needs_ascii };
        let Span { start, end } = span;
        let run_end = if self.envelopes.is_nesting() {
            let ends = self.segment_ends.get_or_insert_default();
            list_segments(input, start..end.min(start + MAX_NESTED_RUN_LEN), rules, ends);
            self.envelopes.nest_run(input, start, &ends.offsets[..ends.len], plan)
        } else {
            let (count, run_end) = count_segments(input, span, rules);
            if count > 0 {
                self.envelopes.extend_run(start..run_end, count);
            }
            run_end
        };
        run_end + input[run_end..].iter().take_while(|&&byte| syntax.is_blank(byte)).count()
    }
}

/// Returns the number of the run's segments, and its end.
#[inline(never)]
fn count_segments(input: &[u8], span: Span, rules: RunRules<'_>) -> (u64, usize) {
    let mut count = 0;
    let mut end = span.start;
    dispatch!(SimdLevel::new(), simd => scan_run(simd, input, span, rules, #[inline(always)] |at, terminators| {
        if terminators != 0 {
            count += u64::from(terminators.count_ones());
            end = at + 64 - terminators.leading_zeros() as usize;
        }
    }));
    (count, end)
}

#[inline(never)]
fn list_segments(input: &[u8], span: Span, rules: RunRules<'_>, ends: &mut SegmentEnds) {
    ends.len = 0;
    dispatch!(SimdLevel::new(), simd => scan_run(simd, input, span, rules, #[inline(always)] |at, terminators| {
        ends.add(at, terminators)
    }));
}

/// Finds the run at the start of `span`, whose terminators all stand within that. `take` gets each
/// block's offset, and the run's terminators in it.
#[inline(always)]
fn scan_run<S: Simd>(
    simd: S,
    input: &[u8],
    span: Span,
    rules: RunRules<'_>,
    mut take: impl FnMut(usize, u64),
) {
    let delimiters = &rules.syntax.delimiters;
    let terminator = delimiters.terminator.first_byte();
    let release = delimiters.release.and_then(|release| release.as_bytes().last().copied());
    let initials = if rules.is_x12 { X12_INITIALS } else { EDIFACT_INITIALS };
    // These are the bits that one block passes to the first byte of the next.
    let mut start_carry = 1;
    let mut release_carry = 0;
    let mut at = span.start;
    while at < span.end
        && let Some(bytes) = input[at..].first_chunk()
    {
        let block = ByteBlock::new(simd, bytes);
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
        take(at, terminators & before_first_stop);
        if stops != 0 {
            break;
        }
        at += 64;
    }
}

/// Whether a segment that begins with these bytes has no role inside a message, even if it is
/// wrapped or has release characters.
#[inline(always)]
fn is_surely_body([first, second, third, _]: [u8; 4], is_x12: bool) -> bool {
    match first {
        b'U' if !is_x12 => second == b'N' && third == b'S',
        b'B' | b'G' | b'I' | b'S' if is_x12 => {
            (second.is_ascii_uppercase() || second.is_ascii_digit())
                && !matches!(
                    [first, second],
                    [b'B', b'I' | b'D'] | [b'G' | b'I' | b'S', b'E' | b'S'] | [b'S', b'T']
                )
        }
        _ => first.is_ascii_uppercase(),
    }
}
