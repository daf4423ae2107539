//! What a PICTURE and a USAGE say of a field's size and type.

use recordmill_core::number::NumberFormat;
use recordmill_settings::Usage;

use super::entry::{Entry, UsageClause};
use super::error::EntryError;
use crate::layout::cobol::Editing;
use crate::layout::field::{LayoutField, ValueType};

const MAX_DIGITS: usize = 38;

/// The symbols that take one character each in a field of usage DISPLAY.
const STORED_SYMBOLS: &str = "9XANZB0/,.+-*$CRDE";
/// The sign, the implied point and the scaling place take no room.
const IMPLIED_SYMBOLS: &str = "SVP";

/// A symbol of a picture, with how often it is repeated, as in `9(5)`.
pub(super) struct SymbolRun {
    pub symbol: char,
    pub count: usize,
}

/// Returns `None` if the entry has no picture, or one with a bad count.
pub(super) fn symbols(entry: &Entry) -> Option<Vec<SymbolRun>> {
    let mut runs = Vec::new();
    let mut rest = entry.picture.as_deref()?;
    while let Some(symbol) = rest.chars().next() {
        rest = &rest[symbol.len_utf8()..];
        let mut count = 1;
        if let Some(inside) = rest.strip_prefix('(') {
            let (number, after) = inside.split_once(')')?;
            count = number.parse::<u32>().ok().filter(|&count| count > 0)?;
            rest = after;
        }
        runs.push(SymbolRun { symbol, count: count as usize });
    }
    Some(runs)
}

/// How often any of the `wanted` symbols stands in `runs`.
fn count(runs: &[SymbolRun], wanted: &str) -> usize {
    runs.iter().filter(|run| wanted.contains(run.symbol)).map(|run| run.count).sum()
}

/// How many digits a binary field may have.
pub(super) fn digits(entry: &Entry) -> usize {
    symbols(entry).map_or(0, |runs| count(&runs, "9"))
}

/// An item's offset in its record is a multiple of this. The boundaries are IBM's.
pub(super) fn alignment(entry: &Entry) -> usize {
    if !entry.is_synchronized {
        return 1;
    }
    match entry.usage.unwrap_or_default() {
        UsageClause::Float { size } => size,
        UsageClause::Binary if digits(entry) <= 4 => 2,
        UsageClause::Binary => 4,
        UsageClause::Display | UsageClause::Packed => 1,
    }
}

/// A field with the entry's size, type and usage. It has no name or offset yet.
pub(super) fn field(entry: &Entry, editing: Editing) -> Result<LayoutField, EntryError> {
    let clause = entry.usage.unwrap_or_default();
    if let UsageClause::Float { size } = clause {
        let format = NumberFormat { mark: Some(b'.'), ..NumberFormat::default() };
        return Ok(LayoutField {
            width: Some(size),
            value_type: ValueType::Number(format),
            usage: Usage::Float,
            ..LayoutField::default()
        });
    }
    let runs = symbols(entry).ok_or(EntryError::MissingPicture)?;
    let digits = count(&runs, "9");
    let places = count(&runs, STORED_SYMBOLS);
    let is_known = |symbol| STORED_SYMBOLS.contains(symbol) || IMPLIED_SYMBOLS.contains(symbol);
    if places == 0 || !runs.iter().all(|run| is_known(run.symbol)) {
        return Err(EntryError::UnknownPictureSymbol);
    }
    let is_signed = count(&runs, "S") > 0;
    let usage = match clause.signed_usage() {
        Usage::Binary if !is_signed => Usage::Unsigned,
        usage => usage,
    };
    let is_display = usage == Usage::Display;
    if !is_display && (digits != places || digits > MAX_DIGITS) {
        return Err(EntryError::NonNumericPicture { max_digits: MAX_DIGITS });
    }
    let is_national = is_display && (entry.is_national || count(&runs, "N") > 0);
    if is_national && count(&runs, "XA") > 0 {
        return Err(EntryError::AlphanumericNational);
    }

    let characters = if entry.has_separate_sign { places + 1 } else { places };
    let width = match clause {
        UsageClause::Display if is_national => 2 * characters,
        UsageClause::Display => characters,
        UsageClause::Packed => digits / 2 + 1,
        UsageClause::Binary => binary_width(digits),
        UsageClause::Float { size } => size,
    };
    let overpunch = is_display && (digits == places || is_signed);
    let format = NumberFormat { overpunch, ..number_format(&runs, editing)? };
    let value_type = if is_number(&runs) && !editing.is_text {
        ValueType::Number(format)
    } else {
        ValueType::Text
    };
    Ok(LayoutField { width: Some(width), value_type, usage, is_national, ..LayoutField::default() })
}

fn binary_width(digits: usize) -> usize {
    match digits {
        0..=4 => 2,
        5..=9 => 4,
        10..=18 => 8,
        // Each digit takes 3.322 bits, and the sign takes one.
        _ => (digits * 3322 + 1000).div_ceil(8000),
    }
}

/// A `B` inserts a blank, which makes the field text, unless it is part of the sign `DB`.
fn is_number(runs: &[SymbolRun]) -> bool {
    count(runs, "XAN0/E") == 0 && (count(runs, "B") == 0 || count(runs, "D") > 0)
}

fn number_format(runs: &[SymbolRun], editing: Editing) -> Result<NumberFormat, EntryError> {
    // A P is a place that is not stored: after the digits it is a zero, before them a decimal.
    let first_digit = runs.iter().position(|run| "9Z*".contains(run.symbol)).unwrap_or(0);
    let point = if count(&runs[..first_digit], "P") > 0 {
        Some(0)
    } else {
        runs.iter().position(|run| run.symbol == 'V')
    };
    let places_after_point = point.map_or(0, |point| count(&runs[point..], "9Z*P"));
    // Floating signs after a V are digits too, which the editing has counted.
    let scale = places_after_point.max(editing.implied_scale);
    let zeros = count(&runs[first_digit..], "P");
    if scale + zeros > 2 * MAX_DIGITS {
        return Err(EntryError::TooManyDecimalPlaces);
    }
    Ok(NumberFormat { scale, zeros, mark: Some(editing.decimal_mark), ..NumberFormat::default() })
}
