//! A number as a file spells it, so that another can be spelled in the same way.

use std::ops::RangeInclusive;

use recordmill_core::decimal;

const PLACES: u32 = 9;
/// Numbers count in units of which this many make 1.
pub const ONE: i128 = 10_i128.pow(PLACES);
/// With no more digits than this, sums stay far from the bounds of `i128`.
const MAX_DIGITS: usize = 18;

#[derive(Clone)]
pub struct WrittenNumber {
    /// Its offset in the text that is being made.
    pub at: u64,
    pub text: Vec<u8>,
    pub value: i128,
    /// What the last digit is worth.
    pub step: i128,
    /// Its digits as one integer.
    digits: i128,
    digit_count: u32,
}

impl WrittenNumber {
    /// `parse` gives the value of a text, and so settles decimal marks, implied places and signs.
    pub fn new(at: u64, text: &[u8], parse: impl Fn(&[u8]) -> Option<i128>) -> Option<Self> {
        let all_digits = || text.iter().filter(|byte| byte.is_ascii_digit());
        let significant = all_digits().skip_while(|&&digit| digit == b'0');
        if significant.clone().count() > MAX_DIGITS {
            return None;
        }
        let value = parse(text)?;
        // Changing the last digit by one shows what that digit is worth.
        let mut neighbour = text.to_vec();
        let last_digit = neighbour.iter_mut().rfind(|byte| byte.is_ascii_digit())?;
        *last_digit ^= 1;
        let step = (parse(&neighbour)? - value).abs();
        let digits = significant.fold(0, |number, digit| 10 * number + i128::from(digit - b'0'));
        let digit_count = all_digits().count().min(MAX_DIGITS) as u32;
        (step > 0).then(|| Self { at, text: text.into(), value, step, digits, digit_count })
    }

    /// The values that have as many digits after the leading zeros, and the same sign.
    pub fn values_of_same_size(&self) -> RangeInclusive<i128> {
        let least = self.digits.checked_ilog10().map_or(0, |places| 10_i128.pow(places));
        self.values_with_digits(least, (10 * least - 1).max(0))
    }

    /// As [`Self::values_of_same_size`], but a number that is padded with zeros may use them up.
    pub fn values_that_fit(&self) -> RangeInclusive<i128> {
        let is_padded = (1..10_i128.pow(self.digit_count - 1)).contains(&self.digits);
        if is_padded {
            self.values_with_digits(1, 10_i128.pow(self.digit_count) - 1)
        } else {
            self.values_of_same_size()
        }
    }

    fn values_with_digits(&self, least: i128, greatest: i128) -> RangeInclusive<i128> {
        let sign = if self.value < 0 { -1 } else { 1 };
        let [first, second] =
            [least, greatest].map(|digits| self.value + sign * (digits - self.digits) * self.step);
        first.min(second)..=first.max(second)
    }

    /// The text with the digits of `value`, if that has the same sign and fits.
    pub fn in_place(&self, value: i128) -> Option<Vec<u8>> {
        let mut rest = self.digits + (value.abs() - self.value.abs()) / self.step;
        if rest < 0 || value != 0 && (value < 0) != (self.value < 0) {
            return None;
        }
        let mut text = self.text.clone();
        for digit in text.iter_mut().rev().filter(|byte| byte.is_ascii_digit()) {
            *digit = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        (rest == 0).then_some(text)
    }

    /// The text for `value` where its length is free. It has as many decimal places, and any padding.
    pub fn at_any_length(&self, value: i128) -> Vec<u8> {
        let is_padded =
            matches!(self.text[..], [b'0', b'0'..=b'9', ..] | [b'+' | b'-', b'0', b'0'..=b'9', ..]);
        if let Some(text) = self.in_place(value).filter(|_| is_padded) {
            return text;
        }
        let mark =
            self.text.iter().rposition(|byte| b".,".contains(byte)).filter(|_| self.step < ONE);
        let places = mark.map_or(0, |mark| {
            self.text[mark..].iter().filter(|byte| byte.is_ascii_digit()).count()
        });
        let sign = if value < 0 { "-" } else { "" };
        let mut text =
            format!("{sign}{:0width$}", value.abs() / self.step, width = places + 1).into_bytes();
        if let Some(mark) = mark {
            text.insert(text.len() - places, self.text[mark]);
        }
        text
    }
}

/// The value of a number as JSON writes it, in units.
pub fn units_of(json: &[u8]) -> Option<i128> {
    let number =
        decimal::parse_scaled(json).filter(|number| number.unscaled.abs() < ONE * ONE * ONE)?;
    number.unscaled.checked_mul(10_i128.pow(PLACES.checked_sub(number.scale)?))
}
