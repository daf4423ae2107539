//! Saves and restores a router between two records, so that a job can resume, and copies it for a fork.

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
    /// Copies the router for a fork. Returns `None` if the layout has totals, since those depend on
    /// all earlier lines.
    pub fn fork(&self) -> Option<Self> {
        if self.totals.is_some() {
            return None;
        }
        Some(Self {
            decoder: self.decoder.clone(),
            rule: self.rule.clone(),
            key_bytes: self.key_bytes.clone(),
            tree: self.tree.clone(),
            open_depths: self.open_depths.clone(),
            ancestors: self.ancestors.clone(),
            doubt: self.doubt.clone(),
            totals: None,
            source_layers: Vec::new(),
            evidence: None,
            line_counts: self.line_counts.clone(),
            left_out_counts: self.left_out_counts.clone(),
            unmatched_lines: None,
            ..*self
        })
    }

    /// Whether each ancestor's line is in no record's envelope yet.
    pub fn unused_ancestors(&self) -> Vec<bool> {
        self.ancestors.iter().map(|ancestor| ancestor.is_unused).collect()
    }

    pub fn clear_counts(&mut self) {
        self.line_counts.fill(0);
        self.left_out_counts.fill(0);
        self.skipped_unmatched = 0;
    }

    pub fn add_counts_of(&mut self, other: &Self) {
        for node in 0..self.line_counts.len() {
            self.line_counts[node] += other.line_counts[node];
            self.left_out_counts[node] += other.left_out_counts[node];
        }
        self.skipped_unmatched += other.skipped_unmatched;
    }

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
