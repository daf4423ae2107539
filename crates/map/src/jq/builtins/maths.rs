//! The maths functions. Rounding is exact. All others work on floats, as in jq.

use recordmill_core::decimal::RoundingMode;
use recordmill_value::{Number, Value};

use super::Returns::{Anything, Bool, Double, Input};
use super::{Builtin, require_number};
use crate::jq::eval::{Context, Outcome, Stop};

/// A builtin of the input.
macro_rules! of_input {
    ($name:literal, $function:expr) => {
        Builtin::single($name, 0, Double, |_, input, _| {
            let function: fn(f64) -> f64 = $function;
            Ok(result(function(float(input)?)))
        })
    };
}

/// A builtin of two arguments.
macro_rules! of_two {
    ($name:literal, $function:expr) => {
        Builtin::single($name, 2, Double, |_, _, arguments| {
            let function: fn(f64, f64) -> f64 = $function;
            Ok(result(function(float(&arguments[0])?, float(&arguments[1])?)))
        })
        .last_argument_slowest()
    };
}

/// The orders of Bessel functions take time by their size.
const MAX_BESSEL_ORDER: f64 = 10_000.0;

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("floor", 0, Double, |run, input, _| round(run, input, RoundingMode::Floor)),
    Builtin::single("ceil", 0, Double, |run, input, _| round(run, input, RoundingMode::Ceiling)),
    Builtin::single("round", 0, Double, |run, input, _| round(run, input, RoundingMode::HalfUp)),
    Builtin::single("trunc", 0, Double, |run, input, _| round(run, input, RoundingMode::Down)),
    Builtin::single("rint", 0, Double, |run, input, _| round(run, input, RoundingMode::HalfEven)),
    Builtin::single("nearbyint", 0, Double, |run, input, _| {
        round(run, input, RoundingMode::HalfEven)
    }),
    Builtin::single("abs", 0, Input, |run, input, _| match input.as_number() {
        Some(number) if number.to_f64() < 0.0 => Ok(number.negated(run.arena).into()),
        _ => Ok(input.clone()),
    }),
    Builtin::single("fabs", 0, Double, |run, input, _| {
        let negated = require_number(input)?.negated(run.arena);
        Ok(if negated.to_f64() < 0.0 { negated.negated(run.arena) } else { negated }.into())
    }),
    Builtin::single("nan", 0, Double, |_, _, _| Ok(Value::Float(f64::NAN))),
    Builtin::single("infinite", 0, Double, |_, _, _| Ok(Value::Float(f64::INFINITY))),
    Builtin::single("isnan", 0, Bool, |_, input, _| test(input, f64::is_nan)),
    Builtin::single("isinfinite", 0, Bool, |_, input, _| test(input, f64::is_infinite)),
    Builtin::single("isnormal", 0, Bool, |_, input, _| test(input, f64::is_normal)),
    Builtin::single("frexp", 0, Anything, |_, input, _| {
        let (fraction, exponent) = libm::frexp(float(input)?);
        Ok(pair(fraction, exponent.into()))
    }),
    Builtin::single("modf", 0, Anything, |_, input, _| {
        let (fraction, whole) = libm::modf(float(input)?);
        Ok(pair(fraction, whole))
    }),
    Builtin::single("lgamma_r", 0, Anything, |_, input, _| {
        let (logarithm, sign) = libm::lgamma_r(float(input)?);
        Ok(pair(logarithm, sign.into()))
    }),
    Builtin::single("fma", 3, Double, |_, _, arguments| {
        Ok(result(float(&arguments[0])?.mul_add(float(&arguments[1])?, float(&arguments[2])?)))
    })
    .last_argument_slowest(),
    of_input!("sqrt", f64::sqrt),
    of_input!("cbrt", f64::cbrt),
    of_input!("exp", f64::exp),
    of_input!("exp2", f64::exp2),
    of_input!("exp10", |x| 10f64.powf(x)),
    of_input!("pow10", |x| 10f64.powf(x)),
    of_input!("expm1", f64::exp_m1),
    of_input!("log", f64::ln),
    of_input!("log2", f64::log2),
    of_input!("log10", f64::log10),
    of_input!("log1p", f64::ln_1p),
    of_input!("logb", |x| if x.is_normal() {
        libm::ilogb(x).into()
    } else {
        x.abs().log2().floor()
    }),
    of_input!("significand", |x| 2.0 * libm::frexp(x).0),
    of_input!("sin", f64::sin),
    of_input!("cos", f64::cos),
    of_input!("tan", f64::tan),
    of_input!("asin", f64::asin),
    of_input!("acos", f64::acos),
    of_input!("atan", f64::atan),
    of_input!("sinh", f64::sinh),
    of_input!("cosh", f64::cosh),
    of_input!("tanh", f64::tanh),
    of_input!("asinh", libm::asinh),
    of_input!("acosh", libm::acosh),
    of_input!("atanh", libm::atanh),
    of_input!("erf", libm::erf),
    of_input!("erfc", libm::erfc),
    of_input!("gamma", libm::lgamma),
    of_input!("lgamma", libm::lgamma),
    of_input!("tgamma", libm::tgamma),
    of_input!("j0", libm::j0),
    of_input!("j1", libm::j1),
    of_input!("y0", libm::y0),
    of_input!("y1", libm::y1),
    of_two!("pow", f64::powf),
    of_two!("atan2", f64::atan2),
    of_two!("hypot", f64::hypot),
    of_two!("copysign", f64::copysign),
    of_two!("fmin", f64::min),
    of_two!("fmax", f64::max),
    of_two!("fdim", libm::fdim),
    of_two!("fmod", libm::fmod),
    of_two!("drem", libm::remainder),
    of_two!("remainder", libm::remainder),
    of_two!("nextafter", libm::nextafter),
    of_two!("nexttoward", libm::nextafter),
    of_two!("ldexp", |x, exponent| libm::ldexp(x, exponent as i32)),
    of_two!("scalb", |x, exponent| libm::ldexp(x, exponent as i32)),
    of_two!("scalbln", |x, exponent| libm::ldexp(x, exponent as i32)),
    of_two!("jn", |order, x| bessel(libm::jn, order, x)),
    of_two!("yn", |order, x| bessel(libm::yn, order, x)),
];

fn float<'a>(value: &Value<'a>) -> Result<f64, Stop<'a>> {
    Ok(require_number(value)?.to_f64())
}

fn result<'a>(float: f64) -> Value<'a> {
    Number::from_rounded_float(float).into()
}

fn pair<'a>(first: f64, second: f64) -> Value<'a> {
    Value::from_iter([result(first), result(second)])
}

fn test<'a>(input: &Value<'a>, holds: fn(f64) -> bool) -> Outcome<'a> {
    Ok(input.as_number().is_some_and(|number| holds(number.to_f64())).into())
}

fn bessel(function: fn(i32, f64) -> f64, order: f64, x: f64) -> f64 {
    if order.abs() <= MAX_BESSEL_ORDER { function(order as i32, x) } else { f64::NAN }
}

fn round<'a>(run: &Context<'a>, input: &Value<'a>, mode: RoundingMode) -> Outcome<'a> {
    let number = require_number(input)?;
    if let Some(rounded) = number.to_decimal().and_then(|decimal| decimal.round(0, mode)) {
        return Ok(Value::Decimal(rounded));
    }
    if let Some(big) = number.to_big() {
        return Ok(Number::from_big(&big.with_scale_round(0, mode), run.arena).into());
    }
    let function = match mode {
        RoundingMode::Floor => f64::floor,
        RoundingMode::Ceiling => f64::ceil,
        RoundingMode::HalfUp => f64::round,
        RoundingMode::HalfEven => f64::round_ties_even,
        _ => f64::trunc,
    };
    Ok(result(function(number.to_f64())))
}
