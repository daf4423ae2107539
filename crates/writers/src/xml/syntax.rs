//! XML's syntax: valid names, escaped text, namespace declarations and character references.

use std::io::{self, Write};

use recordmill_core::{Charset, PaddedSlice, quoted};

use crate::charset::check_charset;
use crate::error::Refusal;

/// Where text stands, which decides what must be escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TextPlace {
    Element,
    Attribute,
}

/// A namespace, as `xmlns` declares it.
#[derive(Clone)]
pub(super) struct Namespace {
    /// Empty for the default namespace.
    pub prefix: Vec<u8>,
    pub uri: Vec<u8>,
}

impl Namespace {
    /// Adds the declaring attribute, with a space before it.
    pub fn declare(&self, out: &mut Vec<u8>) -> Result<(), Refusal> {
        out.extend(b" xmlns");
        if !self.prefix.is_empty() {
            out.push(b':');
            push_local_name(&self.prefix, out);
        }
        push_attribute_value(self.uri[..].into(), out)
    }
}

/// Whether `name` is ASCII that is a valid name as it stands. Most keys are.
#[inline(always)]
pub(crate) fn is_simple_name(name: PaddedSlice<'_>) -> bool {
    // Of an identifier's characters, only the digits come before `A`.
    name.bytes().first().is_some_and(|&first| first >= b'A') && name.is_identifier()
}

/// Adds `name` as a valid name. A colon stays only after one of `declared_prefixes`.
#[inline(always)]
pub(super) fn push_qualified_name(name: &[u8], declared_prefixes: &[Vec<u8>], out: &mut Vec<u8>) {
    if is_simple_name(name.into()) {
        out.extend_from_slice(name);
        return;
    }
    if let Some(colon @ 1..) = name.iter().position(|&byte| byte == b':')
        && declared_prefixes.iter().any(|prefix| *prefix == name[..colon])
    {
        push_local_name(&name[..colon], out);
        out.push(b':');
        push_local_name(&name[colon + 1..], out);
    } else {
        push_local_name(name, out);
    }
}

/// Adds `name` as a valid name without a colon. What a name cannot hold becomes an underscore.
pub(crate) fn push_local_name(name: &[u8], out: &mut Vec<u8>) {
    if is_simple_name(name.into()) {
        out.extend_from_slice(name);
        return;
    }
    let name = String::from_utf8_lossy(name);
    if name.chars().next().is_none_or(is_allowed_after_start) {
        out.push(b'_');
    }
    for character in name.chars() {
        if is_name_letter(character) || is_allowed_after_start(character) {
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        } else {
            out.push(b'_');
        }
    }
}

/// Whether `character` is a letter that XML allows anywhere in a name.
fn is_name_letter(character: char) -> bool {
    character.is_alphabetic()
        && !"ªµº".contains(character)
        && matches!(character, 'A'..='\u{2FF}' | '\u{370}'..='\u{1FFF}' | '\u{3041}'..='\u{D7FF}')
}

/// Whether a name may hold `character`, but not begin with it.
fn is_allowed_after_start(character: char) -> bool {
    matches!(character, '0'..='9' | '-' | '.')
}

/// Adds an element that holds only text. Its name must be valid.
#[inline(always)]
pub(crate) fn push_text_element(
    name: PaddedSlice<'_>,
    text: PaddedSlice<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    out.push(b'<');
    name.copy_to(out);
    out.push(b'>');
    escape_text(text, out)?;
    out.extend_from_slice(b"</");
    name.copy_to(out);
    out.push(b'>');
    Ok(())
}

/// Adds `="value"` after an attribute's name.
#[inline(always)]
pub(super) fn push_attribute_value(
    value: PaddedSlice<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    out.extend_from_slice(b"=\"");
    escape(value, TextPlace::Attribute, out)?;
    out.push(b'"');
    Ok(())
}

/// Adds the text of an element. Refuses characters that XML cannot carry.
#[inline(always)]
pub fn escape_text(text: PaddedSlice<'_>, out: &mut Vec<u8>) -> Result<(), Refusal> {
    escape(text, TextPlace::Element, out)
}

#[inline(always)]
fn escape(text: PaddedSlice<'_>, place: TextPlace, out: &mut Vec<u8>) -> Result<(), Refusal> {
    // This finds control characters too. 0xEF begins U+FFFE and U+FFFF, which XML forbids.
    if text.has(*b"<>&\"\xEF") {
        return escape_each_byte(text.bytes(), place, out);
    }
    text.copy_to(out);
    Ok(())
}

fn escape_each_byte(text: &[u8], place: TextPlace, out: &mut Vec<u8>) -> Result<(), Refusal> {
    for (offset, byte) in text.iter().enumerate() {
        out.extend_from_slice(match (&text[offset..], place) {
            ([b'<', ..], _) => b"&lt;",
            ([b'>', ..], _) => b"&gt;",
            ([b'&', ..], _) => b"&amp;",
            ([b'\r', ..], _) => b"&#13;",
            ([b'"', ..], TextPlace::Attribute) => b"&quot;",
            ([b'\n', ..], TextPlace::Attribute) => b"&#10;",
            ([b'\t', ..], TextPlace::Attribute) => b"&#9;",
            ([0..=8 | 11 | 12 | 14..=31, ..] | [0xEF, 0xBF, 0xBE | 0xBF, ..], _) => {
                return Err(Refusal::value(format!(
                    "{} holds a control character that XML cannot carry",
                    quoted(text)
                )));
            }
            _ => std::slice::from_ref(byte),
        });
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MarkupPlace {
    Text,
    /// Inside a start or end tag, where no character reference may stand.
    Tag,
    /// Inside an attribute's value, which this quote ends.
    Value(char),
}

impl MarkupPlace {
    fn after(self, character: char) -> Self {
        match (self, character) {
            (Self::Text, '<') => Self::Tag,
            (Self::Tag, '>' | '!' | '?') => Self::Text,
            (Self::Tag, '"' | '\'') => Self::Value(character),
            (Self::Value(quote), _) if quote == character => Self::Tag,
            _ => self,
        }
    }
}

/// Writes UTF-8 markup in `charset`, with a character reference for each character that it lacks.
/// It fails if a name has such a character.
pub(crate) fn write_markup(charset: Charset, markup: &[u8], out: &mut dyn Write) -> io::Result<()> {
    if check_charset(charset, markup).is_ok() {
        return charset.write_encoded(markup, out);
    }
    let mut encodable = String::new();
    let mut place = MarkupPlace::Text;
    for character in String::from_utf8_lossy(markup).chars() {
        place = place.after(character);
        if charset.encode(&character.to_string()).is_ok() {
            encodable.push(character);
        } else if place == MarkupPlace::Tag {
            let message = format!(
                "an XML name has \"{character}\", which {} lacks; rename it, or write UTF-8",
                charset.name()
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        } else {
            encodable.push_str(&format!("&#{};", u32::from(character)));
        }
    }
    charset.write_encoded(encodable.as_bytes(), out)
}

/// The XML declaration, with a line end.
pub fn declaration(charset: Charset) -> String {
    format!("<?xml version=\"1.0\" encoding=\"{}\"?>\n", charset.name())
}
