//! An exact number for running sums, which needs no allocation.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use recordmill_core::decimal;

const PLACES: u32 = 12;
const ONE: i128 = 10_i128.pow(PLACES);
const MAX_SHORT_DIGITS: usize = 18;

/// A number in units of 10⁻¹². It is unknown if any value that went into it was no number, or
/// did not fit.
#[derive(Clone, Copy)]
pub struct Amount(Option<i128>);

impl Default for Amount {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Amount {
    pub const ZERO: Self = Self(Some(0));
    pub const UNKNOWN: Self = Self(None);

    /// The decimal mark may be a point or a comma.
    pub fn parse(text: &[u8]) -> Self {
        // Most quantities are short whole numbers, which need no checked arithmetic.
        if (1..=MAX_SHORT_DIGITS).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
            return Self::whole(
                text.iter().fold(0, |sum, digit| 10 * sum + u64::from(digit - b'0')),
            );
        }
        let number = match text.iter().position(|&byte| byte == b',') {
            Some(comma) => {
                decimal::parse_scaled(&[&text[..comma], b".", &text[comma + 1..]].concat())
            }
            None => decimal::parse_scaled(text),
        };
        Self(number.and_then(|number| {
            number.unscaled.checked_mul(10_i128.pow(PLACES.checked_sub(number.scale)?))
        }))
    }

    pub fn whole(number: u64) -> Self {
        Self(Some(i128::from(number) * ONE))
    }

    pub fn divided_by(self, divisor: i128) -> Self {
        Self(self.0.map(|units| units / divisor))
    }

    pub fn abs(self) -> Self {
        Self(self.0.and_then(i128::checked_abs))
    }

    pub fn is_unknown(self) -> bool {
        self.0.is_none()
    }

    pub fn or_zero(self) -> Self {
        if self.is_unknown() { Self::ZERO } else { self }
    }

    pub fn is_zero(self) -> bool {
        self.0 == Some(0)
    }

    /// The most by which the amount can change if it is rounded to a cent.
    pub fn most_rounding(self) -> Self {
        let is_between_cents = self.0.is_some_and(|units| units % (ONE / 100) != 0);
        if is_between_cents { Self(Some(ONE / 200)) } else { Self::ZERO }
    }

    /// Whether both are known, and are not equal.
    pub fn differs_from(self, other: Self) -> bool {
        self.differs_by_more_than(other, Self::ZERO)
    }

    pub fn differs_by_more_than(self, other: Self, tolerance: Self) -> bool {
        matches!(((self - other).abs().0, tolerance.0), (Some(gap), Some(allowed)) if gap > allowed)
    }

    /// The amount as text, with at least two decimal places.
    pub fn as_money(self) -> String {
        format!("{self:.2}")
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.zip(other.0).and_then(|(a, b)| a.checked_add(b)))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.and_then(i128::checked_neg))
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Amount {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0.zip(other.0).and_then(|(a, b)| a.checked_mul(b))).divided_by(ONE)
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// A precision is the least number of decimal places. No digit is rounded away.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(units) = self.0 else { return f.write_str("unknown") };
        let sign = if units < 0 { "-" } else { "" };
        let whole = (units / ONE).unsigned_abs();
        let fraction = (units % ONE).unsigned_abs();
        let digits = format!("{fraction:0width$}", width = PLACES as usize);
        let places = digits.trim_end_matches('0').len().max(f.precision().unwrap_or(0));
        let point = if places > 0 { "." } else { "" };
        write!(f, "{sign}{whole}{point}{}", &digits[..places.min(digits.len())])
    }
}
