//! Exact decimal numbers, for totals.

pub use bigdecimal::{BigDecimal, RoundingMode};

/// Digits, and powers of ten. Beyond that a few bytes of input could cost any time and memory.
pub const MOST_DIGITS: usize = 1000;

/// Reads a number in JSON's spelling. Leading zeros and a plus sign are allowed.
pub fn parse(text: &[u8]) -> Option<BigDecimal> {
    let is_plain = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let text = Some(text).filter(|text| text.len() <= MOST_DIGITS && text.iter().all(is_plain))?;
    str::from_utf8(text).ok()?.parse().ok().filter(is_within_bounds)
}

pub fn is_within_bounds(number: &BigDecimal) -> bool {
    number.fractional_digit_count().unsigned_abs().max(number.digits()) <= MOST_DIGITS as u64
}

/// Reads a number as EDI writes it: with a decimal comma or point, and the sign at either end.
pub fn parse_written(text: &[u8]) -> Option<BigDecimal> {
    let mut text = text.trim_ascii().to_vec();
    // In a price list, `12,-` is a round amount.
    if text.ends_with(b"-") && !matches!(text[..], [.., b',' | b'.', _]) {
        text.rotate_right(1);
    }
    text.iter_mut().filter(|byte| **byte == b',').for_each(|byte| *byte = b'.');
    parse(&text)
}
