//! Exact decimal numbers for the `dec` functions.

use bigdecimal::{BigDecimal, RoundingMode};
use jaq_json::{Error, Val, ValR};
use recordmill_core::decimal::{self, DecimalMarks, NumberError};
use recordmill_core::quoted;

use crate::jq::{Running, values};

impl Running<'_> {
    /// A number, or text that spells one.
    pub(crate) fn exact(&self, value: &Val) -> Result<BigDecimal, Error> {
        let Some(text) = values::as_text(value) else {
            let json = values::plain(value);
            return decimal::parse(&json).ok_or_else(|| no_number(&json));
        };
        let number = match DecimalMarks::UNKNOWN.parse(text) {
            Err(NumberError::Ambiguous) => self.marks_of(text).parse(text),
            certain => certain,
        };
        number.map_err(|error| {
            let field = self.field_of(text).map(|key| format!("in {key}, ")).unwrap_or_default();
            Error::str(format!("{field}{} {error}", quoted(text)))
        })
    }

    /// The marks of the file that a text comes from. In the mapping's own text, a point is the mark.
    fn marks_of(&self, text: &[u8]) -> DecimalMarks {
        let mut tables = self.program.tables.values();
        if let Some(table) = tables.find(|table| values::is_view_of(text, &table.text)) {
            return table.marks;
        }
        if values::is_view_of(text, &self.text) {
            return self.marks;
        }
        let is_literal = self.program.has_literal(text);
        let digits = String::from_utf8_lossy(text);
        let digits = digits.trim_matches(|sign: char| !sign.is_ascii_digit()).as_bytes();
        let contains = |source: &[u8]| source.windows(digits.len()).any(|part| part == digits);
        // Text that the mapping has only trimmed or cut out is still the input's.
        if !is_literal && (contains(&self.text) || contains(self.envelope.as_bytes())) {
            return self.marks;
        }
        self.marks.with_decimal_point()
    }

    /// The key under which the record has this very text.
    fn field_of(&self, text: &[u8]) -> Option<String> {
        let start = text.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        let before = self.text.get(..start)?.strip_suffix(b"\":\"")?;
        let key = before.rsplit(|&byte| byte == b'"').next()?;
        Some(String::from_utf8_lossy(&key[..key.len().min(60)]).into())
    }
}

pub fn no_number(text: &[u8]) -> Error {
    Error::str(format!("{} is no number", quoted(text)))
}

/// With the places of both, even where one of them is 1.
pub fn product(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    (a * b).with_scale(a.fractional_digit_count() + b.fractional_digit_count())
}

pub fn value_of(number: BigDecimal) -> ValR {
    if decimal::is_within_bounds(&number) {
        Ok(values::number(&number.to_plain_string()))
    } else {
        Err(Error::str(format!("a number has more than {} digits", decimal::MOST_DIGITS)))
    }
}

pub fn round(number: BigDecimal, places: &Val, mode: RoundingMode) -> ValR {
    let places = String::from_utf8_lossy(&values::plain(places)).parse::<i8>().ok();
    let Some(places) = places.filter(|places| places.unsigned_abs() <= 50) else {
        return Err(Error::str("the number of places must be an integer up to 50"));
    };
    value_of(number.with_scale_round(places.into(), mode))
}

pub fn rounding(mode: &Val) -> Result<RoundingMode, Error> {
    Ok(match &values::plain(mode)[..] {
        b"half-up" => RoundingMode::HalfUp,
        b"half-even" => RoundingMode::HalfEven,
        b"up" => RoundingMode::Up,
        b"down" => RoundingMode::Down,
        b"floor" => RoundingMode::Floor,
        b"ceiling" => RoundingMode::Ceiling,
        other => {
            return Err(Error::str(format!(
                "{} is not one of half-up, half-even, up, down, floor, ceiling",
                quoted(other)
            )));
        }
    })
}
