//! What the start of a text shows about its JSON.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::Sample;

const LINES: usize = 50;

fn lines<'a>(sample: &'a Sample<'_>) -> impl Iterator<Item = &'a [u8]> {
    let line_break = sample.line_break();
    let lines = sample.whole_lines().split(move |&byte| byte == line_break).map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.is_empty()).take(LINES)
}

fn is_value(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

pub fn starts_document(sample: &Sample<'_>) -> bool {
    let text = sample.text.trim_ascii_start();
    let second = text.get(1..).unwrap_or_default().trim_ascii_start().first();
    let named = sample.has_extension(&["json", "jsonl", "ndjson"]);
    match (text.first(), second) {
        (Some(b'{'), Some(b'"' | b'}') | None) | (Some(b'['), Some(b'{' | b'[' | b']') | None) => {
            true
        }
        (Some(b'{' | b'['), _) if named => true,
        // A log or a table may start with a bracket too, as in `[2025-03-14]` or `[1],a`.
        (Some(b'['), _) => {
            let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
            let sound =
                values.by_ref().take(2).all(|value| value.err().is_none_or(|error| error.is_eof()));
            sound
                || is_json_lines(sample)
                || text.starts_with(b"[\n")
                || text.starts_with(b"[\r")
                || text.starts_with(b"[\"")
        }
        _ => {
            named && lines(sample).any(is_value)
                || is_json_lines(sample) && lines(sample).any(|line| line.starts_with(b"{"))
        }
    }
}

/// Whether each line is a value, even if some are damaged.
pub fn is_json_lines(sample: &Sample<'_>) -> bool {
    let first = lines(sample).next().unwrap_or_default();
    if first.ends_with(b"[")
        || first.ends_with(b"{")
        || first.starts_with(b"[") && !first.ends_with(b"]") && sample.whole
    {
        return false;
    }
    let (all, values) =
        (lines(sample).count(), lines(sample).filter(|line| is_value(line)).count());
    let next_is_cut = all == 1
        && is_value(first)
        && !sample.text[sample.whole_lines().len()..].trim_ascii().is_empty();
    let named = sample.has_extension(&["jsonl", "ndjson"]) || next_is_cut;
    named
        || all > 1
            && 2 * values >= all
            && (is_value(first) || !first.ends_with(b",") && !first.starts_with(b"["))
}

/// The arrays of objects in the sample, with their number of values, outermost first.
#[derive(Default)]
struct Arrays(Vec<(String, usize)>);

struct Walk<'a> {
    path: String,
    arrays: &'a mut Arrays,
}

pub fn suggest_each(sample: &Sample<'_>) -> Vec<String> {
    if !sample.starts_with(b"{") || is_json_lines(sample) {
        return Vec::new();
    }
    let mut arrays = Arrays::default();
    // The sample may end anywhere; what was seen up to there counts.
    let _ = Walk { path: String::new(), arrays: &mut arrays }
        .deserialize(&mut serde_json::Deserializer::from_slice(sample.text));
    let inside = |path: &str| {
        arrays
            .0
            .iter()
            .filter(|(outer, count)| *count > 1 && path.starts_with(&format!("{outer}.")))
            .count()
    };
    let mut ranked: Vec<_> = arrays
        .0
        .iter()
        .map(|(path, count)| (inside(path), std::cmp::Reverse(*count), path))
        .collect();
    ranked.sort_by_key(|&(inside, count, _)| (inside, count));
    ranked.into_iter().take(3).map(|(.., path)| path.clone()).collect()
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    recordmill_core::ignore_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        while values
            .next_element_seed(Walk { path: format!("{}[]", self.path), arrays: self.arrays })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let path = self.path.replace("[]", "");
        if self.path.ends_with("[]") {
            match self.arrays.0.iter().position(|(known, _)| *known == path) {
                Some(index) => self.arrays.0[index].1 += 1,
                None if self.arrays.0.len() < 100 => self.arrays.0.push((path.clone(), 1)),
                None => {}
            }
        }
        while let Some(key) = members.next_key::<String>()? {
            let path = if path.is_empty() { key } else { format!("{path}.{key}") };
            members.next_value_seed(Walk { path, arrays: self.arrays })?;
        }
        Ok(())
    }
}
