//! Character references and the five entities that need no declaration.

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::BytesRef;

use super::token::in_name;

/// The name that `text`, which follows an ampersand, starts with, if a semicolon ends it.
pub fn name(text: &[u8]) -> Option<&[u8]> {
    let len = text.iter().position(|&byte| !in_name(byte) && byte != b'#')?;
    (len > 0 && text[len] == b';').then(|| &text[..len])
}

pub fn character(name: &[u8]) -> Option<char> {
    let name = str::from_utf8(name).ok()?;
    match resolve_xml_entity(name) {
        Some(text) => text.chars().next(),
        None => BytesRef::new(name).resolve_char_ref().ok()?,
    }
}
