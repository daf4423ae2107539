//! A layout's field, and how its text becomes a value.

use recordmill_core::decimal::{self, BigDecimal};
use recordmill_core::settings::{self, DecimalMark, FieldType, Floats, Invalid, Sign, Usage};
use recordmill_core::{Code, Json, Literal, Span};
use toml::Spanned;

use super::date::DateFormat;
use super::number::{NumberFormat, Reading};

#[derive(Clone, Default)]
pub enum Kind {
    #[default]
    Text,
    Number(NumberFormat),
    Date(DateFormat),
}

#[derive(Clone, Default)]
pub struct Field {
    pub name: String,
    /// With the comma before it.
    pub key: Literal,
    pub width: Option<usize>,
    /// The sum of the widths before it.
    pub start: usize,
    /// Whether it takes all cells that are left.
    pub rest: bool,
    pub kind: Kind,
    pub usage: Usage,
    pub floats: Floats,
    pub new_record: bool,
    /// How a writer spells it.
    pub sign: Option<Sign>,
    pub default: Option<String>,
    pub align: Option<settings::Align>,
    pub pad: Option<char>,
    /// Its place in the profile.
    pub span: Span,
}

impl Field {
    pub fn all(
        written: &[Spanned<settings::Field>],
        input: &settings::Input,
    ) -> Result<Vec<Self>, Invalid> {
        let mut fields = Vec::<Self>::new();
        for field in written {
            let (span, field) = (field.span(), field.get_ref());
            let invalid =
                |why: String| Invalid::at(span.clone(), format!("field `{}`: {why}", field.name));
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
            fields.push(Self {
                start: fields.last().map_or(0, |last| last.start + last.width.unwrap_or(0)),
                rest: field.rest,
                usage: field.usage,
                floats: input.floats.unwrap_or_default(),
                name: field.name.clone(),
                key: Literal::key(",", &field.name, ""),
                width: field.width.map(|width| width.get() as usize),
                kind: Kind::new(field, input.decimal_mark).map_err(invalid)?,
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

    /// The value of `text`, if it is a number.
    pub fn number(&self, text: &[u8], delimiter: u8) -> Option<BigDecimal> {
        let Kind::Number(format) = &self.kind else { return decimal::parse(text) };
        let mut value = Json::default();
        let read =
            !text.is_empty() && !matches!(format.write(text, delimiter, &mut value), Reading::None);
        decimal::parse(value.as_bytes()).filter(|_| read)
    }

    /// Adds `text`, which is not blank, under `key`. What does not fit the type is written as
    /// text, and the result says what is wrong. `delimiter` hints at the writer's decimal mark.
    pub fn write(
        &self,
        key: &Literal,
        text: &[u8],
        delimiter: u8,
        out: &mut Json,
    ) -> Option<(Code, String)> {
        let start = out.len();
        out.literal(key);
        let (code, what) = match &self.kind {
            Kind::Text => {
                out.string(text);
                return None;
            }
            Kind::Number(format) => match format.write(text.trim_ascii(), delimiter, out) {
                Reading::Certain => return None,
                Reading::Doubtful => {
                    let value =
                        String::from_utf8_lossy(&out.as_bytes()[start + key.as_bytes().len()..]);
                    let what = format!(
                        "may have a decimal mark or a thousands separator, and is read as {value}"
                    );
                    return Some((Code::FieldAmbiguousNumber, what));
                }
                Reading::None if format.integer => (Code::FieldNumber, "is no integer".into()),
                Reading::None => (Code::FieldNumber, "is no decimal number".into()),
            },
            Kind::Date(format) if format.write(text.trim_ascii(), out) => return None,
            Kind::Date(_) if DateFormat::is_unset(text) => {
                out.truncate(start);
                return None;
            }
            Kind::Date(format) => {
                (Code::FieldDate, format!("is no date of the form {}", format.shown))
            }
        };
        out.string(text);
        Some((code, what))
    }
}

impl Kind {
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
