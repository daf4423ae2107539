//! Tells a code, or the name of a column, key or element, from data that stands in its place.

/// Words of which the names of columns and keys are often made.
const COMMON_WORDS: &str = include_str!("common_words.txt");
const MAX_NAME_LEN: usize = 80;
/// `NM103` is a name, but a year, a ZIP code or a member's number is data.
const MAX_DIGITS_IN_ROW: usize = 3;
/// `SV101_2` is a name, but a number that is written in groups is data.
const MAX_DIGITS_IN_NAME: usize = 6;
/// A code or a segment's name may end in a version, as `005010X222` and `E2P0001001` do.
const MAX_DIGITS_IN_CODE: usize = 7;

fn longest_number(text: &[u8]) -> usize {
    text.split(|byte| !byte.is_ascii_digit()).map(<[u8]>::len).max().unwrap_or(0)
}

/// Whether the text has the form of a code. A name such as `Lee` has not.
pub fn may_be_code(text: &[u8]) -> bool {
    let has_both_cases =
        text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase);
    let is_plain = text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_/.-".contains(byte));
    !text.is_empty() && is_plain && !has_both_cases && longest_number(text) <= MAX_DIGITS_IN_CODE
}

/// Whether nothing in the text shows that it is data.
pub fn may_be_name(text: &[u8]) -> bool {
    let has_letter = text.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let is_mail_address = text.iter().skip(1).any(|&byte| byte == b'@');
    text.len() <= MAX_NAME_LEN
        && has_letter
        && longest_number(text) <= MAX_DIGITS_IN_ROW
        && text.iter().filter(|byte| byte.is_ascii_digit()).count() <= MAX_DIGITS_IN_NAME
        && !is_mail_address
}

/// Whether a key is a name. One of several words may be a person's, and needs common words.
pub fn is_key_name(text: &[u8]) -> bool {
    let is_mostly_common =
        |words: Vec<String>| 2 * words.iter().filter(|word| is_common(word)).count() > words.len();
    let is_phrase = text.iter().any(|byte| b" ,;".contains(byte));
    may_be_name(text) && !may_be_identifier(text) && (!is_phrase || is_mostly_common(words(text)))
}

/// Whether the text has the form of a member's number, a date such as `01MAY43`, or a diagnosis.
fn may_be_identifier(text: &[u8]) -> bool {
    let numbers = text.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let max_numbers = if text.first().is_some_and(u8::is_ascii_digit) { 1 } else { 2 };
    let is_diagnosis = matches!(
        text,
        [b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9'] | [b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', b'.', ..]
    );
    is_diagnosis || numbers.count() > max_numbers
}

/// Whether all words of the text are usual in a column's name.
pub fn is_common_name(text: &[u8]) -> bool {
    may_be_name(text) && words(text).iter().all(|word| is_common(word))
}

fn is_common(word: &str) -> bool {
    COMMON_WORDS.split_whitespace().any(|common| common == word)
}

/// The words of `ship_to`, `Ship To` or `shipTo`, in small letters.
fn words(text: &[u8]) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_small = false;
    for character in String::from_utf8_lossy(text).chars() {
        if !character.is_alphabetic() || follows_small && character.is_uppercase() {
            spaced.push(' ');
        }
        if character.is_alphabetic() {
            spaced.extend(character.to_lowercase());
        }
        follows_small = character.is_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}
