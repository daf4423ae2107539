//! Exact decimal numbers for the `dec` functions.
//!
//! Errors here are jaq's own, so that a mapping can catch them with `try`.

use jaq_json::{Error, Val, ValR};
use recordmill_core::decimal::{self, BigDecimal, DecimalMarks, NumberError, RoundingMode};
use recordmill_core::quoted;

use super::context::RunContext;
use super::json_writer::{to_bytes, to_string};
use super::values;

const MAX_PLACES: u8 = 50;
const MAX_SHOWN_KEY_LEN: usize = 60;

/// Reads a number, or text that spells one.
pub fn to_decimal(context: &RunContext<'_>, value: &Val) -> Result<BigDecimal, Error> {
    let Some(text) = values::as_text(value) else {
        let json = to_bytes(value);
        return decimal::parse(&json).ok_or_else(|| not_a_number(&json));
    };
    // Finding out where a text comes from is slow, and only an ambiguous number needs it.
    let number = match DecimalMarks::UNKNOWN.parse(text) {
        Err(NumberError::Ambiguous) => marks_of(context, text).parse(text),
        certain => certain,
    };
    number.map_err(|error| match key_of(&context.record_json, text) {
        Some(key) => Error::str(format!("in {key}, {} {error}", quoted(text))),
        None => Error::str(format!("{} {error}", quoted(text))),
    })
}

/// The marks of the file that `text` comes from. In the mapping's own text, a point is the mark.
fn marks_of(context: &RunContext<'_>, text: &[u8]) -> DecimalMarks {
    for table in context.program.tables.values() {
        if values::is_view_of(text, &table.json) {
            return table.marks;
        }
    }
    if values::is_view_of(text, &context.record_json) {
        return context.marks;
    }
    // Text that the mapping has only trimmed or cut out is a copy, but still the input's.
    if !context.program.has_literal(text) && input_has_digits_of(context, text) {
        return context.marks;
    }
    context.marks.with_decimal_point()
}

/// Whether the record or its envelope contains `number`, from its first digit to its last.
fn input_has_digits_of(context: &RunContext<'_>, number: &[u8]) -> bool {
    let number = String::from_utf8_lossy(number);
    let digits = number.trim_matches(|character: char| !character.is_ascii_digit()).as_bytes();
    let contains = |json: &[u8]| json.windows(digits.len()).any(|part| part == digits);
    contains(&context.record_json) || contains(context.envelope_json.as_bytes())
}

/// The key of the member whose value `text` is, if `text` is a view of `record_json`.
fn key_of(record_json: &[u8], text: &[u8]) -> Option<String> {
    let start = text.as_ptr().addr().checked_sub(record_json.as_ptr().addr())?;
    let up_to_key_end = record_json.get(..start)?.strip_suffix(b"\":\"")?;
    let key = up_to_key_end.rsplit(|&byte| byte == b'"').next()?;
    Some(String::from_utf8_lossy(&key[..key.len().min(MAX_SHOWN_KEY_LEN)]).into())
}

pub fn not_a_number(text: &[u8]) -> Error {
    Error::str(format!("{} is no number", quoted(text)))
}

/// The product has the decimal places of both factors. `BigDecimal` alone would drop some where a
/// factor equals 1.
pub fn product(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    (a * b).with_scale(a.fractional_digit_count() + b.fractional_digit_count())
}

/// The number as a jq value with all its digits.
pub fn to_value(number: BigDecimal) -> ValR {
    if !decimal::is_within_bounds(&number) {
        return Err(Error::str(format!("a number has more than {} digits", decimal::MAX_DIGITS)));
    }
    Ok(values::number(&number.to_plain_string()))
}

pub fn round(number: BigDecimal, places: &Val, mode: RoundingMode) -> ValR {
    match to_string(places).parse::<i8>() {
        Ok(places) if places.unsigned_abs() <= MAX_PLACES => {
            to_value(number.with_scale_round(places.into(), mode))
        }
        _ => Err(Error::str(format!("the number of places must be an integer up to {MAX_PLACES}"))),
    }
}

pub fn rounding_mode(name: &Val) -> Result<RoundingMode, Error> {
    match &to_bytes(name)[..] {
        b"half-up" => Ok(RoundingMode::HalfUp),
        b"half-even" => Ok(RoundingMode::HalfEven),
        b"up" => Ok(RoundingMode::Up),
        b"down" => Ok(RoundingMode::Down),
        b"floor" => Ok(RoundingMode::Floor),
        b"ceiling" => Ok(RoundingMode::Ceiling),
        other => Err(Error::str(format!(
            "{} is not one of half-up, half-even, up, down, floor, ceiling",
            quoted(other)
        ))),
    }
}
