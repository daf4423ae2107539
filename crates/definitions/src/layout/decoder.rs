//! Reads a node's fields from a line or a row.

use std::sync::Arc;

use recordmill_core::decimal::BigDecimal;
use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{
    Charset, Code, Decoder, FaultDetail, FaultPlace, Faults, JsonBuffer, JsonLiteral, Span, Steps,
    Tape, quoted,
};
use recordmill_settings::{Occurs, Widths};

use super::field::{LayoutField, ValueType};
use super::survey::ColumnSurvey;
use super::{Layout, LayoutNode, stored};
use crate::table::{
    Cell, CellEncoding, Cells, CsvDialect, WidthUnit, check_width, raise_stray, trim_padding,
    trim_padding_end, typed,
};
use recordmill_core::number::MarkHint;

#[derive(Clone, Copy)]
pub enum LineShape {
    Cells(CsvDialect),
    Widths(Widths),
    /// The input's own bytes, whose text fields are in this set.
    Bytes(Charset, Occurs),
}

impl LineShape {
    pub fn is_comma_separated(self) -> bool {
        matches!(self, Self::Cells(dialect) if !dialect.typed && dialect.delimiter() == b",")
    }
}

/// Which column of a header each field has.
pub struct ColumnBinding {
    pub width: usize,
    /// By node, then by field.
    pub columns: Vec<Vec<usize>>,
}

/// A unit is one line, its kind the node that takes it, and its number the rows joined to it.
pub struct LayoutDecoder {
    pub layout: Arc<Layout>,
    pub shape: LineShape,
    pub binding: Option<ColumnBinding>,
    pub max_columns: usize,
    /// Whether a line's first four characters are its tag.
    pub has_ids: bool,
    pub survey: Arc<ColumnSurvey>,
}

impl Decoder for LayoutDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let dialect = match self.shape {
            LineShape::Cells(dialect) => Some(dialect),
            _ => None,
        };
        let mut reader = LineReader::new(steps.input, steps.charset, dialect);
        while let Some(unit) = steps.next_unit(tape) {
            let node = unit.kind as usize;
            if self.has_ids {
                tape.text.raw(b"{\"tag\":");
                tape.text.string(bwa_id(&steps.input[unit.span()]));
            } else {
                tape.text.literal(&self.layout.nodes[node].opening);
            }
            reader.joins = unit.number;
            reader.load(self, unit.span());
            reader.gather_repeats(self, node);
            reader.write_fields(self, node, None, &mut tape.text, &mut tape.faults);
        }
    }
}

/// The four letters or digits that a line begins with, or nothing.
pub fn bwa_id(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    line.get(..4).filter(|id| id.iter().all(u8::is_ascii_alphanumeric)).unwrap_or_default()
}

pub struct LineReader<'a> {
    pub input: &'a [u8],
    charset: Charset,
    line: Span,
    splitter: Option<Cells<'a>>,
    cells: Vec<Cell>,
    /// How many continuation rows the line includes. It is set before the line is loaded.
    pub joins: u32,
    /// The cells of the field with `repeat`, as one text. It is absent if their count does not fit.
    repeated: Option<Vec<u8>>,
    /// Finds what keeps a line from being cut and copied by bytes.
    special: Scanner<'a, 2>,
    blanks: Scanner<'a, 1>,
    continuations: Scanner<'a, 0>,
    scratch: Vec<u8>,
}

impl<'a> LineReader<'a> {
    pub fn new(input: &'a [u8], charset: Charset, dialect: Option<CsvDialect>) -> Self {
        Self {
            input,
            charset,
            line: 0..0,
            splitter: dialect.map(|dialect| Cells::new(input, dialect)),
            cells: Vec::new(),
            joins: 0,
            repeated: None,
            special: Scanner::new(input, *b"\"\\", ExtraBytes::CONTROLS_AND_NON_ASCII),
            blanks: Scanner::new(input, *b" ", ExtraBytes::NOTHING),
            continuations: Scanner::new(input, [], ExtraBytes::CONTINUATIONS),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub fn load(&mut self, decoder: &LayoutDecoder, line: Span) {
        self.load_up_to(decoder.max_columns.saturating_add(1), line);
        if self.joins > 0 {
            self.remove_joins(decoder);
        }
    }

    /// Takes the terminators and codes between the parts of a joined row out of its cells.
    #[cold]
    fn remove_joins(&mut self, decoder: &LayoutDecoder) {
        let Some(terminated) = &decoder.layout.terminated else { return };
        let mut left = self.joins;
        for cell in &mut self.cells {
            if left > 0
                && let Some(own) = terminated.before_join(self.input, &cell.span)
            {
                cell.span = own;
                left -= 1;
            }
        }
    }

    pub(super) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// How many cells the node's field with `repeat` must take, if its count can be read.
    pub fn repeated_cells(&mut self, decoder: &LayoutDecoder, node: usize) -> Option<usize> {
        let own = &decoder.layout.nodes[node];
        let repeat = own.fields[own.repeating?].repeat?;
        match self.text(decoder, node, repeat.count) {
            b"" => Some(0),
            text => str::from_utf8(text).ok()?.parse::<usize>().ok()?.checked_mul(repeat.cells),
        }
    }

    /// Whether the row ends before some field of the node that is no `rest`.
    pub fn lacks_cells(&mut self, decoder: &LayoutDecoder, node: usize) -> bool {
        let fields = &decoder.layout.nodes[node].fields;
        let single = fields.iter().filter(|field| !field.rest && field.repeat.is_none()).count();
        self.cells.len() < single.saturating_add(self.repeated_cells(decoder, node).unwrap_or(0))
    }

    /// Makes one cell of those that the node's field with `repeat` takes, so that each later field
    /// finds its own. It is called once after the line is loaded.
    #[inline]
    pub fn gather_repeats(&mut self, decoder: &LayoutDecoder, node: usize) {
        let (Some(first), LineShape::Cells(dialect)) =
            (decoder.layout.nodes[node].repeating, decoder.shape)
        else {
            return;
        };
        let first = first.min(self.cells.len());
        let left = self.cells.len() - first;
        let count = self.repeated_cells(decoder, node).filter(|&count| count <= left);
        let columns = first..first + count.unwrap_or(0);
        let texts: Vec<_> = columns.clone().map(|column| self.cell(column).to_vec()).collect();
        self.repeated = count.map(|_| texts.join(dialect.delimiter()));
        let start = self.cells.get(first).map_or(self.line.end, |cell| cell.span.start);
        self.cells.splice(columns, [Cell { span: start..start, form: CellEncoding::Plain }]);
    }

    /// Takes a line, and splits off no more than its first `cells`.
    #[inline]
    pub fn load_up_to(&mut self, cells: usize, line: Span) {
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
    pub fn fits(&mut self, shape: LineShape, node: &LayoutNode) -> bool {
        let mut fits = |matcher: &super::Matcher| match shape {
            LineShape::Bytes(charset, _) => {
                let rest = self.input[self.line.clone()].get(matcher.at..).unwrap_or_default();
                matcher.fits_line(charset.decode(rest).0.as_bytes())
            }
            LineShape::Cells(_) => matcher.fits_cell(self.cell(matcher.at)),
            LineShape::Widths(widths) => {
                let line = &self.input[self.line.clone()];
                matcher.fits_line(
                    &line[WidthUnit::new(widths, self.charset).take(line, matcher.at).0..],
                )
            }
        };
        node.matchers.is_empty()
            || node.matchers.iter().any(|matcher| matcher.parts().all(&mut fits))
    }

    /// A field's text without its padding.
    pub fn text(&mut self, decoder: &LayoutDecoder, node: usize, field: usize) -> &[u8] {
        let (own, line) =
            (&decoder.layout.nodes[node].fields[field], &self.input[self.line.clone()]);
        match decoder.shape {
            LineShape::Cells(_) => self.cell(decoder.column(node, field)).trim_ascii(),
            LineShape::Widths(widths) => {
                let measure = WidthUnit::new(widths, self.charset);
                let rest = &line[measure.take(line, own.start).0..];
                trim_padding(&rest[..measure.take(rest, own.width.unwrap_or(0)).0])
            }
            LineShape::Bytes(charset, _) => {
                let bytes = &self.input[within(&self.line, own.start, own)];
                let read = stored::read(own, bytes, charset, &mut self.scratch);
                read.map_or(b"", |()| &self.scratch)
            }
        }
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

    pub(super) fn is_ambiguous(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        field: usize,
    ) -> bool {
        let mark = self.mark(decoder, node, field);
        decoder.layout.nodes[node].fields[field].is_ambiguous(self.text(decoder, node, field), mark)
    }

    /// What a field's surroundings say of its decimal mark.
    #[inline]
    pub fn mark(&self, decoder: &LayoutDecoder, node: usize, field: usize) -> MarkHint {
        if let LineShape::Cells(CsvDialect { typed: true, .. }) = decoder.shape
            && let Some(cell) = self.cells.get(decoder.column(node, field))
            && !typed::is_text(self.input, cell)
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
        index: usize,
        keys: Option<&[JsonLiteral]>,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        let node = &decoder.layout.nodes[index];
        let marks = decoder.survey.marks(index);
        let mut writer =
            Writer { input: self.input, line: self.line.clone(), node, keys, marks, out, faults };
        match decoder.shape {
            LineShape::Bytes(charset, occurs) => self.write_bytes(charset, occurs, &mut writer),
            LineShape::Cells(dialect) if node.fields.is_empty() && dialect.typed => {
                let texts: Vec<_> =
                    (0..self.cells.len()).map(|at| self.cell(at).to_vec()).collect();
                writer.out.member(b"data", texts.join(&b'\t').trim_ascii_end());
            }
            _ if node.fields.is_empty() => {
                let line = self.input[self.line.clone()].trim_ascii_end();
                let data =
                    line.strip_prefix(bwa_id(line)).filter(|_| decoder.has_ids).unwrap_or(line);
                if !data.is_empty() {
                    writer.out.member(b"data", data);
                }
            }
            LineShape::Cells(dialect) => self.write_cells(decoder, index, dialect, &mut writer),
            LineShape::Widths(widths) => {
                self.write_widths(WidthUnit::new(widths, self.charset), &mut writer)
            }
        }
    }

    #[inline(always)]
    fn write_widths(&mut self, measure: WidthUnit, writer: &mut Writer<'_>) {
        let (input, end, mut at) = (self.input, self.line.end, self.line.start);
        let plain = measure.counts_ascii_bytes() && !self.special.any(at, end);
        for (index, field) in writer.node.fields.iter().enumerate() {
            let width = field.width.unwrap_or(0);
            if plain
                && width <= 64
                && at + width <= end
                && matches!(field.value_type, ValueType::Text)
            {
                let filled = !self.blanks.bits(at) & (u64::MAX >> (64 - width));
                if filled != 0 {
                    let text = at + filled.trailing_zeros() as usize
                        ..at + 64 - filled.leading_zeros() as usize;
                    writer.plain(index, field, text);
                }
                at += width;
                continue;
            }
            if measure == WidthUnit::Characters
                && matches!(field.value_type, ValueType::Text)
                && let Some(len) = self.write_characters(index, field, at, writer)
            {
                at += len;
                continue;
            }
            let (len, lacking, straddles) = measure.take(&input[at..end], width);
            let text = trim_padding(&input[at..at + len]);
            if straddles {
                writer.raise(Code::EncodingInvalid, field, at, text, "ends inside a character");
            }
            if lacking > 0 && !text.is_empty() && matches!(field.value_type, ValueType::Number(_)) {
                writer.raise(
                    Code::FieldCutShort,
                    field,
                    at,
                    text,
                    "is cut short by the line's end",
                );
            }
            writer.value(index, field, at, text);
            at += len;
        }
        writer.refuse_extra(at..end);
    }

    /// Writes a short text that is whole and has only blanks for padding, and gives its field's length in bytes.
    #[inline(always)]
    fn write_characters(
        &mut self,
        index: usize,
        field: &LayoutField,
        at: usize,
        writer: &mut Writer<'_>,
    ) -> Option<usize> {
        let (input, width, continuations) = (self.input, field.width?, self.continuations.bits(at));
        let mut len = width;
        while len < 63 {
            // The byte after it counts too, so that it ends with a whole character.
            let needed = width + (continuations & !(u64::MAX << (len + 1))).count_ones() as usize;
            if std::mem::replace(&mut len, needed) == needed {
                break;
            }
        }
        if len >= 63 || at + len > self.line.end {
            return None;
        }
        let filled = !self.blanks.bits(at) & !(u64::MAX << len);
        if filled == 0 {
            return Some(len);
        }
        let text = at + filled.trailing_zeros() as usize..at + 64 - filled.leading_zeros() as usize;
        if matches!(
            input[text.clone()],
            [..b' ', ..]
                | [.., ..b' ']
                | [0xC2, 0xA0, ..]
                | [.., 0xC2, 0xA0]
                | [0xE3, 0x80, 0x80, ..]
                | [.., 0xE3, 0x80, 0x80]
        ) {
            return None;
        }
        writer.out.literal(writer.keys.map_or(&field.key, |keys| &keys[index]));
        writer.out.byte(b'"');
        writer.out.escaped_in(input, text, false);
        writer.out.byte(b'"');
        Some(len)
    }

    fn write_bytes(&mut self, charset: Charset, occurs: Occurs, writer: &mut Writer<'_>) {
        let (node, mut len) = (writer.node, 0);
        if let Some(items) = &node.items {
            len = items.write(charset, occurs, &mut self.scratch, writer);
        } else if node.fields.is_empty() {
            let text = charset.decode(&self.input[self.line.clone()]).0;
            return writer.out.member(b"data", trim_padding_end(text.as_bytes()));
        }
        for (index, field) in node.fields.iter().enumerate().filter(|_| node.items.is_none()) {
            let span = within(&self.line, field.start, field);
            match stored::read(field, &self.input[span.clone()], charset, &mut self.scratch) {
                Ok(()) => writer.value(index, field, span.start, &self.scratch),
                Err((code, what)) => writer.raise_stored(code, field, span, what),
            }
            len += field.width.unwrap_or(0);
        }
        let rest = self.line.end.min(self.line.start + len)..self.line.end;
        let text = charset.decode(&self.input[rest.clone()]).0;
        writer.refuse_text(rest.start, trim_padding(text.as_bytes()));
    }

    fn write_cells(
        &mut self,
        decoder: &LayoutDecoder,
        node: usize,
        dialect: CsvDialect,
        writer: &mut Writer<'_>,
    ) {
        let Some(splitter) = &self.splitter else { return };
        for (index, field) in writer.node.fields.iter().enumerate() {
            let Some(cell) = self.cells.get(decoder.column(node, index)) else { continue };
            if field.repeat.is_some() {
                writer.repeats(index, field, cell.span.start, self.repeated.as_deref());
                continue;
            }
            if dialect.typed {
                typed::check(
                    self.input,
                    &self.line,
                    cell,
                    decoder.column(node, index),
                    writer.faults,
                );
            } else if field.rest && index + 1 < self.cells.len() {
                let start = cell.span.start - usize::from(typed::is_text(self.input, cell));
                return writer.value(
                    index,
                    field,
                    start,
                    self.input[start..self.line.end].trim_ascii_end(),
                );
            }
            let text = splitter.text(cell, &mut self.scratch);
            match (cell.form, &field.value_type) {
                _ if text.trim_ascii_start().is_empty() => continue,
                (CellEncoding::Plain, ValueType::Text) => {
                    writer.plain(index, field, cell.span.clone())
                }
                _ if dialect.typed && !typed::is_text(self.input, cell) => {
                    writer.value_with(MarkHint::Typed, index, field, cell.span.start, text)
                }
                _ => writer.value(index, field, cell.span.start, text),
            }
            if cell.form == CellEncoding::Stray {
                raise_stray(self.input, &self.line, cell, writer.faults);
            }
        }
        if self.cells.len() > decoder.max_columns {
            writer.faults.exceed(
                Code::LimitColumns,
                &self.line,
                "the number of cells is",
                decoder.max_columns,
            );
        } else if let Some(binding) = decoder
            .binding
            .as_ref()
            .filter(|binding| !dialect.typed || self.cells.len() <= binding.width)
        {
            check_width(self.cells.len(), binding.width, &self.line, writer.faults);
        } else {
            let taken =
                decoder.binding.as_ref().map_or(writer.node.fields.len(), |binding| binding.width);
            let is_filled = |cell: &&Cell| {
                !(dialect.typed && typed::is_null(self.input, cell)
                    || self.input[cell.span.clone()].trim_ascii().is_empty())
            };
            let filled =
                self.cells.iter().skip(taken).find(is_filled).map(|cell| cell.span.clone());
            let Some(extra) = filled else { return };
            // A row that is longer than its like has most likely lost the quotes round a cell.
            match decoder.survey.usual_cells(node).filter(|_| !dialect.typed) {
                Some(usual) if self.cells.len() > usual.max(taken) => {
                    writer.refuse_long_row(extra.start, self.cells.len(), usual.max(taken))
                }
                _ => writer.refuse_extra(extra),
            }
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

/// The bytes of a field that begins `offset` into `record`, as far as the record has them.
pub(super) fn within(record: &Span, offset: usize, field: &LayoutField) -> Span {
    let start = record.end.min(record.start + offset);
    start..record.end.min(start + field.width.unwrap_or(0))
}

pub(super) struct Writer<'a> {
    pub input: &'a [u8],
    pub line: Span,
    node: &'a LayoutNode,
    keys: Option<&'a [JsonLiteral]>,
    /// By field. It is empty if nothing is known.
    marks: &'a [MarkHint],
    pub out: &'a mut JsonBuffer,
    faults: &'a mut Faults,
}

impl Writer<'_> {
    #[inline(always)]
    fn plain(&mut self, index: usize, field: &LayoutField, text: Span) {
        self.out.literal(self.keys.map_or(&field.key, |keys| &keys[index]));
        self.out.byte(b'"');
        self.out.copy(self.input, text);
        self.out.byte(b'"');
    }

    #[inline]
    fn value(&mut self, index: usize, field: &LayoutField, at: usize, text: &[u8]) {
        let mark = self.marks.get(index).copied().unwrap_or_default();
        self.value_with(mark, index, field, at, text);
    }

    fn repeats(&mut self, index: usize, field: &LayoutField, at: usize, text: Option<&[u8]>) {
        match text {
            Some(text) => self.value(index, field, at, text),
            None => self.tell(Code::FieldOccurs, &field.name, at, || {
                format!(
                    "the row does not have the cells that the count of `{}` calls for",
                    field.name
                )
            }),
        }
    }

    #[cold]
    fn refuse_long_row(&mut self, at: usize, cells: usize, usual: usize) {
        self.faults.raise(Code::CsvLongRow, FaultPlace::within(&self.line, at), || {
            let name = &self.node.name;
            let message = format!("the row has {cells} cells, and others of `{name}` have {usual}");
            FaultDetail::from(message).segment(name.as_bytes(), None)
        });
    }

    fn value_with(
        &mut self,
        mark: MarkHint,
        index: usize,
        field: &LayoutField,
        at: usize,
        text: &[u8],
    ) {
        let key = self.keys.map_or(&field.key, |keys| &keys[index]);
        if !text.is_empty()
            && let Some((code, what)) = field.write(key, text, mark, self.out)
        {
            self.raise(code, field, at, text, &what);
        }
    }

    #[cold]
    pub fn raise(&mut self, code: Code, field: &LayoutField, at: usize, text: &[u8], what: &str) {
        self.tell(code, &field.name, at, || format!("{} in `{}` {what}", quoted(text), field.name));
    }

    #[cold]
    pub fn raise_stored(&mut self, code: Code, field: &LayoutField, span: Span, what: &str) {
        let bytes = stored::in_hexadecimal(&self.input[span.clone()]);
        self.tell(code, &field.name, span.start, || format!("{bytes} in `{}` {what}", field.name));
    }

    pub fn tell(&mut self, code: Code, field: &str, at: usize, message: impl FnOnce() -> String) {
        self.faults.raise(code, FaultPlace::within(&self.line, at), || {
            FaultDetail::from(message()).segment(self.node.name.as_bytes(), None).element(field)
        });
    }

    #[inline(always)]
    fn refuse_extra(&mut self, rest: Span) {
        let text = self.input[rest.clone()].trim_ascii_start();
        if !text.is_empty() {
            self.refuse_text(rest.end - text.len(), text);
        }
    }

    fn refuse_text(&mut self, at: usize, text: &[u8]) {
        if !trim_padding(text).is_empty() {
            self.faults.raise(Code::LayoutExtraText, FaultPlace::within(&self.line, at), || {
                let (text, name) = (quoted(text.trim_ascii_end()), &self.node.name);
                let message =
                    format!("{text} stands beyond the last field of `{name}`, and is left out");
                FaultDetail::from(message).segment(name.as_bytes(), None)
            });
        }
    }
}
