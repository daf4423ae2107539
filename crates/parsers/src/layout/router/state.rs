//! Saves and restores a router between two records, so that a job can resume.

use recordmill_core::{FramerState, JsonBuffer, TreeWriter};
use recordmill_definitions::layout::ControlTotals;
use serde::Deserialize;

use super::LayoutRouter;
use crate::layout::doubt::EnvelopeDoubt;

/// What [`LayoutRouter::save`] gives. The journal holds it as a list in this order.
#[derive(Deserialize)]
struct SavedRouter {
    current: Option<usize>,
    has_doubt: bool,
    tree: TreeWriter,
    open_depths: Vec<usize>,
    totals: Option<ControlTotals>,
    /// The members of each ancestor, and whether its line has an error.
    ancestors: Vec<(JsonBuffer, bool)>,
    rule: FramerState,
    /// It is absent in older journals, which have only `has_doubt`.
    #[serde(default)]
    doubt: Option<EnvelopeDoubt>,
}

impl LayoutRouter {
    pub fn save(&self) -> Option<FramerState> {
        let ancestors: Vec<_> =
            self.ancestors.iter().map(|ancestor| (&ancestor.members, ancestor.has_error)).collect();
        FramerState::of((
            self.current,
            self.doubt.affects_records(),
            &self.tree,
            &self.open_depths,
            &self.totals,
            ancestors,
            self.rule.save()?,
            &self.doubt,
        ))
    }

    /// Returns `None` if `saved` is not the state of such a router.
    pub fn restore(&mut self, saved: &FramerState) -> Option<()> {
        let saved: SavedRouter = saved.load()?;
        self.current = saved.current;
        self.tree = saved.tree;
        self.open_depths = saved.open_depths;
        self.doubt = saved.doubt.unwrap_or_default();
        if saved.has_doubt && !self.doubt.affects_records() {
            self.doubt.doubt_ancestor(self.ancestors.len().saturating_sub(1));
        }
        self.totals = saved.totals;
        if let Some(totals) = &mut self.totals {
            totals.extend_to(&self.decoder.layout);
        }
        for (ancestor, (members, has_error)) in self.ancestors.iter_mut().zip(saved.ancestors) {
            ancestor.members = members;
            ancestor.has_error = has_error;
        }
        self.rule.restore(&saved.rule)
    }
}
