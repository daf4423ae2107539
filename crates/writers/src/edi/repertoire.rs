//! Which of EDIFACT's character sets can carry a text. A mask has a bit for each last letter of UNO….

use std::collections::BTreeMap;

use recordmill_definitions::edi::DeclaredCharset;

pub const ALL: u32 = u32::MAX;

pub fn bit(letter: u8) -> u32 {
    1 << (letter & 31)
}

/// The declared set if it fits, else the first that does.
pub fn raised(letter: u8, mask: u32) -> u8 {
    [letter].into_iter().chain(*b"CDEF").find(|&letter| mask & bit(letter) != 0).unwrap_or(b'W')
}

#[derive(Default)]
pub struct Repertoires(BTreeMap<char, u32>);

impl Repertoires {
    /// Unless `is_exact`, UNOA and UNOB take all of ASCII, as most senders do.
    pub fn mask(&mut self, text: &[u8], is_exact: bool) -> u32 {
        let mut mask = ALL;
        if is_exact {
            let is_beyond = |byte: &u8| b"#$@[\\]^_`{|}~".contains(byte);
            mask &= if text.iter().any(is_beyond) {
                !(bit(b'A') | bit(b'B'))
            } else if text.iter().any(u8::is_ascii_lowercase) {
                !bit(b'A')
            } else {
                ALL
            };
        }
        let mut rest = text;
        while let Some(at) =
            Some(encoding_rs::Encoding::ascii_valid_up_to(rest)).filter(|&at| at < rest.len())
        {
            let character = rest[at..rest.len().min(at + 4)]
                .utf8_chunks()
                .next()
                .and_then(|chunk| chunk.valid().chars().next());
            if self.0.len() > 10_000 {
                self.0.clear();
            }
            mask &= character.map_or(ALL, |character| {
                *self.0.entry(character).or_insert_with(|| mask_of(character))
            });
            rest = &rest[at + character.map_or(1, char::len_utf8)..];
        }
        mask
    }
}

fn mask_of(character: char) -> u32 {
    let fits = |&letter: &u8| match DeclaredCharset::by_identifier(&[b'U', b'N', b'O', letter]) {
        // Where ISO 8859 has control characters, the sets that stand in for it have letters.
        DeclaredCharset::Set(charset) => {
            charset.encode(&character.to_string()).is_ok_and(|bytes| bytes[0] >= 0xA0)
        }
        _ => false,
    };
    (b'C'..=b'L').filter(fits).chain(*b"WY").map(bit).sum()
}
