//! The framer's hot loop, over the segments inside a message.
//!
//! It jumps between *hits*, which one SIMD scan lists for a stretch of input. A hit is the
//! terminator's first byte or, while the character set is undecided, any byte beyond ASCII. The
//! loop stops at each segment that may be more than an ordinary one, and leaves it to `segments`.
//!
//! Where segments are only counted, `plain_run` takes as many as it can first.

use recordmill_core::scan::ExtraBytes;
use recordmill_core::{Plan, Span};
use recordmill_definitions::edi::{ByteClass, Syntax};

use super::EdiFramer;
use super::plain_run::{self, RunRules};
use crate::edi::envelope::ElementChecks;

/// The first letters of each standard's service segments. One is repeated, so that both
/// lists have one type.
pub const EDIFACT_INITIALS: [u8; 4] = *b"UUUU";
pub const X12_INITIALS: [u8; 4] = *b"BGIS";
static EDIFACT_NEEDS_LOOK: [bool; 256] = first_bytes_that_need_a_look(&EDIFACT_INITIALS);
static X12_NEEDS_LOOK: [bool; 256] = first_bytes_that_need_a_look(&X12_INITIALS);

impl EdiFramer {
    /// The offset of the next hit from `from` on, or else the input's length.
    #[inline(always)]
    fn find_hit(&mut self, input: &[u8], terminator: u8, mut from: usize) -> usize {
        loop {
            if let Some(offset) = from.checked_sub(self.hits.start)
                && offset < self.hits.len
            {
                while self.hits.get(self.next_hit) < offset {
                    self.next_hit += 1;
                }
                from = self.hits.start + self.hits.get(self.next_hit);
                if from < self.hits.start + self.hits.len {
                    return from;
                }
            }
            if from >= input.len() {
                return input.len();
            }
            let extra = if self.undecided_charset.is_some() {
                ExtraBytes::NON_ASCII
            } else {
                ExtraBytes::NOTHING
            };
            self.hits.scan(input, from, [terminator], extra);
            self.next_hit = 0;
        }
    }

    /// Takes the ordinary segments that end within `span`, and returns where it has stopped. They
    /// are only counted, or with `IS_NESTING` given their place in the schema's loops.
    #[inline(never)]
    pub(super) fn read_body<const IS_NESTING: bool>(
        &mut self,
        syntax: &Syntax,
        input: &[u8],
        span: Span,
        plan: &mut Plan,
    ) -> usize {
        let terminator = syntax.delimiters.terminator.first_byte();
        let is_x12 = self.standard.is_x12();
        let needs_look = if is_x12 { &X12_NEEDS_LOOK } else { &EDIFACT_NEEDS_LOOK };
        let release = syntax.delimiters.release;
        let release_end =
            release.and_then(|release| release.as_bytes().last().copied()).unwrap_or(0);
        let mut at = span.start;
        let mut count = 0;
        if !IS_NESTING {
            let needs_ascii = self.undecided_charset.is_some();
            let run =
                plain_run::find(input, span.clone(), RunRules { syntax, is_x12, needs_ascii });
            count = run.segments;
            at = run.end
                + input[run.end..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
        }
        // Most runs end at a trailer, for which no hits need be listed.
        let goes_on = input[at..].first_chunk().is_some_and(|&head| is_surely_body(head, is_x12));
        // The outer loop takes one stretch at a time, and the inner loop one segment.
        while goes_on && self.find_hit(input, terminator, at) < span.end {
            let hits = &*self.hits;
            let mut next_hit = self.next_hit;
            let stretch_end = hits.start + hits.len;
            // The last bytes of the window are left, so that no look ahead runs off its end.
            let bound = span.end.min(input.len().saturating_sub(4));
            let limit = bound.min(stretch_end);
            let is_stopped = loop {
                let end = hits.start + hits.get(next_hit);
                if end >= limit {
                    break end < stretch_end || stretch_end >= bound;
                }
                let Some(&head) = input[at..].first_chunk::<4>() else { break true };
                let round_hit = input.get(end.wrapping_sub(1)..).and_then(<[u8]>::first_chunk);
                let Some(&[before, hit, after]) = round_hit else { break true };
                // A line break may stand between a release character and the terminator.
                if needs_look[usize::from(head[0])] && !is_surely_body(head, is_x12)
                    || hit != terminator
                    || (before == release_end || before < b' ')
                        && syntax.releases_next(&input[at..end])
                {
                    break true;
                }
                if IS_NESTING {
                    let tag_len = match head.map(|byte| syntax.class(byte)) {
                        [_, ByteClass::Text, ByteClass::Text, next] if next.ends_value() => 3,
                        [_, ByteClass::Text, next, _] if next.ends_value() => 2,
                        _ => break true,
                    };
                    self.envelopes.nest(
                        input,
                        at..end + 1,
                        &head[..tag_len],
                        ElementChecks::Wanted,
                        plan,
                    );
                } else {
                    count += 1;
                }
                at = end + 1;
                next_hit += 1;
                // Where a line break is the terminator, each blank line is a hit to pass too.
                while after <= b' ' && input.get(at).is_some_and(|&byte| syntax.is_blank(byte)) {
                    next_hit += usize::from(
                        input[at] == terminator && hits.start + hits.get(next_hit) < limit,
                    );
                    at += 1;
                }
            };
            self.next_hit = next_hit;
            if is_stopped || plan.is_full() {
                break;
            }
        }
        if count > 0 {
            self.envelopes.extend_run(span.start..at, count);
        }
        at
    }
}

/// Whether a segment that begins with these bytes has no role inside a message, even if it is
/// wrapped or has release characters.
#[inline(always)]
pub fn is_surely_body([first, second, third, _]: [u8; 4], is_x12: bool) -> bool {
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

/// The first bytes for which [`is_surely_body`] must be asked: all that are no capital, and the
/// `initials` of the standard's service segments.
const fn first_bytes_that_need_a_look(initials: &[u8]) -> [bool; 256] {
    let mut table = [true; 256];
    let mut capital = b'A';
    while capital <= b'Z' {
        table[capital as usize] = false;
        capital += 1;
    }
    let mut index = 0;
    while index < initials.len() {
        table[initials[index] as usize] = true;
        index += 1;
    }
    table
}
