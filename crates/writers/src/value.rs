//! The value that an encoder is given: a record, or one result of a mapping.

use std::sync::Arc;

use recordmill_core::JsonCursor;
use recordmill_core::column::ExpectedColumns;
use recordmill_core::decimal::{DecimalMarks, MarksOfText};
use recordmill_store::Spool;

/// A value's JSON text.
#[derive(Clone, Copy)]
pub enum ValueText<'a> {
    Slice(&'a [u8]),
    /// Text that may not fit in memory.
    Spooled(&'a Spool),
}

/// One value that is to be written.
#[derive(Clone, Copy)]
pub struct OutputValue<'a> {
    pub json: ValueText<'a>,
    /// The text of `json` with whatever follows it in memory, or nothing. The JSON cursor reads
    /// several bytes at a time, and the extra bytes let it do so up to the value's end.
    pub padded: &'a [u8],
    /// A stylesheet's result, for which `json` stands in.
    pub markup: Option<&'a [u8]>,
    pub source: ValueSource<'a>,
}

/// What a value's input says about it.
#[derive(Clone, Copy, Default)]
pub struct ValueSource<'a> {
    /// What preceded the value's record in a JSON or XML input, as a JSON object.
    pub envelope: Option<&'a str>,
    /// Text that holds the value's record, or nothing. A string that a mapping has
    /// taken from there can be copied in whole blocks.
    pub record_text: &'a [u8],
    /// How to read numbers that are still text.
    pub marks: DecimalMarks,
    /// For a mapping's value, this gives the marks of each text in it, in place of `marks`.
    pub marks_of: Option<MarksOfText<'a>>,
    /// The columns that the values of this input have, if more is known of them than the writer knows.
    pub expected: Option<&'a Arc<ExpectedColumns>>,
}

impl ValueSource<'_> {
    /// The marks by which to read `text`, which is a number such as `1.234`.
    pub(crate) fn marks_for(&self, text: &[u8]) -> DecimalMarks {
        match self.marks_of {
            Some(marks_of) => marks_of(&String::from_utf8_lossy(text)),
            None => self.marks,
        }
    }
}

impl<'a> OutputValue<'a> {
    /// A value that is only this JSON text.
    pub fn from_json(json: &'a [u8]) -> Self {
        Self {
            json: ValueText::Slice(json),
            padded: b"",
            markup: None,
            source: ValueSource::default(),
        }
    }

    /// A cursor at the start of the JSON text.
    #[inline]
    pub(crate) fn cursor(&self) -> JsonCursor<'a> {
        match self.json {
            // An object shows its own end, so the cursor takes nothing from the padding.
            ValueText::Slice([b'{', ..]) if !self.padded.is_empty() => JsonCursor::new(self.padded),
            ValueText::Slice(text) => JsonCursor::new(text),
            ValueText::Spooled(spool) => JsonCursor::streaming(spool.pieces()),
        }
    }
}
