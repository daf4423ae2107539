//! Character references and the five entities that need no declaration.

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::BytesRef;

use super::token::is_name_byte;

/// The name that `text`, which follows an ampersand, starts with, if a semicolon ends it.
pub fn name(text: &[u8]) -> Option<&[u8]> {
    let len = text.iter().position(|&byte| !is_name_byte(byte) && byte != b'#')?;
    (len > 0 && text[len] == b';').then(|| &text[..len])
}

/// The character that a reference of this name stands for, unless the document must declare it.
pub fn character(name: &[u8]) -> Option<char> {
    let name = str::from_utf8(name).ok()?;
    match resolve_xml_entity(name) {
        Some(text) => text.chars().next(),
        None => BytesRef::new(name).resolve_char_ref().ok()?,
    }
}
