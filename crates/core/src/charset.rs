//! Character sets.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{CodePage, JsonBuffer};

/// Bytes that are no text in their character set.
pub struct Malformed;

/// A character set. `encoding_rs` alone will not do: it takes ISO 8859-1 for Windows-1252.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Latin1,
    Other(&'static Encoding),
    Page(&'static CodePage),
}

impl Charset {
    /// How much input, from the first byte that is not ASCII, decides an undeclared character set.
    pub const EVIDENCE: usize = 16 << 10;
    pub const WINDOWS_1252: Self = Self::Other(WINDOWS_1252);

    /// The set with this name, in any of its usual spellings.
    pub fn for_label(label: &str) -> Option<Self> {
        let label = label.trim().to_ascii_lowercase();
        let bare = label.replace(['-', '_', ' '], "");
        if matches!(bare.as_str(), "latin1" | "l1" | "iso88591") {
            return Some(Self::Latin1);
        }
        if let Some(page) = CodePage::for_label(&bare) {
            return Some(Self::Page(page));
        }
        let known = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
        let alias = match bare.as_str() {
            "utf8sig" | "utf8bom" => "utf-8",
            "utf16" | "utf16le" => "utf-16le",
            "utf16be" => "utf-16be",
            "latin9" => "iso-8859-15",
            "cp932" => "shift_jis",
            other => other,
        };
        known(&label).or_else(|| known(alias)).map(Self::from)
    }

    /// The likeliest set of `sample`, which may end inside a character, and a warning if it is in doubt.
    pub fn guess(sample: &[u8]) -> (Self, Option<String>) {
        // One damaged character must not turn all the sound ones into two wrong ones each.
        let (sound, damaged) = utf8_evidence(sample);
        if sound >= damaged {
            return (Self::Utf8, None);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, false);
        let likeliest = Self::from(detector.guess(None, Utf8Detection::Deny));
        // A few signs such as £ or µ are letters in other sets, so only whole words can show one.
        let is_word = |run: &[u8]| run.iter().all(|byte| !byte.is_ascii());
        let in_word = |run: &&[u8]| {
            !run[1].is_ascii() && run[0].is_ascii_lowercase() && run[2].is_ascii_lowercase()
        };
        let shown =
            sample.windows(4).any(is_word) || sample.windows(3).filter(in_word).count() >= 4;
        let (chosen, rival) =
            if shown { (likeliest, Self::WINDOWS_1252) } else { (Self::WINDOWS_1252, likeliest) };
        let doubt = (chosen != rival).then(|| {
            format!(
                "the text is not UTF-8, and is read as {}; it could be {}",
                chosen.name(),
                rival.name()
            )
        });
        (chosen, doubt)
    }

    /// Whether `sample` is UTF-8 and more than ASCII. It may end inside a character.
    pub fn proves_utf8(sample: &[u8]) -> bool {
        let whole = match std::str::from_utf8(sample) {
            Ok(_) => sample,
            Err(error) if error.error_len().is_none() => &sample[..error.valid_up_to()],
            Err(_) => return false,
        };
        !whole.is_ascii()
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

    /// Whether the sample is EBCDIC, whose blank is ASCII's at sign and whose letters and digits
    /// lie beyond ASCII.
    pub fn seems_ebcdic(sample: &[u8]) -> bool {
        let sample = &sample[..sample.len().min(4096)];
        if simdutf8::basic::from_utf8(sample).is_ok() {
            return false;
        }
        let is_word = |run: &[char; 3]| run.iter().all(|c| c.is_ascii_alphanumeric() || *c == ' ');
        let words = |character: &dyn Fn(u8) -> char| {
            sample
                .windows(3)
                .filter(|run| is_word(&[run[0], run[1], run[2]].map(character)))
                .count()
        };
        words(&|byte| CodePage::us().table()[usize::from(byte)])
            > words(&char::from).max(sample.len() / 50)
    }

    pub fn is_utf16(self) -> bool {
        self == Self::Other(UTF_16LE) || self == Self::Other(UTF_16BE)
    }

    /// The text, with U+FFFD for what is malformed, and whether anything was.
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

    /// The text of a schema or table that a user has saved. Its names are ASCII.
    pub fn decode_file(bytes: &[u8]) -> Cow<'_, str> {
        UTF_8.decode(bytes).0
    }

    /// The text in this set, or else the first character that the set lacks.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        let bytes = |byte_of: &dyn Fn(char) -> Option<u8>| {
            text.chars().map(|character| byte_of(character).ok_or(character)).collect()
        };
        match self {
            Self::Utf8 => Ok(text.as_bytes().into()),
            Self::Other(set) if self.is_utf16() => {
                let order = if set == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
                Ok(text.encode_utf16().flat_map(order).collect())
            }
            _ if text.is_ascii() && !self.is_ebcdic() => Ok(text.as_bytes().into()),
            Self::Latin1 if encoding_rs::mem::is_str_latin1(text) => {
                Ok(encoding_rs::mem::encode_latin1_lossy(text))
            }
            Self::Latin1 => bytes(&|character| character.try_into().ok()),
            Self::Page(page) => bytes(&|character| page.byte_of(character)),
            Self::Other(set) => match set.encode(text) {
                (bytes, _, false) => Ok(bytes),
                _ => {
                    let lacks = |character: &char| set.encode(character.encode_utf8(&mut [0; 4])).2;
                    Err(text.chars().find(lacks).unwrap_or_default())
                }
            },
        }
    }

    /// Writes UTF-8 text in this set.
    #[inline]
    pub fn put(self, text: &[u8], out: &mut dyn std::io::Write) -> std::io::Result<()> {
        if self == Self::Utf8 || text.is_ascii() && !self.is_utf16() && !self.is_ebcdic() {
            return out.write_all(text);
        }
        let lacks =
            |character| std::io::Error::other(format!("{} has no `{character}`", self.name()));
        let text = simdutf8::basic::from_utf8(text).map_err(std::io::Error::other)?;
        out.write_all(&self.encode(text).map_err(lacks)?)
    }

    /// Adds `bytes` as part of a string. What is malformed becomes U+FFFD, and the result an error.
    pub fn write(self, bytes: &[u8], out: &mut JsonBuffer) -> Result<(), Malformed> {
        let mut buffer = [0; 512];
        let len = match self {
            Self::Latin1 if bytes.len() <= buffer.len() / 2 => {
                encoding_rs::mem::convert_latin1_to_utf8(bytes, &mut buffer)
            }
            _ => {
                let (text, malformed) = self.decode(bytes);
                out.escaped(text.as_bytes());
                return if malformed { Err(Malformed) } else { Ok(()) };
            }
        };
        out.escaped(&buffer[..len]);
        Ok(())
    }

    /// How many bytes of this set became the UTF-8 `text`.
    pub fn encoded_len(self, text: &[u8]) -> usize {
        let characters = || text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
        match self {
            Self::Utf8 => text.len(),
            _ if self.is_utf16() => {
                2 * (characters() + text.iter().filter(|&&byte| byte & 0xF8 == 0xF0).count())
            }
            Self::Other(encoding) if !encoding.is_single_byte() => text
                .utf8_chunks()
                .map(|chunk| encoding.encode(chunk.valid()).0.len() + chunk.invalid().len())
                .sum(),
            _ => characters(),
        }
    }
}

impl From<&'static Encoding> for Charset {
    fn from(encoding: &'static Encoding) -> Self {
        if encoding == UTF_8 { Self::Utf8 } else { Self::Other(encoding) }
    }
}

/// The numbers of sound and of malformed UTF-8 sequences beyond ASCII.
fn utf8_evidence(sample: &[u8]) -> (usize, usize) {
    sample.utf8_chunks().fold((0, 0), |(sound, damaged), chunk| {
        let leads = chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
        (sound + leads, damaged + usize::from(!chunk.invalid().is_empty()))
    })
}

impl serde::Serialize for Charset {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Charset {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let label = String::deserialize(deserializer)?;
        Self::for_label(&label)
            .ok_or_else(|| serde::de::Error::custom(format!("`{label}` is no known encoding")))
    }
}
