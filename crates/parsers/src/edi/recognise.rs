//! Tells headers from other text, before any delimiter is known.

use memchr::memmem;
use recordmill_core::edi::{Delimiter, EnvelopeLevel};
use recordmill_definitions::edi::{SegmentRole, Standard, is_line_break};

/// How much input is looked at to tell a header. Line breaks count, so it is twice what is needed.
pub const LOOKAHEAD: usize = 96;
/// The longest value that a pattern's `~` passes over.
const MAX_SKIPPED_VALUE: usize = 30;

/// The start of a text without its line breaks, padded with zeros.
pub struct UnwrappedStart([u8; LOOKAHEAD]);

impl UnwrappedStart {
    pub fn new(text: &[u8]) -> Self {
        let mut bytes = [0; LOOKAHEAD];
        let kept = text.iter().take(LOOKAHEAD).filter(|&&byte| !is_line_break(byte));
        for (slot, &byte) in bytes.iter_mut().zip(kept) {
            *slot = byte;
        }
        Self(bytes)
    }

    /// The tag that the text starts with, and the symbol after it, if one follows.
    pub fn tag(&self) -> Option<(&[u8], Delimiter)> {
        let len = self.0.iter().position(|byte| !byte.is_ascii_alphanumeric())?;
        let separator = Delimiter::first_of(&self.0[len..])?;
        is_symbol(separator).then_some((&self.0[..len], separator))
    }

    /// Whether this is a header beyond doubt, so that it counts even inside other text.
    pub fn is_certain_header(&self, standard: &Standard) -> bool {
        if standard.is_x12() {
            return self.fits(b"isa+99+~+99+~+");
        }
        self.fits(b"unb+AAAA_9")
            || self.fits(b"uib+AAAA_9")
            || self.fits(b"unh+~+AAAAAA_A_99A")
            || self.fits_advice(b"una+__.._unb")
            || self.fits_advice(b"una+__.._uib")
            || self.fits_advice(b"una+__..unb")
    }

    /// Whether the text fits a pattern for a UNA, whose first two delimiters must differ.
    fn fits_advice(&self, pattern: &[u8]) -> bool {
        self.fits(pattern) && self.0[3] != self.0[4]
    }

    /// Whether the text begins as `pattern` says:
    ///
    /// | In the pattern | In the text |
    /// |---|---|
    /// | a small letter | that letter as a capital |
    /// | `A` | any capital |
    /// | `9` | any digit |
    /// | `_` | any symbol |
    /// | `.` | any character |
    /// | `+` | the symbol that follows the tag |
    /// | `~` | all up to the next such symbol |
    fn fits(&self, pattern: &[u8]) -> bool {
        let Some((_, separator)) = self.tag() else { return false };
        let mut rest = &self.0[..];
        for &wanted in pattern {
            let Some(next) = Delimiter::first_of(rest) else { return false };
            let len = match wanted {
                b'~' => match memmem::find(rest, separator.as_bytes()) {
                    Some(len) if len <= MAX_SKIPPED_VALUE => len,
                    _ => return false,
                },
                b'+' if next == separator => next.byte_len(),
                b'_' if is_symbol(next) => next.byte_len(),
                b'.' => next.byte_len(),
                b'A' if next.first_byte().is_ascii_uppercase() => 1,
                b'9' if next.first_byte().is_ascii_digit() => 1,
                b'a'..=b'z' if next.first_byte() == wanted.to_ascii_uppercase() => 1,
                _ => return false,
            };
            rest = &rest[len..];
        }
        true
    }
}

/// Whether the character is a symbol of the text, and not the padding after it.
fn is_symbol(character: Delimiter) -> bool {
    character.is_symbol() && character.first_byte() != 0
}

/// Whether `text` begins with a header, or with one that may be damaged.
pub fn starts_with_header(standard: &Standard, text: &[u8]) -> bool {
    let start = UnwrappedStart::new(text);
    let Some((tag, _)) = start.tag() else { return false };
    match (standard.role)(tag) {
        // The short tags of X12 may well be a table's first cell.
        SegmentRole::Header(header) if standard.is_x12() => match header.level {
            EnvelopeLevel::Interchange => {
                start.fits(b"isa+99") || start.fits(b"isa+~+~+~+") && !start.fits(b"isa+A")
            }
            EnvelopeLevel::Group => start.fits(b"gs+AA+~+~+999999"),
            EnvelopeLevel::Message => start.fits(b"st+999+999"),
        },
        SegmentRole::Header(header) => {
            let may_be_table = matches!(start.0[3], b',' | b';' | b'\t' | b'|');
            !may_be_table
                || start.is_certain_header(standard) && header.level != EnvelopeLevel::Group
        }
        SegmentRole::Advice => start.fits_advice(b"una+__"),
        _ => false,
    }
}

/// Whether a text of unknown type begins with a header. After an unusual separator the header must
/// be certain, since a table's first column may be named `UNB-Nr`.
pub fn starts_document(standard: &Standard, text: &[u8]) -> bool {
    let start = UnwrappedStart::new(text);
    let has_default_separator = matches!(start.0[3], b'+' | 0x1D);
    let is_plausible = standard.is_x12() || text.starts_with(b"UNA") || has_default_separator;
    starts_with_header(standard, text) && (is_plausible || start.is_certain_header(standard))
}

/// Whether `text` begins with a message's trailer of either standard, in its common delimiters.
pub fn starts_with_trailer(text: &[u8]) -> bool {
    let (separator, count) = match text {
        [b'U', b'N', b'T', separator @ (b'+' | 0x1D), rest @ ..]
        | [b'S', b'E', separator @ (b'*' | b'|'), rest @ ..] => (separator, rest),
        _ => return false,
    };
    let digits = count.iter().take(10).take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && count.get(digits) == Some(separator)
}

/// Where the first certain header in `text` begins.
pub fn find_header(standard: &Standard, text: &[u8]) -> Option<usize> {
    memmem::find_iter(text, standard.header_start)
        .find(|&at| UnwrappedStart::new(&text[at..]).is_certain_header(standard))
}
