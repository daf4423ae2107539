//! Character sets: their names, decoding and encoding.

mod code_page;
mod detect;

use std::borrow::Cow;
use std::io::{self, Write};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::json::JsonBuffer;
pub use code_page::CodePage;

/// Some bytes were not valid in their character set.
pub struct MalformedText;

/// A character that an output's character set lacks.
#[derive(Debug, thiserror::Error)]
#[error("{} has no `{character}`", charset.name())]
struct MissingCharacter {
    charset: Charset,
    character: char,
}

/// A character set. `encoding_rs` alone will not do: it takes ISO 8859-1 for Windows-1252, and has
/// neither EBCDIC nor the Western DOS pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Latin1,
    /// Any other set of `encoding_rs`.
    Other(&'static Encoding),
    Page(&'static CodePage),
}

impl Charset {
    pub const WINDOWS_1252: Self = Self::Other(WINDOWS_1252);

    /// The set with this name, in any of its common spellings.
    pub fn for_label(label: &str) -> Option<Self> {
        let label = label.trim().to_ascii_lowercase();
        let compact = label.replace(['-', '_', ' '], "");
        if matches!(compact.as_str(), "latin1" | "l1" | "iso88591") {
            return Some(Self::Latin1);
        }
        if let Some(page) = CodePage::for_label(&compact) {
            return Some(Self::Page(page));
        }
        let alias = match compact.as_str() {
            "utf8sig" | "utf8bom" => "utf-8",
            "utf16" | "utf16le" => "utf-16le",
            "utf16be" => "utf-16be",
            "latin9" => "iso-8859-15",
            "cp932" => "shift_jis",
            other => other,
        };
        let look_up = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
        look_up(&label).or_else(|| look_up(alias)).map(Self::from)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Latin1 => "ISO-8859-1",
            Self::Other(encoding) => encoding.name(),
            Self::Page(page) => page.name,
        }
    }

    pub fn is_single_byte(self) -> bool {
        match self {
            Self::Utf8 => false,
            Self::Latin1 | Self::Page(_) => true,
            Self::Other(encoding) => encoding.is_single_byte(),
        }
    }

    pub fn is_ebcdic(self) -> bool {
        matches!(self, Self::Page(page) if page.is_ebcdic)
    }

    pub fn is_utf16(self) -> bool {
        self == Self::Other(UTF_16LE) || self == Self::Other(UTF_16BE)
    }

    /// Returns the text, with U+FFFD for what is malformed, and whether anything was.
    pub fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        match self {
            Self::Utf8 => UTF_8.decode_without_bom_handling(bytes),
            Self::Latin1 => (encoding_rs::mem::decode_latin1(bytes), false),
            Self::Other(encoding) => encoding.decode_without_bom_handling(bytes),
            Self::Page(page) => {
                let table = page.table();
                (bytes.iter().map(|&byte| table[usize::from(byte)]).collect(), false)
            }
        }
    }

    /// Decodes a schema or table that a user has saved: by its byte order mark, or else as UTF-8.
    /// The names in such a file are ASCII, so malformed text does no harm.
    pub fn decode_file(bytes: &[u8]) -> Cow<'_, str> {
        UTF_8.decode(bytes).0
    }

    /// Returns the text in this set, or else the first character that the set lacks.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        match self {
            Self::Utf8 => Ok(text.as_bytes().into()),
            // `encoding_rs` does not encode UTF-16.
            Self::Other(encoding) if self.is_utf16() => {
                let to_bytes =
                    if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
                Ok(text.encode_utf16().flat_map(to_bytes).collect())
            }
            _ if text.is_ascii() && !self.is_ebcdic() => Ok(text.as_bytes().into()),
            Self::Latin1 if encoding_rs::mem::is_str_latin1(text) => {
                Ok(encoding_rs::mem::encode_latin1_lossy(text))
            }
            Self::Latin1 => encode_each(text, |character| character.try_into().ok()),
            Self::Page(page) => encode_each(text, |character| page.byte_of(character)),
            Self::Other(encoding) => encode_by_library(text, encoding),
        }
    }

    /// Writes the UTF-8 `text` to `out` in this set. A character that the set lacks is an error.
    #[inline]
    pub fn write_encoded(self, text: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let is_unchanged =
            self == Self::Utf8 || (text.is_ascii() && !self.is_utf16() && !self.is_ebcdic());
        if is_unchanged {
            return out.write_all(text);
        }
        let text = simdutf8::basic::from_utf8(text).map_err(io::Error::other)?;
        match self.encode(text) {
            Ok(bytes) => out.write_all(&bytes),
            Err(character) => Err(io::Error::other(MissingCharacter { charset: self, character })),
        }
    }

    /// Decodes `bytes` and adds them to `out` as part of a JSON string. Malformed bytes are added
    /// as U+FFFD, and make the result an error.
    pub fn write(self, bytes: &[u8], out: &mut JsonBuffer) -> Result<(), MalformedText> {
        // Short ISO 8859-1 values are common in EDIFACT, and need no allocation.
        let mut buffer = [0; 512];
        if self == Self::Latin1 && bytes.len() <= buffer.len() / 2 {
            let len = encoding_rs::mem::convert_latin1_to_utf8(bytes, &mut buffer);
            out.escaped(&buffer[..len]);
            return Ok(());
        }
        let (text, is_malformed) = self.decode(bytes);
        out.escaped(text.as_bytes());
        if is_malformed { Err(MalformedText) } else { Ok(()) }
    }

    /// How many bytes of this set were decoded to make the UTF-8 `text`.
    pub fn encoded_len(self, text: &[u8]) -> usize {
        // Each character has one byte that is no continuation byte.
        let count_characters = || text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
        match self {
            Self::Utf8 => text.len(),
            Self::Other(_) if self.is_utf16() => {
                let surrogate_pairs = text.iter().filter(|&&byte| byte & 0xF8 == 0xF0).count();
                2 * (count_characters() + surrogate_pairs)
            }
            Self::Other(encoding) if !encoding.is_single_byte() => text
                .utf8_chunks()
                .map(|chunk| encoding.encode(chunk.valid()).0.len() + chunk.invalid().len())
                .sum(),
            Self::Latin1 | Self::Other(_) | Self::Page(_) => count_characters(),
        }
    }
}

fn encode_each(text: &str, byte_of: impl Fn(char) -> Option<u8>) -> Result<Cow<'_, [u8]>, char> {
    text.chars().map(|character| byte_of(character).ok_or(character)).collect()
}

fn encode_by_library<'a>(
    text: &'a str,
    encoding: &'static Encoding,
) -> Result<Cow<'a, [u8]>, char> {
    let (bytes, _, lacks_any) = encoding.encode(text);
    if !lacks_any {
        return Ok(bytes);
    }
    // The library does not say which character it was.
    let lacks = |character: &char| encoding.encode(character.encode_utf8(&mut [0; 4])).2;
    Err(text.chars().find(lacks).unwrap_or_default())
}

impl From<&'static Encoding> for Charset {
    fn from(encoding: &'static Encoding) -> Self {
        if encoding == UTF_8 { Self::Utf8 } else { Self::Other(encoding) }
    }
}

impl Serialize for Charset {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Charset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let label = String::deserialize(deserializer)?;
        Self::for_label(&label)
            .ok_or_else(|| de::Error::custom(format!("`{label}` is no known encoding")))
    }
}
