//! Finds a field's first value in a record, and reads no further than that.
//!
//! The record may be larger than memory, so it is walked by a serde visitor that keeps nothing but
//! the value. A visitor can stop the parser only by failing, so that is what it does on a match.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use recordmill_core::{Format, ignore_scalars, is_mark_byte, same_name};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::record::RecordText;

/// A longer value counts as absent: a field that names a whole list must not pull that into memory.
const MAX_VALUE_LEN: usize = 1 << 20;

/// How a field's name is understood.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FieldSyntax {
    /// A column's name, in any case and with any padding.
    Column,
    /// A key in the envelope or in any segment, or a path.
    Segments,
    /// The same, but not in the envelope.
    OwnSegments,
    /// Keys between dots or slashes. A path passes through arrays.
    Path,
}

impl FieldSyntax {
    pub fn of(format: Option<Format>) -> Self {
        match format {
            Some(format) if format.is_table() => Self::Column,
            Some(format) if format.is_tree() => Self::Segments,
            Some(_) | None => Self::Path,
        }
    }
}

pub(crate) struct FieldValue {
    /// A string's content, or the JSON text of any other value. Null is empty.
    pub text: String,
    pub is_string: bool,
}

/// The [text](FieldValue::text) of the field's first value.
pub(crate) fn find_text(
    record: RecordText<'_>,
    field: &str,
    syntax: FieldSyntax,
) -> Option<String> {
    find_value(record, field, syntax).map(|value| value.text)
}

pub(crate) fn find_value(
    record: RecordText<'_>,
    field: &str,
    syntax: FieldSyntax,
) -> Option<FieldValue> {
    let mut found = None;
    let is_in_value = Cell::new(false);
    let finder = FieldFinder { path: field, syntax, found: &mut found, is_in_value: &is_in_value };
    // A match ends the parsing with an error, as does a damaged record. Only `found` matters.
    let _ = if let RecordText::Slice(text) = record {
        finder.deserialize(&mut serde_json::Deserializer::from_slice(text))
    } else {
        let limited = ValueLimit {
            reader: record.reader(),
            is_in_value: &is_in_value,
            remaining: MAX_VALUE_LEN,
        };
        finder.deserialize(&mut serde_json::Deserializer::from_reader(BufReader::with_capacity(
            512, limited,
        )))
    };

    let json = found.as_deref()?.get();
    if json.len() >= MAX_VALUE_LEN {
        return None;
    }
    let text = match serde_json::from_str::<Option<String>>(json) {
        Ok(string_or_null) => string_or_null.unwrap_or_default(),
        // An object's place marks must not tell it from an equal one.
        Err(_) => json.replace(|sign| u8::try_from(sign).is_ok_and(is_mark_byte), ""),
    };
    Some(FieldValue { text, is_string: json.starts_with('"') })
}

/// A reader that ends once too much has gone into the value that was found.
struct ValueLimit<'a, R> {
    reader: R,
    is_in_value: &'a Cell<bool>,
    remaining: usize,
}

impl<R: Read> Read for ValueLimit<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.remaining == 0 {
            return Ok(0);
        }
        let len = self.reader.read(buffer)?;
        if self.is_in_value.get() {
            self.remaining = self.remaining.saturating_sub(len);
        }
        Ok(len)
    }
}

/// An object's key, borrowed unless it has escapes.
#[derive(Deserialize)]
struct MemberKey<'a>(#[serde(borrow)] Cow<'a, str>);

/// Searches one JSON value for what is left of the field's path.
struct FieldFinder<'a> {
    path: &'a str,
    syntax: FieldSyntax,
    found: &'a mut Option<Box<RawValue>>,
    is_in_value: &'a Cell<bool>,
}

impl<'a> FieldFinder<'a> {
    fn is_match(&self, key: &str) -> bool {
        key == self.path || self.syntax == FieldSyntax::Column && same_name(key, self.path)
    }

    /// The path to search for in the value of `key`, if the field can be there.
    fn path_below(&self, key: &str) -> Option<&'a str> {
        if let Some(rest) = self.path.strip_prefix(key)
            && let Some(rest) = rest.strip_prefix(['.', '/'])
        {
            return Some(rest);
        }
        match (self.syntax, key) {
            (FieldSyntax::Segments, "envelope")
            | (FieldSyntax::Segments | FieldSyntax::OwnSegments, "segments") => Some(self.path),
            _ => None,
        }
    }
}

impl<'de> DeserializeSeed<'de> for FieldFinder<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FieldFinder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    ignore_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        while values.next_element_seed(FieldFinder { found: self.found, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(MemberKey(key)) = members.next_key()? {
            if self.is_match(&key) {
                self.is_in_value.set(true);
                *self.found = Some(members.next_value()?);
                // The message is empty, since nobody reads it and this runs for each record.
                return Err(de::Error::custom(""));
            }
            if let Some(path) = self.path_below(&key) {
                members.next_value_seed(FieldFinder { path, found: self.found, ..self })?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
