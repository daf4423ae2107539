//! Finds which of EDIFACT's character sets can carry a text, so that UNB01 can name one that does.
//!
//! A set is known here by the last letter of its syntax identifier, such as `C` for UNOC.

use std::collections::BTreeMap;

use encoding_rs::Encoding;
use recordmill_definitions::edi::DeclaredCharset;

/// The cache of characters is emptied when it has more than this.
const MAX_CACHED_CHARACTERS: usize = 10_000;

/// A choice of character sets, with one bit for each letter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CharsetMask(u32);

impl CharsetMask {
    pub const ALL: Self = Self(u32::MAX);

    fn bit(letter: u8) -> u32 {
        1 << (letter & 31)
    }

    pub fn contains(self, letter: u8) -> bool {
        self.0 & Self::bit(letter) != 0
    }

    fn remove(&mut self, letter: u8) {
        self.0 &= !Self::bit(letter);
    }

    /// Keeps only the sets that `other` has too.
    pub fn intersect(&mut self, other: Self) {
        self.0 &= other.0;
    }

    /// The declared set if it fits, else the first of UNOC to UNOF that does, else UNOW (UTF-8).
    pub fn choose(self, declared: u8) -> u8 {
        let candidates = [declared, b'C', b'D', b'E', b'F'];
        candidates.into_iter().find(|&letter| self.contains(letter)).unwrap_or(b'W')
    }

    pub fn to_frame(self) -> [u8; 4] {
        self.0.to_le_bytes()
    }

    pub fn from_frame(frame: &[u8]) -> Self {
        Self(frame.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes)))
    }

    /// The sets that have a character outside ASCII.
    fn of_character(character: char) -> Self {
        let mut mask = Self::bit(b'W') | Self::bit(b'Y');
        for letter in b'C'..=b'L' {
            let declared = DeclaredCharset::by_identifier(&[b'U', b'N', b'O', letter]);
            // Below 0xA0, the sets that stand in for ISO 8859 have letters where it has controls.
            if let DeclaredCharset::Set(charset) = declared
                && charset.encode(&character.to_string()).is_ok_and(|bytes| bytes[0] >= 0xA0)
            {
                mask |= Self::bit(letter);
            }
        }
        Self(mask)
    }
}

/// Which ASCII characters UNOA and UNOB are taken to have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AsciiRepertoire {
    /// Those that the standard lists.
    Strict,
    /// All, as most senders assume.
    Lenient,
}

/// Works out masks for texts, and remembers those of single characters.
#[derive(Default)]
pub(super) struct CharsetFinder {
    cache: BTreeMap<char, CharsetMask>,
}

impl CharsetFinder {
    /// The sets that can carry `text`. Placeholders and other bytes that are no UTF-8 are skipped.
    pub fn fitting_sets(&mut self, text: &[u8], repertoire: AsciiRepertoire) -> CharsetMask {
        let mut mask = CharsetMask::ALL;
        if repertoire == AsciiRepertoire::Strict {
            if text.iter().any(|byte| b"#$@[\\]^_`{|}~".contains(byte)) {
                mask.remove(b'A');
                mask.remove(b'B');
            } else if text.iter().any(u8::is_ascii_lowercase) {
                mask.remove(b'A');
            }
        }
        let mut rest = text;
        loop {
            rest = &rest[Encoding::ascii_valid_up_to(rest)..];
            if rest.is_empty() {
                return mask;
            }
            let Some(character) = first_character(rest) else {
                rest = &rest[1..];
                continue;
            };
            mask.intersect(self.sets_with(character));
            rest = &rest[character.len_utf8()..];
        }
    }

    fn sets_with(&mut self, character: char) -> CharsetMask {
        if self.cache.len() > MAX_CACHED_CHARACTERS {
            self.cache.clear();
        }
        *self.cache.entry(character).or_insert_with(|| CharsetMask::of_character(character))
    }
}

fn first_character(text: &[u8]) -> Option<char> {
    let start = &text[..text.len().min(4)];
    start.utf8_chunks().next()?.valid().chars().next()
}
