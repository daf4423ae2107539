//! What the start of an input shows of its columns: their decimal marks, and the rows' lengths.
//!
//! A survey is drawn from the input's sample alone, before any record is cut. So it is the same
//! for every window size and number of threads, and when a job resumes.

use recordmill_core::number::MarkHint;

use super::model::Layout;

/// The default survey knows nothing.
#[derive(Default)]
pub struct ColumnSurvey {
    /// The decimal marks by node, then by field.
    pub(super) marks: Vec<Vec<MarkHint>>,
    /// By node, the number of cells that most of its rows have.
    pub(super) typical_cell_counts: Vec<Option<usize>>,
}

impl ColumnSurvey {
    /// The survey of lines that the layout's writer has made.
    pub fn for_written_lines(layout: &Layout) -> Self {
        let marks =
            layout.nodes.iter().map(|node| vec![MarkHint::Point; node.fields.len()]).collect();
        Self { marks, typical_cell_counts: Vec::new() }
    }

    /// The decimal mark of each field of a node. It is empty if nothing is known.
    #[inline]
    pub(super) fn marks(&self, node: usize) -> &[MarkHint] {
        self.marks.get(node).map_or(&[], Vec::as_slice)
    }

    pub(super) fn mark(&self, node: usize, field: usize) -> MarkHint {
        self.marks(node).get(field).copied().unwrap_or_default()
    }

    pub(super) fn typical_cell_count(&self, node: usize) -> Option<usize> {
        self.typical_cell_counts.get(node).copied().flatten()
    }
}
