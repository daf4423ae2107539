//! Nests a run of ordinary segments, whose ends the framer has listed.
//!
//! Where segments are only checked, most take a step that the walker knows, and need no more than a
//! note in the plan. Tight loops take those, and leave each other one to `nesting`. Each loop does one
//! thing, so that its state fits the processor's registers.

use std::ops::Range;

use recordmill_core::{Plan, Unit};
use recordmill_definitions::edi::{ByteClass, Syntax};
use recordmill_definitions::schema::RunStep;

use super::nesting::Nesting;
use super::{ElementChecks, EnvelopeTracker};
use crate::edi::totals::{Segment, states_count};

/// The next segments of the present run, if they are only checked.
#[derive(Default)]
pub struct TaggedRun {
    /// The index after the last segment that has been read. The lists go by the same indexes.
    end: usize,
    starts: Vec<u32>,
    steps: Vec<RunStep>,
}

impl TaggedRun {
    /// Reads from the segment `first`, which follows `at`, up to one without a usual tag.
    #[inline(never)]
    fn read(&mut self, input: &[u8], mut at: usize, ends: &[u32], first: usize, syntax: &Syntax) {
        self.end = first;
        // The first byte of a longer separator may begin another character too.
        let &[separator] = syntax.delimiters.element.as_bytes() else { return };
        if self.steps.len() < ends.len() {
            self.starts.resize(ends.len(), 0);
            self.steps.resize(ends.len(), RunStep::default());
        }
        let slots = self.starts[first..].iter_mut().zip(&mut self.steps[first..]);
        let mut count = 0;
        for ((start, step), &end) in slots.zip(&ends[first..]) {
            let Some((segment_start, head)) = next_head(input, at) else { break };
            let Some(tag) = usual_tag(head, separator) else { break };
            *start = segment_start as u32;
            step.tag = tag;
            at = end as usize;
            count += 1;
        }
        self.end += count;
    }
}

/// Where the segment after `at` starts, and its first four bytes as a big-endian number.
#[inline(always)]
fn next_head(input: &[u8], mut at: usize) -> Option<(usize, u32)> {
    loop {
        // Only line breaks stand between the segments of a run, and each begins with a capital.
        let head = u32::from_be_bytes(*input.get(at..at + 4)?.first_chunk()?);
        if head >> 24 > u32::from(b' ') {
            return Some((at, head));
        }
        at += 1;
    }
}

/// The packed tag of a segment that a note may be enough for. The walker knows only true tags, so
/// their letters need no check.
#[inline(always)]
fn usual_tag(head: u32, separator: u8) -> Option<u32> {
    let tag = if (head >> 8) as u8 == separator {
        head >> 16
    } else if head as u8 == separator && (head >> 8) as u8 > b' ' {
        head >> 8
    } else {
        return None;
    };
    (!states_count(tag)).then_some(tag)
}

impl EnvelopeTracker {
    /// Takes the segments from `start` on, up to the first whose tag is odd. `ends` has the offset
    /// after each terminator. Returns where the last that it has taken ends.
    pub fn nest_run(&mut self, input: &[u8], start: usize, ends: &[u32], plan: &mut Plan) -> usize {
        let is_only_checking = self.is_only_checking();
        self.nesting.run.end = 0;
        let mut at = start;
        let mut index = 0;
        loop {
            if is_only_checking {
                let Nesting { walker, run, .. } = &mut self.nesting;
                if index >= run.end {
                    run.read(input, at, ends, index, &self.decoder.syntax);
                }
                let steps = run.steps.get_mut(index..run.end).unwrap_or_default();
                let count = walker.take_known_steps(steps);
                if count > 0 {
                    self.note_known_steps(input, ends, index..index + count, plan);
                    index += count;
                    let end = ends[index - 1] as usize;
                    self.add_checked_run(at..end, count as u64, plan);
                    at = end;
                }
            }
            let (Some(&end), Some((start, head))) = (ends.get(index), next_head(input, at)) else {
                return at;
            };
            let head = head.to_be_bytes();
            let tag_len = match head.map(|byte| self.decoder.syntax.class(byte)) {
                [_, ByteClass::Text, ByteClass::Text, next] if next.ends_value() => 3,
                [_, ByteClass::Text, next, _] if next.ends_value() => 2,
                _ => return at,
            };
            // The general path trims a tag that has blanks after it.
            if head[tag_len - 1].is_ascii_whitespace() {
                return at;
            }
            at = end as usize;
            index += 1;
            self.nest(input, start..at, &head[..tag_len], ElementChecks::Wanted, plan);
        }
    }

    /// Adds these segments of the run, which the walker has placed, to the plan and the totals.
    #[inline(always)]
    fn note_known_steps(
        &mut self,
        input: &[u8],
        ends: &[u32],
        indexes: Range<usize>,
        plan: &mut Plan,
    ) {
        let Nesting { run, totals, value: buffer, .. } = &mut self.nesting;
        let syntax = &self.decoder.syntax;
        let steps = &run.steps[indexes.clone()];
        let spans = run.starts[indexes.clone()].iter().zip(&ends[indexes]);
        let spans = spans.map(|(&start, &end)| start as usize..end as usize);
        let segments = spans.zip(steps);
        plan.notes.extend(segments.clone().map(|(span, step)| Unit::new(span, step.definition)));
        for (span, &RunStep { tag, depth, .. }) in segments {
            let depth = depth as usize;
            if totals.affects_counts(tag, depth) {
                // The counts take the packed tag, and never read the segment's own.
                let text = &input[span];
                let segment = Segment { tag: b"", text, syntax, position: 0, depth, buffer };
                totals.add_to_counts(tag, &segment);
            }
        }
    }
}
