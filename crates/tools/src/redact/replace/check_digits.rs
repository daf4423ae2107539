//! The check digits of common numbers, which are told by their length alone.

use recordmill_definitions::layout::check_digit;

/// A shorter number may be the only one with a right check digit, and so have no replacement.
const MIN_DIGITS: usize = 6;
/// An NPI is checked as a card number that begins with this.
const NPI_PREFIX: &[u8] = b"80840";

/// Whether the text is a right routing number, NPI, GS1 number, card number or IBAN.
pub fn has_right_check_digit(text: &[u8]) -> bool {
    if !text.iter().all(u8::is_ascii_digit) {
        return is_iban(text);
    }
    let significant = text.iter().skip_while(|&&digit| digit == b'0').count();
    let Some((last, body)) = text.split_last().filter(|_| significant >= MIN_DIGITS) else {
        return false;
    };
    match text.len() {
        9 => check_digit(body, &[3, 7, 1]) == last - b'0',
        10 => passes_luhn(NPI_PREFIX.iter().chain(text)),
        8 | 12 | 14 | 18 => check_digit(body, &[3, 1]) == last - b'0',
        13 => check_digit(body, &[1, 3]) == last - b'0',
        15 | 16 => passes_luhn(text.iter()),
        _ => false,
    }
}

fn passes_luhn<'a>(digits: impl DoubleEndedIterator<Item = &'a u8>) -> bool {
    let mut sum = 0;
    for (digit, weight) in digits.rev().zip([1, 2].into_iter().cycle()) {
        let product = u32::from(digit - b'0') * weight;
        sum += product / 10 + product % 10;
    }
    sum.is_multiple_of(10)
}

pub fn is_iban(text: &[u8]) -> bool {
    let [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', account @ ..] = text else {
        return false;
    };
    if !(11..=38).contains(&account.len()) {
        return false;
    }
    let mut remainder = 0;
    for &byte in account.iter().chain(&text[..4]).filter(|&&byte| byte != b' ') {
        let Some(value) = char::from(byte).to_digit(36) else { return false };
        remainder = (remainder * if value < 10 { 10 } else { 100 } + value) % 97;
    }
    remainder == 1
}
