//! Tells whether lines that fit no node may have been a damaged header above the records.

use serde::{Deserialize, Serialize};

use recordmill_definitions::layout::{ControlTotals, Layout};

#[derive(Default, Serialize, Deserialize)]
pub struct Doubt {
    /// The lines that fit no node since the last one that did.
    pub unmatched: u64,
    /// The depth of the outermost ancestor that may have been replaced unseen.
    depth: Option<usize>,
}

impl Doubt {
    pub fn affects_records(&self) -> bool {
        self.depth.is_some()
    }

    /// Takes the first line that fits a node after some that did not. It stands at `depth`.
    ///
    /// An ancestor is in doubt if the damaged lines were enough to end it and begin another: one
    /// for each trailer that is still due, and one for each header down to this line.
    #[cold]
    pub fn weigh(
        &mut self,
        layout: &Layout,
        ancestors: &[usize],
        depth: usize,
        books: Option<&ControlTotals>,
    ) {
        let unmatched = std::mem::take(&mut self.unmatched);
        let depth = depth.min(ancestors.len());
        let may_be_replaced = |&level: &usize| {
            let trailers = books.map_or(0, |books| books.trailers_due(layout, level));
            let needed = (depth - level + trailers) as u64;
            needed <= unmatched && layout.nodes[ancestors[level]].max != Some(1)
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
