//! Numbers as people and mainframes write them, turned into JSON numbers with the same digits.

use crate::JsonBuffer;

const LONGEST: usize = 256;

/// What a value's surroundings say of its decimal mark.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum MarkHint {
    #[default]
    Unknown,
    Point,
    Comma,
    /// The column has values of both kinds.
    Mixed,
    /// The value is a workbook's or database's number, so it has a point and no implied places.
    Typed,
}

impl MarkHint {
    /// What two pieces of evidence say together.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

#[derive(Clone, Default)]
pub struct NumberFormat {
    pub integer: bool,
    /// Decimal places that are implied where no mark is written.
    pub scale: usize,
    pub overpunch: bool,
    pub mark: Option<u8>,
    /// Zeros that are implied after the digits.
    pub zeros: usize,
}

pub enum NumberOutcome {
    Certain,
    /// The one separator could be of either kind, so what was written must not be used.
    Ambiguous,
    /// Nothing was written.
    None,
}

impl NumberFormat {
    pub fn write(&self, text: &[u8], hint: MarkHint, out: &mut JsonBuffer) -> NumberOutcome {
        if self.zeros > 0 || hint == MarkHint::Typed {
            let (start, mark) = (out.len(), self.mark.filter(|_| hint != MarkHint::Typed));
            // A typed number has its decimal places already.
            let plain = Self {
                zeros: 0,
                mark: mark.or(Some(b'.')),
                scale: if hint == MarkHint::Typed { 0 } else { self.scale },
                ..*self
            };
            let reading = plain.write(text, MarkHint::Unknown, out);
            if out.as_bytes()[start..].iter().any(|digit| matches!(digit, b'1'..=b'9')) {
                (0..self.zeros).for_each(|_| out.byte(b'0'));
            }
            return reading;
        }
        if text.iter().all(u8::is_ascii_digit) {
            write_scaled(text, self.scale, out);
            return NumberOutcome::Certain;
        }
        let (digits, exponent) = if self.integer || self.overpunch || self.scale > 0 {
            (text, &[][..])
        } else {
            split_exponent(text)
        };
        // Digits before an exponent are never grouped, so a separator among them is the mark.
        let hint = match exponent {
            [] => hint,
            _ if digits.contains(&b',') => MarkHint::Comma,
            _ => MarkHint::Point,
        };
        match self.write_general(digits, hint, out) {
            Some(reading) => {
                out.raw(exponent);
                reading
            }
            None => NumberOutcome::None,
        }
    }

    /// The decimal mark that `text` shows, if it is a number under only one of the two.
    pub fn mark_shown_by(&self, text: &[u8]) -> MarkHint {
        if memchr::memchr2(b'.', b',', text).is_none() {
            return MarkHint::Unknown;
        }
        let is_number_with = |mark| {
            let format = Self { mark: Some(mark), ..*self };
            !matches!(
                format.write(text, MarkHint::Unknown, &mut JsonBuffer::default()),
                NumberOutcome::None
            )
        };
        match (is_number_with(b'.'), is_number_with(b',')) {
            (true, false) => MarkHint::Point,
            (false, true) => MarkHint::Comma,
            _ => MarkHint::Unknown,
        }
    }

    fn write_general(
        &self,
        text: &[u8],
        hint: MarkHint,
        out: &mut JsonBuffer,
    ) -> Option<NumberOutcome> {
        let mut buffer = [0; LONGEST];
        let (mut negative, text) = without_sign(text);
        let text = normalise(text, &mut buffer)?;
        if self.overpunch {
            let at = if text.last()?.is_ascii_digit() { 0 } else { text.len() - 1 };
            if let Some((digit, minus)) = overpunched(text[at]) {
                (text[at], negative) = (digit, negative | minus);
            }
        }
        let (mark, doubtful) = self.find_mark(text, hint);
        let (whole, fraction) = text.split_at_mut(mark.unwrap_or(text.len()));
        let grouped = !whole.iter().all(u8::is_ascii_digit);
        let whole = if grouped { ungroup(whole, self.mark)? } else { whole };
        let fraction = fraction.get(1..).unwrap_or_default();
        let allowed =
            |digit: &u8| if self.integer { *digit == b'0' } else { digit.is_ascii_digit() };
        if whole.len() + fraction.len() == 0 || !fraction.iter().all(allowed) {
            return None;
        }
        if negative {
            out.byte(b'-');
        }
        write_scaled(whole, if mark.is_some() || grouped { 0 } else { self.scale }, out);
        if !fraction.is_empty() && !self.integer {
            out.byte(b'.');
            out.raw(fraction);
        }
        Some(if doubtful { NumberOutcome::Ambiguous } else { NumberOutcome::Certain })
    }

    /// The place of the decimal mark, and whether it might group thousands instead.
    fn find_mark(&self, text: &[u8], hint: MarkHint) -> (Option<usize>, bool) {
        if let Some(mark) = self.mark {
            return (text.iter().position(|&byte| byte == mark), false);
        }
        let Some(at) = text.iter().rposition(|byte| b".,".contains(byte)) else {
            return (None, false);
        };
        let (before, sign, after) = (&text[..at], text[at], &text[at + 1..]);
        if before.contains(&sign) {
            return (None, false);
        }
        let could_group =
            matches!(before, [b'1'..=b'9', rest @ ..] if rest.len() < 3) && after.len() == 3;
        match hint {
            _ if !could_group => (Some(at), false),
            MarkHint::Point | MarkHint::Typed => (Some(at).filter(|_| sign == b'.'), false),
            MarkHint::Comma => (Some(at).filter(|_| sign == b','), false),
            // Only as grouped thousands is `1.234` an integer.
            MarkHint::Unknown if self.integer && after != b"000" => (None, false),
            MarkHint::Unknown | MarkHint::Mixed => (Some(at), true),
        }
    }
}

fn write_scaled(digits: &[u8], scale: usize, out: &mut JsonBuffer) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    let first = whole.iter().position(|&digit| digit != b'0');
    out.raw(first.map_or(b"0", |first| &whole[first..]));
    if scale > 0 {
        out.byte(b'.');
        (fraction.len()..scale).for_each(|_| out.byte(b'0'));
        out.raw(fraction);
    }
}

fn split_exponent(text: &[u8]) -> (&[u8], &[u8]) {
    let is_exponent = |&at: &usize| match &text[at + 1..] {
        [b'+' | b'-', digits @ ..] | digits => {
            !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
        }
    };
    text.split_at(
        text.iter().position(|byte| b"eE".contains(byte)).filter(is_exponent).unwrap_or(text.len()),
    )
}

fn without_sign(text: &[u8]) -> (bool, &[u8]) {
    let (negative, rest) = match text {
        // In a price list, `12,-` is a round amount.
        [.., b',' | b'.', b'-'] => (false, text),
        [b'-', rest @ ..] | [rest @ .., b'-'] | [b'(', rest @ .., b')'] => (true, rest),
        // U+2212, the minus sign.
        [0xE2, 0x88, 0x92, rest @ ..] => (true, rest),
        [b'+', rest @ ..] | [rest @ .., b'+'] | rest => (false, rest),
    };
    (negative, rest.trim_ascii())
}

/// Copies the text with a plain blank for each of the other signs that only ever group digits.
fn normalise<'a>(text: &[u8], buffer: &'a mut [u8; LONGEST]) -> Option<&'a mut [u8]> {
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

/// The digits of a number that is grouped in threes by one sign other than `mark`.
fn ungroup(text: &mut [u8], mark: Option<u8>) -> Option<&mut [u8]> {
    let sign = *text.iter().find(|byte| !byte.is_ascii_digit())?;
    let fits = |(index, group): (usize, &[u8])| {
        let sized = if index == 0 {
            matches!(group, [b'1'..=b'9', ..] if group.len() <= 3)
        } else {
            group.len() == 3
        };
        sized && group.iter().all(u8::is_ascii_digit)
    };
    if !b"., ".contains(&sign)
        || Some(sign) == mark
        || !text.split(|&byte| byte == sign).enumerate().all(fits)
    {
        return None;
    }
    let mut len = 0;
    for at in 0..text.len() {
        text[len] = text[at];
        len += usize::from(text[at] != sign);
    }
    Some(&mut text[..len])
}

/// The digit and whether it is negative, in IBM's and in Micro Focus's spelling.
fn overpunched(byte: u8) -> Option<(u8, bool)> {
    match byte {
        b'{' => Some((b'0', false)),
        b'}' => Some((b'0', true)),
        b'A'..=b'I' => Some((byte - b'A' + b'1', false)),
        b'J'..=b'R' => Some((byte - b'J' + b'1', true)),
        b'p'..=b'y' => Some((byte - b'p' + b'0', true)),
        _ => None,
    }
}
