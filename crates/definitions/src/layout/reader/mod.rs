//! Reads a node's fields from a line or a row.
//!
//! The framer uses a [`LineReader`] to look at the few fields that decide a line's node and its
//! record. A decoding thread then uses another to write all fields. Each [`LineShape`] has its own
//! module for that.

mod bytes;
mod cells;
mod widths;

use recordmill_core::decimal::BigDecimal;
use recordmill_core::number::MarkHint;
use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{Charset, Decoder, Faults, JsonBuffer, JsonLiteral, Span, Steps, Tape};

use super::decoder::{LayoutDecoder, LineShape, bwa_id};
use super::field::FieldCondition;
use super::field_writer::FieldWriter;
use super::matcher::Matcher;
use super::model::LayoutNode;
use super::stored;
use crate::table::{CellSplitter, CellSyntax, RowCell, WidthUnit, trim_padding};

const BEFORE_TAG: &[u8] = b"{\"tag\":";

impl Decoder for LayoutDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut reader = LineReader::new(steps.input, steps.charset, self.shape.cell_syntax());
        reader.padded_input = steps.padded_input;
        while let Some(unit) = steps.next_unit(tape) {
            let node = unit.kind as usize;
            let tag_start = tape.text.len() + BEFORE_TAG.len();
            if self.has_ids {
                tape.text.raw(BEFORE_TAG);
                tape.text.string(bwa_id(&steps.input[unit.span()]));
            } else {
                tape.text.literal(&self.layout.nodes[node].opening);
            }
            // A node's name stands nowhere in the input, so its place is the whole line.
            tape.faults.marker.mark_at(&mut tape.text, tag_start, unit.span());
            reader.joins = unit.number;
            reader.load(self, unit.span());
            reader.gather_repeats(self, node);
            reader.write_fields(self, node, None, &mut tape.text, &mut tape.faults);
        }
    }
}

/// Holds one line of `input` at a time. Nodes and fields are named by their indices in the layout.
pub struct LineReader<'a> {
    pub input: &'a [u8],
    /// The fast path runs only if this goes on well beyond the input.
    padded_input: &'a [u8],
    charset: Charset,
    line: Span,
    /// Fixed-length text has no cells, and so no splitter.
    splitter: Option<CellSplitter<'a>>,
    cells: Vec<RowCell>,
    /// How many continuation rows the line includes. The caller sets it before loading the line.
    pub joins: u32,
    /// The cells of the field with `repeat`, as one text. It is absent if their count does not fit.
    repeated_text: Option<Vec<u8>>,
    repeated_span: Span,
    /// Finds what keeps a line from being cut and copied by bytes.
    special_bytes: Scanner<'a, 2>,
    blanks: Scanner<'a, 1>,
    /// Finds the bytes of a UTF-8 character after its first.
    continuation_bytes: Scanner<'a, 0>,
    scratch: Vec<u8>,
}

impl<'a> LineReader<'a> {
    pub fn new(input: &'a [u8], charset: Charset, syntax: Option<CellSyntax>) -> Self {
        Self {
            input,
            padded_input: input,
            charset,
            line: 0..0,
            splitter: syntax.map(|syntax| CellSplitter::new(input, syntax)),
            cells: Vec::new(),
            joins: 0,
            repeated_text: None,
            repeated_span: 0..0,
            special_bytes: Scanner::new(input, *b"\"\\", ExtraBytes::CONTROLS_AND_NON_ASCII),
            blanks: Scanner::new(input, *b" ", ExtraBytes::NOTHING),
            continuation_bytes: Scanner::new(input, [], ExtraBytes::CONTINUATIONS),
            scratch: Vec::new(),
        }
    }

    /// Takes a line with all its cells. One cell beyond the limit is kept, to show the excess.
    #[inline]
    pub fn load(&mut self, decoder: &LayoutDecoder, line: Span) {
        self.load_up_to(decoder.max_columns.saturating_add(1), line);
        if self.joins > 0 {
            self.remove_joins(decoder);
        }
    }

    /// Takes a line, and splits off no more than its first `max_cells`.
    #[inline]
    pub fn load_up_to(&mut self, max_cells: usize, line: Span) {
        self.line = line.clone();
        if let Some(splitter) = &mut self.splitter {
            self.cells.clear();
            splitter.split(line, |cell| {
                self.cells.push(cell);
                self.cells.len() < max_cells
            });
        }
    }

    /// Whether the line meets one of the node's match codes, or the node has none.
    #[inline]
    pub fn fits(&mut self, shape: LineShape, node: &LayoutNode) -> bool {
        let mut fits_part = |matcher: &Matcher| match shape {
            LineShape::Cells(_) => matcher.fits_cell(self.cell(matcher.at)),
            LineShape::Widths(widths) => {
                let line = &self.input[self.line.clone()];
                let start = WidthUnit::new(widths, self.charset).take(line, matcher.at).len;
                matcher.fits_line(&line[start..])
            }
            LineShape::Bytes(charset, _) => {
                let rest = self.input[self.line.clone()].get(matcher.at..).unwrap_or_default();
                matcher.fits_line(charset.decode(rest).0.as_bytes())
            }
        };
        node.matchers.is_empty()
            || node.matchers.iter().any(|matcher| matcher.parts().all(&mut fits_part))
    }

    /// A field's text without its padding. It is empty if the field cannot be read.
    pub fn text(&mut self, decoder: &LayoutDecoder, node: usize, field: usize) -> &[u8] {
        let definition = &decoder.layout.nodes[node].fields[field];
        match decoder.shape {
            LineShape::Cells(_) => self.cell(decoder.column(node, field)).trim_ascii(),
            LineShape::Widths(widths) => {
                let unit = WidthUnit::new(widths, self.charset);
                let line = &self.input[self.line.clone()];
                let rest = &line[unit.take(line, definition.start).len..];
                let len = unit.take(rest, definition.width.unwrap_or(0)).len;
                trim_padding(&rest[..len])
            }
            LineShape::Bytes(charset, _) => {
                let bytes = &self.input[definition.span_in(&self.line, definition.start)];
                match stored::read(definition, bytes, charset, &mut self.scratch) {
                    Ok(()) => &self.scratch,
                    Err(_) => b"",
                }
            }
        }
    }

    /// Where a field stands, with its padding and without its quotes. The repeats must be gathered.
    pub fn span(&self, decoder: &LayoutDecoder, node: usize, field: usize) -> Span {
        let definition = &decoder.layout.nodes[node].fields[field];
        let start = match decoder.shape {
            LineShape::Cells(_) if definition.repeat.is_some() => {
                return self.repeated_span.clone();
            }
            LineShape::Cells(_) => decoder.column(node, field),
            LineShape::Widths(_) | LineShape::Bytes(..) => definition.start,
        };
        let span = self.span_at(decoder.shape, start, definition.width.unwrap_or(0));
        if definition.rest && field + 1 < self.cells.len() {
            span.start..self.line.end
        } else {
            span
        }
    }

    /// The cell in the column `at`, or else the text of this width from the position `at`.
    pub fn span_at(&self, shape: LineShape, at: usize, width: usize) -> Span {
        let Span { start, end } = self.line;
        match shape {
            LineShape::Cells(_) => self.cells.get(at).map_or(end..end, |cell| cell.span.clone()),
            LineShape::Widths(widths) => {
                let unit = WidthUnit::new(widths, self.charset);
                let start = start + unit.take(&self.input[start..end], at).len;
                start..start + unit.take(&self.input[start..end], width).len
            }
            LineShape::Bytes(..) => end.min(start + at)..end.min(start + at + width),
        }
    }

    /// Whether the line meets a condition on one of its fields.
    #[inline]
    pub fn meets(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        condition: &FieldCondition,
    ) -> bool {
        condition.regex.is_match(self.text(decoder, node, condition.field))
    }

    /// A field's value, if it is a number.
    pub(super) fn number(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        field: usize,
    ) -> Option<BigDecimal> {
        let mark = self.mark(decoder, node, field);
        decoder.layout.nodes[node].fields[field].number(self.text(decoder, node, field), mark)
    }

    /// Whether a field holds a number that can be read in two ways.
    pub(super) fn is_ambiguous(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        field: usize,
    ) -> bool {
        let mark = self.mark(decoder, node, field);
        decoder.layout.nodes[node].fields[field].is_ambiguous(self.text(decoder, node, field), mark)
    }

    /// What a field's cell, or else the survey of its column, says of its decimal mark.
    #[inline]
    pub fn mark(&self, decoder: &LayoutDecoder, node: usize, field: usize) -> MarkHint {
        if let LineShape::Cells(CellSyntax::Typed) = decoder.shape
            && let Some(cell) = self.cells.get(decoder.column(node, field))
            && cell.is_typed_value()
        {
            return MarkHint::Typed;
        }
        decoder.survey.mark(node, field)
    }

    /// Adds the fields as members, each with a comma before it, under `keys` or their own.
    #[inline]
    pub fn write_fields(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        keys: Option<&[JsonLiteral]>,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        let definition = &decoder.layout.nodes[node];
        let mut writer = FieldWriter {
            input: self.input,
            line: self.line.clone(),
            node_name: &definition.name,
            fields: &definition.fields,
            keys,
            marks: decoder.survey.marks(node),
            out,
            faults,
        };
        let has_fields = !definition.fields.is_empty();
        match decoder.shape {
            LineShape::Cells(syntax) if has_fields => {
                self.write_cells(decoder, node, syntax, &mut writer)
            }
            LineShape::Widths(widths) if has_fields => {
                self.write_widths(WidthUnit::new(widths, self.charset), &mut writer)
            }
            LineShape::Cells(CellSyntax::Typed) => self.write_joined_cells(&mut writer),
            LineShape::Cells(CellSyntax::Delimited(_)) | LineShape::Widths(_) => {
                self.write_whole_line(decoder, &mut writer)
            }
            LineShape::Bytes(charset, occurs) => {
                self.write_bytes(definition, charset, occurs, &mut writer)
            }
        }
    }

    /// Writes the line of a node without fields as `data`.
    #[inline]
    fn write_whole_line(&self, decoder: &LayoutDecoder, writer: &mut FieldWriter<'_>) {
        let mut data = self.input[self.line.clone()].trim_ascii_end();
        if decoder.has_ids {
            data = data.strip_prefix(bwa_id(data)).unwrap_or(data);
        }
        if !data.is_empty() {
            writer.data(data);
        }
    }

    /// The text of a cell. It is empty beyond the cells that are loaded.
    fn cell(&mut self, column: usize) -> &[u8] {
        match (&self.splitter, self.cells.get(column)) {
            (Some(splitter), Some(cell)) => splitter.text(cell, &mut self.scratch),
            _ => b"",
        }
    }
}
