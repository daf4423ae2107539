//! Reads the fields of a row of cells: delimited text, or a typed row of a workbook or database.

use recordmill_core::number::MarkHint;
use recordmill_core::{Code, Span};

use super::LineReader;
use crate::layout::decoder::{LayoutDecoder, LineShape};
use crate::layout::field::{LayoutField, ValueType};
use crate::layout::field_writer::FieldWriter;
use crate::table::typed::{CellType, TypedCell, check_for_error};
use crate::table::{CellEncoding, CellSyntax, RowCell, check_width, raise_stray_quote};

impl LineReader<'_> {
    pub(in crate::layout) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// Takes the terminators and codes between the parts of a joined row out of its cells.
    #[cold]
    pub(super) fn remove_joins(&mut self, decoder: &LayoutDecoder) {
        let Some(terminator) = &decoder.layout.terminated else { return };
        let mut joins_left = self.joins;
        for cell in &mut self.cells {
            if joins_left == 0 {
                break;
            }
            if let Some(text) = terminator.before_join(self.input, &cell.span) {
                cell.span = text;
                joins_left -= 1;
            }
        }
    }

    /// How many cells the node's field with `repeat` must take, if its count can be read.
    pub fn repeated_cells(&mut self, decoder: &LayoutDecoder, node: usize) -> Option<usize> {
        let definition = &decoder.layout.nodes[node];
        let repeat = definition.fields[definition.repeating?].repeat?;
        let count = self.text(decoder, node, repeat.count);
        if count.is_empty() {
            return Some(0);
        }
        let count: usize = str::from_utf8(count).ok()?.parse().ok()?;
        count.checked_mul(repeat.cells)
    }

    /// Whether the row ends before some field of the node. A field with `rest` may be missing.
    pub fn lacks_cells(&mut self, decoder: &LayoutDecoder, node: usize) -> bool {
        let fields = &decoder.layout.nodes[node].fields;
        let single = fields.iter().filter(|field| !field.rest && field.repeat.is_none()).count();
        let repeated = self.repeated_cells(decoder, node).unwrap_or(0);
        self.cells.len() < single.saturating_add(repeated)
    }

    /// Makes one cell of those that the node's field with `repeat` takes, so that each later field
    /// finds its own. Call it once, after the line is loaded.
    #[inline(always)]
    pub fn gather_repeats(&mut self, decoder: &LayoutDecoder, node: usize) {
        if let Some(field) = decoder.layout.nodes[node].repeating {
            self.gather_repeats_of(decoder, node, field);
        }
    }

    fn gather_repeats_of(&mut self, decoder: &LayoutDecoder, node: usize, field: usize) {
        let LineShape::Cells(syntax) = decoder.shape else { return };
        let first = field.min(self.cells.len());
        let available = self.cells.len() - first;
        let count = self.repeated_cells(decoder, node).filter(|&count| count <= available);
        let columns = first..first + count.unwrap_or(0);
        let texts: Vec<_> = columns.clone().map(|column| self.cell(column).to_vec()).collect();
        self.repeated_text = count.map(|_| texts.join(syntax.delimiter()));
        let start = self.cells.get(first).map_or(self.line.end, |cell| cell.span.start);
        self.repeated_span =
            start..self.cells[columns.clone()].last().map_or(start, |cell| cell.span.end);
        self.cells.splice(columns, [RowCell::untyped(start..start, CellEncoding::Plain)]);
    }

    /// Writes the typed row of a node without fields as `data`, with tabs between its cells.
    pub(super) fn write_joined_cells(&mut self, writer: &mut FieldWriter<'_>) {
        let texts: Vec<_> = (0..self.cells.len()).map(|at| self.cell(at).to_vec()).collect();
        writer.data(texts.join(&b'\t').trim_ascii_end());
    }

    pub(super) fn write_cells(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        syntax: CellSyntax,
        writer: &mut FieldWriter<'_>,
    ) {
        let Some(splitter) = &self.splitter else { return };
        for (index, field) in writer.fields.iter().enumerate() {
            let column = decoder.column(node, index);
            let Some(cell) = self.cells.get(column) else { continue };
            let at = cell.span.start;
            if field.repeat.is_some() {
                self.write_repeated(index, field, self.repeated_span.clone(), writer);
                continue;
            }
            if let Some(cell_type) = cell.cell_type {
                let cell = TypedCell { cell_type, span: cell.span.clone() };
                check_for_error(self.input, &self.line, &cell, column, writer.faults);
            } else if field.rest && index + 1 < self.cells.len() {
                // The rest of the row is kept as it is written, with this cell's opening quote.
                let start = if self.input[..at].ends_with(b"\"") { at - 1 } else { at };
                let rest = start..self.line.end;
                writer.value(index, field, rest.clone(), self.input[rest].trim_ascii_end());
                return;
            }

            let text = splitter.text(cell, &mut self.scratch);
            if text.trim_ascii_start().is_empty() {
                continue;
            }
            if cell.encoding == CellEncoding::Plain && matches!(field.value_type, ValueType::Text) {
                writer.plain_text(index, field, cell.span.clone());
            } else if cell.is_typed_value() {
                writer.value_with_mark(MarkHint::Typed, index, field, cell.span.clone(), text);
            } else {
                writer.value(index, field, cell.span.clone(), text);
            }
            if cell.encoding == CellEncoding::StrayQuote {
                raise_stray_quote(self.input, &self.line, cell, writer.faults);
            }
        }
        self.check_row_length(decoder, node, syntax, writer);
    }

    fn write_repeated(
        &self,
        index: usize,
        field: &LayoutField,
        span: Span,
        writer: &mut FieldWriter<'_>,
    ) {
        let name = &field.name;
        match &self.repeated_text {
            Some(text) => writer.value(index, field, span, text),
            None => writer.raise(Code::FieldOccurs, name, span.start, || {
                format!("the row does not have the cells that the count of `{name}` calls for")
            }),
        }
    }

    /// Raises a fault if the row has other cells than its header or its node calls for.
    #[inline(always)]
    fn check_row_length(
        &self,
        decoder: &LayoutDecoder,
        node: usize,
        syntax: CellSyntax,
        writer: &mut FieldWriter<'_>,
    ) {
        let cell_count = self.cells.len();
        if cell_count > decoder.max_columns {
            let subject = "the number of cells is";
            writer.faults.raise_limit(Code::LimitColumns, &self.line, subject, decoder.max_columns);
            return;
        }
        let is_delimited = matches!(syntax, CellSyntax::Delimited(_));
        let used = match &decoder.binding {
            Some(binding) if is_delimited || cell_count <= binding.width => {
                check_width(cell_count, binding.width, &self.line, writer.faults);
                return;
            }
            Some(binding) => binding.width,
            None => writer.fields.len(),
        };

        let is_blank = |cell: &RowCell| {
            cell.cell_type.is_some_and(CellType::is_null) || cell.is_blank(self.input)
        };
        let Some(extra) = self.cells.iter().skip(used).find(|cell| !is_blank(cell)) else { return };
        // A row that is longer than the others of its node has most likely lost a cell's quotes.
        match decoder.survey.typical_cell_count(node) {
            Some(typical) if is_delimited && cell_count > typical.max(used) => {
                writer.raise_long_row(extra.span.start, cell_count, typical.max(used))
            }
            _ => writer.check_rest(extra.span.clone()),
        }
    }
}
