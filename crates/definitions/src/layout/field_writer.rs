//! Writes the fields of one line as JSON members, and raises the faults that are found in them.

use recordmill_core::number::MarkHint;
use recordmill_core::{
    Code, FaultDetail, FaultPlace, Faults, JsonBuffer, JsonLiteral, Span, quoted, span_within,
};

use super::field::LayoutField;
use super::stored::{self, StoredValueError};
use crate::table::trim_padding;

/// Where the fields of one line go. In its methods, `index` is a field's place in `fields`, and
/// `at` and `span` are offsets in `input`.
pub(super) struct FieldWriter<'a> {
    pub input: &'a [u8],
    pub line: Span,
    pub node_name: &'a str,
    pub fields: &'a [LayoutField],
    /// Keys to use in place of the fields' own.
    pub keys: Option<&'a [JsonLiteral]>,
    /// What is known of each field's decimal mark. It is empty if nothing is.
    pub marks: &'a [MarkHint],
    pub out: &'a mut JsonBuffer,
    pub faults: &'a mut Faults,
}

impl FieldWriter<'_> {
    /// Writes a text that is known to need no escaping.
    #[inline(always)]
    pub fn plain_text(&mut self, index: usize, field: &LayoutField, text: Span) {
        self.out.literal_and_quote(self.keys.map_or(&field.key, |keys| &keys[index]));
        self.faults.marker.mark_open_string(self.out, text.clone());
        self.out.copy(self.input, text);
        self.out.byte(b'"');
    }

    /// Writes a text that may need escaping.
    #[inline(always)]
    pub fn escaped_text(&mut self, index: usize, field: &LayoutField, text: Span) {
        self.out.literal_and_quote(self.keys.map_or(&field.key, |keys| &keys[index]));
        self.faults.marker.mark_open_string(self.out, text.clone());
        self.out.escaped_span(self.input, text);
        self.out.byte(b'"');
    }

    /// Writes `text` as a value of the field's type. An empty text is left out.
    #[inline]
    pub fn value(&mut self, index: usize, field: &LayoutField, span: Span, text: &[u8]) {
        let mark = self.marks.get(index).copied().unwrap_or_default();
        self.value_with_mark(mark, index, field, span, text);
    }

    pub fn value_with_mark(
        &mut self,
        mark: MarkHint,
        index: usize,
        field: &LayoutField,
        span: Span,
        text: &[u8],
    ) {
        if text.is_empty() {
            return;
        }
        let key = self.keys.map_or(&field.key, |keys| &keys[index]);
        let value_start = self.out.len() + key.as_bytes().len();
        if let Some(fault) = field.write(key, text, mark, self.out) {
            self.raise_for_text(fault.code, field, span.clone(), text, &fault.problem);
        }
        self.mark_place(value_start, span, text);
    }

    /// Marks the place of the value at the offset `value_start` of `out`, unless it was left out.
    #[inline(always)]
    pub fn mark_place(&mut self, value_start: usize, span: Span, text: &[u8]) {
        if self.faults.marker.is_on() && self.out.len() > value_start {
            let span = self.text_span(span, text);
            self.faults.marker.mark_at(self.out, value_start, span);
        }
    }

    /// Where a field's text stands without its padding. A text that had to be decoded has all of `span`.
    fn text_span(&self, span: Span, text: &[u8]) -> Span {
        span_within(self.input, text).unwrap_or(span)
    }

    /// Writes the text of a line that has no fields.
    pub fn data(&mut self, text: &[u8]) {
        let span = self.text_span(self.line.clone(), text);
        self.faults.marker.member(self.out, b"data", text, span);
    }

    /// Raises a fault that quotes the field's text. `problem` is the rest of the sentence.
    #[cold]
    pub fn raise_for_text(
        &mut self,
        code: Code,
        field: &LayoutField,
        span: Span,
        text: &[u8],
        problem: &str,
    ) {
        let name = &field.name;
        let value = self.text_span(span.clone(), text);
        self.raise(code, name, span.start, || {
            FaultDetail::from(format!("{} in `{name}` {problem}", quoted(text))).value(Some(value))
        });
    }

    /// Raises a fault that shows the field's bytes, which are no text, in hexadecimal.
    #[cold]
    pub fn raise_for_bytes(&mut self, field: &LayoutField, span: Span, error: StoredValueError) {
        let bytes = stored::hex_literal(&self.input[span.clone()]);
        let name = &field.name;
        self.raise(error.code(), name, span.start, || {
            FaultDetail::from(format!("{bytes} in `{name}` {error}")).value(Some(span))
        });
    }

    pub fn raise<D: Into<FaultDetail>>(
        &mut self,
        code: Code,
        field_name: &str,
        at: usize,
        detail: impl FnOnce() -> D,
    ) {
        self.faults.raise(code, FaultPlace::within(&self.line, at), || {
            detail().into().segment(self.node_name.as_bytes(), None).element(field_name)
        });
    }

    #[cold]
    pub fn raise_long_row(&mut self, at: usize, cells: usize, expected: usize) {
        self.faults.raise(Code::CsvLongRow, FaultPlace::within(&self.line, at), || {
            let name = self.node_name;
            let message =
                format!("the row has {cells} cells, and others of `{name}` have {expected}");
            FaultDetail::from(message).segment(name.as_bytes(), None)
        });
    }

    /// Raises a fault unless `rest`, which lies beyond the last field, is blank.
    #[inline(always)]
    pub fn check_rest(&mut self, rest: Span) {
        let text = self.input[rest.clone()].trim_ascii_start();
        if !text.is_empty() {
            self.check_extra_text(rest.end - text.len(), text);
        }
    }

    /// Raises a fault unless `text`, which lies beyond the last field, is padding.
    pub fn check_extra_text(&mut self, at: usize, text: &[u8]) {
        if trim_padding(text).is_empty() {
            return;
        }
        self.faults.raise(Code::LayoutExtraText, FaultPlace::within(&self.line, at), || {
            let text = quoted(text.trim_ascii_end());
            let name = self.node_name;
            let message =
                format!("{text} stands beyond the last field of `{name}`, and is left out");
            FaultDetail::from(message).segment(name.as_bytes(), None)
        });
    }
}
