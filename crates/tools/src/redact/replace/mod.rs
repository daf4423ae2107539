//! Replaces a value by another of the same length and form.
//!
//! Letters and digits change, and blanks and signs stay. The replacement is the next text in the
//! [cipher's](cipher) order that has the same [`ValueForm`].

mod alphabets;
mod check_digits;
mod cipher;
mod dates;
pub mod escapes;

use foldhash::HashMap;
use recordmill_core::{Charset, Span, span_within};
use recordmill_definitions::table::trim_padding;

use self::alphabets::{Alphabet, Alphabets, Symbol};
use self::cipher::{Cipher, Digit, increment};
use self::dates::{DateReadings, moment_parts};

/// The rarest forms are met about once in a few thousand tries.
const MAX_TRIES_FOR_FORM: usize = 100_000;
const MAX_TRIES_FOR_TEST: usize = 2_000;
/// How many values the cache holds, and how long each may be. Dates are slow without a cache.
const MAX_CACHED: usize = 50_000;
const MAX_CACHED_LEN: usize = 20;
const MIN_FILLER_LEN: usize = 6;

/// What a value and its replacement have in common, besides the kind of each character.
#[derive(PartialEq, Eq)]
struct ValueForm {
    /// The zeros before the first other digit or letter, unless they belong to a written date.
    leading_zeros: Span,
    /// Whether all its digits are zeros, and it has no letter.
    is_zero: bool,
    /// Whether it is a long row of nines, with which bank files fill their last block.
    is_filler: bool,
    readings: DateReadings,
    is_moment: bool,
    has_right_check_digit: bool,
}

impl ValueForm {
    fn of(text: &[u8]) -> Self {
        let readings = DateReadings::of(text);
        let is_moment = moment_parts(text).is_some();
        let is_sign = |byte: &&u8| byte.is_ascii_punctuation() || **byte == b' ';
        let start = text.iter().take_while(is_sign).count();
        let is_written_moment = is_moment && !text.iter().all(u8::is_ascii_digit);
        let zeros =
            text[start..].iter().take_while(|&&byte| byte == b'0' && !is_written_moment).count();
        Self {
            leading_zeros: start..start + zeros,
            is_zero: text.iter().all(|byte| *byte == b'0' || is_sign(&byte)),
            is_filler: text.len() >= MIN_FILLER_LEN && text.iter().all(|&byte| byte == b'9'),
            readings,
            is_moment,
            has_right_check_digit: !is_moment && check_digits::has_right_check_digit(text),
        }
    }

    /// Whether the byte at `at` of `text`, which has this form, must stay.
    fn fixes(&self, text: &[u8], at: usize) -> bool {
        let is_country = at < 2 && self.has_right_check_digit && check_digits::is_iban(text);
        let is_in_month_name = self.is_moment && text[at].is_ascii_alphabetic();
        let is_century =
            self.readings.century.as_ref().is_some_and(|century| century.contains(&at));
        self.leading_zeros.contains(&at) || is_century || is_in_month_name || is_country
    }
}

pub struct Replacer {
    cipher: Cipher,
    alphabets: Alphabets,
    cache: HashMap<Vec<u8>, Vec<u8>>,
    draws: u64,
}

impl Replacer {
    /// `charset` is that of the file. Texts are UTF-8, or else in that set.
    pub fn new(charset: Charset) -> Result<Self, getrandom::Error> {
        let cipher = Cipher::with_random_key()?;
        let alphabets = Alphabets::new(charset, &cipher);
        Ok(Self { cipher, alphabets, cache: HashMap::default(), draws: 0 })
    }

    /// A new random number with each call.
    pub fn random(&mut self) -> u64 {
        self.draws += 1;
        self.cipher.hash(u64::MAX, self.draws)
    }

    pub fn replace(&mut self, padded: &mut [u8]) {
        let Some(span) = span_within(padded, trim_padding(padded)) else { return };
        let text = &mut padded[span];
        match moment_parts(text) {
            Some(parts) => {
                for part in parts {
                    self.replace_cached(&mut text[part]);
                }
            }
            None => self.replace_cached(text),
        }
    }

    /// Tries one replacement after another until one `fits`, and returns whether one did. If none
    /// does, the text gets the first.
    pub fn replace_until(&mut self, text: &mut [u8], mut fits: impl FnMut(&[u8]) -> bool) -> bool {
        let original = text.to_vec();
        for _ in 0..MAX_TRIES_FOR_TEST {
            self.replace(text);
            if *text == original {
                break;
            }
            if fits(text) {
                return true;
            }
        }
        text.copy_from_slice(&original);
        self.replace(text);
        false
    }

    /// Replaces each word by itself. That is for text in which it is not known where values end.
    pub fn replace_words(&mut self, text: &mut [u8]) {
        // A date's signs stand inside a word, but never at its end.
        let is_in_word =
            |byte: u8| byte > b' ' && !byte.is_ascii_punctuation() || b"./-".contains(&byte);
        for phrase in text.split_mut(|&byte| !is_in_word(byte) && !is_binary(byte)) {
            if moment_parts(phrase).is_some() {
                self.replace(phrase);
            } else {
                for word in phrase.split_mut(u8::is_ascii_punctuation) {
                    self.replace(word);
                }
            }
        }
    }

    fn replace_cached(&mut self, text: &mut [u8]) {
        if let Some(known) = self.cache.get(&*text) {
            return text.copy_from_slice(known);
        }
        let original = text.to_vec();
        self.replace_by_form(text);
        if text.len() <= MAX_CACHED_LEN {
            if self.cache.len() >= MAX_CACHED {
                self.cache.clear();
            }
            self.cache.insert(original, text.to_vec());
        }
    }

    fn replace_by_form(&mut self, text: &mut [u8]) {
        let form = ValueForm::of(text);
        let mut places: Vec<(usize, Alphabet)> = Vec::with_capacity(text.len());
        let mut digits = Vec::with_capacity(text.len());
        for (at, symbol) in symbols(text).filter(|&(at, _)| !form.fixes(text, at)) {
            if let Some((alphabet, index)) = self.alphabets.find(symbol, &self.cipher) {
                digits.push(Digit { value: index, base: alphabet.len() as u32 });
                places.push((at, alphabet));
            }
        }
        if form.is_zero || form.is_filler || digits.is_empty() {
            return;
        }

        let original = text.to_vec();
        let mut first_candidate = None;
        let mut position = digits.clone();
        self.cipher.encrypt(&mut position);
        for _ in 0..MAX_TRIES_FOR_FORM {
            increment(&mut position);
            digits.copy_from_slice(&position);
            self.cipher.decrypt(&mut digits);
            for ((at, alphabet), digit) in places.iter().zip(&digits) {
                alphabet[digit.value as usize].write(&mut text[*at..]);
            }
            if *text == original {
                break;
            }
            if ValueForm::of(text) == form {
                return;
            }
            first_candidate.get_or_insert_with(|| text.to_vec());
        }
        // It is better to lose the form than to keep the value.
        text.copy_from_slice(&first_candidate.unwrap_or(original));
    }
}

/// Each symbol with its offset. In text that is no UTF-8, what happens to look like it counts too.
fn symbols(text: &[u8]) -> impl Iterator<Item = (usize, Symbol)> {
    let all = text.utf8_chunks().flat_map(|chunk| {
        let bytes = chunk.invalid().iter().map(|&byte| Symbol::Byte(byte));
        chunk.valid().chars().map(Symbol::Character).chain(bytes)
    });
    let mut end = 0;
    all.map(move |symbol| {
        let start = end;
        end += symbol.len();
        (start, symbol)
    })
}

/// Whether the bytes have a NUL, or another control character that no text has.
pub fn has_binary_bytes(bytes: &[u8]) -> bool {
    bytes.iter().any(|&byte| byte == 0 || is_binary(byte))
}

/// Whether the byte is a control character that has no use in any text.
fn is_binary(byte: u8) -> bool {
    matches!(byte, 1..=8 | 0x0E..=0x19)
}
