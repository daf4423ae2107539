//! Undoes the editing of a number that was made for print, such as `$1,234.50CR`.

use thiserror::Error;

/// Where a number's picture has its separators.
#[derive(Clone, Copy)]
pub struct Editing {
    pub decimal_mark: u8,
    /// The thousands separator.
    pub separator: u8,
    /// Bit n is set if a separator stands before the last n digits of the whole part.
    pub separator_places: u128,
    /// How many digits stand after a V, and so are printed without a decimal mark.
    pub implied_scale: usize,
    /// Whether its separators do not group an amount, as in the date `99.99.9999`.
    pub is_text: bool,
}

/// The text goes on a sentence that names the value and its field.
#[derive(Debug, Error)]
pub(super) enum EditingError {
    #[error("has a separator where its PICTURE has none; check the decimal mark")]
    MisplacedSeparator,
    #[error("has a separator after its decimal mark; check which of the two is the mark")]
    SeparatorInFraction,
    #[error("has blanks in place of its last digits, so its decimal places are in doubt")]
    LeftAligned,
}

impl Editing {
    /// Leaves a plain number in `text`.
    pub(super) fn undo(&self, text: &mut Vec<u8>) -> Result<(), EditingError> {
        if text.iter().all(u8::is_ascii_digit) {
            return Ok(());
        }
        let trailing_signs: [&[u8]; 3] = [b"CR", b"DB", b"-"];
        if let Some(sign) = trailing_signs.iter().find(|sign| text.ends_with(sign)) {
            text.truncate(text.len() - sign.len());
            text.insert(0, b'-');
        }
        let mark = text.iter().position(|&byte| byte == self.decimal_mark);
        let (whole, fraction) = text.split_at(mark.unwrap_or(text.len()));
        self.check_separators(whole)?;
        if fraction.contains(&self.separator) {
            return Err(EditingError::SeparatorInFraction);
        }
        // Under a picture of asterisks, zero has no digit.
        if mark.is_some() && text.iter().all(|byte| b"*$.,".contains(byte)) {
            for byte in text.iter_mut().filter(|byte| **byte == b'*') {
                *byte = b'0';
            }
        }
        if text.iter().any(u8::is_ascii_digit) {
            text.retain(|&byte| byte != self.separator && !b"$*".contains(&byte));
        }
        Ok(())
    }

    fn check_separators(&self, whole: &[u8]) -> Result<(), EditingError> {
        let mut digits = 0;
        for &byte in whole.iter().rev() {
            if byte.is_ascii_digit() {
                digits += 1;
            } else if byte == self.separator
                && self.separator_places.checked_shr(digits).unwrap_or(0) & 1 == 0
            {
                return Err(EditingError::MisplacedSeparator);
            }
        }
        Ok(())
    }
}
