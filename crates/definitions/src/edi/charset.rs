//! Settles an interchange's character set, from its UNB and from the bytes that it holds.

use encoding_rs::*;
use memchr::memmem;
use recordmill_core::{Charset, Code, Faults, Span, Window};

use super::standard::Standard;
use super::syntax::Delimiters;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum DeclaredCharset {
    Nothing,
    Ascii,
    Set(Charset),
}

impl DeclaredCharset {
    /// What UNB01 names.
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
            _ => Charset::Utf8,
        }
    }

    /// The set, if it is clear without a look at the text.
    pub fn settled(self, delimiters: &Delimiters) -> Option<Charset> {
        let widest =
            delimiters.all().filter(|(_, one)| !one.lead().is_ascii()).map(|(_, one)| one.len());
        match (widest.max(), self) {
            (Some(1), Self::Set(charset)) if charset.is_single_byte() => Some(charset),
            (Some(1), _) => Some(Charset::WINDOWS_1252),
            (Some(_), _) | (None, Self::Set(Charset::Utf8)) => Some(Charset::Utf8),
            (None, _) => None,
        }
    }

    /// Decides at `first`, the interchange's first byte beyond ASCII, which stands in `segment`.
    /// Gives nothing if that takes more input than the window has.
    pub fn decide(
        self,
        dialect: &Standard,
        window: Window<'_>,
        first: usize,
        segment: &Span,
        faults: &mut Faults,
    ) -> Option<Charset> {
        let rest = &window.bytes[first..];
        let evidence = &rest[..rest.len().min(Charset::EVIDENCE)];
        // The next interchange and a binary payload say nothing about this one's text.
        let ends: [&[u8]; 3] =
            if dialect.is_x12() { [b"IEA", b"BIN", b"BDS"] } else { [b"UNZ", b"UIZ", b"UNO"] };
        let is_tag = |&at: &usize| {
            let is_sign = |at: usize| {
                evidence
                    .get(at)
                    .is_some_and(|&b| b < 0x80 && b != b' ' && !b.is_ascii_alphanumeric())
            };
            at > 0 && is_sign(at - 1) && is_sign(at + 3)
        };
        let nearer = |end: Option<usize>, tag: &&[u8]| {
            memmem::find_iter(&evidence[..end.unwrap_or(evidence.len())], tag).find(is_tag).or(end)
        };
        let end = ends.iter().fold(None, nearer);
        if end.is_none() && evidence.len() < Charset::EVIDENCE && !window.last {
            return None;
        }
        let evidence = &evidence[..end.unwrap_or(evidence.len())];
        let (found, doubt) = match self {
            Self::Set(charset) if charset.is_single_byte() => {
                (if Charset::proves_utf8(evidence) { Charset::Utf8 } else { charset }, None)
            }
            _ => Charset::guess(evidence),
        };
        let place = recordmill_core::FaultPlace::within(segment, first);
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
