//! A layout's field, and how its text becomes a JSON value.

use recordmill_core::date::DateFormat;
use recordmill_core::decimal::{self, BigDecimal};
use recordmill_core::number::{MarkHint, NumberFormat, NumberOutcome};
use recordmill_core::{Code, JsonBuffer, JsonLiteral, Span};
use recordmill_settings::{Align, Announces, Floats, Sequence, Sign, Usage};
use regex::bytes::Regex;

use crate::table::{trim_padding, trim_padding_end};

/// What a message says of a number with a lone separator before three digits.
pub const AMBIGUOUS_NUMBER: &str =
    "may have a decimal mark or a thousands separator; `decimal_mark` must say which";

#[derive(Clone, Default)]
pub enum ValueType {
    #[default]
    Text,
    Number(NumberFormat),
    Date(DateFormat),
}

/// Says how many cells a field with `repeat` takes.
#[derive(Clone, Copy)]
pub struct CellRepeat {
    /// The earlier field that holds the number of repetitions.
    pub count: usize,
    /// The cells of one repetition.
    pub cells: usize,
}

/// A test of one field of a line, from a `when` or a `where`.
pub struct FieldCondition {
    pub field: usize,
    pub regex: Regex,
}

/// Why a field's text does not fit its type.
pub struct FieldFault {
    pub code: Code,
    /// It goes on a sentence that names the text and its field.
    pub problem: String,
}

#[derive(Clone, Default)]
pub struct LayoutField {
    pub name: String,
    /// Its JSON key, with the comma before it.
    pub key: JsonLiteral,
    pub width: Option<usize>,
    /// The sum of the widths before it.
    pub start: usize,
    /// Whether it only fills the room before a field with a `start`. Its text is not read.
    pub is_gap: bool,
    /// Whether it takes all cells that are left.
    pub rest: bool,
    pub repeat: Option<CellRepeat>,
    /// What it says of the lines under its own.
    pub announces: Option<Announces>,
    /// What a writer numbers its lines within.
    pub sequence: Option<Sequence>,
    /// Whether its text is not trimmed at the start, so that positions in it hold.
    pub keeps_leading_blanks: bool,
    /// What a value must fit to be written.
    pub pattern: Option<Regex>,
    pub value_type: ValueType,
    pub usage: Usage,
    pub(super) floats: Floats,
    /// Whether its text is UTF-16, whatever the encoding of the other fields.
    pub is_national: bool,
    /// Whether a line in which it is filled starts a record.
    pub new_record: bool,
    /// Where a writer puts a number's sign.
    pub sign: Option<Sign>,
    pub default: Option<String>,
    pub align: Option<Align>,
    pub pad: Option<char>,
    /// Its place in the profile.
    pub span: Span,
}

impl LayoutField {
    /// Whether its bytes are characters of the file's own set.
    pub fn is_plain_text(&self) -> bool {
        self.usage == Usage::Display && !self.is_national
    }

    /// The field's text without its padding.
    #[inline]
    pub(super) fn trim<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        if self.keeps_leading_blanks { trim_padding_end(text) } else { trim_padding(text) }
    }

    /// The field's bytes if it begins `offset` into `record`, as far as the record has them.
    pub(super) fn span_in(&self, record: &Span, offset: usize) -> Span {
        let start = record.end.min(record.start + offset);
        start..record.end.min(start + self.width.unwrap_or(0))
    }

    /// The value of `text`, if it is a number beyond doubt.
    pub fn number(&self, text: &[u8], mark: MarkHint) -> Option<BigDecimal> {
        let ValueType::Number(format) = &self.value_type else { return decimal::parse(text) };
        if text.is_empty() {
            return None;
        }
        let mut value = JsonBuffer::default();
        match format.write(text, mark, &mut value) {
            NumberOutcome::Certain => decimal::parse(value.as_bytes()),
            NumberOutcome::Ambiguous | NumberOutcome::None => None,
        }
    }

    /// Whether `text` is a number that can be read in two ways.
    pub fn is_ambiguous(&self, text: &[u8], mark: MarkHint) -> bool {
        let ValueType::Number(format) = &self.value_type else { return false };
        matches!(format.write(text, mark, &mut JsonBuffer::default()), NumberOutcome::Ambiguous)
    }

    /// Adds `text`, which is not blank, under `key`. What does not fit the type is written as
    /// text, and the result says what is wrong. A date that stands for "none" is left out.
    pub fn write(
        &self,
        key: &JsonLiteral,
        text: &[u8],
        mark: MarkHint,
        out: &mut JsonBuffer,
    ) -> Option<FieldFault> {
        let key_start = out.len();
        out.literal(key);
        let fault = match &self.value_type {
            ValueType::Text => None,
            ValueType::Number(format) => {
                let value_start = out.len();
                let is_unsigned = self.sign == Some(Sign::None);
                let (code, problem) = match format.write(text.trim_ascii(), mark, out) {
                    NumberOutcome::Certain
                        if is_unsigned && out.as_bytes()[value_start] == b'-' =>
                    {
                        (Code::FieldNumber, "is negative, and the field has no sign")
                    }
                    NumberOutcome::Certain => return None,
                    NumberOutcome::Ambiguous => (Code::FieldAmbiguousNumber, AMBIGUOUS_NUMBER),
                    NumberOutcome::None if format.integer => (Code::FieldNumber, "is no integer"),
                    NumberOutcome::None => (Code::FieldNumber, "is no decimal number"),
                };
                out.truncate(value_start);
                Some(FieldFault { code, problem: problem.into() })
            }
            ValueType::Date(format) => {
                if format.write(text.trim_ascii(), out) {
                    return None;
                }
                if DateFormat::is_unset(text) {
                    out.truncate(key_start);
                    return None;
                }
                let problem = format!("is no date of the form {}", format.shown);
                Some(FieldFault { code: Code::FieldDate, problem })
            }
        };
        out.string(text);
        fault
    }
}
