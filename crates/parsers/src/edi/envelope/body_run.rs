//! Nests a run of ordinary segments, whose ends the framer has listed.
//!
//! Where segments are only checked, most take a step that the walker knows, and need no more than a
//! note in the plan. A tight loop takes those, and leaves each other one to `nesting`.

use std::cell::RefCell;

use recordmill_core::{Plan, Span, Unit};
use recordmill_definitions::edi::{ByteClass, Syntax};
use recordmill_definitions::schema::{LoopWalker, SegmentPlace};

use super::nesting::Nesting;
use super::{ElementChecks, EnvelopeTracker};
use crate::edi::totals::{MessageTotals, Segment, states_count};

/// The part of a run that has not been taken.
#[derive(Clone, Copy)]
struct RestOfRun<'a> {
    input: &'a [u8],
    /// Where the latest segment has ended.
    at: usize,
    /// The offset after each further terminator.
    ends: &'a [u32],
}

impl RestOfRun<'_> {
    /// The next segment with its terminator, and its first four bytes.
    #[inline(always)]
    fn peek(&self) -> Option<(Span, [u8; 4])> {
        let end = *self.ends.first()? as usize;
        let mut start = self.at;
        loop {
            // Only line breaks stand between the segments of a run, and each begins with a capital.
            let head: [u8; 4] = *self.input.get(start..)?.first_chunk()?;
            if head[0] > b' ' {
                return Some((start..end, head));
            }
            start += 1;
        }
    }

    #[inline(always)]
    fn advance(&mut self, end: usize) {
        self.at = end;
        self.ends = &self.ends[1..];
    }
}

impl EnvelopeTracker {
    /// Takes the segments from `start` on, up to the first whose tag is odd. Returns where the last
    /// that it has taken ends.
    pub fn nest_run(&mut self, input: &[u8], start: usize, ends: &[u32], plan: &mut Plan) -> usize {
        let is_only_checking = self.is_only_checking();
        let mut rest = RestOfRun { input, at: start, ends };
        loop {
            if is_only_checking {
                let Nesting { walker, totals, value, .. } = &mut self.nesting;
                let syntax = &self.decoder.syntax;
                let after = check_known_steps(rest, syntax, walker, totals, value, &mut plan.notes);
                let count = rest.ends.len() - after.ends.len();
                if count > 0 {
                    self.add_checked_run(rest.at..after.at, count as u64, plan);
                }
                rest = after;
            }
            let Some((span, head)) = rest.peek() else { return rest.at };
            let tag_len = match head.map(|byte| self.decoder.syntax.class(byte)) {
                [_, ByteClass::Text, ByteClass::Text, next] if next.ends_value() => 3,
                [_, ByteClass::Text, next, _] if next.ends_value() => 2,
                _ => return rest.at,
            };
            // The general path trims a tag that has blanks after it.
            if head[tag_len - 1].is_ascii_whitespace() {
                return rest.at;
            }
            rest.advance(span.end);
            self.nest(input, span, &head[..tag_len], ElementChecks::Wanted, plan);
        }
    }
}

/// Adds a note for each segment up to the first that needs more, and returns the rest. It takes the
/// tracker's parts one by one, so that the compiler can keep them in registers.
#[inline(never)]
fn check_known_steps<'a>(
    mut rest: RestOfRun<'a>,
    syntax: &Syntax,
    walker: &mut LoopWalker,
    totals: &mut MessageTotals,
    buffer: &RefCell<Vec<u8>>,
    notes: &mut Vec<Unit>,
) -> RestOfRun<'a> {
    while let Some((span, head)) = rest.peek() {
        // The walker knows only true tags, so their letters need no check.
        let (tag, tag_len) = if syntax.class(head[2]).ends_value() {
            (u32::from_be_bytes(head) >> 16, 2)
        } else if syntax.class(head[3]).ends_value() {
            (u32::from_be_bytes(head) >> 8, 3)
        } else {
            break;
        };
        if states_count(tag) {
            break;
        }
        let Some(SegmentPlace { depth, definition: Some(definition) }) =
            walker.step_by_known_shortcut(tag)
        else {
            break;
        };
        notes.push(Unit::new(span.clone(), definition as u32));
        rest.advance(span.end);
        if totals.affects_counts(tag, depth) {
            let text = &rest.input[span];
            let segment =
                Segment { tag: &text[..tag_len], text, syntax, position: 0, depth, buffer };
            totals.add_to_counts(tag, &segment);
        }
    }
    rest
}
