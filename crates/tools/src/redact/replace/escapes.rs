//! Lets a value be replaced as what it means, although parts of it are written as escapes.

use recordmill_core::Span;

/// What stands at some place of a value, other than plain text. Offsets count from that place.
#[derive(Clone)]
pub enum Escape {
    /// The length of something that stays, such as a release character or `&amp;`.
    Fixed(usize),
    /// A character by its number, as in `&#252;` or `\u00fc`.
    Numbered { len: usize, digits: Span, radix: u32 },
    /// JSON's `\ud83d\ude00`.
    SurrogatePair,
}

const PAIR_DIGITS: [Span; 2] = [2..6, 8..12];

impl Escape {
    fn len(&self) -> usize {
        match self {
            Self::Fixed(len) | Self::Numbered { len, .. } => *len,
            Self::SurrogatePair => PAIR_DIGITS[1].end,
        }
    }

    fn read(&self, text: &[u8]) -> Option<char> {
        let number = |digits: Span, radix| {
            u32::from_str_radix(str::from_utf8(&text[digits]).ok()?, radix).ok()
        };
        match self {
            Self::Fixed(_) => None,
            Self::Numbered { digits, radix, .. } => char::from_u32(number(digits.clone(), *radix)?),
            Self::SurrogatePair => {
                let [high, low] = PAIR_DIGITS.map(|digits| number(digits, 16));
                char::decode_utf16([high? as u16, low? as u16]).next()?.ok()
            }
        }
    }

    fn write(&self, character: char, text: &mut [u8]) {
        match self {
            Self::Fixed(_) => {}
            Self::Numbered { digits, radix, .. } => {
                write_number(character.into(), *radix, &mut text[digits.clone()])
            }
            Self::SurrogatePair => {
                for (digits, unit) in
                    PAIR_DIGITS.into_iter().zip(character.encode_utf16(&mut [0; 2]))
                {
                    write_number((*unit).into(), 16, &mut text[digits]);
                }
            }
        }
    }
}

/// Overwrites `digits` with `number`. A number that needs more digits becomes one of the three
/// greatest that fit. With two decimal digits those are 97 to 99, the letters `a` to `c`.
fn write_number(number: u32, radix: u32, digits: &mut [u8]) {
    let greatest = radix.saturating_pow(digits.len() as u32) - 1;
    let mut rest = if number > greatest { greatest - number % 3 } else { number };
    let has_capitals = digits.iter().any(u8::is_ascii_uppercase);
    for digit in digits.iter_mut().rev() {
        let small = char::from_digit(rest % radix, radix).unwrap_or('0') as u8;
        *digit = if has_capitals { small.to_ascii_uppercase() } else { small };
        rest /= radix;
    }
}

/// Calls `change` with the text that `written` stands for, and writes the result back in the same way.
/// `find_escape` tells whether a text begins with an escape.
pub fn change_unescaped(
    written: &mut [u8],
    find_escape: impl Fn(&[u8]) -> Option<Escape>,
    change: impl FnOnce(&mut [u8]),
) {
    if (0..written.len()).all(|at| find_escape(&written[at..]).is_none()) {
        return change(written);
    }
    let mut plain = Vec::new();
    // Each escape with its offset in `written`, and the span of its character in `plain`.
    let mut escapes: Vec<(usize, Escape, Span)> = Vec::new();
    let mut at = 0;
    while at < written.len() {
        let Some(escape) = find_escape(&written[at..]) else {
            plain.push(written[at]);
            at += 1;
            continue;
        };
        let start = plain.len();
        if let Some(character) = escape.read(&written[at..]) {
            plain.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        let len = escape.len();
        escapes.push((at, escape, start..plain.len()));
        at += len;
    }

    change(&mut plain);
    let mut written_end = 0;
    let mut plain_end = 0;
    for (at, escape, character) in escapes {
        written[written_end..at].copy_from_slice(&plain[plain_end..character.start]);
        if let Some(character) = String::from_utf8_lossy(&plain[character.clone()]).chars().next() {
            escape.write(character, &mut written[at..]);
        }
        written_end = at + escape.len();
        plain_end = character.end;
    }
    written[written_end..].copy_from_slice(&plain[plain_end..]);
}
