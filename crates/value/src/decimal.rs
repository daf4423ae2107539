//! Exact decimal numbers that fit a machine word, as nearly all amounts do.
//!
//! Each operation gives `None` if its result does not fit, and the caller then takes the slow way.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

/// The digits that always fit in 64 bits.
const MAX_DIGITS: usize = 18;
const POWERS_OF_TEN: [i64; MAX_DIGITS + 1] = {
    let mut powers = [1; MAX_DIGITS + 1];
    let mut exponent = 1;
    while exponent <= MAX_DIGITS {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// The number `units` × 10^−`scale`. It is printed with `scale` decimal places.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    units: i64,
    /// At most [`MAX_DIGITS`].
    scale: usize,
}

impl Decimal {
    #[inline(always)]
    pub const fn whole(units: i64) -> Self {
        Self { units, scale: 0 }
    }

    #[inline(always)]
    pub fn new(units: i64, scale: usize) -> Option<Self> {
        if scale <= MAX_DIGITS { Some(Self { units, scale }) } else { None }
    }

    #[inline(always)]
    pub fn units(self) -> i64 {
        self.units
    }

    #[inline(always)]
    pub fn scale(self) -> usize {
        self.scale
    }

    /// Reads digits with an optional minus before them, and an optional point between them.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        if digits.is_empty() || digits.len() > MAX_DIGITS {
            return None;
        }
        let mut units = 0;
        let mut scale = 0;
        for (at, &byte) in digits.iter().enumerate() {
            if byte.is_ascii_digit() {
                units = 10 * units + i64::from(byte - b'0');
            } else if byte == b'.' && scale == 0 && at > 0 && at + 1 < digits.len() {
                scale = digits.len() - at - 1;
            } else {
                return None;
            }
        }
        let is_negative = digits.len() < text.len();
        Some(Self { units: if is_negative { -units } else { units }, scale })
    }

    pub fn from_big(number: &BigDecimal) -> Option<Self> {
        let (units, scale) = number.as_bigint_and_scale();
        Self::new(units.to_i64()?, scale.try_into().ok()?)
    }

    pub fn to_big(self) -> BigDecimal {
        BigDecimal::new(self.units.into(), self.scale as i64)
    }

    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        // Both operands are exact then, so the quotient is rounded only once.
        if self.units.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
            return self.units as f64 / POWERS_OF_TEN[self.scale] as f64;
        }
        self.text().as_str().parse().unwrap_or(f64::NAN)
    }

    /// The same number without zeros at the end of its fraction.
    #[inline]
    pub fn shortest(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self.units /= 10;
            self.scale -= 1;
        }
        self
    }

    /// Its units at a scale that is not below its own.
    #[inline]
    pub fn units_at(self, scale: usize) -> Option<i64> {
        self.units.checked_mul(*POWERS_OF_TEN.get(scale.checked_sub(self.scale)?)?)
    }

    /// The units that make 1 at its scale.
    #[inline]
    pub fn one(self) -> i64 {
        POWERS_OF_TEN[self.scale]
    }

    /// The sum, with the greater of both scales.
    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Some(Self { units: self.units_at(scale)?.checked_add(other.units_at(scale)?)?, scale })
    }

    #[inline]
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(Self { units: other.units.checked_neg()?, ..other })
    }

    /// The product, with the decimal places of both factors.
    #[inline]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        Self::new(self.units.checked_mul(other.units)?, self.scale + other.scale)
    }

    /// Whether the quotient has a last digit. It has if the divisor, apart from its factors 2 and
    /// 5, divides the dividend.
    #[inline]
    pub(crate) fn divides_evenly(self, divisor: Self) -> bool {
        let mut rest = divisor.units.unsigned_abs();
        if rest == 0 {
            return false;
        }
        rest >>= rest.trailing_zeros();
        while rest.is_multiple_of(5) {
            rest /= 5;
        }
        self.units.unsigned_abs().is_multiple_of(rest)
    }

    /// The exact quotient.
    #[inline]
    pub(crate) fn checked_div(self, divisor: Self) -> Option<Self> {
        let mut scale = self.scale.max(divisor.scale);
        let mut units = self.units_at(scale)?;
        while units.checked_rem(divisor.units)? != 0 {
            units = units.checked_mul(10)?;
            scale += 1;
        }
        Self::new(units / divisor.units, scale - divisor.scale)
    }

    /// The number with exactly this many decimal places.
    #[inline]
    pub fn round(self, places: usize, mode: RoundingMode) -> Option<Self> {
        if places >= self.scale {
            return Self::new(self.units_at(places)?, places);
        }
        Self::new(rounded_quotient(self.units, POWERS_OF_TEN[self.scale - places], mode)?, places)
    }

    /// The quotient with exactly this many decimal places. A half is rounded away from zero.
    #[inline]
    pub fn divide_and_round(self, divisor: Self, places: usize) -> Option<Self> {
        let scale = self.scale.max(divisor.scale.checked_add(places)?);
        let divisor = divisor.units_at(scale - places)?;
        Self::new(rounded_quotient(self.units_at(scale)?, divisor, RoundingMode::HalfUp)?, places)
    }

    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        let left = i128::from(self.units) * i128::from(other.one());
        let right = i128::from(other.units) * i128::from(self.one());
        left.cmp(&right)
    }

    #[inline]
    pub fn text(self) -> DecimalText {
        let mut text = DecimalText { bytes: [0; 2 * TEXT_END], start: TEXT_END };
        let mut rest = self.units.unsigned_abs();
        let mut digits = 0;
        while rest > 0 || digits <= self.scale {
            if digits == self.scale && digits > 0 {
                text.prepend(b'.');
            }
            text.prepend(b'0' + (rest % 10) as u8);
            rest /= 10;
            digits += 1;
        }
        if self.units < 0 {
            text.prepend(b'-');
        }
        text
    }
}

#[inline]
fn rounded_quotient(dividend: i64, divisor: i64, mode: RoundingMode) -> Option<i64> {
    let toward_zero = dividend.checked_div(divisor)?;
    let rest = (dividend % divisor).unsigned_abs();
    if rest == 0 {
        return Some(toward_zero);
    }
    let sign = dividend.signum() * divisor.signum();
    let against_half = rest.cmp(&(divisor.unsigned_abs() - rest));
    let goes_away_from_zero = match mode {
        RoundingMode::Up => true,
        RoundingMode::Down => false,
        RoundingMode::Ceiling => sign > 0,
        RoundingMode::Floor => sign < 0,
        RoundingMode::HalfUp => against_half.is_ge(),
        RoundingMode::HalfDown => against_half.is_gt(),
        RoundingMode::HalfEven => {
            against_half.is_gt() || against_half.is_eq() && toward_zero % 2 != 0
        }
    };
    Some(if goes_away_from_zero { toward_zero + sign } else { toward_zero })
}

const TEXT_END: usize = 32;

/// A decimal's digits, on the stack. Padding follows them, for copies in whole blocks.
pub struct DecimalText {
    bytes: [u8; 2 * TEXT_END],
    start: usize,
}

impl DecimalText {
    #[inline(always)]
    fn prepend(&mut self, byte: u8) {
        self.start -= 1;
        self.bytes[self.start] = byte;
    }

    #[inline(always)]
    pub fn padded(&self) -> recordmill_core::PaddedSlice<'_> {
        recordmill_core::PaddedSlice::new(&self.bytes[self.start..], TEXT_END - self.start)
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.padded().bytes()).unwrap_or_default()
    }
}
