//! Reads a node's fields from a line or a row.

use std::sync::Arc;

use recordmill_core::scan::{Also, Scanner};
use recordmill_core::settings::Widths;
use recordmill_core::{
    Charset, Code, Decoder, Detail, Faults, Json, Literal, Place, Span, Steps, Tape, quoted,
};

use super::field::{Field, Kind};
use super::{Layout, Node};
use crate::table::{Cell, Cells, Dialect, Form, Measure, check_width, raise_stray, trim_padding};

#[derive(Clone, Copy)]
pub enum Shape {
    Cells(Dialect),
    Widths(Widths),
}

/// Which column of a header each field has.
pub struct Binding {
    pub width: usize,
    /// By node, then by field.
    pub columns: Vec<Vec<usize>>,
}

/// A unit is one line, and its kind the node that takes it.
pub struct LayoutDecoder {
    pub layout: Arc<Layout>,
    pub shape: Shape,
    pub binding: Option<Binding>,
    pub most_columns: usize,
}

impl Decoder for LayoutDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let dialect = match self.shape {
            Shape::Cells(dialect) => Some(dialect),
            Shape::Widths(_) => None,
        };
        let mut reader = LineReader::new(steps.input, steps.charset, dialect);
        while let Some(unit) = steps.next_unit(tape) {
            let node = unit.kind as usize;
            tape.text.literal(&self.layout.nodes[node].opening);
            reader.load(self, unit.span());
            reader.write_fields(self, node, None, &mut tape.text, &mut tape.faults);
        }
    }
}

pub struct LineReader<'a> {
    pub input: &'a [u8],
    charset: Charset,
    line: Span,
    splitter: Option<Cells<'a>>,
    cells: Vec<Cell>,
    /// Finds what keeps a line from being cut and copied by bytes.
    special: Scanner<'a, 2>,
    blanks: Scanner<'a, 1>,
    scratch: Vec<u8>,
}

impl<'a> LineReader<'a> {
    pub fn new(input: &'a [u8], charset: Charset, dialect: Option<Dialect>) -> Self {
        Self {
            input,
            charset,
            line: 0..0,
            splitter: dialect.map(|dialect| Cells::new(input, dialect)),
            cells: Vec::new(),
            special: Scanner::new(input, *b"\"\\", Also::CONTROLS_AND_NON_ASCII),
            blanks: Scanner::new(input, *b" ", Also::NOTHING),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn load(&mut self, decoder: &LayoutDecoder, line: Span) {
        self.load_up_to(decoder.most_columns.saturating_add(1), line);
    }

    /// Takes a line, and splits off no more than its first `cells`.
    #[inline]
    pub(super) fn load_up_to(&mut self, cells: usize, line: Span) {
        self.line = line.clone();
        if let Some(splitter) = &mut self.splitter {
            self.cells.clear();
            splitter.split(line, |cell| {
                self.cells.push(cell);
                self.cells.len() < cells
            });
        }
    }

    #[inline]
    pub(super) fn fits(&mut self, shape: Shape, node: &Node) -> bool {
        let fits = |matcher: &super::Matcher| match shape {
            Shape::Cells(_) => matcher.fits_cell(self.cell(matcher.at)),
            Shape::Widths(widths) => {
                let line = &self.input[self.line.clone()];
                matcher
                    .fits_line(&line[Measure::new(widths, self.charset).take(line, matcher.at).0..])
            }
        };
        node.matchers.is_empty() || node.matchers.iter().any(fits)
    }

    /// A field's text without its padding.
    pub(super) fn text(&mut self, decoder: &LayoutDecoder, node: usize, field: usize) -> &[u8] {
        let Shape::Widths(widths) = decoder.shape else {
            return self.cell(decoder.column(node, field)).trim_ascii();
        };
        let (measure, fields) =
            (Measure::new(widths, self.charset), &decoder.layout.nodes[node].fields);
        let line = &self.input[self.line.clone()];
        let rest = &line
            [measure.take(line, fields[..field].iter().flat_map(|field| field.width).sum()).0..];
        trim_padding(&rest[..measure.take(rest, fields[field].width.unwrap_or(0)).0])
    }

    /// Adds the fields as members, each with a comma before it, under `keys` or their own.
    #[inline]
    pub(super) fn write_fields(
        &mut self,
        decoder: &LayoutDecoder,
        index: usize,
        keys: Option<&[Literal]>,
        out: &mut Json,
        faults: &mut Faults,
    ) {
        let node = &decoder.layout.nodes[index];
        let mut writer =
            Writer { input: self.input, line: self.line.clone(), node, keys, out, faults };
        match decoder.shape {
            _ if node.fields.is_empty() => {
                writer.out.member(b"data", self.input[self.line.clone()].trim_ascii_end())
            }
            Shape::Cells(dialect) => self.write_cells(decoder, index, dialect, &mut writer),
            Shape::Widths(widths) => {
                self.write_widths(Measure::new(widths, self.charset), &mut writer)
            }
        }
    }

    #[inline(always)]
    fn write_widths(&mut self, measure: Measure, writer: &mut Writer<'_>) {
        let (input, end, mut at) = (self.input, self.line.end, self.line.start);
        let plain = measure.counts_ascii_bytes() && !self.special.any(at, end);
        for (index, field) in writer.node.fields.iter().enumerate() {
            let width = field.width.unwrap_or(0);
            if plain && width <= 64 && at + width <= end && matches!(field.kind, Kind::Text) {
                let filled = !self.blanks.bits(at) & (u64::MAX >> (64 - width));
                if filled != 0 {
                    let text = at + filled.trailing_zeros() as usize
                        ..at + 64 - filled.leading_zeros() as usize;
                    writer.plain(index, field, text);
                }
                at += width;
                continue;
            }
            let (len, lacking, straddles) = measure.take(&input[at..end], width);
            let text = trim_padding(&input[at..at + len]);
            if straddles {
                writer.raise(Code::EncodingInvalid, field, at, text, "ends inside a character");
            }
            if lacking > 0 && !text.is_empty() && matches!(field.kind, Kind::Number(_)) {
                writer.raise(
                    Code::FieldCutShort,
                    field,
                    at,
                    text,
                    "is cut short by the line's end",
                );
            }
            writer.value(index, field, at, text, 0);
            at += len;
        }
        writer.refuse_extra(at..end);
    }

    fn write_cells(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        dialect: Dialect,
        writer: &mut Writer<'_>,
    ) {
        let Some(splitter) = &self.splitter else { return };
        for (index, field) in writer.node.fields.iter().enumerate() {
            let Some(cell) = self.cells.get(decoder.column(node, index)) else { continue };
            let text = splitter.text(cell, &mut self.scratch);
            match (cell.form, &field.kind) {
                _ if text.trim_ascii_start().is_empty() => continue,
                (Form::Plain, Kind::Text) => writer.plain(index, field, cell.span.clone()),
                _ => writer.value(index, field, cell.span.start, text, dialect.delimiter()[0]),
            }
            if cell.form == Form::Stray {
                raise_stray(self.input, &self.line, cell, writer.faults);
            }
        }
        if self.cells.len() > decoder.most_columns {
            writer.faults.exceed(
                Code::LimitColumns,
                &self.line,
                "the number of cells is",
                decoder.most_columns,
            );
        } else if let Some(binding) = &decoder.binding {
            check_width(self.cells.len(), binding.width, &self.line, writer.faults);
        } else {
            let mut beyond =
                self.cells.iter().skip(writer.node.fields.len()).map(|cell| cell.span.clone());
            let filled = beyond.find(|cell| !self.input[cell.clone()].trim_ascii().is_empty());
            filled.into_iter().for_each(|cell| writer.refuse_extra(cell));
        }
    }

    fn cell(&mut self, column: usize) -> &[u8] {
        match (&self.splitter, self.cells.get(column)) {
            (Some(splitter), Some(cell)) => splitter.text(cell, &mut self.scratch),
            _ => b"",
        }
    }
}

impl LayoutDecoder {
    pub fn column(&self, node: usize, field: usize) -> usize {
        self.binding.as_ref().map_or(field, |binding| binding.columns[node][field])
    }
}

struct Writer<'a> {
    input: &'a [u8],
    line: Span,
    node: &'a Node,
    keys: Option<&'a [Literal]>,
    out: &'a mut Json,
    faults: &'a mut Faults,
}

impl Writer<'_> {
    #[inline(always)]
    fn plain(&mut self, index: usize, field: &Field, text: Span) {
        self.out.literal(self.keys.map_or(&field.key, |keys| &keys[index]));
        self.out.byte(b'"');
        self.out.copy(self.input, text);
        self.out.byte(b'"');
    }

    fn value(&mut self, index: usize, field: &Field, at: usize, text: &[u8], delimiter: u8) {
        let key = self.keys.map_or(&field.key, |keys| &keys[index]);
        if !text.is_empty()
            && let Some((code, what)) = field.write(key, text, delimiter, self.out)
        {
            self.raise(code, field, at, text, &what);
        }
    }

    #[cold]
    fn raise(&mut self, code: Code, field: &Field, at: usize, text: &[u8], what: &str) {
        self.faults.raise(code, Place::within(&self.line, at), || {
            let message = format!("{} in `{}` {what}", quoted(text), field.name);
            Detail::from(message).segment(self.node.name.as_bytes(), None).element(&field.name)
        });
    }

    #[inline(always)]
    fn refuse_extra(&mut self, rest: Span) {
        let text = self.input[rest.clone()].trim_ascii_start();
        if !text.is_empty() && !trim_padding(text).is_empty() {
            self.faults.raise(
                Code::LayoutExtraText,
                Place::within(&self.line, rest.end - text.len()),
                || {
                    let (text, name) = (quoted(text.trim_ascii_end()), &self.node.name);
                    let message =
                        format!("{text} stands beyond the last field of `{name}`, and is left out");
                    Detail::from(message).segment(name.as_bytes(), None)
                },
            );
        }
    }
}
