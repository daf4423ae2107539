//! Finds the records and messages of an input that stand for the rejects of a replay.
//!
//! The rule for records may have changed since they were rejected. So one is picked if it begins
//! anywhere inside a reject.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;

use recordmill_core::Code;
use recordmill_engine::read::OpenedInput;

use crate::journal::OpenReject;

/// Some rules count a line's end as a part of its record, and others do not.
const MAX_LINE_END_LEN: u64 = 2;

pub struct RejectMatcher {
    /// Sorted by document, start and part.
    rejects: Vec<OpenReject>,
    is_matched: Vec<Cell<bool>>,
}

impl RejectMatcher {
    pub fn new(rejects: Vec<OpenReject>) -> Self {
        Self { is_matched: vec![Cell::new(false); rejects.len()], rejects }
    }

    /// Whether the rejects are messages without a route. A run has either only such, or none.
    pub fn has_strangers(&self) -> bool {
        self.rejects.first().is_some_and(|reject| reject.code == Code::RouteNone.name())
    }

    /// The number by which the rejects know a document. A stranger's workbook was never opened.
    pub fn document_of(&self, input: &OpenedInput) -> u64 {
        if self.has_strangers() { input.file_number } else { input.number }
    }

    /// The index of the last reject up to this place, if the place is inside that.
    fn find(&self, document: u64, start: u64, part: u64) -> Option<usize> {
        let rejects_up_to_here = self.rejects.partition_point(|reject| {
            (reject.document, reject.start, reject.part) <= (document, start, part)
        });
        let position = rejects_up_to_here.checked_sub(1)?;
        let reject = &self.rejects[position];
        // A reject without bytes still holds the record that begins where it does.
        let end = reject.end.max(reject.start + 1);
        (reject.document == document && start < end).then_some(position)
    }

    /// The reject that a record at this place stands for, which is then noted as matched. `part` is
    /// which loop of its message it is, or 0.
    pub fn pick(&self, document: u64, start: u64, part: u64) -> Option<&OpenReject> {
        let position = self.find(document, start, part)?;
        let reject = &self.rejects[position];
        if reject.part != 0 && reject.part != part {
            return None;
        }
        self.is_matched[position].set(true);
        Some(reject)
    }

    /// The reject that holds the message at this place, or one of its loops.
    pub fn covering(&self, document: u64, start: u64) -> Option<&OpenReject> {
        self.find(document, start, u64::MAX).map(|position| &self.rejects[position])
    }

    /// A reject of a workbook that was not read with this `input.sheet`.
    pub fn of_other_sheet(&self, sheet: &str) -> Option<&OpenReject> {
        self.rejects.iter().find(|reject| reject.sheet.as_ref().is_some_and(|own| own != sheet))
    }

    /// A reject that a record overlaps, if the record also has bytes which are in no reject.
    pub fn exceeded_by(&self, document: u64, record: Range<u64>) -> Option<&OpenReject> {
        let passed = self
            .rejects
            .partition_point(|reject| (reject.document, reject.end) <= (document, record.start));
        let mut overlapped = self.rejects[passed..]
            .iter()
            .take_while(|reject| reject.document == document && reject.start < record.end);
        let first = overlapped.next()?;
        let mut covered_end = first.end;
        for reject in overlapped {
            if reject.start <= covered_end + MAX_LINE_END_LEN {
                covered_end = covered_end.max(reject.end);
            }
        }
        let is_covered =
            first.start <= record.start && record.end <= covered_end + MAX_LINE_END_LEN;
        (!is_covered).then_some(first)
    }

    pub fn documents(&self) -> BTreeSet<u64> {
        self.rejects.iter().map(|reject| reject.document).collect()
    }

    /// Notes as matched all rejects in these bytes, which hold a whole message or record.
    pub fn settle(&self, document: u64, start: u64, end: u64) {
        let first = self
            .rejects
            .partition_point(|reject| (reject.document, reject.start) < (document, start));
        let last = self
            .rejects
            .partition_point(|reject| (reject.document, reject.start) < (document, end));
        for position in self.find(document, start, 0).into_iter().chain(first..last) {
            self.is_matched[position].set(true);
        }
    }

    pub fn matched_ids(&self) -> Vec<u64> {
        let rejects = self.rejects.iter().zip(&self.is_matched);
        rejects.filter(|(_, is_matched)| is_matched.get()).map(|(reject, _)| reject.id).collect()
    }

    pub fn count_unmatched(&self) -> u64 {
        self.is_matched.iter().filter(|is_matched| !is_matched.get()).count() as u64
    }
}
