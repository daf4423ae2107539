//! Exact decimal numbers that fit a machine word, as nearly all amounts do.
//!
//! Each operation gives `None` if its result does not fit, and the caller then takes the slow way.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use recordmill_core::{PaddedSlice, append_block};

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
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let digits = if let [b'-', rest @ ..] = text { rest } else { text };
        if digits.len() > MAX_DIGITS
            || !digits.first()?.is_ascii_digit()
            || !digits.last()?.is_ascii_digit()
        {
            return None;
        }
        // The loop has no branch but its end, since the point's place is hard to predict.
        let mut units = 0i64;
        let mut scale = 0;
        let mut points = 0;
        let mut is_malformed = false;
        for &byte in digits {
            let is_point = byte == b'.';
            is_malformed |= !is_point & !byte.is_ascii_digit();
            let extended = units.wrapping_mul(10).wrapping_add(i64::from(byte & 0x0F));
            units = std::hint::select_unpredictable(is_point, units, extended);
            scale += points;
            points += usize::from(is_point);
        }
        if is_malformed || points > 1 {
            return None;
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
        let mut bytes = [0; 32];
        let len = self.write_to_block(&mut bytes);
        DecimalText { bytes, len }
    }

    /// Appends its text.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        append_block(out, |block| self.write_to_block(block));
    }

    /// Returns the length of the text. The rest of the block gets any bytes.
    #[inline(always)]
    fn write_to_block(self, block: &mut [u8; 32]) -> usize {
        let magnitude = self.units.unsigned_abs();
        if magnitude >= 100_000_000 || self.scale >= 8 {
            let len = self.text_len();
            self.write_over(&mut block[..len]);
            return len;
        }
        // This has no loop, since the number of digits is hard to predict.
        let digits = eight_digits(magnitude);
        let whole_end = 8 - self.scale;
        let zeros = (digits.trailing_zeros() as usize / 8).min(whole_end - 1);
        let digits = digits | u64::from_le_bytes([b'0'; 8]);
        let sign_len = usize::from(self.units < 0);
        let point = sign_len + whole_end - zeros;
        block[0] = b'-';
        block[sign_len..][..8].copy_from_slice(&(digits >> (8 * zeros)).to_le_bytes());
        block[point] = b'.';
        let fraction = digits.wrapping_shr(8 * whole_end as u32);
        block[point + 1..][..8].copy_from_slice(&fraction.to_le_bytes());
        point + usize::from(self.scale > 0) + self.scale
    }

    #[inline(always)]
    fn text_len(self) -> usize {
        let digits = self.units.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
        usize::from(self.units < 0) + digits.max(self.scale + 1) + usize::from(self.scale > 0)
    }

    /// `text` must have just the length that is needed.
    #[inline(always)]
    fn write_over(self, text: &mut [u8]) {
        let mut rest = self.units.unsigned_abs();
        for (place, byte) in text.iter_mut().rev().enumerate() {
            if place == self.scale && place > 0 {
                *byte = b'.';
            } else {
                *byte = b'0' + (rest % 10) as u8;
                rest /= 10;
            }
        }
        if self.units < 0 {
            text[0] = b'-';
        }
    }
}

/// The digits of a number below 10^8, one in each byte, with the first in the lowest.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    // Each step splits all parts at once. For such small parts, `* 10_486 >> 20` divides by 100, and
    // `* 103 >> 10` by 10.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007F_0000_007F;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    tens | (twos - 10 * tens) << 8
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
            against_half.is_gt() || (against_half.is_eq() && toward_zero % 2 != 0)
        }
    };
    Some(if goes_away_from_zero { toward_zero + sign } else { toward_zero })
}

/// A decimal's digits, on the stack. Padding follows them, for copies in whole blocks.
pub struct DecimalText {
    bytes: [u8; 32],
    len: usize,
}

impl DecimalText {
    #[inline(always)]
    pub fn padded(&self) -> PaddedSlice<'_> {
        PaddedSlice::new(&self.bytes, self.len)
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.padded().bytes()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_printed_as_a_big_one_is() {
        let near_powers = POWERS_OF_TEN.iter().flat_map(|power| [power - 1, *power, power + 1]);
        let spread = (0..20_000).map(|step| step * 5_003);
        for magnitude in near_powers.chain(spread).chain([i64::MAX]) {
            for (units, scale) in
                (0..10).flat_map(|scale| [(magnitude, scale), (-magnitude, scale)])
            {
                let decimal = Decimal { units, scale };
                assert_eq!(decimal.text().as_str(), decimal.to_big().to_plain_string());
            }
        }
    }
}
