//! Writes jaq's values as record text, and as text for messages.

use jaq_json::{Num, Val};
use recordmill_core::number::NumberLiteral;
use recordmill_core::{JsonBuffer, decimal};

use super::error::RunError;

/// How deep [`to_bytes`] follows nested values.
const MAX_SHOWN_DEPTH: usize = 100;
/// An error's text of more characters is cut down to its head and its tail.
const MAX_MESSAGE_LEN: usize = 300;
const MESSAGE_HEAD_LEN: usize = 200;
const MESSAGE_TAIL_LEN: usize = 80;

/// Adds `value` to `out` as compact JSON.
pub fn write_json(value: &Val, max_depth: usize, out: &mut JsonBuffer) -> Result<(), RunError> {
    let inner_depth = || max_depth.checked_sub(1).ok_or(RunError::OutputTooDeep);
    match value {
        Val::Null => out.raw(b"null"),
        Val::Bool(boolean) => out.display(boolean),
        Val::TStr(text) | Val::BStr(text) => write_string(text, out),
        Val::Num(number) => write_number(number, out)?,
        Val::Arr(items) => {
            out.byte(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.byte(b',');
                }
                write_json(item, inner_depth()?, out)?;
            }
            out.byte(b']');
        }
        Val::Obj(members) => {
            out.byte(b'{');
            for (index, (key, value)) in members.iter().enumerate() {
                if index > 0 {
                    out.byte(b',');
                }
                // jaq allows keys of any type, and JSON only strings.
                match key {
                    Val::TStr(text) => write_string(text, out),
                    other => write_string(&to_bytes(other), out),
                }
                out.byte(b':');
                write_json(value, inner_depth()?, out)?;
            }
            out.byte(b'}');
        }
    }
    Ok(())
}

/// A string's own text, or any other value's JSON, as far as that can be written.
pub fn to_bytes(value: &Val) -> Vec<u8> {
    if let Val::TStr(text) | Val::BStr(text) = value {
        return text.to_vec();
    }
    let mut json = JsonBuffer::default();
    let _ = write_json(value, MAX_SHOWN_DEPTH, &mut json);
    json.as_bytes().into()
}

/// The same as [`to_bytes`], with U+FFFD for what is not UTF-8.
pub fn to_string(value: &Val) -> String {
    String::from_utf8_lossy(&to_bytes(value)).into_owned()
}

/// The text of a raised error, at a length that a message can show.
pub fn message_of(error: &Val) -> String {
    let text = to_string(error);
    let len = text.chars().count();
    if len <= MAX_MESSAGE_LEN {
        return text;
    }
    let head: String = text.chars().take(MESSAGE_HEAD_LEN).collect();
    let tail: String = text.chars().skip(len - MESSAGE_TAIL_LEN).collect();
    format!("{head}…{tail}")
}

#[inline]
fn write_string(text: &[u8], out: &mut JsonBuffer) {
    if text.is_ascii() {
        out.string(text);
    } else {
        out.string(String::from_utf8_lossy(text).as_bytes());
    }
}

#[inline]
fn write_number(number: &Num, out: &mut JsonBuffer) -> Result<(), RunError> {
    match number {
        Num::Int(integer @ 0..) => out.integer(*integer as usize),
        Num::Float(float) if !float.is_finite() => return Err(RunError::NotFinite(*float)),
        // Only very small and very large numbers get an exponent.
        Num::Float(float) if *float == 0.0 || (1e-7..1e21).contains(&float.abs()) => {
            out.display(float);
        }
        Num::Float(float) => out.display(format_args!("{float:e}")),
        Num::Dec(digits) => write_decimal(digits, out)?,
        other => out.display(other),
    }
    Ok(())
}

/// jaq keeps a number as it was written, even where JSON does not allow that, as in `007.5`.
fn write_decimal(digits: &str, out: &mut JsonBuffer) -> Result<(), RunError> {
    if NumberLiteral::parse(digits.as_bytes()).is_some_and(|literal| literal.is_json()) {
        out.raw(digits.as_bytes());
        return Ok(());
    }
    let number = decimal::parse(digits.as_bytes())
        .ok_or_else(|| RunError::MalformedNumber(digits.into()))?;
    out.display(number.to_plain_string());
    Ok(())
}
