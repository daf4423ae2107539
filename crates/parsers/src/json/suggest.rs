//! Suggests values of `--each` for a JSON document: the paths of its arrays of objects.

use std::cmp::Reverse;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::sniff::is_json_lines;
use crate::sample::Sample;

const MAX_ARRAYS: usize = 100;
const MAX_SUGGESTIONS: usize = 3;

/// The arrays at one path.
struct ObjectArray {
    path: String,
    /// How many objects the sample has in them.
    count: usize,
}

/// Visits the value at `path`, and adds the arrays in it to `arrays`, outermost first.
struct ArrayCollector<'a> {
    path: String,
    arrays: &'a mut Vec<ObjectArray>,
}

/// Prefers arrays that stand in no other with several objects, and then the longest.
pub fn suggest_each(sample: &Sample<'_>) -> Vec<String> {
    if !sample.starts_with(b"{") || is_json_lines(sample) {
        return Vec::new();
    }
    let mut arrays = Vec::new();
    let collector = ArrayCollector { path: String::new(), arrays: &mut arrays };
    // The sample may end anywhere; what was seen up to there counts.
    let _ = collector.deserialize(&mut serde_json::Deserializer::from_slice(sample.text));

    let repeating_ancestors = |array: &ObjectArray| {
        let is_ancestor = |outer: &ObjectArray| array.path.starts_with(&format!("{}.", outer.path));
        arrays.iter().filter(|outer| outer.count > 1 && is_ancestor(outer)).count()
    };
    let mut ranked: Vec<_> = arrays.iter().collect();
    ranked.sort_by_cached_key(|array| (repeating_ancestors(array), Reverse(array.count)));
    ranked.into_iter().take(MAX_SUGGESTIONS).map(|array| array.path.clone()).collect()
}

impl<'de> DeserializeSeed<'de> for ArrayCollector<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ArrayCollector<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    recordmill_core::ignore_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        loop {
            let item = ArrayCollector { path: format!("{}[]", self.path), arrays: self.arrays };
            if values.next_element_seed(item)?.is_none() {
                return Ok(());
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let path = self.path.replace("[]", "");
        if self.path.ends_with("[]") {
            if let Some(array) = self.arrays.iter_mut().find(|array| array.path == path) {
                array.count += 1;
            } else if self.arrays.len() < MAX_ARRAYS {
                self.arrays.push(ObjectArray { path: path.clone(), count: 1 });
            }
        }
        while let Some(key) = members.next_key::<String>()? {
            let path = if path.is_empty() { key } else { format!("{path}.{key}") };
            members.next_value_seed(ArrayCollector { path, arrays: self.arrays })?;
        }
        Ok(())
    }
}
