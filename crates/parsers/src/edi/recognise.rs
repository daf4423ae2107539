//! Tells headers from other text, before any delimiter is known.

use memchr::memmem;

use recordmill_definitions::edi::standard::{EnvelopeLevel, SegmentRole, Standard};
use recordmill_definitions::edi::syntax::{Delimiter, is_break};

/// How much input is looked at to tell a header. Line breaks count, so it is twice what is needed.
pub const LOOKAHEAD: usize = 96;

/// The start of a text without its line breaks, padded with zeros.
pub struct Unwrapped([u8; LOOKAHEAD]);

impl Unwrapped {
    pub fn new(text: &[u8]) -> Self {
        let mut bytes = [0; LOOKAHEAD];
        let kept = text.iter().take(LOOKAHEAD).filter(|&&byte| !is_break(byte));
        bytes.iter_mut().zip(kept).for_each(|(to, from)| *to = *from);
        Self(bytes)
    }

    /// The tag that the text starts with, if a delimiter follows it.
    pub fn tag(&self) -> Option<(&[u8], Delimiter)> {
        let len = self.0.iter().position(|byte| !byte.is_ascii_alphanumeric())?;
        let after = Delimiter::first_of(&self.0[len..])?;
        (after.is_sign() && after.lead() != 0).then_some((&self.0[..len], after))
    }

    /// Whether the text fits `pattern`. There `A` is a letter, `9` a digit, `_` a sign, `+` the
    /// sign after the tag, and `~` a stretch of anything else. Lower case is that letter in upper.
    fn fits(&self, pattern: &[u8]) -> bool {
        let Some((_, separator)) = self.tag() else { return false };
        let mut rest = &self.0[..];
        pattern.iter().all(|&wanted| {
            let Some(next) = Delimiter::first_of(rest) else { return false };
            let len = match wanted {
                b'~' => memmem::find(rest, separator.as_bytes()).filter(|&len| len <= 30),
                b'+' => (next == separator).then_some(next.len()),
                b'_' => (next.is_sign() && next.lead() != 0).then_some(next.len()),
                b'.' => Some(next.len()),
                b'A' => next.lead().is_ascii_uppercase().then_some(1),
                b'9' => next.lead().is_ascii_digit().then_some(1),
                _ => (next.lead() == wanted.to_ascii_uppercase()).then_some(1),
            };
            len.map(|len| rest = &rest[len..]).is_some()
        })
    }

    /// Whether this is a header beyond doubt, so that it counts even inside other text.
    pub fn is_certain_header(&self, dialect: &Standard) -> bool {
        if dialect.is_x12() {
            return self.fits(b"isa+99+~+99+~+");
        }
        let advice = |pattern| self.fits(pattern) && self.0[3] != self.0[4];
        self.fits(b"unb+AAAA_9")
            || self.fits(b"uib+AAAA_9")
            || self.fits(b"unh+~+AAAAAA_A_99A")
            || advice(b"una+__.._unb")
            || advice(b"una+__.._uib")
            || advice(b"una+__..unb")
    }
}

/// Whether `text` begins with a header, or with one that may be damaged.
pub fn starts_with_header(dialect: &Standard, text: &[u8]) -> bool {
    let text = Unwrapped::new(text);
    match text.tag().map(|(tag, _)| (dialect.role)(tag)) {
        // The short tags of X12 may well be a table's first cell.
        Some(SegmentRole::Header(header)) if dialect.is_x12() => match header.tier {
            EnvelopeLevel::Interchange => {
                text.fits(b"isa+99") || text.fits(b"isa+~+~+~+") && !text.fits(b"isa+A")
            }
            EnvelopeLevel::Group => text.fits(b"gs+AA+~+~+999999"),
            EnvelopeLevel::Message => text.fits(b"st+999+999"),
        },
        Some(SegmentRole::Header(header)) => {
            let in_table = matches!(text.0[3], b',' | b';' | b'\t' | b'|');
            !in_table || text.is_certain_header(dialect) && header.tier != EnvelopeLevel::Group
        }
        Some(SegmentRole::Advice) => text.fits(b"una+__") && text.0[3] != text.0[4],
        _ => false,
    }
}

/// Whether a text of unknown type begins with a header. A column may be named `UNB-Nr`.
pub fn starts_document(dialect: &Standard, text: &[u8]) -> bool {
    let unwrapped = Unwrapped::new(text);
    let usual =
        dialect.is_x12() || text.starts_with(b"UNA") || matches!(unwrapped.0[3], b'+' | 0x1D);
    starts_with_header(dialect, text) && (usual || unwrapped.is_certain_header(dialect))
}

/// Whether `text` begins with a message's trailer of either standard, in its usual delimiters.
pub fn starts_with_trailer(text: &[u8]) -> bool {
    let count = match text {
        [b'U', b'N', b'T', b'+' | 0x1D, rest @ ..] | [b'S', b'E', b'*' | b'|', rest @ ..] => rest,
        _ => return false,
    };
    let digits = count.iter().take(10).take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && count.get(digits) == Some(&text[text.len() - count.len() - 1])
}

/// Where the first certain header in `text` begins.
pub fn find_header(dialect: &Standard, text: &[u8]) -> Option<usize> {
    memmem::find_iter(text, dialect.header_start)
        .find(|&at| Unwrapped::new(&text[at..]).is_certain_header(dialect))
}
