//! Pictures of numbers that are edited for print: which sign is their decimal mark, and where their
//! separators stand.

use recordmill_core::decimal::DecimalMark;

use super::entry::Entry;
use super::error::{CopybookError, EntryError};
use super::picture::{self, SymbolRun};
use crate::layout::cobol::Editing;

/// The editing of a longer picture is not looked at.
const MAX_SHAPE_LEN: usize = 127;

/// These stand for a digit, unless it is a leading zero.
const SUPPRESSING_SYMBOLS: &[u8] = b"Z*";
/// These stand for digits where they are repeated.
const FLOATING_SYMBOLS: &[u8] = b"+-$";

/// A numeric picture's separators and digits, one byte each. A `9` is a digit that is always
/// printed, and a `Z` any other.
fn shape(entry: &Entry) -> Option<Vec<u8>> {
    let mut shape = Vec::new();
    let mut floating = Vec::new();
    for SymbolRun { symbol, count } in picture::symbols(entry)? {
        let symbol = u8::try_from(symbol).ok()?;
        if b"XAN".contains(&symbol) || shape.len() + count > MAX_SHAPE_LEN {
            return None;
        }
        for _ in 0..count {
            if b"9.,V".contains(&symbol) {
                shape.push(symbol);
            } else if SUPPRESSING_SYMBOLS.contains(&symbol) || floating.contains(&symbol) {
                shape.push(b'Z');
            } else if FLOATING_SYMBOLS.contains(&symbol) {
                floating.push(symbol);
            }
        }
    }
    Some(shape)
}

fn count_digits(shape: &[u8]) -> usize {
    shape.iter().filter(|symbol| b"9Z".contains(symbol)).count()
}

/// The decimal mark that a picture shows. One like `ZZ9,999` makes sense with either.
fn mark_shown_by(entry: &Entry) -> Option<DecimalMark> {
    let shape = shape(entry)?;
    let is_punctuation = |symbol: &u8| b".,".contains(symbol);
    let last = shape.iter().rposition(is_punctuation)?;
    let before = &shape[..last];
    let after = &shape[last + 1..];
    let implied_point = after.iter().position(|&symbol| symbol == b'V');
    let last_is_mark = if before.contains(&shape[last]) {
        false
    } else if before.iter().any(is_punctuation) {
        true
    } else if implied_point == Some(3) || matches!(after, [b'Z', _, b'9']) {
        // Zeros are not suppressed behind the mark, unless all are.
        false
    } else if after.len() == 3 {
        return None;
    } else {
        true
    };
    let last_is_point = shape[last] == b'.';
    Some(if last_is_mark == last_is_point { DecimalMark::Point } else { DecimalMark::Comma })
}

/// The decimal mark of a copybook that says DECIMAL-POINT IS COMMA. `stated` is the profile's.
pub(super) fn mark_by_clause(stated: Option<DecimalMark>) -> Result<DecimalMark, CopybookError> {
    match stated {
        Some(DecimalMark::Point) => Err(CopybookError::DecimalMarkConflict),
        Some(DecimalMark::Comma) | None => Ok(DecimalMark::Comma),
    }
}

/// The decimal mark of any other copybook. The profile's mark decides, and then the pictures.
pub(super) fn mark_by_pictures(
    entries: &[Entry],
    stated: Option<DecimalMark>,
) -> Result<DecimalMark, CopybookError> {
    let first_showing = |mark| entries.iter().find(|entry| mark_shown_by(entry) == Some(mark));
    match (stated, first_showing(DecimalMark::Point), first_showing(DecimalMark::Comma)) {
        (None, Some(point), Some(comma)) => {
            Err(comma.error(EntryError::MixedDecimalMarks { other: point.name.clone() }))
        }
        (Some(DecimalMark::Comma), Some(point), None) => {
            Err(point.error(EntryError::UnexpectedDecimalPoint))
        }
        (Some(mark), ..) => Ok(mark),
        (None, None, Some(_)) => Ok(DecimalMark::Comma),
        (None, _, None) => Ok(DecimalMark::Point),
    }
}

pub(super) fn editing_of(entry: &Entry, mark: DecimalMark) -> Editing {
    let (decimal_mark, separator) = match mark {
        DecimalMark::Point => (b'.', b','),
        DecimalMark::Comma => (b',', b'.'),
    };
    let shape = shape(entry).unwrap_or_default();
    let whole = shape.split(|&symbol| symbol == decimal_mark).next().unwrap_or_default();
    let mut separator_places = 0u128;
    for (at, &symbol) in whole.iter().enumerate() {
        if symbol == separator {
            separator_places |= 1 << count_digits(&whole[at..]);
        }
    }
    let implied_point = shape.iter().position(|&symbol| symbol == b'V');
    let implied_scale = implied_point.map_or(0, |point| count_digits(&shape[point..]));
    let mut later_groups = shape.split(|&symbol| symbol == separator).skip(1);
    let is_text = later_groups.any(|group| group.len() != 3)
        && shape.iter().all(|&symbol| symbol == b'9' || symbol == separator);
    Editing { decimal_mark, separator, separator_places, implied_scale, is_text }
}
