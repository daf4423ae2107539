//! What the start of an input shows of its columns: their decimal marks, and the rows' lengths.
//!
//! It is drawn from the input's sample alone, before any record is cut. So it is the same for
//! every window size and number of threads, and when a job resumes.

use std::collections::{BTreeMap, HashMap};

use super::Layout;
use super::decoder::{LayoutDecoder, LineShape};
use super::field::ValueType;
use super::reader::LineReader;
use super::total::Formula;
use recordmill_core::number::MarkHint;

#[derive(Default)]
pub struct ColumnSurvey {
    /// By node, then by field.
    marks: Vec<Vec<MarkHint>>,
    /// By node: the number of cells that most of its rows have.
    usual_cells: Vec<Option<usize>>,
}

impl ColumnSurvey {
    /// The survey of lines that the layout's writer has made.
    pub fn for_written_lines(layout: &Layout) -> Self {
        let marks =
            layout.nodes.iter().map(|node| vec![MarkHint::Point; node.fields.len()]).collect();
        Self { marks, usual_cells: Vec::new() }
    }

    /// By field. It is empty if nothing is known.
    #[inline]
    pub fn marks(&self, node: usize) -> &[MarkHint] {
        self.marks.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn mark(&self, node: usize, field: usize) -> MarkHint {
        self.marks(node).get(field).copied().unwrap_or_default()
    }

    pub fn typical_cell_count(&self, node: usize) -> Option<usize> {
        self.usual_cells.get(node).copied().flatten()
    }
}

/// Collects what a survey is made from.
#[derive(Default)]
pub struct ColumnEvidence {
    /// By node and field.
    marks: HashMap<(usize, usize), MarkHint>,
    /// How many rows there are of each node and number of cells.
    rows: BTreeMap<(usize, usize), u64>,
}

impl ColumnEvidence {
    /// Takes the line of `node` that `reader` holds.
    #[cold]
    pub fn note(&mut self, decoder: &LayoutDecoder, reader: &mut LineReader<'_>, node: usize) {
        *self.rows.entry((node, reader.cell_count())).or_default() += 1;
        for (index, field) in decoder.layout.nodes[node].fields.iter().enumerate() {
            let ValueType::Number(format) = &field.value_type else { continue };
            if reader.mark(decoder, node, index) == MarkHint::Typed {
                continue;
            }
            let text = reader.text(decoder, node, index);
            // Between commas the point is the mark, and only a decimal comma casts doubt on that.
            if decoder.shape.is_comma_separated() && !text.contains(&b',') {
                continue;
            }
            let known = self.marks.entry((node, index)).or_default();
            *known = known.and(format.mark_shown_by(text));
        }
    }

    pub fn conclude(&self, layout: &Layout, shape: LineShape) -> ColumnSurvey {
        let default_mark =
            if shape.is_comma_separated() { MarkHint::Point } else { MarkHint::Unknown };
        let mut survey = ColumnSurvey::default();
        for (index, node) in layout.nodes.iter().enumerate() {
            let mark = |field| self.mark_of_column(layout, index, field).and(default_mark);
            survey.marks.push((0..node.fields.len()).map(mark).collect());

            // Of two lengths that are equally common, the shorter one comes last and wins.
            let rows = self.rows.range((index, 0)..(index + 1, 0)).rev();
            let usual = rows.max_by_key(|(_, count)| **count);
            survey.usual_cells.push(usual.map(|(&(_, cells), _)| cells));
        }
        survey
    }

    /// A sum and the fields that it adds up count as one column, unless they speak for themselves.
    fn mark_of_column(&self, layout: &Layout, node: usize, field: usize) -> MarkHint {
        let mut mark = self.mark_of_field(layout, node, field);
        if mark != MarkHint::Unknown {
            return mark;
        }
        for total in layout.totals.iter().filter(|total| matches!(total.formula, Formula::Sum)) {
            let mut members = vec![(total.node, total.field)];
            members.extend(total.sources.iter().map(|source| (source.node, source.field)));
            if members.contains(&(node, field)) {
                for (node, field) in members {
                    mark = mark.and(self.mark_of_field(layout, node, field));
                }
            }
        }
        mark
    }

    /// Fields of one name under one tag count as one.
    fn mark_of_field(&self, layout: &Layout, node: usize, field: usize) -> MarkHint {
        let name_of = |node: usize, field: usize| {
            (&layout.nodes[node].tag, &layout.nodes[node].fields[field].name)
        };
        let mut mark = MarkHint::Unknown;
        for (&(other_node, other_field), &shown) in &self.marks {
            if name_of(other_node, other_field) == name_of(node, field) {
                mark = mark.and(shown);
            }
        }
        mark
    }
}
