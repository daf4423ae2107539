//! Finds the records and messages of an input that stand for the rejects of a replay.
//!
//! The rule for records may have changed since they were rejected. So one is picked if it begins
//! anywhere inside a reject.

use std::cell::Cell;
use std::collections::BTreeSet;

use recordmill_core::Code;
use recordmill_engine::read::OpenedInput;

use crate::journal::OpenReject;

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

    pub fn documents(&self) -> BTreeSet<u64> {
        self.rejects.iter().map(|reject| reject.document).collect()
    }

    /// Notes as matched all rejects of the message in these bytes, since no reading will take it.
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
