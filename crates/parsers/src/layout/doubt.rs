//! Decides whether lines that fit no node may have been a damaged header above the records.
//!
//! If so, the records after them may belong to another header than the last one that was read, and
//! their envelope would be wrong. The doubt lasts until a sound line of that header's level comes.

use recordmill_definitions::layout::{ControlTotals, Layout};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct EnvelopeDoubt {
    /// How many lines have fit no node since the last one that did.
    #[serde(rename = "unmatched")]
    pub unmatched_lines: u64,
    /// The depth of the outermost ancestor that may have been replaced unseen.
    depth: Option<usize>,
}

impl EnvelopeDoubt {
    pub fn affects_records(&self) -> bool {
        self.depth.is_some()
    }

    /// Takes the first line that fits a node after some that did not. It stands at `depth`.
    ///
    /// An ancestor is in doubt if the damaged lines were enough to end it and begin another: one
    /// for each trailer that is still due, and one for each header down to this line.
    #[cold]
    pub fn end_unmatched_lines(
        &mut self,
        layout: &Layout,
        ancestors: &[usize],
        depth: usize,
        totals: Option<&ControlTotals>,
    ) {
        let unmatched_lines = std::mem::take(&mut self.unmatched_lines);
        let depth = depth.min(ancestors.len());
        let may_be_replaced = |&level: &usize| {
            let trailers = totals.map_or(0, |totals| totals.missing_trailers(layout, level));
            let lines_needed = (depth - level + trailers) as u64;
            lines_needed <= unmatched_lines && layout.nodes[ancestors[level]].max != Some(1)
        };
        if let Some(outermost) = (0..depth).find(may_be_replaced) {
            self.doubt_ancestor(outermost);
        }
    }

    pub fn doubt_ancestor(&mut self, depth: usize) {
        self.depth = Some(self.depth.map_or(depth, |doubted| doubted.min(depth)));
    }

    /// Takes a sound line of the ancestor at `depth`.
    pub fn enter_ancestor(&mut self, depth: usize) {
        if self.depth.is_some_and(|doubted| depth <= doubted) {
            self.depth = None;
        }
    }
}
