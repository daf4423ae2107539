//! Finds a field's first value in a record, reading no further than that.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use recordmill_core::{Format, same_name};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::record::RecordText;

/// A longer value counts as absent: a field that names a whole list must not pull that into memory.
const LONGEST_VALUE: usize = 1 << 20;

/// What a field's name means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Search {
    /// A key, in any case and padding.
    Column,
    /// A key in the envelope or in any segment, or a path.
    Segments,
    /// Keys between dots or slashes. It passes through arrays.
    Path,
}

impl Search {
    pub fn of(format: Option<Format>) -> Self {
        match format {
            Some(format) if format.is_table() => Self::Column,
            Some(format) if format.is_tree() => Self::Segments,
            _ => Self::Path,
        }
    }
}

pub struct Found {
    /// Null is empty.
    pub text: String,
    pub is_string: bool,
}

/// The value's text. Null is empty.
pub fn look_up(text: RecordText<'_>, field: &str, search: Search) -> Option<String> {
    Some(find_value(text, field, search)?.text)
}

pub fn find_value(text: RecordText<'_>, field: &str, search: Search) -> Option<Found> {
    let (mut found, capturing) = (None, Cell::new(false));
    let seeker = Seeker { path: field, search, found: &mut found, capturing: &capturing };
    // Finding the value ends the reading with an error, as does a record that is damaged.
    let _ = match text {
        RecordText::Slice(text) => {
            seeker.deserialize(&mut serde_json::Deserializer::from_slice(text))
        }
        text => {
            let bounded =
                Bounded { reader: text.reader(), capturing: &capturing, left: LONGEST_VALUE };
            seeker.deserialize(&mut serde_json::Deserializer::from_reader(
                BufReader::with_capacity(512, bounded),
            ))
        }
    };
    let raw = found.filter(|raw| raw.get().len() < LONGEST_VALUE)?;
    let text = serde_json::from_str::<Option<String>>(raw.get())
        .map_or_else(|_| raw.get().into(), Option::unwrap_or_default);
    Some(Found { text, is_string: raw.get().starts_with('"') })
}

/// Ends once too much has gone into one value.
struct Bounded<'a, R> {
    reader: R,
    capturing: &'a Cell<bool>,
    left: usize,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = if self.left > 0 { self.reader.read(buffer)? } else { 0 };
        if self.capturing.get() {
            self.left = self.left.saturating_sub(len);
        }
        Ok(len)
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Seeker<'a> {
    path: &'a str,
    search: Search,
    found: &'a mut Option<Box<RawValue>>,
    capturing: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Seeker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seeker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    recordmill_core::ignore_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        while values.next_element_seed(Seeker { found: self.found, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(Key(key)) = members.next_key()? {
            if key == self.path || self.search == Search::Column && same_name(&key, self.path) {
                self.capturing.set(true);
                *self.found = Some(members.next_value()?);
                return Err(de::Error::custom(""));
            }
            let below =
                self.path.strip_prefix(&*key).and_then(|rest| rest.strip_prefix(['.', '/']));
            let holds_fields =
                self.search == Search::Segments && matches!(&*key, "envelope" | "segments");
            match below.or(holds_fields.then_some(self.path)) {
                Some(path) => {
                    members.next_value_seed(Seeker { path, found: self.found, ..self })?
                }
                None => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
