//! The `dec` functions. They read numbers as people write them, and keep the decimal places.

use bigdecimal::Zero;
use recordmill_core::decimal::{self, BigDecimal, DecimalMarks, NumberError, RoundingMode};
use recordmill_core::quoted;
use recordmill_value::{Decimal, Number, Value, View, budget};

use crate::jq::builtins::{Builtin, Returns, text_of};
use crate::jq::eval::{Context, Outcome, Stop, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("dec", 0, Returns::Decimal, |run, input, _| {
        match optional_amount(run, input)? {
            Some(Number::Decimal(decimal)) => Ok(Value::Decimal(decimal)),
            other => Ok(other.map_or(Value::Null, Value::from)),
        }
    }),
    Builtin::single("dec_add", 1, Returns::Decimal, |run, input, arguments| {
        calculate(run, input, &arguments[0], Decimal::checked_add, |a, b| a + b)
    }),
    Builtin::single("dec_sub", 1, Returns::Decimal, |run, input, arguments| {
        calculate(run, input, &arguments[0], Decimal::checked_sub, |a, b| a - b)
    }),
    Builtin::single("dec_mul", 1, Returns::Decimal, |run, input, arguments| {
        calculate(run, input, &arguments[0], Decimal::checked_mul, product)
    }),
    Builtin::single("dec_div", 2, Returns::RoundedDecimal(1), divide),
    Builtin::single("dec_round", 2, Returns::RoundedDecimal(0), round),
    Builtin::single("dec_cmp", 1, Returns::Integer, |run, input, arguments| {
        Ok((amount(run, input)?.compare(amount(run, &arguments[0])?) as i64).into())
    }),
    Builtin::single("dec_text", 1, Returns::Text, |run, input, arguments| {
        let Some(number) = optional_amount(run, input)? else { return Ok(Value::Null) };
        Ok(run.arena.owned_text(text_of(&number.into()).replace('.', &text_of(&arguments[0]))))
    }),
];

const MAX_PLACES: i64 = 50;

/// Null and blank text give nothing.
#[inline(always)]
fn optional_amount<'a>(
    run: &Context<'a>,
    value: &Value<'a>,
) -> Result<Option<Number<'a>>, Stop<'a>> {
    if value.is_null() || value.as_text().is_some_and(|text| text.trim_ascii().is_empty()) {
        return Ok(None);
    }
    amount(run, value).map(Some)
}

/// Reads a number, or text that spells one. The result is never a float, and has no exponent.
#[inline(always)]
fn amount<'a>(run: &Context<'a>, value: &Value<'a>) -> Result<Number<'a>, Stop<'a>> {
    let plain = match value.view() {
        // A point before three digits may group thousands.
        View::Text(text) => Decimal::parse(text.as_bytes()).filter(|number| number.scale() != 3),
        View::Number(number) => number.to_decimal(),
        _ => None,
    };
    match plain {
        Some(decimal) => Ok(Number::Decimal(decimal)),
        None => unusual_amount(run, value),
    }
}

#[inline(never)]
fn unusual_amount<'a>(run: &Context<'a>, value: &Value<'a>) -> Result<Number<'a>, Stop<'a>> {
    let Some(text) = value.as_text() else {
        let json = value.json_prefix(2 * decimal::MAX_DIGITS);
        let number = decimal::parse(json.as_bytes());
        return exact(run, &number.ok_or_else(|| fail(format!("{} is no number", quoted(json))))?);
    };
    if let Some(decimal) = with_decimal_comma(text) {
        return Ok(Number::Decimal(decimal));
    }
    budget::spend(64);
    // Finding out where a text comes from is slow, and only an ambiguous number needs it.
    let number = match DecimalMarks::UNKNOWN.parse(text.as_bytes()) {
        Err(NumberError::Ambiguous) => run.marks_of(text).parse(text.as_bytes()),
        certain => certain,
    };
    exact(run, &number.map_err(|error| fail(format!("{} {error}", quoted(text))))?)
}

/// The fast path for a number such as `12,50`, which cannot be read in another way.
fn with_decimal_comma(text: &str) -> Option<Decimal> {
    let mut buffer = [0; 20];
    let digits = buffer.get_mut(..text.len())?;
    digits.copy_from_slice(text.as_bytes());
    *digits.iter_mut().find(|byte| **byte == b',')? = b'.';
    Decimal::parse(digits).filter(|number| number.scale() != 3)
}

fn exact<'a>(run: &Context<'a>, number: &BigDecimal) -> Result<Number<'a>, Stop<'a>> {
    if !decimal::is_within_bounds(number) {
        return Err(fail(format!("a number has more than {} digits", decimal::MAX_DIGITS)));
    }
    Ok(Number::from_big(number, run.arena))
}

#[inline(always)]
fn calculate<'a>(
    run: &Context<'a>,
    left: &Value<'a>,
    right: &Value<'a>,
    small: impl FnOnce(Decimal, Decimal) -> Option<Decimal>,
    big: fn(BigDecimal, BigDecimal) -> BigDecimal,
) -> Outcome<'a> {
    let left = amount(run, left)?;
    let right = amount(run, right)?;
    if let (Number::Decimal(a), Number::Decimal(b)) = (left, right)
        && let Some(result) = small(a, b)
    {
        return Ok(Value::Decimal(result));
    }
    Ok(exact(run, &big(to_big(left), to_big(right)))?.into())
}

/// An amount always has an exact value.
fn to_big(amount: Number<'_>) -> BigDecimal {
    amount.to_big().unwrap_or_default()
}

/// The product has the decimal places of both factors. `BigDecimal` alone would drop some where a
/// factor equals 1.
fn product(a: BigDecimal, b: BigDecimal) -> BigDecimal {
    (&a * &b).with_scale(a.fractional_digit_count() + b.fractional_digit_count())
}

fn divide<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let dividend = amount(run, input)?;
    let divisor = amount(run, &arguments[0])?;
    let places = places(&arguments[1])?;
    if let (Number::Decimal(a), Number::Decimal(b), Ok(places)) =
        (dividend, divisor, places.try_into())
        && let Some(quotient) = a.divide_and_round(b, places)
    {
        return Ok(Value::Decimal(quotient));
    }
    let divisor = to_big(divisor);
    if divisor.is_zero() {
        return Err(fail("division by zero"));
    }
    budget::spend(1000);
    let quotient = to_big(dividend) / divisor;
    Ok(exact(run, &quotient.with_scale_round(places, RoundingMode::HalfUp))?.into())
}

fn round<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let Some(number) = optional_amount(run, input)? else { return Ok(Value::Null) };
    let mode = rounding_mode(&arguments[1])?;
    let places = places(&arguments[0])?;
    if let (Number::Decimal(decimal), Ok(places)) = (number, places.try_into())
        && let Some(rounded) = decimal.round(places, mode)
    {
        return Ok(Value::Decimal(rounded));
    }
    Ok(exact(run, &to_big(number).with_scale_round(places, mode))?.into())
}

fn places<'a>(value: &Value<'a>) -> Result<i64, Stop<'a>> {
    let places = match value {
        Value::Decimal(decimal) if decimal.scale() == 0 => Some(decimal.units()),
        other => text_of(other).parse().ok(),
    };
    let refuse = || fail(format!("the number of places must be an integer up to {MAX_PLACES}"));
    places.filter(|places| (-MAX_PLACES..=MAX_PLACES).contains(places)).ok_or_else(refuse)
}

fn rounding_mode<'a>(name: &Value<'a>) -> Result<RoundingMode, Stop<'a>> {
    match &*text_of(name) {
        "half-up" => Ok(RoundingMode::HalfUp),
        "half-even" => Ok(RoundingMode::HalfEven),
        "up" => Ok(RoundingMode::Up),
        "down" => Ok(RoundingMode::Down),
        "floor" => Ok(RoundingMode::Floor),
        "ceiling" => Ok(RoundingMode::Ceiling),
        other => Err(fail(format!(
            "{} is not one of half-up, half-even, up, down, floor, ceiling",
            quoted(other)
        ))),
    }
}
