//! Guesses the character set of an input that declares none.
//!
//! `chardetng` names the likeliest legacy set, but it is made for web pages and needs running text.
//! In a short data file it reads the Windows-1252 `£5` as `Ł5`, `Ø 12` as `Ų 12` and `Hélène` as
//! `Hélčne`. A Western top-level domain as its hint mends those, but makes it misread Polish. So
//! its guess counts only where the sample has words that can show an alphabet.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use super::{Charset, CodePage};

/// So many bytes beyond ASCII in a row are a word in a script such as Cyrillic or Japanese.
const NON_LATIN_WORD_LEN: usize = 4;
/// So many accented letters inside words can show a Latin alphabet such as Polish.
const MIN_ACCENTED_LETTERS: usize = 4;
const EBCDIC_SAMPLE_LEN: usize = 4096;

impl Charset {
    /// How much input, from the first byte that is not ASCII, decides an undeclared character set.
    pub const SAMPLE_LEN: usize = 16 << 10;

    /// The likeliest set of `sample`, and a warning if that is in doubt. The sample may end inside
    /// a character.
    pub fn guess(sample: &[u8]) -> (Self, Option<String>) {
        if is_mostly_utf8(sample) {
            return (Self::Utf8, None);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, false);
        let detected = Self::from(detector.guess(None, Utf8Detection::Deny));
        if detected == Self::WINDOWS_1252 {
            let warning = "the text is not UTF-8, and is read as windows-1252, which gives odd signs; \
                it could be in a set of DOS or the Macintosh";
            return (detected, has_misplaced_signs(sample).then(|| warning.into()));
        }
        let (chosen, rival) = if shows_an_alphabet(sample) {
            (detected, Self::WINDOWS_1252)
        } else {
            (Self::WINDOWS_1252, detected)
        };
        let warning = format!(
            "the text is not UTF-8, and is read as {}; it could be {}",
            chosen.name(),
            rival.name()
        );
        (chosen, Some(warning))
    }

    /// Whether `sample` is UTF-8 and more than ASCII. It may end inside a character.
    pub fn proves_utf8(sample: &[u8]) -> bool {
        let valid = match str::from_utf8(sample) {
            Ok(_) => sample,
            Err(error) if error.error_len().is_none() => &sample[..error.valid_up_to()],
            Err(_) => return false,
        };
        !valid.is_ascii()
    }

    /// Whether the sample reads as more text in EBCDIC than in ASCII. EBCDIC's blank is ASCII's at
    /// sign, and its letters and digits lie beyond ASCII.
    pub fn seems_ebcdic(sample: &[u8]) -> bool {
        let sample = &sample[..sample.len().min(EBCDIC_SAMPLE_LEN)];
        if simdutf8::basic::from_utf8(sample).is_ok() {
            return false;
        }
        let table = CodePage::us().table();
        let as_ebcdic = count_text_triples(sample, |byte| table[usize::from(byte)]);
        let as_ascii = count_text_triples(sample, char::from);
        // Binary data has a few such triples by chance.
        as_ebcdic > as_ascii && as_ebcdic > sample.len() / 50
    }
}

/// Whether at least half of the sequences beyond ASCII are valid UTF-8. One damaged character must
/// not turn each of the valid ones into two wrong ones.
fn is_mostly_utf8(sample: &[u8]) -> bool {
    let mut valid = 0;
    let mut damaged = 0;
    for chunk in sample.utf8_chunks() {
        valid += chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
        if !chunk.invalid().is_empty() {
            damaged += 1;
        }
    }
    valid >= damaged
}

/// Whether the bytes beyond ASCII stand in words. Lone symbols such as £ or µ show no alphabet,
/// since the same bytes are letters in other sets.
fn shows_an_alphabet(sample: &[u8]) -> bool {
    let is_non_latin_word = |bytes: &[u8]| bytes.iter().all(|byte| !byte.is_ascii());
    if sample.windows(NON_LATIN_WORD_LEN).any(is_non_latin_word) {
        return true;
    }
    let accented_letters =
        sample.windows(3).filter(|bytes| matches!(bytes, [b'a'..=b'z', 0x80..=0xFF, b'a'..=b'z']));
    accented_letters.count() >= MIN_ACCENTED_LETTERS
}

/// Whether Windows-1252 would give a control character, or a sign such as `”` inside a word. The
/// sets of DOS and the Macintosh have their accented letters there.
fn has_misplaced_signs(sample: &[u8]) -> bool {
    const UNASSIGNED: [u8; 5] = [0x81, 0x8D, 0x8F, 0x90, 0x9D];
    // These are the ellipsis, apostrophes, dashes, the trade mark and small letters.
    const USUAL_IN_WORDS: [u8; 9] = [0x85, 0x91, 0x92, 0x96, 0x97, 0x99, 0x9A, 0x9C, 0x9E];
    let is_misplaced = |bytes: &[u8]| match *bytes {
        [before, sign @ 0x80..=0x9F, b'a'..=b'z'] => {
            before.is_ascii_alphabetic() && !USUAL_IN_WORDS.contains(&sign)
        }
        _ => false,
    };
    sample.iter().any(|byte| UNASSIGNED.contains(byte)) || sample.windows(3).any(is_misplaced)
}

/// Counts the places where three bytes in a row decode to ASCII letters, digits or blanks.
fn count_text_triples(sample: &[u8], decode: impl Fn(u8) -> char) -> usize {
    let is_text = |&byte: &u8| {
        let character = decode(byte);
        character.is_ascii_alphanumeric() || character == ' '
    };
    sample.windows(3).filter(|triple| triple.iter().all(is_text)).count()
}

#[cfg(test)]
mod tests {
    use encoding_rs::{WINDOWS_1250, WINDOWS_1252};

    use super::*;

    #[test]
    fn short_tables_are_read_in_their_own_set() {
        let polish = "id,name\n1,Michał Wałęsa\n2,Małgorzata Dąbrowska,Białystok\n3,Paweł Wiśniewski,Gdańsk\n";
        let cases = [
            (WINDOWS_1252, "sku,price\n1,£5\n"),
            (WINDOWS_1252, "sku,size\n1,Ø 12\n"),
            (WINDOWS_1252, "id,name\n1,Hélène\n"),
            (WINDOWS_1250, polish),
        ];
        for (encoding, text) in cases {
            let (guessed, _) = Charset::guess(&encoding.encode(text).0);
            assert_eq!(guessed, Charset::from(encoding), "{text}");
        }
    }
}
