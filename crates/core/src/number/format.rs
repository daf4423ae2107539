//! Turns a layout's numeric fields into JSON numbers with the same digits.
//!
//! People and mainframes write numbers with either decimal mark, thousands separators, implied
//! decimal places, and a sign at either end or overpunched on a digit.

use super::grouping::{has_leading_group_shape, is_grouped};
use super::literal::is_exponent;
use crate::json::JsonBuffer;

/// A number that is not just digits may have this many characters.
const MAX_LEN: usize = 256;

/// What the other values of a column, or the value's source, say about its decimal mark.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum MarkHint {
    #[default]
    Unknown,
    Point,
    Comma,
    /// A point is a decimal mark, but nothing shows what a comma is.
    PointOnly,
    /// The column has values of both kinds.
    Mixed,
    /// The value is a workbook's or database's number, so it has a point and no implied places.
    Typed,
}

impl MarkHint {
    /// Combines two pieces of evidence.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

/// How a field's numbers are written.
#[derive(Clone, Default)]
pub struct NumberFormat {
    /// Whether only zeros may follow a decimal mark. They are dropped.
    pub integer: bool,
    /// Decimal places that are implied where no mark is written.
    pub scale: usize,
    /// Whether a letter in place of the first or last digit may carry the sign.
    pub overpunch: bool,
    /// The decimal mark, if the layout states it.
    pub mark: Option<u8>,
    /// Zeros that are implied after the digits.
    pub zeros: usize,
}

/// The result of [`NumberFormat::write`].
pub enum NumberOutcome {
    Certain,
    /// The one separator could be a decimal mark or group thousands, so the output must not be used.
    Ambiguous,
    /// The text is no number, and nothing was written.
    None,
}

/// Where a number has its decimal mark.
#[derive(Clone, Copy)]
enum MarkPosition {
    Absent,
    At(usize),
    /// The separator there might group thousands instead.
    Ambiguous(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NumberSign {
    Plus,
    Minus,
}

impl NumberFormat {
    /// Adds `text` to `out` as a JSON number.
    pub fn write(&self, text: &[u8], hint: MarkHint, out: &mut JsonBuffer) -> NumberOutcome {
        if self.zeros > 0 || hint == MarkHint::Typed {
            return self.write_with_known_mark(text, hint, out);
        }
        if text.iter().all(u8::is_ascii_digit) {
            write_scaled(text, self.scale, out);
            return NumberOutcome::Certain;
        }

        let may_have_exponent = !self.integer && !self.overpunch && self.scale == 0;
        let mantissa_len = if may_have_exponent { mantissa_len(text) } else { text.len() };
        let (mantissa, exponent) = text.split_at(mantissa_len);
        // Digits before an exponent are never grouped, so a separator among them is the mark.
        let hint = if exponent.is_empty() {
            hint
        } else if mantissa.contains(&b',') {
            MarkHint::Comma
        } else {
            MarkHint::Point
        };
        let Some(outcome) = self.write_mantissa(mantissa, hint, out) else {
            return NumberOutcome::None;
        };
        out.raw(exponent);
        outcome
    }

    /// The decimal mark that `text` shows, if it is a number under only one of the two.
    pub fn mark_shown_by(&self, text: &[u8]) -> MarkHint {
        if memchr::memchr2(b'.', b',', text).is_none() {
            return MarkHint::Unknown;
        }
        let is_number_with = |mark| {
            let format = Self { mark: Some(mark), ..*self };
            let outcome = format.write(text, MarkHint::Unknown, &mut JsonBuffer::default());
            !matches!(outcome, NumberOutcome::None)
        };
        match (is_number_with(b'.'), is_number_with(b',')) {
            (true, false) => MarkHint::Point,
            (false, true) => MarkHint::Comma,
            _ => MarkHint::Unknown,
        }
    }

    /// Writes a typed number, or one with implied zeros. The mark of neither is guessed.
    fn write_with_known_mark(
        &self,
        text: &[u8],
        hint: MarkHint,
        out: &mut JsonBuffer,
    ) -> NumberOutcome {
        let format = if hint == MarkHint::Typed {
            // A typed number has its decimal places already.
            Self { zeros: 0, mark: Some(b'.'), scale: 0, ..*self }
        } else {
            Self { zeros: 0, mark: self.mark.or(Some(b'.')), ..*self }
        };
        let start = out.len();
        let outcome = format.write(text, MarkHint::Unknown, out);
        // JSON does not allow `000`.
        let is_nonzero = out.as_bytes()[start..].iter().any(|byte| matches!(byte, b'1'..=b'9'));
        if is_nonzero {
            write_zeros(self.zeros, out);
        }
        outcome
    }

    /// Writes a number that may have a sign and separators. Gives `None` if it is no number.
    fn write_mantissa(
        &self,
        text: &[u8],
        hint: MarkHint,
        out: &mut JsonBuffer,
    ) -> Option<NumberOutcome> {
        let (mut sign, unsigned) = split_sign(text);
        let mut buffer = [0; MAX_LEN];
        let text = copy_with_plain_blanks(unsigned, &mut buffer)?;
        if self.overpunch && remove_overpunch(text) == NumberSign::Minus {
            sign = NumberSign::Minus;
        }

        let (mark_at, outcome) = match self.find_mark(text, hint) {
            MarkPosition::Absent => (None, NumberOutcome::Certain),
            MarkPosition::At(at) => (Some(at), NumberOutcome::Certain),
            MarkPosition::Ambiguous(at) => (Some(at), NumberOutcome::Ambiguous),
        };
        let (whole, mark_and_fraction) = text.split_at_mut(mark_at.unwrap_or(text.len()));
        let has_groups = !whole.iter().all(u8::is_ascii_digit);
        let whole = if has_groups { ungroup(whole, self.mark)? } else { whole };
        let fraction = mark_and_fraction.get(1..).unwrap_or_default();
        let is_allowed =
            |digit: &u8| if self.integer { *digit == b'0' } else { digit.is_ascii_digit() };
        if (whole.is_empty() && fraction.is_empty()) || !fraction.iter().all(is_allowed) {
            return None;
        }

        if sign == NumberSign::Minus {
            out.byte(b'-');
        }
        // Decimal places are implied only in a number without any separator.
        let scale = if mark_at.is_some() || has_groups { 0 } else { self.scale };
        write_scaled(whole, scale, out);
        if !fraction.is_empty() && !self.integer {
            out.byte(b'.');
            out.raw(fraction);
        }
        Some(outcome)
    }

    fn find_mark(&self, text: &[u8], hint: MarkHint) -> MarkPosition {
        if let Some(mark) = self.mark {
            let at = text.iter().position(|&byte| byte == mark);
            return at.map_or(MarkPosition::Absent, MarkPosition::At);
        }
        // Only the last separator can be the mark, and only if it does not repeat.
        let Some(at) = text.iter().rposition(|byte| b".,".contains(byte)) else {
            return MarkPosition::Absent;
        };
        let separator = text[at];
        let before = &text[..at];
        let after = &text[at + 1..];
        if before.contains(&separator) {
            return MarkPosition::Absent;
        }
        let could_group = has_leading_group_shape(before) && after.len() == 3;
        if !could_group {
            return MarkPosition::At(at);
        }
        match hint {
            MarkHint::Point | MarkHint::PointOnly | MarkHint::Typed if separator == b'.' => {
                MarkPosition::At(at)
            }
            MarkHint::Comma if separator == b',' => MarkPosition::At(at),
            MarkHint::Point | MarkHint::Typed | MarkHint::Comma => MarkPosition::Absent,
            MarkHint::PointOnly if self.integer => MarkPosition::Absent,
            // `1.234` is an integer only if the point groups thousands.
            MarkHint::Unknown if self.integer && after != b"000" => MarkPosition::Absent,
            MarkHint::Unknown | MarkHint::PointOnly | MarkHint::Mixed => {
                MarkPosition::Ambiguous(at)
            }
        }
    }
}

/// Writes `digits` without leading zeros, and with a point before the last `scale` of them.
fn write_scaled(digits: &[u8], scale: usize, out: &mut JsonBuffer) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    match whole.iter().position(|&digit| digit != b'0') {
        Some(first) => out.raw(&whole[first..]),
        None => out.byte(b'0'),
    }
    if scale > 0 {
        out.byte(b'.');
        write_zeros(scale - fraction.len(), out);
        out.raw(fraction);
    }
}

#[inline]
fn write_zeros(count: usize, out: &mut JsonBuffer) {
    for _ in 0..count {
        out.byte(b'0');
    }
}

/// The length of `text` without its exponent.
fn mantissa_len(text: &[u8]) -> usize {
    match text.iter().position(|byte| b"eE".contains(byte)) {
        Some(at) if is_exponent(&text[at..]) => at,
        _ => text.len(),
    }
}

fn split_sign(text: &[u8]) -> (NumberSign, &[u8]) {
    let (sign, unsigned) = match text {
        // In a price list, `12,-` is a round amount. It must not be read as a negative one.
        [.., b',' | b'.', b'-'] => (NumberSign::Plus, text),
        [b'-', rest @ ..] | [rest @ .., b'-'] | [b'(', rest @ .., b')'] => {
            (NumberSign::Minus, rest)
        }
        // U+2212, the minus sign.
        [0xE2, 0x88, 0x92, rest @ ..] => (NumberSign::Minus, rest),
        [b'+', rest @ ..] | [rest @ .., b'+'] | rest => (NumberSign::Plus, rest),
    };
    (sign, unsigned.trim_ascii())
}

/// Copies `text` to `buffer`, one byte for each character. Apostrophes and no-break spaces only
/// ever group digits, so they become plain blanks.
fn copy_with_plain_blanks<'a>(text: &[u8], buffer: &'a mut [u8; MAX_LEN]) -> Option<&'a mut [u8]> {
    let mut len = 0;
    for character in str::from_utf8(text).ok()?.chars() {
        *buffer.get_mut(len)? = match character {
            '\'' | '’' | '\u{A0}' | '\u{202F}' => b' ',
            other => u8::try_from(other).ok()?,
        };
        len += 1;
    }
    Some(&mut buffer[..len])
}

/// Removes the thousands separators, if `text` is properly grouped by one that is not `mark`.
fn ungroup(text: &mut [u8], mark: Option<u8>) -> Option<&mut [u8]> {
    let separator = *text.iter().find(|byte| !byte.is_ascii_digit())?;
    if !b"., ".contains(&separator) || Some(separator) == mark || !is_grouped(text, separator) {
        return None;
    }
    let mut len = 0;
    for at in 0..text.len() {
        if text[at] != separator {
            text[len] = text[at];
            len += 1;
        }
    }
    Some(&mut text[..len])
}

/// Replaces an overpunched last or first digit with the plain digit, and returns its sign.
fn remove_overpunch(text: &mut [u8]) -> NumberSign {
    let byte = match text {
        [.., last] if !last.is_ascii_digit() => last,
        [first, ..] => first,
        [] => return NumberSign::Plus,
    };
    let (digit, sign) = match *byte {
        // IBM's letters.
        b'{' => (b'0', NumberSign::Plus),
        b'}' => (b'0', NumberSign::Minus),
        b'A'..=b'I' => (*byte - b'A' + b'1', NumberSign::Plus),
        b'J'..=b'R' => (*byte - b'J' + b'1', NumberSign::Minus),
        // Micro Focus's letters.
        b'p'..=b'y' => (*byte - b'p' + b'0', NumberSign::Minus),
        other => (other, NumberSign::Plus),
    };
    *byte = digit;
    sign
}
