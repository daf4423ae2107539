//! A layout's field, and how its text becomes a value.

use recordmill_core::decimal::DecimalMark;
use recordmill_core::decimal::{self, BigDecimal};
use recordmill_core::{Code, JsonBuffer, JsonLiteral, Span};
use recordmill_settings as settings;
use recordmill_settings::{Announces, FieldType, Floats, InvalidSettings, Sign, Usage};
use regex::bytes::Regex;
use toml::Spanned;

use recordmill_core::date::DateFormat;
use recordmill_core::number::{MarkHint, NumberFormat, NumberOutcome};

/// What is said of a number with a lone separator before three digits.
pub const AMBIGUOUS_NUMBER: &str =
    "may have a decimal mark or a thousands separator; `decimal_mark` must say which";

#[derive(Clone, Default)]
pub enum ValueType {
    #[default]
    Text,
    Number(NumberFormat),
    Date(DateFormat),
}

/// Says how many cells a field takes.
#[derive(Clone, Copy)]
pub struct Repeat {
    /// The earlier field that holds the number of repetitions.
    pub count: usize,
    /// The cells of one repetition.
    pub cells: usize,
}

#[derive(Clone, Default)]
pub struct LayoutField {
    pub name: String,
    /// With the comma before it.
    pub key: JsonLiteral,
    pub width: Option<usize>,
    /// The sum of the widths before it.
    pub start: usize,
    /// Whether it takes all cells that are left.
    pub rest: bool,
    pub repeat: Option<Repeat>,
    pub announces: Option<Announces>,
    /// What a value must fit to be written.
    pub pattern: Option<Regex>,
    pub value_type: ValueType,
    pub usage: Usage,
    pub floats: Floats,
    /// Whether its text is UTF-16, whatever the encoding of the others.
    pub is_national: bool,
    pub new_record: bool,
    /// How a writer spells it.
    pub sign: Option<Sign>,
    pub default: Option<String>,
    pub align: Option<settings::Align>,
    pub pad: Option<char>,
    /// Its place in the profile.
    pub span: Span,
}

impl LayoutField {
    pub fn all(
        written: &[Spanned<settings::Field>],
        input: &settings::Input,
    ) -> Result<Vec<Self>, InvalidSettings> {
        let mut fields = Vec::<Self>::new();
        for field in written {
            let (span, field) = (field.span(), field.get_ref());
            let invalid = |why: String| {
                InvalidSettings::at(span.clone(), format!("field `{}`: {why}", field.name))
            };
            if matches!(field.name.as_str(), "tag" | "segments") {
                return Err(invalid("records use this name themselves; choose another".into()));
            }
            if fields.iter().any(|other| other.name == field.name) {
                return Err(invalid("the node has two fields of this name".into()));
            }
            let sizes = match field.usage {
                Usage::Display => None,
                Usage::Float => Some(matches!(field.width.map(u32::from), Some(4 | 8))),
                _ => Some(matches!(field.width.map(u32::from), Some(1..=16))),
            };
            if sizes == Some(false) || sizes.is_some() && field.kind == FieldType::Text {
                let why =
                    "`usage` needs a `type`, and a `width` of up to 16 bytes; 4 or 8 for a float";
                return Err(invalid(why.into()));
            }
            if field.rest && (fields.len() + 1 < written.len() || field.width.is_some()) {
                return Err(invalid("`rest` is for the last field of a row, with no width".into()));
            }
            let pattern = field.pattern.as_deref().map(Regex::new).transpose();
            fields.push(Self {
                repeat: Repeat::new(field, &fields, input).map_err(invalid)?,
                announces: field.announces,
                pattern: pattern.map_err(|error| invalid(error.to_string()))?,
                start: fields.last().map_or(0, |last| last.start + last.width.unwrap_or(0)),
                rest: field.rest,
                usage: field.usage,
                floats: input.floats.unwrap_or_default(),
                is_national: false,
                name: field.name.clone(),
                key: JsonLiteral::key(",", &field.name, ""),
                width: field.width.map(|width| width.get() as usize),
                value_type: ValueType::new(field, input.decimal_mark).map_err(invalid)?,
                new_record: field.new_record,
                sign: field.sign,
                default: field.default.clone(),
                align: field.align,
                pad: field.pad,
                span,
            });
        }
        Ok(fields)
    }

    pub(super) fn span_in(&self, record: &Span, offset: usize) -> Span {
        let start = record.end.min(record.start + offset);
        start..record.end.min(start + self.width.unwrap_or(0))
    }

    /// The value of `text`, if it is a number beyond doubt.
    pub fn number(&self, text: &[u8], mark: MarkHint) -> Option<BigDecimal> {
        let ValueType::Number(format) = &self.value_type else { return decimal::parse(text) };
        let mut value = JsonBuffer::default();
        let read = !text.is_empty()
            && matches!(format.write(text, mark, &mut value), NumberOutcome::Certain);
        decimal::parse(value.as_bytes()).filter(|_| read)
    }

    pub fn is_ambiguous(&self, text: &[u8], mark: MarkHint) -> bool {
        let ValueType::Number(format) = &self.value_type else { return false };
        matches!(format.write(text, mark, &mut JsonBuffer::default()), NumberOutcome::Ambiguous)
    }

    /// Adds `text`, which is not blank, under `key`. What does not fit the type is written as
    /// text, and the result says what is wrong.
    pub fn write(
        &self,
        key: &JsonLiteral,
        text: &[u8],
        mark: MarkHint,
        out: &mut JsonBuffer,
    ) -> Option<FieldFault> {
        let start = out.len();
        out.literal(key);
        let (code, what) = match &self.value_type {
            ValueType::Text => {
                out.string(text);
                return None;
            }
            ValueType::Number(format) => {
                let value = out.len();
                let is_unsigned = self.sign == Some(Sign::None);
                let fault = match format.write(text.trim_ascii(), mark, out) {
                    NumberOutcome::Certain if is_unsigned && out.as_bytes()[value] == b'-' => {
                        (Code::FieldNumber, "is negative, and the field has no sign")
                    }
                    NumberOutcome::Certain => return None,
                    NumberOutcome::Ambiguous => (Code::FieldAmbiguousNumber, AMBIGUOUS_NUMBER),
                    NumberOutcome::None if format.integer => (Code::FieldNumber, "is no integer"),
                    NumberOutcome::None => (Code::FieldNumber, "is no decimal number"),
                };
                out.truncate(value);
                (fault.0, fault.1.into())
            }
            ValueType::Date(format) if format.write(text.trim_ascii(), out) => return None,
            ValueType::Date(_) if DateFormat::is_unset(text) => {
                out.truncate(start);
                return None;
            }
            ValueType::Date(format) => {
                (Code::FieldDate, format!("is no date of the form {}", format.shown))
            }
        };
        out.string(text);
        Some(FieldFault { code, problem: what })
    }
}

pub struct FieldFault {
    pub code: Code,
    pub problem: String,
}

impl Repeat {
    fn new(
        field: &settings::Field,
        earlier: &[LayoutField],
        input: &settings::Input,
    ) -> Result<Option<Self>, String> {
        let Some(repeat) = &field.repeat else { return Ok(None) };
        let is_plain = field.kind == FieldType::Text && field.width.is_none() && !field.rest;
        let is_first = earlier.iter().all(|other| other.repeat.is_none());
        if !is_plain || !is_first || input.header == Some(true) {
            return Err(
                "`repeat` is for one text field of a row, in a table without a header".into()
            );
        }
        let Some(count) = earlier.iter().position(|other| other.name == repeat.count) else {
            return Err(format!("no field before it is named `{}`", repeat.count));
        };
        Ok(Some(Self { count, cells: repeat.cells.map_or(1, |cells| cells.get() as usize) }))
    }
}

impl ValueType {
    fn new(field: &settings::Field, mark: Option<DecimalMark>) -> Result<Self, String> {
        let numeric = matches!(field.kind, FieldType::Integer | FieldType::Decimal);
        if field.scale.is_some() && field.kind != FieldType::Decimal {
            return Err("`scale` needs type = \"decimal\"".into());
        }
        if (field.sign.is_some() || field.decimal_mark.is_some()) && !numeric {
            return Err("`sign` and `decimal_mark` need type = \"integer\" or \"decimal\"".into());
        }
        if !field.format.is_empty() && field.kind != FieldType::Date {
            return Err("`format` needs type = \"date\"".into());
        }
        Ok(match field.kind {
            FieldType::Text => Self::Text,
            FieldType::Date => Self::Date(DateFormat::new(&field.format)?),
            kind => Self::Number(NumberFormat {
                integer: kind == FieldType::Integer,
                scale: field.scale.unwrap_or(0).into(),
                zeros: 0,
                overpunch: field.sign == Some(Sign::Overpunch),
                mark: field
                    .decimal_mark
                    .or(mark)
                    .map(|mark| if mark == DecimalMark::Point { b'.' } else { b',' }),
            }),
        })
    }
}
