//! Writes a number as its field has it: with implied decimals, leading zeros and a sign.
//!
//! The work is done on the digits, so nothing is rounded. A number that would lose one is refused.

use std::borrow::Cow;
use std::iter::{repeat, repeat_n};

use recordmill_core::decimal;
use recordmill_core::number::NumberFormat;
use recordmill_definitions::layout::LayoutField;
use recordmill_settings::{Align, Sign};
use thiserror::Error;

/// The last digits 0 to 9 of a number whose sign is overpunched.
const POSITIVE_OVERPUNCH: &[u8; 10] = b"{ABCDEFGHI";
const NEGATIVE_OVERPUNCH: &[u8; 10] = b"}JKLMNOPQR";

/// Why a value cannot be written as a number. The text follows the value in a refusal.
#[derive(Debug, Error)]
pub(super) enum UnfitNumber {
    #[error(
        "may have a decimal comma or a thousands separator; make it a number in the mapping, with \
         `dec` for the first"
    )]
    AmbiguousComma,
    #[error("is no number")]
    NoNumber,
    #[error("has more than {0} decimal places")]
    TooManyDecimals(usize),
    #[error("is negative, and the field has no sign")]
    Negative,
}

pub(super) fn format_number(
    field: &LayoutField,
    format: &NumberFormat,
    value: &[u8],
) -> Result<Vec<u8>, UnfitNumber> {
    let plain = plain_decimal(value)?;
    let is_negative = plain.starts_with(b"-");
    let magnitude = if is_negative { &plain[1..] } else { &plain[..] };

    let mut digits = Vec::with_capacity(field.width.unwrap_or(value.len()) + 1);
    push_scaled(magnitude, format, &mut digits)?;

    let sign: &[u8] = match field.sign {
        Some(Sign::None) if is_negative => return Err(UnfitNumber::Negative),
        Some(Sign::Overpunch | Sign::None) => b"",
        _ if is_negative => b"-",
        Some(_) => b"+",
        None => b"",
    };
    let is_zero_filled = field.pad.is_none() && field.align != Some(Align::Left);
    let width = if is_zero_filled { field.width.unwrap_or(0) } else { 0 };
    set_leading_zeros(&mut digits, width.saturating_sub(sign.len()).max(1));

    match (field.sign, digits.last_mut()) {
        (Some(Sign::Overpunch), Some(last)) => {
            let overpunch = if is_negative { NEGATIVE_OVERPUNCH } else { POSITIVE_OVERPUNCH };
            *last = overpunch[usize::from(*last - b'0')];
        }
        (Some(Sign::Trailing), _) => digits.extend(sign),
        _ => {
            digits.splice(..0, sign.iter().copied());
        }
    }
    Ok(digits)
}

/// The value as digits with at most one point, and perhaps a minus before them.
fn plain_decimal(value: &[u8]) -> Result<Cow<'_, [u8]>, UnfitNumber> {
    let unsigned = match value.trim_ascii() {
        [b'+' | b'-', rest @ ..] | [rest @ .., b'-'] | rest => rest,
    };
    // `1,234` may be a little over one, or over a thousand.
    if matches!(unsigned, [b'1'..=b'9', rest @ .., b',', _, _, _] if rest.len() < 3) {
        return Err(UnfitNumber::AmbiguousComma);
    }
    let is_plain = value.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.')
        && value.iter().filter(|&&byte| byte == b'.').count() <= 1
        && value != b".";
    if is_plain {
        return Ok(Cow::Borrowed(value));
    }
    let number = decimal::parse_written(value).ok_or(UnfitNumber::NoNumber)?;
    Ok(Cow::Owned(number.to_plain_string().into_bytes()))
}

/// Adds an unsigned plain decimal, with the format's implied decimal places or its decimal mark.
fn push_scaled(
    magnitude: &[u8],
    format: &NumberFormat,
    out: &mut Vec<u8>,
) -> Result<(), UnfitNumber> {
    let (whole, fraction) = match magnitude.iter().position(|&byte| byte == b'.') {
        Some(point) => (&magnitude[..point], &magnitude[point + 1..]),
        None => (magnitude, &[][..]),
    };
    out.extend_from_slice(whole);
    if format.integer || format.scale > 0 {
        if fraction.iter().skip(format.scale).any(|&digit| digit != b'0') {
            return Err(UnfitNumber::TooManyDecimals(format.scale));
        }
        out.extend(fraction.iter().chain(repeat(&b'0')).take(format.scale));
    } else if !fraction.is_empty() {
        out.push(format.mark.unwrap_or(b'.'));
        out.extend_from_slice(fraction);
    }
    Ok(())
}

/// Replaces the leading zeros of `digits` by as many as fill `width`.
fn set_leading_zeros(digits: &mut Vec<u8>, width: usize) {
    let old_zeros =
        digits.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
    let new_zeros = width.saturating_sub(digits.len() - old_zeros);
    digits.splice(..old_zeros, repeat_n(b'0', new_zeros));
}
