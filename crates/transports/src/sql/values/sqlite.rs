//! Values for SQLite, whose columns convert what they get by the affinity of their type's name.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use recordmill_core::JsonKind;
use rusqlite::types::ValueRef;

use super::{CellValue, UnfitValue, number};

#[derive(Clone, Copy, PartialEq)]
enum Affinity {
    Text,
    /// It keeps each value as it is given.
    None,
    Blob,
    Real,
    /// SQLite's affinities INTEGER and NUMERIC, which store alike.
    Numeric,
}

pub struct SqliteConverter {
    affinity: Affinity,
    /// `STRING`, `UUID` and any other unknown type convert numbers too, but only by accident.
    is_for_numbers: bool,
    is_blank_null: bool,
}

impl SqliteConverter {
    pub fn new(declared: &str) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        // The order is that of SQLite's rules.
        let affinity = if has(&["INT"]) {
            Affinity::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Affinity::Text
        } else if has(&["BLOB"]) {
            Affinity::Blob
        } else if declared.is_empty() {
            Affinity::None
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Affinity::Real
        } else {
            Affinity::Numeric
        };
        let is_numeric = affinity == Affinity::Numeric;
        // Three other types merely have such letters in their names.
        let names_numbers = has(&["INT", "NUM", "DEC", "MONEY", "CURRENCY", "SERIAL"])
            && !has(&["POINT", "INTERVAL", "ENUM"]);
        let is_for_numbers = affinity == Affinity::Real || is_numeric && names_numbers;
        let is_blank_null = is_for_numbers || is_numeric && has(&["DATE", "TIME", "BOOL"]);
        Self { affinity, is_for_numbers, is_blank_null }
    }

    /// `buffer` holds the bytes of a blob.
    pub fn convert<'a>(
        &self,
        value: CellValue<'a>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<ValueRef<'a>, UnfitValue> {
        let as_text = ValueRef::Text(value.text.as_bytes());
        let stored = match (self.affinity, value.kind) {
            _ if self.is_blank_null && trimmed(value.text).is_empty() => ValueRef::Null,
            (Affinity::Text, _) => as_text,
            (_, JsonKind::Bool) => ValueRef::Integer((value.text == "true").into()),
            (Affinity::Blob, JsonKind::Text) => match STANDARD.decode(value.text) {
                Ok(bytes) => {
                    *buffer = bytes;
                    ValueRef::Blob(buffer)
                }
                Err(_) => as_text,
            },
            // SQLite has no exact decimals, so text keeps the digits that a float would lose.
            (Affinity::None | Affinity::Blob, JsonKind::Number) => match value.text.parse() {
                Ok(integer) => ValueRef::Integer(integer),
                Err(_) => number::float(value.text).map_or(as_text, ValueRef::Real),
            },
            (Affinity::Real | Affinity::Numeric, _) if number::is_number(trimmed(value.text)) => {
                self.convert_number(value)?
            }
            // SQLite would keep `12,50` as text, and take it for 12 in a sum.
            _ if self.is_for_numbers => return Err(UnfitValue::NoNumber),
            _ => as_text,
        };
        Ok(stored)
    }

    fn convert_number(&self, value: CellValue<'_>) -> Result<ValueRef<'static>, UnfitValue> {
        if self.is_for_numbers {
            value.check_point()?;
        }
        let text = trimmed(value.text);
        let must_keep_spelling = value.kind == JsonKind::Text && !self.is_for_numbers;
        let is_respelled = |number: &dyn ToString| number.to_string() != value.text;
        if self.affinity == Affinity::Numeric
            && let Ok(integer) = number::integer(text)
        {
            if must_keep_spelling && is_respelled(&integer) {
                return Err(UnfitValue::TextBecomesNumber);
            }
            return Ok(ValueRef::Integer(integer));
        }
        match number::float::<f64>(text) {
            Ok(float) if !must_keep_spelling || !is_respelled(&float) => Ok(ValueRef::Real(float)),
            Err(refusal) if !must_keep_spelling => Err(refusal),
            _ => Err(UnfitValue::TextBecomesNumber),
        }
    }
}

/// SQLite sees a number through the white space around it.
fn trimmed(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\x0B', '\x0C', '\r'])
}
