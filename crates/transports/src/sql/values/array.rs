//! Reads the items of a list, from JSON or from PostgreSQL's own spelling, which a query gives.

use recordmill_core::JsonKind;
use recordmill_core::decimal::DecimalMarks;
use serde_json::value::RawValue;

use super::CellValue;

pub struct ArrayItem {
    /// A nested list is of the kind `Array`, in the spelling of the list around it.
    pub kind: JsonKind,
    pub text: String,
}

impl ArrayItem {
    pub fn value(&self, marks: DecimalMarks) -> CellValue<'_> {
        CellValue { kind: self.kind, text: &self.text, marks }
    }
}

pub fn items(list: CellValue<'_>) -> Option<Vec<ArrayItem>> {
    let text = list.text.trim_ascii();
    if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        return items.into_iter().map(|item| json_item(item.get())).collect();
    }
    if list.kind == JsonKind::Object {
        return None;
    }
    let inner = text.strip_prefix('{')?.strip_suffix('}')?;
    if inner.trim_ascii().is_empty() {
        return Some(Vec::new());
    }
    split_literal(inner).into_iter().map(literal_item).collect()
}

fn json_item(json: &str) -> Option<ArrayItem> {
    let kind = match json.as_bytes().first()? {
        b'"' => {
            return Some(ArrayItem {
                kind: JsonKind::Text,
                text: serde_json::from_str(json).ok()?,
            });
        }
        b'[' => JsonKind::Array,
        b'{' => JsonKind::Object,
        b'n' => JsonKind::Null,
        b't' | b'f' => JsonKind::Bool,
        _ => JsonKind::Number,
    };
    Some(ArrayItem { kind, text: json.into() })
}

/// Splits at the commas that stand outside quotes and inner braces.
fn split_literal(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0_i64;
    let mut is_quoted = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b',' if depth == 0 => {
                parts.push(&text[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

fn literal_item(part: &str) -> Option<ArrayItem> {
    let part = part.trim_ascii();
    if part.starts_with('{') {
        return Some(ArrayItem { kind: JsonKind::Array, text: part.into() });
    }
    if part.eq_ignore_ascii_case("null") {
        return Some(ArrayItem { kind: JsonKind::Null, text: String::new() });
    }
    let content = match part.strip_prefix('"') {
        Some(quoted) => quoted.strip_suffix('"')?,
        None if part.is_empty() || part.contains(['{', '}']) => return None,
        None => part,
    };
    let mut text = String::new();
    let mut characters = content.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.push(characters.next()?),
            '"' => return None,
            _ => text.push(character),
        }
    }
    Some(ArrayItem { kind: JsonKind::Text, text })
}

/// Adds `item` to an array in PostgreSQL's spelling.
pub fn push_quoted(item: &str, literal: &mut String) {
    literal.push('"');
    for character in item.chars() {
        if matches!(character, '"' | '\\') {
            literal.push('\\');
        }
        literal.push(character);
    }
    literal.push('"');
}
