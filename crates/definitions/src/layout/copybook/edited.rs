//! Numbers that are edited for print: which sign is the decimal mark, and how to undo the editing.

use recordmill_core::decimal::DecimalMark;

use super::entry::Entry;
use super::picture;

/// An edited picture that is longer than this is read as text.
const LONGEST: usize = 127;

/// The symbols that stand for a digit before a sign's place.
const DIGITS: &[u8] = b"9Z*";
/// These stand for digits where they are repeated.
const FLOATING: &[u8] = b"+-$";

/// The decimal mark and the other separator.
fn signs(mark: DecimalMark) -> (u8, u8) {
    if mark == DecimalMark::Point { (b'.', b',') } else { (b',', b'.') }
}

/// A picture's separators and digits. A `9` is a digit that is always printed, a `Z` any other.
fn shape(entry: &Entry) -> Option<Vec<u8>> {
    let mut shape = Vec::new();
    let mut floating = Vec::new();
    for (symbol, count) in picture::symbols(entry)? {
        let symbol = u8::try_from(symbol).ok().filter(|symbol| !b"XAN".contains(symbol))?;
        if shape.len() + count > LONGEST {
            return None;
        }
        for _ in 0..count {
            if b"9.,V".contains(&symbol) {
                shape.push(symbol);
            } else if DIGITS.contains(&symbol) || floating.contains(&symbol) {
                shape.push(b'Z');
            } else if FLOATING.contains(&symbol) {
                floating.push(symbol);
            }
        }
    }
    Some(shape)
}

/// The decimal mark that a picture shows. One like `ZZ9,999` makes sense with either.
fn mark_shown_by(entry: &Entry) -> Option<DecimalMark> {
    let shape = shape(entry)?;
    let last = shape.iter().rposition(|symbol| b".,".contains(symbol))?;
    let (before, sign, after) = (&shape[..last], shape[last], &shape[last + 1..]);
    let implied_point = after.iter().position(|&symbol| symbol == b'V');
    let is_mark = if before.contains(&sign) {
        false
    } else if before.iter().any(|symbol| b".,".contains(symbol)) {
        true
    } else if implied_point == Some(3) || after.len() == 3 && after[0] == b'Z' && after[2] == b'9' {
        // Zeros are not suppressed behind the mark, unless all are.
        false
    } else if after.len() == 3 {
        return None;
    } else {
        true
    };
    Some(if is_mark == (sign == b'.') { DecimalMark::Point } else { DecimalMark::Comma })
}

/// The copybook's decimal mark. The clause decides, then `input.decimal_mark`, then the pictures.
pub fn decimal_mark(
    entries: &[Entry],
    has_clause: bool,
    stated: Option<DecimalMark>,
) -> Result<DecimalMark, String> {
    if has_clause {
        if stated == Some(DecimalMark::Point) {
            return Err("it says DECIMAL-POINT IS COMMA, but input.decimal_mark is a point".into());
        }
        return Ok(DecimalMark::Comma);
    }
    let showing = |mark| entries.iter().find(|entry| mark_shown_by(entry) == Some(mark));
    match (stated, showing(DecimalMark::Point), showing(DecimalMark::Comma)) {
        (None, Some(point), Some(comma)) => Err(comma.flaw(&format!(
            "has a PICTURE for a decimal comma, and `{}` one for a point; say which holds in input.decimal_mark",
            point.name
        ))),
        (Some(DecimalMark::Comma), Some(point), None) => {
            Err(point.flaw("has a PICTURE for a decimal point, but input.decimal_mark is a comma"))
        }
        (Some(mark), ..) => Ok(mark),
        (None, None, Some(_)) => Ok(DecimalMark::Comma),
        (None, _, None) => Ok(DecimalMark::Point),
    }
}

/// Where a number's picture has its separators.
#[derive(Clone, Copy)]
pub struct Editing {
    pub mark: u8,
    separator: u8,
    /// Bit n is set if a separator stands before the last n digits of the whole number.
    places: u128,
    /// The digits after a V, which are printed without a mark.
    pub implied: usize,
    /// Whether its separators do not group an amount, as in the date `99.99.9999`.
    pub is_label: bool,
}

impl Editing {
    pub fn new(entry: &Entry, mark: DecimalMark) -> Self {
        let (mark, separator) = signs(mark);
        let shape = shape(entry).unwrap_or_default();
        let is_digit = |symbol: &&u8| b"9Z".contains(symbol);
        let whole = shape.split(|&symbol| symbol == mark).next().unwrap_or_default();
        let mut places = 0u128;
        for (at, _) in whole.iter().enumerate().filter(|(_, symbol)| **symbol == separator) {
            places |= 1 << whole[at..].iter().filter(is_digit).count();
        }
        let implied = shape.iter().skip_while(|&&symbol| symbol != b'V').filter(is_digit).count();
        let is_uneven =
            shape.split(|&symbol| symbol == separator).skip(1).any(|group| group.len() != 3);
        let is_label =
            is_uneven && shape.iter().all(|&symbol| symbol == b'9' || symbol == separator);
        Self { mark, separator, places, implied, is_label }
    }

    /// Leaves a plain number in `text`. Fails if a separator stands where the picture has none.
    pub fn undo(&self, text: &mut Vec<u8>) -> Result<(), &'static str> {
        if text.iter().all(u8::is_ascii_digit) {
            return Ok(());
        }
        let credit = text.strip_suffix(b"CR").or(text.strip_suffix(b"DB"));
        if let Some(len) = credit.or(text.strip_suffix(b"-")).map(<[u8]>::len) {
            text.truncate(len);
            text.insert(0, b'-');
        }
        let whole = text.iter().position(|&byte| byte == self.mark).unwrap_or(text.len());
        let mut digits = 0u32;
        for &byte in text[..whole].iter().rev() {
            if byte == self.separator && self.places.checked_shr(digits).unwrap_or(0) & 1 == 0 {
                return Err("has a separator where its PICTURE has none; check the decimal mark");
            }
            digits += u32::from(byte.is_ascii_digit());
        }
        if text[whole..].contains(&self.separator) {
            return Err(
                "has a separator after its decimal mark; check which of the two is the mark",
            );
        }
        // Under a picture of asterisks, zero has no digit.
        if text.contains(&b'*')
            && text.iter().all(|byte| b"*$.,".contains(byte))
            && whole < text.len()
        {
            text.iter_mut().filter(|byte| **byte == b'*').for_each(|byte| *byte = b'0');
        }
        if text.iter().any(u8::is_ascii_digit) {
            text.retain(|&byte| byte != self.separator && !b"$*".contains(&byte));
        }
        Ok(())
    }
}
