//! Values as mainframes store them: in a code page, packed, or binary.

use std::io::Write;

use recordmill_core::{Charset, Code, CodePage};
use recordmill_settings::{Floats, Usage};

use super::field::{LayoutField, ValueType};
use crate::table::trim_padding;

/// Replaces `text` with the value as a person would write it, which is empty for a blank field.
/// `bytes` may be fewer than the field's width.
pub fn read(
    field: &LayoutField,
    bytes: &[u8],
    charset: Charset,
    text: &mut Vec<u8>,
) -> Result<(), (Code, &'static str)> {
    text.clear();
    let blank = if charset.is_ebcdic() { 0x40 } else { b' ' };
    let is_unset = |filler: u8| bytes.iter().all(|&byte| byte == filler);
    let is_number = matches!(field.value_type, ValueType::Number(_));
    if Some(bytes.len()) < field.width && (is_number || field.usage != Usage::Display) {
        let cut = (Code::FieldCutShort, "is cut short by the record's end");
        return if is_unset(blank) { Ok(()) } else { Err(cut) };
    }
    // Writing to a vector cannot fail.
    let _ = match field.usage {
        // A program that clears a whole group leaves blanks of one byte.
        Usage::Display if field.is_national && is_unset(blank) => Ok(()),
        Usage::Display if field.is_national => {
            text.write_all(trim_padding(national(bytes, charset)?.as_bytes()))
        }
        Usage::Display => {
            // The letters of a zoned sign are other ones in each national page.
            let is_zoned = is_number && charset.is_ebcdic();
            let charset = if is_zoned { Charset::Page(CodePage::us()) } else { charset };
            let (decoded, malformed) = charset.decode(bytes);
            if malformed {
                return Err((Code::EncodingInvalid, "is no text"));
            }
            text.write_all(trim_padding(decoded.as_bytes()))
        }
        Usage::Packed if is_unset(blank) || is_unset(0) => Ok(()),
        Usage::Packed => {
            return packed(bytes, text).ok_or((Code::FieldNumber, "is no packed number"));
        }
        Usage::Unsigned => write!(text, "{}", big_endian(bytes, 0)),
        Usage::Binary => {
            let negative = bytes.first().is_some_and(|&first| first >= 0x80);
            write!(text, "{}", big_endian(bytes, if negative { u128::MAX } else { 0 }) as i128)
        }
        Usage::Float => match (field.floats, bytes.len(), big_endian(bytes, 0) as u64) {
            (Floats::Ieee, 4, bits) => write!(text, "{:?}", f32::from_bits(bits as u32)),
            (Floats::Ieee, _, bits) => write!(text, "{:?}", f64::from_bits(bits)),
            (Floats::Ibm, 4, bits) => write!(text, "{:?}", hexadecimal(bits << 32)),
            (Floats::Ibm, _, bits) => write!(text, "{:?}", hexadecimal(bits)),
        },
    };
    Ok(())
}

pub fn in_hexadecimal(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().take(20).map(|byte| format!("{byte:02X}")).collect();
    format!("X'{digits}{}'", if bytes.len() > 20 { "…" } else { "" })
}

/// Decodes big-endian UTF-16. `charset` is that of the other fields.
fn national(bytes: &[u8], charset: Charset) -> Result<String, (Code, &'static str)> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    if !rest.is_empty() {
        return Err((Code::FieldCutShort, "is cut short by the record's end"));
    }
    // ASCII in the other byte order would pass for Chinese. U+3000 is the blank of real Chinese.
    let is_swapped = |pair: &[u8; 2]| matches!(pair, [b' '..=b'~', 0]);
    let is_all_swapped =
        pairs.len() > 2 && pairs.iter().all(is_swapped) && !bytes.ends_with(b"\x30\0");
    if !charset.is_ebcdic() && (bytes.ends_with(b" \0") || is_all_swapped) {
        return Err((
            Code::EncodingInvalid,
            "is little-endian, and national text must be big-endian",
        ));
    }
    let text = char::decode_utf16(pairs.iter().map(|pair| u16::from_be_bytes(*pair)));
    text.collect::<Result<_, _>>().map_err(|_| (Code::EncodingInvalid, "is no UTF-16 text"))
}

fn packed(bytes: &[u8], text: &mut Vec<u8>) -> Option<()> {
    let mut halves = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    match halves.next_back()? {
        0xB | 0xD => text.push(b'-'),
        0xA.. => {}
        _ => return None,
    }
    for half in halves.skip_while(|&half| half == 0) {
        text.push((half < 10).then_some(b'0' + half)?);
    }
    if !text.last().is_some_and(u8::is_ascii_digit) {
        *text = b"0".into();
    }
    Some(())
}

fn big_endian(bytes: &[u8], extension: u128) -> u128 {
    bytes.iter().fold(extension, |value, &byte| value << 8 | u128::from(byte))
}

/// A sign, a power of 16 in excess 64, and a fraction of 56 bits.
fn hexadecimal(bits: u64) -> f64 {
    let (power, fraction) = ((bits >> 56 & 0x7F) as i32 - 64, bits & (u64::MAX >> 8));
    let magnitude = fraction as f64 * 2f64.powi(4 * power - 56);
    if bits >> 63 == 1 { -magnitude } else { magnitude }
}
