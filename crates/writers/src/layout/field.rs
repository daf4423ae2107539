//! Writes one field of a line: formats its value, and pads or quotes it.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use recordmill_core::date::DateFormat;
use recordmill_core::{Charset, quoted};
use recordmill_definitions::layout::{LayoutField, LineShape, ValueType};
use recordmill_definitions::table::{CellSyntax, CsvDialect, CsvSplitter, TextPrefix, WidthUnit};
use recordmill_settings::{Align, Widths};

use super::number::format_number;
use crate::error::Refusal;

const MULTI_BYTE_PROBLEM: &str = "has a character of several bytes, which would shift the fields \
    after it; spell it in ASCII, or set `write.encoding` to a single-byte set that the receiver takes";

/// How fields stand in the lines of one layout.
#[derive(Clone, Copy)]
pub(super) struct FieldSyntax {
    /// Absent if fields have widths.
    pub dialect: Option<CsvDialect>,
    pub width_unit: WidthUnit,
    pub charset: Charset,
    /// Whether a character outside ASCII would make a line longer than its receiver allows.
    is_ascii_only: bool,
}

impl FieldSyntax {
    pub fn new(shape: LineShape, charset: Charset) -> Self {
        let dialect = shape.cell_syntax().and_then(CellSyntax::dialect);
        let widths =
            if let LineShape::Widths(widths) = shape { widths } else { Widths::Characters };
        let is_ascii_only = widths == Widths::SingleBytes && !charset.is_single_byte();
        Self { dialect, width_unit: WidthUnit::new(widths, charset), charset, is_ascii_only }
    }

    /// Adds the text of the field that has `index` in its line, padded or after a delimiter.
    #[inline(always)]
    pub fn push_field(
        &self,
        field: &LayoutField,
        index: usize,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let Some(dialect) = self.dialect else { return self.push_padded(field, text, out) };
        if index > 0 {
            out.extend_from_slice(dialect.delimiter());
        }
        push_cell(dialect, field, text, out)
    }

    #[inline(always)]
    fn push_padded(
        &self,
        field: &LayoutField,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let width = field.width.unwrap_or(0);
        let is_plain_ascii = text.iter().all(|byte| (b' '..0x80).contains(byte));
        // Most fields are short ASCII text with spaces after it.
        if is_plain_ascii
            && text.len() <= width
            && field.pad.is_none()
            && field.align.is_none()
            && matches!(field.value_type, ValueType::Text)
            && !self.charset.is_utf16()
        {
            out.extend_from_slice(text);
            out.resize(out.len() + width - text.len(), b' ');
            return Ok(());
        }

        let TextPrefix { len: fitting_len, missing: padding, splits_character } =
            if is_plain_ascii && self.width_unit.counts_ascii_bytes() {
                let len = text.len().min(width);
                TextPrefix { len, missing: width - len, splits_character: false }
            } else if has_line_break(text) {
                return Err(refuse_field(field, text, "holds a line break"));
            } else if self.is_ascii_only && !text.is_ascii() {
                return Err(refuse_field(field, text, MULTI_BYTE_PROBLEM));
            } else {
                self.width_unit.take(text, width)
            };
        // Only spaces may be cut off.
        let (fitting, excess) = text.split_at(fitting_len);
        if splits_character || excess.iter().any(|&byte| byte != b' ') {
            return Err(refuse_field(
                field,
                text,
                format_args!("is too long for its width of {width}"),
            ));
        }
        let push_padding = |out: &mut Vec<u8>| match field.pad {
            Some(pad) if !text.is_empty() => out.extend(pad.to_string().repeat(padding).bytes()),
            _ => out.resize(out.len() + padding, b' '),
        };
        let is_right_aligned = match field.align {
            Some(align) => align == Align::Right,
            None => matches!(field.value_type, ValueType::Number(_)),
        };
        if is_right_aligned {
            push_padding(out);
            out.extend_from_slice(fitting);
        } else {
            out.extend_from_slice(fitting);
            push_padding(out);
        }
        Ok(())
    }

    /// Puts `value` in the place of the field that has `index`, and leaves the rest of the line.
    pub fn replace_field(
        &self,
        field: &LayoutField,
        index: usize,
        value: &[u8],
        line: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        // As a line's first field, it gets no delimiter before it.
        let mut text = Vec::new();
        self.push_field(field, 0, &format_value(field, value)?, &mut text)?;
        let span = match self.dialect {
            Some(dialect) => find_or_add_cell(dialect, index, line),
            None => self.find_or_add_columns(field, line),
        };
        line.splice(span, text);
        Ok(())
    }

    /// The bytes of a field that has a width. A line that ends before it is padded.
    fn find_or_add_columns(&self, field: &LayoutField, line: &mut Vec<u8>) -> Range<usize> {
        let TextPrefix { len: len_before, missing, .. } = self.width_unit.take(line, field.start);
        line.resize(line.len() + missing, b' ');
        let start = len_before + missing;
        let len = self.width_unit.take(&line[start..], field.width.unwrap_or(0)).len;
        start..start + len
    }
}

/// The bytes of the cell `index`, with its quotes. A line that ends before it gets empty cells.
fn find_or_add_cell(dialect: CsvDialect, index: usize, line: &mut Vec<u8>) -> Range<usize> {
    let mut spans = Vec::new();
    CsvSplitter::new(line, dialect).split(0..line.len(), |cell| {
        spans.push(cell.span);
        true
    });
    for _ in spans.len()..=index {
        line.extend(dialect.delimiter());
    }
    let span = spans.get(index).cloned().unwrap_or(line.len()..line.len());
    let is_quoted = span.start > 0 && Some(line[span.start - 1]) == dialect.quote;
    if is_quoted { span.start - 1..line.len().min(span.end + 1) } else { span }
}

/// Adds a cell, in quotes if it needs them.
#[inline(always)]
fn push_cell(
    dialect: CsvDialect,
    field: &LayoutField,
    text: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    // The delimiters in a field that spans several cells are meant as such.
    let spans_cells = field.rest || field.repeat.is_some();
    let has_delimiter = !spans_cells
        && (0..text.len()).any(|offset| dialect.starts_with_delimiter(&text[offset..]));
    let has_quote = !field.rest && dialect.quote.is_some_and(|quote| text.contains(&quote));
    if !has_delimiter && !has_quote && !has_line_break(text) {
        out.extend_from_slice(text);
        return Ok(());
    }
    let Some(quote) = dialect.quote else {
        let problem = "holds a delimiter or line break, and the layout has no quote";
        return Err(refuse_field(field, text, problem));
    };
    out.push(quote);
    for &byte in text {
        if byte == quote {
            out.push(quote);
        }
        out.push(byte);
    }
    out.push(quote);
    Ok(())
}

/// The text that stands for `value` in this field. A blank number or date is empty.
#[inline(always)]
pub(super) fn format_value<'a>(
    field: &LayoutField,
    value: &'a [u8],
) -> Result<Cow<'a, [u8]>, Refusal> {
    match &field.value_type {
        ValueType::Text => Ok(Cow::Borrowed(value)),
        _ if value.trim_ascii().is_empty() => Ok(Cow::default()),
        ValueType::Number(format) => match format_number(field, format, value) {
            Ok(text) => Ok(Cow::Owned(text)),
            Err(problem) => Err(refuse_field(field, value, problem)),
        },
        ValueType::Date(format) => format_date(field, format, value.trim_ascii()).map(Cow::Owned),
    }
}

fn format_date(field: &LayoutField, format: &DateFormat, value: &[u8]) -> Result<Vec<u8>, Refusal> {
    let shown = &format.shown;
    let Some(date) = format.reformat(value) else {
        return Err(refuse_field(field, value, format_args!("is no date that {shown} can hold")));
    };
    if !date.is_exact() {
        let problem =
            format_args!("has more than {shown} can hold; cut it with `write_date` in a mapping");
        return Err(refuse_field(field, value, problem));
    }
    Ok(date.text.into())
}

pub(super) fn has_line_break(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

/// Refuses `value`. `problem` ends a sentence that begins with the value and its field.
#[cold]
pub(super) fn refuse_field(field: &LayoutField, value: &[u8], problem: impl Display) -> Refusal {
    Refusal::value(format!("{} in `{}` {problem}", quoted(value), field.name))
}
