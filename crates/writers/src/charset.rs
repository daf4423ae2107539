//! Checks text against the output's character set, while its value can still be refused.

use recordmill_core::Charset;

use crate::error::Refusal;

/// Refuses UTF-8 text that `charset` cannot carry.
pub(crate) fn check_charset(charset: Charset, text: &[u8]) -> Result<(), Refusal> {
    if charset == Charset::Utf8 || (text.is_ascii() && !charset.is_ebcdic()) {
        return Ok(());
    }
    check_each_character(charset, text)
}

/// Does what [`check_charset`] does, without assuming that a set has all of ASCII.
pub(crate) fn check_each_character(charset: Charset, text: &[u8]) -> Result<(), Refusal> {
    match charset.encode(&String::from_utf8_lossy(text)) {
        Ok(_) => Ok(()),
        Err(missing) => Err(Refusal::value(format!("{} has no `{missing}`", charset.name()))),
    }
}

/// The number of characters in UTF-8 text. It counts all bytes but continuation bytes.
#[inline]
pub(crate) fn count_characters(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}
