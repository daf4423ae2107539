//! Splits a number as programs write it into its parts.

/// A number with an optional sign, decimal point and exponent, and at least one digit.
///
/// This is JSON's grammar, but it also allows `+1`, `007`, `.5` and `5.`.
#[derive(Clone, Copy, Debug)]
pub struct NumberLiteral<'a> {
    sign: Option<u8>,
    whole: &'a [u8],
    /// The digits after the point, or `None` if there is no point.
    fraction: Option<&'a [u8]>,
    /// The exponent with its `e`, or nothing.
    exponent: &'a [u8],
}

/// The number `unscaled` × 10^−`scale`. For `12.50` these are 1250 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScaledInteger {
    pub unscaled: i128,
    pub scale: u32,
}

impl<'a> NumberLiteral<'a> {
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (sign, unsigned) = match text {
            [sign @ (b'+' | b'-'), rest @ ..] => (Some(*sign), rest),
            _ => (None, text),
        };
        let (whole, after_whole) = split_digits(unsigned);
        let (fraction, exponent) = match after_whole {
            [b'.', rest @ ..] => {
                let (digits, exponent) = split_digits(rest);
                (Some(digits), exponent)
            }
            _ => (None, after_whole),
        };
        let literal = Self { sign, whole, fraction, exponent };
        let has_digits = !whole.is_empty() || literal.decimal_places() > 0;
        (has_digits && (exponent.is_empty() || is_exponent(exponent))).then_some(literal)
    }

    /// How many digits are written after the point. The exponent is not applied.
    #[inline]
    pub fn decimal_places(&self) -> usize {
        self.fraction.map_or(0, <[u8]>::len)
    }

    #[inline]
    pub fn has_exponent(&self) -> bool {
        !self.exponent.is_empty()
    }

    /// Whether JSON allows it exactly as it is written.
    #[inline]
    pub fn is_json(&self) -> bool {
        self.sign != Some(b'+')
            && matches!(self.whole, [b'0'] | [b'1'..=b'9', ..])
            && self.fraction.is_none_or(|digits| !digits.is_empty())
    }

    /// Its digits as one integer, unless they overflow or it has an exponent.
    #[inline]
    pub fn to_scaled(&self) -> Option<ScaledInteger> {
        if self.has_exponent() {
            return None;
        }
        let mut magnitude = 0u128;
        for &digit in self.whole.iter().chain(self.fraction.unwrap_or_default()) {
            magnitude = magnitude.checked_mul(10)?.checked_add(u128::from(digit - b'0'))?;
        }
        let unscaled = match self.sign {
            Some(b'-') => 0i128.checked_sub_unsigned(magnitude)?,
            _ => magnitude.try_into().ok()?,
        };
        Some(ScaledInteger { unscaled, scale: self.decimal_places() as u32 })
    }
}

/// Whether `text` is `e` or `E`, an optional sign, and digits.
#[inline]
pub(super) fn is_exponent(text: &[u8]) -> bool {
    match text {
        [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..] => {
            !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// Splits `text` after its leading digits.
#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let len = text.iter().position(|byte| !byte.is_ascii_digit());
    text.split_at(len.unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of up to six characters that could be part of a number.
    fn short_texts() -> Vec<String> {
        let mut texts = vec![String::new()];
        let mut next = 0;
        while texts[next].len() < 6 {
            for character in "01+-.e".chars() {
                texts.push(format!("{}{character}", texts[next]));
            }
            next += 1;
        }
        texts
    }

    #[test]
    fn agrees_with_the_standard_library_and_serde_json() {
        for text in short_texts() {
            let literal = NumberLiteral::parse(text.as_bytes());
            assert_eq!(literal.is_some(), text.parse::<f64>().is_ok(), "{text}");

            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            assert_eq!(literal.is_some_and(|literal| literal.is_json()), is_json, "{text}");

            if let Some(literal) = literal {
                let unscaled = literal.to_scaled().map(|number| number.unscaled);
                assert_eq!(unscaled, text.replace('.', "").parse().ok(), "{text}");
            }
        }
    }

    #[test]
    fn scaled_integers_have_the_range_of_i128() {
        let unscaled = |text: &str| {
            let literal = NumberLiteral::parse(text.as_bytes()).unwrap();
            literal.to_scaled().map(|number| number.unscaled)
        };
        assert_eq!(unscaled(&i128::MIN.to_string()), Some(i128::MIN));
        assert_eq!(unscaled(&i128::MAX.to_string()), Some(i128::MAX));
        assert_eq!(unscaled(&i128::MIN.unsigned_abs().to_string()), None);
        assert_eq!(unscaled(&"9".repeat(40)), None);
    }
}
