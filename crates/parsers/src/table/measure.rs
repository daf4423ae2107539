//! The unit of fixed widths.

use recordmill_core::Charset;
use recordmill_core::settings::Widths;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Characters,
    /// Bytes of this set, in text that has since become UTF-8.
    Bytes(Charset),
}

impl Measure {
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
