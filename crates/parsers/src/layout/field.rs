//! A layout's field, and how its text becomes a value.

use recordmill_core::settings::{self, DecimalMark, FieldType, Invalid, Sign};
use recordmill_core::{Code, Json, Literal, Span};
use toml::Spanned;

use super::date::DateFormat;
use super::number::{NumberFormat, Reading};

pub enum Kind {
    Text,
    Number(NumberFormat),
    Date(DateFormat),
}

pub struct Field {
    pub name: String,
    /// With the comma before it.
    pub key: Literal,
    pub width: Option<usize>,
    pub kind: Kind,
    pub new_record: bool,
    /// Its place in the profile.
    pub span: Span,
}

impl Field {
    pub fn all(
        written: &[Spanned<settings::Field>],
        mark: Option<DecimalMark>,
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
            fields.push(Self {
                name: field.name.clone(),
                key: Literal::key(",", &field.name, ""),
                width: field.width.map(|width| width.get() as usize),
                kind: Kind::new(field, mark).map_err(invalid)?,
                new_record: field.new_record,
                span,
            });
        }
        Ok(fields)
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
                overpunch: field.sign == Some(Sign::Overpunch),
                mark: field
                    .decimal_mark
                    .or(mark)
                    .map(|mark| if mark == DecimalMark::Point { b'.' } else { b',' }),
            }),
        })
    }
}
