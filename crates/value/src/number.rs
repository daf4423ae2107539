//! Arithmetic that is exact wherever its result has a last digit.
//!
//! Each operation tries a [`Decimal`] first, then a `BigDecimal`, and a float last. It ends in a
//! float only if an operand is one, a quotient never ends, or the digits are past
//! [`MAX_DIGITS`](recordmill_core::decimal::MAX_DIGITS).

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Zero};
use recordmill_core::decimal;

use crate::arena::Arena;
use crate::budget;
use crate::decimal::Decimal;

/// The significant digits that a float always keeps.
const FLOAT_DIGITS: usize = 15;
/// A computed number that needs more zeros than this is written with an exponent.
const MAX_PADDING_ZEROS: i64 = 40;

#[derive(Clone, Copy)]
pub enum Number<'a> {
    Decimal(Decimal),
    Float(f64),
    /// JSON text.
    Literal(&'a str),
}

impl<'a> Number<'a> {
    /// The result of arithmetic on floats. A whole one is exact again.
    #[inline]
    pub fn from_float(float: f64) -> Self {
        let whole = float as i64;
        let is_safe = whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
        if is_safe && whole as f64 == float {
            return Self::Decimal(Decimal::whole(whole));
        }
        Self::Float(float)
    }

    /// The result of a maths function. One with few digits, such as `pow(10; -2)`, is exact again.
    pub fn from_rounded_float(float: f64) -> Self {
        let number = Self::from_float(float);
        if let Self::Float(_) = number
            && (1e-15..1e15).contains(&float.abs())
            && let Some(decimal) = Decimal::parse(float.to_string().as_bytes())
            && decimal.units().unsigned_abs() < 10u64.pow(FLOAT_DIGITS as u32)
        {
            return Self::Decimal(decimal);
        }
        number
    }

    /// The number with all of its decimal places.
    pub fn from_big(number: &BigDecimal, arena: &'a Arena) -> Self {
        match Decimal::from_big(number) {
            Some(decimal) => Self::Decimal(decimal),
            None => Self::Literal(arena.keep(&decimal::plain_text(number))),
        }
    }

    #[inline(always)]
    pub fn to_decimal(self) -> Option<Decimal> {
        match self {
            Self::Decimal(decimal) => Some(decimal),
            Self::Literal(digits) => Decimal::parse(digits.as_bytes()),
            Self::Float(_) => None,
        }
    }

    /// Its exact value, unless it is a float or has too many digits.
    pub fn to_big(self) -> Option<BigDecimal> {
        match self {
            Self::Decimal(decimal) => Some(decimal.to_big()),
            Self::Literal(digits) => {
                budget::spend(10 * digits.len());
                decimal::parse(digits.as_bytes())
            }
            Self::Float(_) => None,
        }
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Decimal(decimal) => decimal.to_f64(),
            Self::Float(float) => float,
            Self::Literal(digits) => digits.parse().unwrap_or(f64::NAN),
        }
    }

    /// Its whole part, or the nearest that 64 bits hold.
    #[inline]
    pub fn to_i64(self) -> i64 {
        match (self, self.to_decimal()) {
            (_, Some(decimal)) if decimal.scale() == 0 => decimal.units(),
            (_, Some(decimal)) => decimal.units() / decimal.one(),
            (Self::Literal(digits), None) => digits.parse().unwrap_or(self.to_f64() as i64),
            (_, None) => self.to_f64() as i64,
        }
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        matches!(self, Self::Float(float) if float.is_nan())
    }

    #[inline]
    pub fn plus(self, other: Self, arena: &'a Arena) -> Self {
        self.by_decimals(other, Decimal::checked_add)
            .unwrap_or_else(|| self.slowly(other, |a, b| Some(a + b), |a, b| a + b, arena))
    }

    #[inline]
    pub fn minus(self, other: Self, arena: &'a Arena) -> Self {
        self.by_decimals(other, Decimal::checked_sub)
            .unwrap_or_else(|| self.slowly(other, |a, b| Some(a - b), |a, b| a - b, arena))
    }

    #[inline]
    pub fn times(self, other: Self, arena: &'a Arena) -> Self {
        self.by_decimals(other, Decimal::checked_mul)
            .unwrap_or_else(|| self.slowly(other, |a, b| Some(a * b), |a, b| a * b, arena))
    }

    pub fn negated(self, arena: &'a Arena) -> Self {
        Self::Decimal(Decimal::whole(0)).minus(self, arena)
    }

    #[inline]
    pub fn divided_by(self, divisor: Self, arena: &'a Arena) -> Self {
        if let (Some(a), Some(b)) = (self.to_decimal(), divisor.to_decimal()) {
            if !a.divides_evenly(b) {
                return Self::from_float(a.to_f64() / b.to_f64());
            }
            if let Some(quotient) = a.checked_div(b) {
                return Self::Decimal(quotient.shortest());
            }
        }
        self.slowly(divisor, exact_quotient, |a, b| a / b, arena)
    }

    /// Orders numbers by their exact values. As in jq, NaN is below all others, and below itself.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match (self.to_decimal(), other.to_decimal()) {
            (Some(a), Some(b)) => a.compare(b),
            _ => self.compare_slowly(other),
        }
    }

    fn compare_slowly(self, other: Self) -> Ordering {
        let by_floats = self.to_f64().partial_cmp(&other.to_f64());
        match by_floats {
            None if self.is_nan() => Ordering::Less,
            None => Ordering::Greater,
            Some(Ordering::Equal) if self.to_f64().is_infinite() => Ordering::Equal,
            Some(Ordering::Equal) => self.printed_value().cmp(&other.printed_value()),
            Some(unequal) => unequal,
        }
    }

    /// Its exact value, or else that of its float's shortest digits. If a float were equal to each
    /// number that rounds to it, the order would not be total, and sorting could panic.
    fn printed_value(self) -> Option<BigDecimal> {
        self.to_big().or_else(|| format!("{:e}", self.to_f64()).parse().ok())
    }

    #[inline(always)]
    fn by_decimals(
        self,
        other: Self,
        operation: impl FnOnce(Decimal, Decimal) -> Option<Decimal>,
    ) -> Option<Self> {
        Some(Self::Decimal(operation(self.to_decimal()?, other.to_decimal()?)?.shortest()))
    }

    fn slowly(
        self,
        other: Self,
        exact: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>,
        rounded: fn(f64, f64) -> f64,
        arena: &'a Arena,
    ) -> Self {
        let has_float = matches!(self, Self::Float(_)) || matches!(other, Self::Float(_));
        if !has_float
            && let (Some(a), Some(b)) = (self.to_big(), other.to_big())
            && let Some(result) = exact(a, b)
            && let result = result.normalized()
            && decimal::is_within_bounds(&result)
        {
            return Self::from_normalized(&result, arena);
        }
        Self::from_float(rounded(self.to_f64(), other.to_f64()))
    }

    fn from_normalized(number: &BigDecimal, arena: &'a Arena) -> Self {
        let scale = number.fractional_digit_count();
        let padding_zeros = (-scale).max(scale - number.digits() as i64);
        if padding_zeros > MAX_PADDING_ZEROS {
            return Self::Literal(arena.keep(&number.to_scientific_notation()));
        }
        Self::from_big(&number.with_scale(scale.max(0)), arena)
    }
}

fn exact_quotient(dividend: BigDecimal, divisor: BigDecimal) -> Option<BigDecimal> {
    if divisor.is_zero() {
        return None;
    }
    let quotient = &dividend / &divisor;
    if &quotient * &divisor == dividend { Some(quotient) } else { None }
}
