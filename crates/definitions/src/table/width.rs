//! Fixed widths: their unit and their padding.

use recordmill_core::Charset;
use recordmill_settings::Widths;

/// Besides blanks, exports pad with NUL, no-break spaces and ideographic spaces.
const PADDING: [&[u8]; 3] = [b"\0", "\u{A0}".as_bytes(), "\u{3000}".as_bytes()];

#[inline(always)]
pub fn trim_padding_end(text: &[u8]) -> &[u8] {
    if matches!(text, [.., 0x21..0x80]) { text } else { without_padding(text) }
}

#[inline]
fn without_padding(mut text: &[u8]) -> &[u8] {
    while let Some((rest, b"        ")) = text.split_last_chunk() {
        text = rest;
    }
    loop {
        text = text.trim_ascii_end();
        let rare = text.last().is_some_and(|&last| last == 0 || last >= 0x80);
        match rare.then(|| PADDING.iter().find_map(|padding| text.strip_suffix(*padding))) {
            Some(Some(rest)) => text = rest,
            _ => return text,
        }
    }
}

#[inline]
pub fn trim_padding(text: &[u8]) -> &[u8] {
    let mut text = trim_padding_end(text).trim_ascii_start();
    while matches!(text, [0 | 0x80.., ..])
        && let Some(rest) = PADDING.iter().find_map(|padding| text.strip_prefix(*padding))
    {
        text = rest.trim_ascii_start();
    }
    text
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WidthUnit {
    Characters,
    /// Bytes of this set, in text that has since become UTF-8.
    Bytes(Charset),
}

impl WidthUnit {
    pub fn new(widths: Widths, charset: Charset) -> Self {
        match widths {
            Widths::Bytes if !charset.is_single_byte() => Self::Bytes(charset),
            _ => Self::Characters,
        }
    }

    /// Whether ASCII text has one unit a byte.
    pub fn counts_ascii_bytes(self) -> bool {
        !matches!(self, Self::Bytes(charset) if charset.is_utf16())
    }

    pub fn width_of(self, text: &[u8]) -> usize {
        usize::MAX - self.take(text, usize::MAX).1
    }

    /// How many bytes of `text` are `width` wide, and how many units it lacks for that. A
    /// character that straddles the end is taken whole, and the last value tells of it.
    pub fn take(self, text: &[u8], width: usize) -> (usize, usize, bool) {
        let head = &text[..width.min(text.len())];
        if head.is_ascii() && self.counts_ascii_bytes() {
            return (head.len(), width - head.len(), false);
        }
        let (mut len, mut units) = (0, 0);
        while units < width && len < text.len() {
            let continuation =
                text[len + 1..].iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80);
            let next = len + 1 + if text[len] >= 0xC0 { continuation.count() } else { 0 };
            units += match self {
                Self::Characters => 1,
                Self::Bytes(charset) => charset.encoded_len(&text[len..next]).max(1),
            };
            len = next;
        }
        (len, width.saturating_sub(units), units > width)
    }
}
