//! Reads values as mainframes store them: in a code page, packed, binary or floating.

use std::io::Write;

use recordmill_core::{Charset, Code, CodePage};
use recordmill_settings::{Floats, Usage};
use thiserror::Error;

use super::field::{LayoutField, ValueType};
use crate::table::trim_padding;

const EBCDIC_BLANK: u8 = 0x40;

/// How many bytes of a field a message shows.
const MAX_SHOWN_BYTES: usize = 20;

/// Why a field's bytes are no value. The text goes on a sentence that names the field.
#[derive(Clone, Copy, Debug, Error)]
pub(super) enum StoredValueError {
    #[error("is cut short by the record's end")]
    CutShort,
    #[error("is no text")]
    NotText,
    #[error("is no UTF-16 text")]
    NotUtf16,
    #[error("is little-endian, and national text must be big-endian")]
    LittleEndian,
    #[error("is no packed number")]
    NotPacked,
}

impl StoredValueError {
    pub fn code(self) -> Code {
        match self {
            Self::CutShort => Code::FieldCutShort,
            Self::NotText | Self::NotUtf16 | Self::LittleEndian => Code::EncodingInvalid,
            Self::NotPacked => Code::FieldNumber,
        }
    }
}

/// Replaces `text` with the value as a person would write it, which is empty for a blank field.
/// `bytes` may be fewer than the field's width.
pub(super) fn read(
    field: &LayoutField,
    bytes: &[u8],
    charset: Charset,
    text: &mut Vec<u8>,
) -> Result<(), StoredValueError> {
    text.clear();
    let blank = if charset.is_ebcdic() { EBCDIC_BLANK } else { b' ' };
    let is_all = |filler: u8| bytes.iter().all(|&byte| byte == filler);
    let is_number = matches!(field.value_type, ValueType::Number(_));
    let is_cut_short = field.width.is_some_and(|width| bytes.len() < width);
    if is_cut_short && (is_number || field.usage != Usage::Display) {
        return if is_all(blank) { Ok(()) } else { Err(StoredValueError::CutShort) };
    }
    // The results of `write!` are dropped, since writing to a vector cannot fail.
    match field.usage {
        // A program that clears a whole group leaves blanks of one byte.
        Usage::Display if field.is_national && is_all(blank) => {}
        Usage::Display if field.is_national => {
            text.extend_from_slice(trim_padding(decode_national(bytes, charset)?.as_bytes()));
        }
        Usage::Display => {
            // A zoned sign is read in the US page, since each national page has other letters there.
            let is_zoned = is_number && charset.is_ebcdic();
            let charset = if is_zoned { Charset::Page(CodePage::us()) } else { charset };
            let (decoded, is_malformed) = charset.decode(bytes);
            if is_malformed {
                return Err(StoredValueError::NotText);
            }
            text.extend_from_slice(field.trim(decoded.as_bytes()));
        }
        Usage::Packed if is_all(blank) || is_all(0) => {}
        Usage::Packed => write_packed(bytes, text)?,
        Usage::Unsigned => _ = write!(text, "{}", big_endian(bytes, 0)),
        Usage::Binary => {
            let is_negative = bytes.first().is_some_and(|&first| first >= 0x80);
            let sign_extension = if is_negative { u128::MAX } else { 0 };
            _ = write!(text, "{}", big_endian(bytes, sign_extension) as i128);
        }
        Usage::Float => write_float(bytes, field.floats, text),
    }
    Ok(())
}

/// The bytes as COBOL writes them, such as `X'12C4'`.
pub(super) fn hex_literal(bytes: &[u8]) -> String {
    let shown = bytes.iter().take(MAX_SHOWN_BYTES);
    let digits: String = shown.map(|byte| format!("{byte:02X}")).collect();
    let ellipsis = if bytes.len() > MAX_SHOWN_BYTES { "…" } else { "" };
    format!("X'{digits}{ellipsis}'")
}

/// Decodes big-endian UTF-16. `charset` is that of the other fields.
fn decode_national(bytes: &[u8], charset: Charset) -> Result<String, StoredValueError> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    if !rest.is_empty() {
        return Err(StoredValueError::CutShort);
    }
    // ASCII in the other byte order would pass for Chinese. U+3000 is the blank of real Chinese.
    let is_swapped_ascii = |pair: &[u8; 2]| matches!(pair, [b' '..=b'~', 0]);
    let is_all_swapped =
        pairs.len() > 2 && pairs.iter().all(is_swapped_ascii) && !bytes.ends_with(b"\x30\0");
    if !charset.is_ebcdic() && (bytes.ends_with(b" \0") || is_all_swapped) {
        return Err(StoredValueError::LittleEndian);
    }
    let characters = char::decode_utf16(pairs.iter().map(|pair| u16::from_be_bytes(*pair)));
    characters.collect::<Result<_, _>>().map_err(|_| StoredValueError::NotUtf16)
}

/// A packed number has a digit in each half of a byte, and its sign in the last half.
fn write_packed(bytes: &[u8], text: &mut Vec<u8>) -> Result<(), StoredValueError> {
    let mut nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    match nibbles.next_back() {
        Some(0xB | 0xD) => text.push(b'-'),
        Some(0xA..) => {}
        _ => return Err(StoredValueError::NotPacked),
    }
    for digit in nibbles.skip_while(|&digit| digit == 0) {
        if digit > 9 {
            return Err(StoredValueError::NotPacked);
        }
        text.push(b'0' + digit);
    }
    // Zero has no digit so far, and must not keep a minus.
    if !text.last().is_some_and(u8::is_ascii_digit) {
        text.clear();
        text.push(b'0');
    }
    Ok(())
}

fn write_float(bytes: &[u8], form: Floats, text: &mut Vec<u8>) {
    let bits = big_endian(bytes, 0) as u64;
    _ = match (form, bytes.len()) {
        (Floats::Ieee, 4) => write!(text, "{:?}", f32::from_bits(bits as u32)),
        (Floats::Ieee, _) => write!(text, "{:?}", f64::from_bits(bits)),
        (Floats::Ibm, 4) => write!(text, "{:?}", ibm_float(bits << 32)),
        (Floats::Ibm, _) => write!(text, "{:?}", ibm_float(bits)),
    };
}

/// `sign_extension` fills the bits above those of `bytes`.
fn big_endian(bytes: &[u8], sign_extension: u128) -> u128 {
    bytes.iter().fold(sign_extension, |value, &byte| value << 8 | u128::from(byte))
}

/// IBM's hexadecimal float has a sign, a power of 16 in excess 64, and a fraction of 56 bits.
fn ibm_float(bits: u64) -> f64 {
    let power = (bits >> 56 & 0x7F) as i32 - 64;
    let fraction = bits & (u64::MAX >> 8);
    let magnitude = fraction as f64 * 2f64.powi(4 * power - 56);
    if bits >> 63 == 1 { -magnitude } else { magnitude }
}
