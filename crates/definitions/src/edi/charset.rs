//! Decides an interchange's character set, from its UNB and from the bytes that it holds.
//!
//! Senders often declare one set and write another. So the decision waits for the interchange's
//! first byte beyond ASCII, and the text from there on may overrule the declaration.

use encoding_rs::{
    ISO_2022_JP, ISO_8859_2, ISO_8859_3, ISO_8859_4, ISO_8859_5, ISO_8859_6, ISO_8859_7,
    ISO_8859_8, ISO_8859_15, UTF_8, WINDOWS_1254,
};
use memchr::memmem;
use recordmill_core::edi::EdiDelimiters;
use recordmill_core::{Charset, Code, FaultPlace, Faults, Span, Window};
use serde::{Deserialize, Serialize};

use super::standard::Standard;

/// What an interchange says of its character set. Journals hold it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeclaredCharset {
    Nothing,
    Ascii,
    Set(Charset),
}

impl DeclaredCharset {
    /// The set that a syntax identifier, such as `UNOC` in UNB01, names.
    pub fn by_identifier(identifier: &[u8]) -> Self {
        let encoding = match identifier.strip_prefix(b"UNO") {
            Some(b"A" | b"B") => return Self::Ascii,
            Some(b"C") => return Self::Set(Charset::Latin1),
            Some(b"D") => ISO_8859_2,
            Some(b"E") => ISO_8859_5,
            Some(b"F") => ISO_8859_7,
            Some(b"G") => ISO_8859_3,
            Some(b"H") => ISO_8859_4,
            Some(b"I") => ISO_8859_6,
            Some(b"J") => ISO_8859_8,
            // It has every letter of ISO 8859-9 in the same place.
            Some(b"K") => WINDOWS_1254,
            Some(b"L") => ISO_8859_15,
            Some(b"W" | b"Y") => UTF_8,
            Some(b"X") => ISO_2022_JP,
            _ => return Self::Nothing,
        };
        Self::Set(encoding.into())
    }

    /// The set to read with until the text shows otherwise.
    pub fn presumed(self) -> Charset {
        match self {
            Self::Set(charset) => charset,
            Self::Nothing | Self::Ascii => Charset::Utf8,
        }
    }

    /// The set, if it is clear without a look at the text. A delimiter beyond ASCII shows whether
    /// a character takes one byte or several.
    pub fn certain(self, delimiters: &EdiDelimiters) -> Option<Charset> {
        let widest = (delimiters.all())
            .filter(|(_, delimiter)| !delimiter.first_byte().is_ascii())
            .map(|(_, delimiter)| delimiter.byte_len())
            .max();
        match (widest, self) {
            (Some(1), Self::Set(charset)) if charset.is_single_byte() => Some(charset),
            (Some(1), _) => Some(Charset::WINDOWS_1252),
            (Some(_), _) | (None, Self::Set(Charset::Utf8)) => Some(Charset::Utf8),
            (None, _) => None,
        }
    }

    /// Decides at `first`, the interchange's first byte beyond ASCII, which stands in `segment`.
    /// Returns `None` if that takes more input than the window has.
    pub fn decide(
        self,
        standard: &Standard,
        window: Window<'_>,
        first: usize,
        segment: &Span,
        faults: &mut Faults,
    ) -> Option<Charset> {
        let evidence = evidence(standard, window, first)?;
        let (found, doubt) = match self {
            Self::Set(charset) if charset.is_single_byte() => {
                (if Charset::proves_utf8(evidence) { Charset::Utf8 } else { charset }, None)
            }
            _ => Charset::guess(evidence),
        };
        let place = FaultPlace::within(segment, first);
        let mismatch = |declared: &str| {
            format!("the UNB declares {declared}, but the text is read as {}", found.name())
        };
        match self {
            Self::Set(charset) if charset == found => {}
            Self::Set(charset) => {
                faults.raise(Code::EncodingMismatch, place, || mismatch(charset.name()))
            }
            Self::Ascii => faults.raise(Code::EncodingMismatch, place, || mismatch("ASCII")),
            Self::Nothing => {
                if let Some(message) = doubt {
                    faults.raise(Code::EncodingGuessed, place, || message);
                }
            }
        }
        Some(found)
    }
}

/// The text from `start` on that shows the character set, or `None` if the window ends too soon.
fn evidence<'a>(standard: &Standard, window: Window<'a>, start: usize) -> Option<&'a [u8]> {
    let rest = &window.bytes[start..];
    let text = &rest[..rest.len().min(Charset::SAMPLE_LEN)];
    // The next interchange and a binary payload say nothing about this one's text.
    let ending_tags =
        if standard.is_x12() { [b"IEA", b"BIN", b"BDS"] } else { [b"UNZ", b"UIZ", b"UNO"] };
    let mut end = text.len();
    for tag in ending_tags {
        if let Some(at) = memmem::find_iter(&text[..end], tag).find(|&at| is_tag_at(text, at)) {
            end = at;
        }
    }
    let is_complete = end < text.len() || text.len() == Charset::SAMPLE_LEN || window.last;
    is_complete.then_some(&text[..end])
}

/// Whether the three letters at `at` stand between ASCII symbols, as a tag does.
fn is_tag_at(text: &[u8], at: usize) -> bool {
    let is_symbol = |at: usize| {
        text.get(at)
            .is_some_and(|&byte| byte.is_ascii() && byte != b' ' && !byte.is_ascii_alphanumeric())
    };
    at > 0 && is_symbol(at - 1) && is_symbol(at + 3)
}
