//! Fixed widths: the unit that they count, and the padding that fills them.

use recordmill_core::Charset;
use recordmill_settings::Widths;

/// Besides blanks, exports pad with NUL, no-break spaces and ideographic spaces.
const RARE_PADDING: [&[u8]; 3] = [b"\0", "\u{A0}".as_bytes(), "\u{3000}".as_bytes()];

#[inline(always)]
pub fn trim_padding_end(text: &[u8]) -> &[u8] {
    let ends_in_visible_ascii = matches!(text, [.., 0x21..0x80]);
    if ends_in_visible_ascii { text } else { strip_padding_end(text) }
}

#[inline]
fn strip_padding_end(mut text: &[u8]) -> &[u8] {
    // Fields are often mostly blank, so blanks are first dropped eight at a time.
    while let Some((rest, b"        ")) = text.split_last_chunk() {
        text = rest;
    }
    text = text.trim_ascii_end();
    while matches!(text, [.., 0 | 0x80..])
        && let Some(rest) = RARE_PADDING.iter().find_map(|padding| text.strip_suffix(*padding))
    {
        text = rest.trim_ascii_end();
    }
    text
}

#[inline]
pub fn trim_padding(text: &[u8]) -> &[u8] {
    let mut text = trim_padding_end(text).trim_ascii_start();
    while matches!(text, [0 | 0x80.., ..])
        && let Some(rest) = RARE_PADDING.iter().find_map(|padding| text.strip_prefix(*padding))
    {
        text = rest.trim_ascii_start();
    }
    text
}

/// What a width counts. The text that is measured is always UTF-8.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WidthUnit {
    Characters,
    /// The bytes that the text had in this character set, before it was decoded.
    Bytes(Charset),
}

/// The start of a text, cut to a width.
#[derive(Clone, Copy)]
pub struct TextPrefix {
    /// Its length in bytes of UTF-8.
    pub len: usize,
    /// How many units it lacks, because the text is narrower than the width.
    pub missing: usize,
    /// Whether the width ends inside a character. The prefix holds all of that character.
    pub splits_character: bool,
}

impl WidthUnit {
    pub fn new(widths: Widths, charset: Charset) -> Self {
        match widths {
            Widths::Bytes if !charset.is_single_byte() => Self::Bytes(charset),
            Widths::Bytes | Widths::Characters | Widths::SingleBytes => Self::Characters,
        }
    }

    /// Whether each byte of ASCII text is one unit.
    pub fn counts_ascii_bytes(self) -> bool {
        !matches!(self, Self::Bytes(charset) if charset.is_utf16())
    }

    pub fn width_of(self, text: &[u8]) -> usize {
        usize::MAX - self.take(text, usize::MAX).missing
    }

    /// Measures the start of `text` that is `width` units wide.
    pub fn take(self, text: &[u8], width: usize) -> TextPrefix {
        let head = &text[..width.min(text.len())];
        if head.is_ascii() && self.counts_ascii_bytes() {
            let len = head.len();
            return TextPrefix { len, missing: width - len, splits_character: false };
        }
        let mut len = 0;
        let mut units = 0;
        while units < width && len < text.len() {
            let next = len + first_character_len(&text[len..]);
            units += match self {
                Self::Characters => 1,
                Self::Bytes(charset) => charset.encoded_len(&text[len..next]).max(1),
            };
            len = next;
        }
        TextPrefix { len, missing: width.saturating_sub(units), splits_character: units > width }
    }
}

/// The length in bytes of the first character. A malformed byte counts as a character.
#[inline(always)]
fn first_character_len(text: &[u8]) -> usize {
    match text {
        [0xC0..=0xFF, rest @ ..] => {
            1 + rest.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count()
        }
        _ => 1,
    }
}
