//! Finds in one pass what can be dropped of a large file, without any trial.
//!
//! Of each part that holds the fault, three stretches stay: its start, what is around the fault, and
//! its end. All begin and end between its own parts, so nothing is cut in two.

use std::ops::Range;

use crate::redact::file_type::PartStart;

/// A part whose end has not come yet. All offsets in it are starts of its own parts.
struct OpenPart {
    start: u64,
    /// Where the stretch that is kept of its start ends.
    head_end: Option<u64>,
    /// Two earlier offsets that are over a margin apart. A kept stretch may begin at either.
    older: u64,
    newer: u64,
    latest: u64,
    /// The part in it that holds the fault, with its neighbours.
    middle: Option<Range<u64>>,
    /// Where that one part ends.
    fault_part_end: u64,
}

impl OpenPart {
    fn new(start: u64) -> Self {
        Self {
            start,
            head_end: None,
            older: start,
            newer: start,
            latest: start,
            middle: None,
            fault_part_end: 0,
        }
    }

    #[inline]
    fn add_boundary(&mut self, at: u64, margin: u64) {
        if self.head_end.is_none() || at - self.start <= margin {
            self.head_end = Some(at);
        }
        if at - self.newer > margin {
            self.older = self.newer;
            self.newer = at;
        }
        self.latest = at;
        if let Some(middle) = self.middle.as_mut().filter(|_| at - self.fault_part_end <= margin) {
            middle.end = at;
        }
    }

    /// Where a stretch begins that ends at `end`.
    fn start_before(&self, end: u64, margin: u64) -> u64 {
        [self.older, self.newer, self.latest]
            .into_iter()
            .find(|&start| end - start <= 3 * margin)
            .unwrap_or(end)
    }
}

pub struct Narrowing {
    fault: u64,
    /// About how long each stretch is.
    margin: u64,
    /// The open parts, outermost first. The first stands for the whole file.
    open: Vec<OpenPart>,
    dropped: Vec<Range<u64>>,
}

impl Narrowing {
    pub fn new(fault: u64, margin: u64) -> Self {
        Self { fault, margin, open: vec![OpenPart::new(0)], dropped: Vec::new() }
    }

    #[inline]
    pub fn take(&mut self, part: PartStart) {
        while self.open.len() > part.depth + 1 {
            self.close(part.at);
        }
        if let Some(parent) = self.open.last_mut() {
            parent.add_boundary(part.at, self.margin);
        }
        self.open.push(OpenPart::new(part.at));
    }

    #[inline]
    fn close(&mut self, end: u64) {
        if let Some(part) = self.open.pop().filter(|part| (part.start..end).contains(&self.fault)) {
            self.close_with_fault(&part, end);
        }
    }

    #[cold]
    fn close_with_fault(&mut self, part: &OpenPart, end: u64) {
        if let Some(parent) = self.open.last_mut() {
            parent.middle = Some(parent.start_before(part.start, self.margin)..end);
            parent.fault_part_end = end;
        }
        let Some(head_end) = part.head_end else { return };
        let middle = part.middle.clone().unwrap_or(head_end..head_end);
        let gaps =
            [head_end..middle.start, middle.end.max(head_end)..part.start_before(end, self.margin)];
        self.dropped.extend(gaps.into_iter().filter(|gap| !gap.is_empty()));
    }

    /// What can be dropped of a text of this length, in order.
    pub fn finish(mut self, len: u64) -> Vec<Range<u64>> {
        while !self.open.is_empty() {
            self.close(len);
        }
        self.dropped.sort_by_key(|range| range.start);
        self.dropped
    }
}
