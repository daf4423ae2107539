//! What the start of a text shows about its XML: whether it is any, its encoding, and its elements.
//!
//! A sample needs neither speed nor exact faults, so `quick_xml` reads it.

use std::iter;

use quick_xml::Reader;
use quick_xml::events::Event;

use super::names::local_name;
use super::token::is_name_byte;

const MAX_DECLARATION_LEN: usize = 500;

/// The events of a text that may end anywhere, up to the first that is malformed.
pub fn events(text: &[u8]) -> impl Iterator<Item = Event<'_>> {
    let mut reader = Reader::from_str(text.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    reader.config_mut().allow_dangling_amp = true;
    reader.config_mut().expand_empty_elements = true;
    iter::from_fn(move || reader.read_event().ok().filter(|event| *event != Event::Eof))
}

/// Whether `text` begins with a prolog, or with what can only be a start tag.
pub fn starts_document(text: &[u8]) -> bool {
    match text {
        [b'<', b'?' | b'!', ..] => true,
        [b'<', rest @ ..] => {
            let after = rest.iter().find(|&&byte| !is_name_byte(byte));
            rest.first().is_some_and(|&first| is_name_byte(first) && first >= b':')
                && after.is_some_and(|byte| b"> /\t\r\n".contains(byte))
        }
        _ => false,
    }
}

/// The encoding that the XML declaration names.
pub fn declared_encoding(text: &[u8]) -> Option<String> {
    let text = text.trim_ascii_start();
    if !text.starts_with(b"<?xml") {
        return None;
    }
    match events(&text[..text.len().min(MAX_DECLARATION_LEN)]).next()? {
        Event::Decl(declaration) => Some(declaration.encoding()?.ok()?.into()),
        _ => None,
    }
}

/// The local names of the elements, in order.
pub fn element_names(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    events(text).filter_map(|event| match event {
        Event::Start(tag) => Some(local_name(tag.name().0.as_bytes()).into()),
        _ => None,
    })
}
