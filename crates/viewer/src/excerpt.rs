//! The raw text of some bytes of a document, and where in that text each of its bytes stands.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use recordmill_core::{Charset, CodePage, Span};

use crate::error::ViewerResult;
use crate::record_cache::CachedDocument;
use crate::session::ViewSession;

pub struct Excerpt {
    pub text: String,
    /// For some bytes of the document, the offset in the text. It counts UTF-16 units, as JavaScript does.
    offsets: BTreeMap<u64, usize>,
}

impl Excerpt {
    /// `wanted` are the bytes whose offsets will be asked for. Each must begin a character.
    pub fn read(
        session: &ViewSession,
        document: &CachedDocument,
        window: Range<u64>,
        wanted: impl Iterator<Item = u64>,
    ) -> ViewerResult<Self> {
        let mut bytes = Vec::new();
        let stream = session.file.document_from(&document.input, window.start, &session.profile);
        // The bytes before a damaged place are still worth showing, and a fault tells of that place.
        let _ = stream
            .and_then(|stream| stream.take(window.end - window.start).read_to_end(&mut bytes));
        let charset = choose_charset(document, &bytes);
        let start = window.start
            + if charset == Charset::Utf8 { continuation_len(&bytes) as u64 } else { 0 };
        let end = window.start + bytes.len() as u64;

        let inside = wanted.filter(|byte| (start..end).contains(byte));
        let mut offsets: BTreeMap<u64, usize> =
            inside.chain([start, end]).map(|byte| (byte, 0)).collect();
        let mut text = String::new();
        let mut decoded_end = (start - window.start) as usize;
        let mut units = 0;
        for (byte, offset) in &mut offsets {
            let piece_end = (byte - window.start) as usize;
            let piece = charset.decode(&bytes[decoded_end..piece_end]).0;
            units += piece.encode_utf16().count();
            text.push_str(&piece);
            decoded_end = piece_end;
            *offset = units;
        }
        Ok(Self { text, offsets })
    }

    /// The part of the text that these bytes have, unless they lie outside it.
    pub fn span(&self, bytes: &Range<u64>) -> Option<Span> {
        let (_, &start) = self.offsets.range(bytes.start..).next()?;
        let (_, &end) = self.offsets.range(..=bytes.end).next_back()?;
        if start <= end { Some(start..end) } else { None }
    }
}

/// The character set that reading has found, or else the profile's, or else a guess from `bytes`.
pub fn choose_charset(document: &CachedDocument, bytes: &[u8]) -> Charset {
    if let Some(charset) = document.charset {
        return charset;
    }
    if let Some(label) = document.input.rules.settings.input.encoding {
        return label.0;
    }
    if document.input.is_binary && Charset::seems_ebcdic(bytes) {
        return Charset::Page(CodePage::us());
    }
    // The bytes may begin inside a UTF-8 character, which would mislead the guess.
    Charset::guess(&bytes[continuation_len(bytes)..]).0
}

/// How many of the first bytes are the rest of a UTF-8 character.
fn continuation_len(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count()
}
