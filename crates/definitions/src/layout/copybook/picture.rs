//! What a PICTURE and a USAGE say of a field's size and type.

use recordmill_settings::Usage;

use super::edited::Editing;
use super::entry::Entry;
use crate::layout::field::{LayoutField, ValueType};
use recordmill_core::number::NumberFormat;

const MOST_DIGITS: usize = 38;

/// The picture's symbols, each with its number of repetitions.
pub fn symbols(entry: &Entry) -> Option<Vec<(char, usize)>> {
    let (mut symbols, mut rest) = (Vec::new(), entry.picture.as_deref()?);
    while let Some(symbol) = rest.chars().next() {
        rest = &rest[symbol.len_utf8()..];
        let mut count = 1;
        if let Some(after) = rest.strip_prefix('(') {
            let (number, after) = after.split_once(')')?;
            (count, rest) = (number.parse::<u32>().ok().filter(|&count| count > 0)?, after);
        }
        symbols.push((symbol, count as usize));
    }
    Some(symbols)
}

fn count(symbols: &[(char, usize)], wanted: &str) -> usize {
    symbols.iter().filter(|(symbol, _)| wanted.contains(*symbol)).map(|(_, count)| count).sum()
}

/// How many digits a binary field may have.
pub fn digits(entry: &Entry) -> usize {
    symbols(entry).map_or(0, |symbols| count(&symbols, "9"))
}

/// An item's offset in its record is a multiple of this. The boundaries are IBM's.
pub fn alignment(entry: &Entry) -> usize {
    match entry.usage {
        _ if !entry.is_synchronized => 1,
        Some((Usage::Float, size)) => size,
        Some((Usage::Binary, _)) if digits(entry) <= 4 => 2,
        Some((Usage::Binary, _)) => 4,
        _ => 1,
    }
}

pub fn field(entry: &Entry, editing: Editing) -> Result<LayoutField, String> {
    let (mut usage, float_size) = entry.usage.unwrap_or_default();
    let plain = NumberFormat { mark: Some(b'.'), ..NumberFormat::default() };
    if usage == Usage::Float {
        return Ok(LayoutField {
            width: Some(float_size),
            value_type: ValueType::Number(plain),
            usage,
            ..LayoutField::default()
        });
    }
    let symbols = symbols(entry).ok_or("has no sound PICTURE")?;
    let (digits, signed) = (count(&symbols, "9"), count(&symbols, "S") > 0);
    let places = count(&symbols, "9XANZB0/,.+-*$CRDE");
    if places == 0 || symbols.iter().any(|(symbol, _)| !"9XANZB0/,.+-*$CRDESVP".contains(*symbol)) {
        return Err("has a PICTURE that cannot be read".into());
    }
    if usage != Usage::Display && (digits != places || digits > MOST_DIGITS) {
        return Err(format!(
            "is packed or binary, and so needs a PICTURE of up to {MOST_DIGITS} nines"
        ));
    }
    let is_national = usage == Usage::Display && (entry.is_national || count(&symbols, "N") > 0);
    if is_national && count(&symbols, "XA") > 0 {
        return Err("is national, and so cannot have X or A in its PICTURE".into());
    }
    let width = match (usage, digits) {
        _ if is_national => 2 * (places + usize::from(entry.separate_sign)),
        (Usage::Display, _) => places + usize::from(entry.separate_sign),
        (Usage::Packed, _) => digits / 2 + 1,
        (_, ..=4) => 2,
        (_, ..=9) => 4,
        (_, ..=18) => 8,
        // The bits of that many digits, and one for the sign.
        _ => (digits * 3322 + 1000).div_ceil(8000),
    };
    if usage == Usage::Binary && !signed {
        usage = Usage::Unsigned;
    }

    // A P is a place that is not stored: after the digits it is a zero, before them a decimal.
    let is_digit = |(symbol, _): &(char, usize)| "9Z*".contains(*symbol);
    let first_digit = symbols.iter().position(is_digit).unwrap_or(0);
    let point = symbols.iter().position(|(symbol, _)| *symbol == 'V');
    let point = if count(&symbols[..first_digit], "P") > 0 { Some(0) } else { point };
    let scale = point.map_or(0, |point| count(&symbols[point..], "9Z*P"));
    // Floating signs after a V are digits too.
    let scale = scale.max(editing.implied);
    let zeros = count(&symbols[first_digit..], "P");
    if scale + zeros > 2 * MOST_DIGITS {
        return Err("has too many decimal places".into());
    }
    let is_number = count(&symbols, "XAN0/E") == 0
        && !editing.is_label
        && symbols.iter().all(|&symbol| symbol.0 != 'B' || count(&symbols, "D") > 0);
    let overpunch = usage == Usage::Display && (digits == places || signed);
    let kind = if is_number {
        ValueType::Number(NumberFormat {
            scale,
            zeros,
            overpunch,
            mark: Some(editing.mark),
            ..plain
        })
    } else {
        ValueType::Text
    };
    Ok(LayoutField {
        width: Some(width),
        value_type: kind,
        usage,
        is_national,
        ..LayoutField::default()
    })
}
