//! Whether a number fits an integer, a decimal or a float exactly.

use std::fmt::LowerExp;
use std::str::FromStr;

use recordmill_core::decimal::{self, BigDecimal};
use recordmill_core::number::NumberLiteral;

use super::UnfitValue;

/// Whether both databases take `text` for a finite number.
pub fn is_number(text: &str) -> bool {
    literal(text).is_ok()
}

fn literal(text: &str) -> Result<NumberLiteral<'_>, UnfitValue> {
    NumberLiteral::parse(text.as_bytes()).ok_or(UnfitValue::NoNumber)
}

fn exact(text: &str) -> Result<BigDecimal, UnfitValue> {
    if !is_number(text) {
        return Err(UnfitValue::NoNumber);
    }
    let number = decimal::parse(text.as_bytes()).ok_or(UnfitValue::OutOfRange)?;
    Ok(number.normalized())
}

/// Also takes `2.0` and `1e3`.
pub fn integer(text: &str) -> Result<i64, UnfitValue> {
    if let Ok(integer) = text.parse() {
        return Ok(integer);
    }
    let number = exact(text)?;
    if !number.is_integer() {
        return Err(UnfitValue::Fraction);
    }
    number.with_scale(0).to_plain_string().parse().map_err(|_| UnfitValue::OutOfRange)
}

/// Checks that no digit but 0 stands after `scale` decimals. A negative scale means tens and so on.
pub fn check_scale(text: &str, scale: Option<i64>) -> Result<(), UnfitValue> {
    let literal = literal(text)?;
    let Some(scale) = scale else { return Ok(()) };
    if literal.decimal_places() as i64 <= scale && !literal.has_exponent() {
        return Ok(());
    }
    let number = exact(text)?;
    if number.fractional_digit_count() <= scale || number == BigDecimal::default() {
        Ok(())
    } else {
        Err(UnfitValue::Scale(scale))
    }
}

pub trait Float: FromStr + LowerExp {
    /// Any number of so many digits survives.
    const SAFE_DIGITS: usize;
}

impl Float for f32 {
    const SAFE_DIGITS: usize = f32::DIGITS as usize;
}

impl Float for f64 {
    const SAFE_DIGITS: usize = f64::DIGITS as usize;
}

/// The float whose shortest spelling is the same number as `text`.
pub fn float<F: Float>(text: &str) -> Result<F, UnfitValue> {
    let literal = literal(text)?;
    let float: F = text.parse().map_err(|_| UnfitValue::NoNumber)?;
    if text.len() <= F::SAFE_DIGITS && !literal.has_exponent() {
        return Ok(float);
    }
    if decimal::parse(format!("{float:e}").as_bytes()) == Some(exact(text)?) {
        Ok(float)
    } else {
        Err(UnfitValue::FloatPrecision)
    }
}
