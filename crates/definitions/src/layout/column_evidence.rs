//! Makes a [`ColumnSurvey`] from the lines at the start of an input.

use std::collections::{BTreeMap, HashMap};

use recordmill_core::number::MarkHint;

use super::decoder::{LayoutDecoder, LineShape};
use super::field::ValueType;
use super::model::Layout;
use super::reader::LineReader;
use super::survey::ColumnSurvey;
use super::total::Formula;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FieldId {
    node: usize,
    field: usize,
}

/// What the lines so far have shown.
#[derive(Default)]
pub struct ColumnEvidence {
    marks: HashMap<FieldId, MarkHint>,
    /// By node, how many rows there are with each number of cells.
    row_counts: HashMap<usize, BTreeMap<usize, u64>>,
}

impl ColumnEvidence {
    /// Takes in the line of `node` that `reader` holds.
    #[cold]
    pub fn note(&mut self, decoder: &LayoutDecoder, reader: &mut LineReader<'_>, node: usize) {
        let rows_by_length = self.row_counts.entry(node).or_default();
        *rows_by_length.entry(reader.cell_count()).or_default() += 1;
        for (field, definition) in decoder.layout.nodes[node].fields.iter().enumerate() {
            let ValueType::Number(format) = &definition.value_type else { continue };
            if reader.mark(decoder, node, field) == MarkHint::Typed {
                continue;
            }
            let text = reader.text(decoder, node, field);
            let shown = format.mark_shown_by(text);
            // Between commas the point is the mark, and only a decimal comma casts doubt on that.
            if decoder.shape.is_comma_separated()
                && shown == MarkHint::Comma
                && !text.contains(&b',')
            {
                continue;
            }
            let mark = self.marks.entry(FieldId { node, field }).or_default();
            *mark = mark.and(shown);
        }
    }

    pub fn conclude(&self, layout: &Layout, shape: LineShape) -> ColumnSurvey {
        let mut survey = ColumnSurvey::default();
        for (node, definition) in layout.nodes.iter().enumerate() {
            let mark = |field| match self.mark_of_column(layout, FieldId { node, field }) {
                MarkHint::Unknown if shape.is_comma_separated() => MarkHint::PointOnly,
                shown if shape.is_comma_separated() => shown.and(MarkHint::Point),
                shown => shown,
            };
            survey.marks.push((0..definition.fields.len()).map(mark).collect());
            survey.typical_cell_counts.push(self.typical_cell_count(node));
        }
        survey
    }

    fn typical_cell_count(&self, node: usize) -> Option<usize> {
        // Of two lengths that are equally common, the shorter one comes last and wins.
        let longest_first = self.row_counts.get(&node)?.iter().rev();
        let (&cells, _) = longest_first.max_by_key(|&(_, &rows)| rows)?;
        Some(cells)
    }

    /// A field that shows no mark itself goes by the sums that it belongs to, and their sources.
    fn mark_of_column(&self, layout: &Layout, id: FieldId) -> MarkHint {
        let mut mark = self.mark_of_field(layout, id);
        if mark != MarkHint::Unknown {
            return mark;
        }
        for sum in layout.totals.iter().filter(|total| matches!(total.formula, Formula::Sum)) {
            let mut members = vec![FieldId { node: sum.node, field: sum.field }];
            for source in &sum.sources {
                members.push(FieldId { node: source.node, field: source.field });
            }
            if members.contains(&id) {
                for member in members {
                    mark = mark.and(self.mark_of_field(layout, member));
                }
            }
        }
        mark
    }

    /// Fields of one name under one tag count as one.
    fn mark_of_field(&self, layout: &Layout, id: FieldId) -> MarkHint {
        let tag_and_name = |id: FieldId| {
            let node = &layout.nodes[id.node];
            (&node.tag, &node.fields[id.field].name)
        };
        let mut mark = MarkHint::Unknown;
        for (&other, &shown) in &self.marks {
            if tag_and_name(other) == tag_and_name(id) {
                mark = mark.and(shown);
            }
        }
        mark
    }
}
