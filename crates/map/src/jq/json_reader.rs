//! Parses record text into jaq's values.
//!
//! Making a map costs many times as much as filling one. So *flat* objects, which hold no object or
//! array, are pooled by their keys and refilled for the next record.

use std::iter;

use bytes::Bytes;
use jaq_json::{Map, Rc, Val};
use recordmill_core::{JsonCursor, JsonKind, JsonToken};

use super::values;

/// Pooled objects keep the text of their records alive, so the pools are dropped after this much.
const MAX_POOLED_TEXT: usize = 2 << 20;
/// Ends each key in a pool's name. UTF-8 never has this byte.
const KEY_END: u8 = 0xFF;

/// Flat objects that all have the same keys.
#[derive(Default)]
struct ObjectPool {
    objects: Vec<Rc<Map>>,
    /// How many objects, from the first, stand in the record `record_number`.
    in_use: usize,
    record_number: u64,
}

#[derive(Default)]
pub struct ValueReader {
    /// The keys and values of the object being read, up to its first container.
    members: Vec<(JsonToken, JsonToken)>,
    /// Those keys in one string, which names their pool.
    keys: Vec<u8>,
    pools: foldhash::HashMap<Vec<u8>, ObjectPool>,
    record_number: u64,
    /// How much text has been read since the pools were dropped.
    pooled_text: usize,
}

impl ValueReader {
    /// Strings become views of `json`. That saves an allocation for each, and shows later where a
    /// string came from.
    pub fn read(&mut self, json: &Bytes) -> Val {
        self.record_number += 1;
        self.pooled_text += json.len();
        let mut cursor = JsonCursor::new(json);
        let value = cursor.value().map_or(Val::Null, |token| self.value(json, &mut cursor, token));
        if self.pooled_text > MAX_POOLED_TEXT {
            self.pools = Default::default();
            self.pooled_text = 0;
        }
        value
    }

    fn value(&mut self, json: &Bytes, cursor: &mut JsonCursor<'_>, token: JsonToken) -> Val {
        match token.kind {
            JsonKind::Array => {
                iter::from_fn(|| cursor.value().map(|item| self.value(json, cursor, item)))
                    .collect()
            }
            JsonKind::Object => self.object(json, cursor),
            JsonKind::Text | JsonKind::Number | JsonKind::Bool | JsonKind::Null => {
                scalar(json, cursor, token)
            }
        }
    }

    fn object(&mut self, json: &Bytes, cursor: &mut JsonCursor<'_>) -> Val {
        self.members.clear();
        self.keys.clear();
        let mut next = cursor.member();
        while let Some((key, value)) = next
            && !value.is_container()
        {
            self.members.push((key, value));
            cursor.padded_text(key).copy_to(&mut self.keys);
            self.keys.push(KEY_END);
            next = cursor.member();
        }
        if next.is_none() {
            return self.flat_object(json, cursor);
        }

        let mut object = new_map(json, cursor, &self.members);
        while let Some((key, value)) = next {
            object.insert(scalar(json, cursor, key), self.value(json, cursor, value));
            next = cursor.member();
        }
        Val::obj(object)
    }

    /// Makes an object of `self.members`, from its pool if possible.
    #[inline]
    fn flat_object(&mut self, json: &Bytes, cursor: &JsonCursor<'_>) -> Val {
        let pool = match self.pools.get_mut(&self.keys) {
            Some(pool) => pool,
            None => self.pools.entry(self.keys.clone()).or_default(),
        };
        if pool.record_number != self.record_number {
            pool.record_number = self.record_number;
            pool.in_use = 0;
        }
        let index = pool.in_use;
        pool.in_use += 1;

        // An object cannot be refilled while something else holds it, or if a key was repeated.
        match pool.objects.get_mut(index).and_then(Rc::get_mut) {
            Some(object) if object.len() == self.members.len() => {
                for (slot, &(_, value)) in object.values_mut().zip(&self.members) {
                    match (slot, value.kind) {
                        (Val::TStr(text), JsonKind::Text) => {
                            **text = view(json, cursor.text(value));
                        }
                        (slot, _) => *slot = scalar(json, cursor, value),
                    }
                }
            }
            _ => {
                pool.objects.truncate(index);
                pool.objects.push(Rc::new(new_map(json, cursor, &self.members)));
            }
        }
        Val::Obj(pool.objects[index].clone())
    }
}

fn new_map(json: &Bytes, cursor: &JsonCursor<'_>, members: &[(JsonToken, JsonToken)]) -> Map {
    members
        .iter()
        .map(|&(key, value)| (scalar(json, cursor, key), scalar(json, cursor, value)))
        .collect()
}

fn scalar(json: &Bytes, cursor: &JsonCursor<'_>, token: JsonToken) -> Val {
    match token.kind {
        JsonKind::Text => Val::utf8_str(view(json, cursor.text(token))),
        JsonKind::Number => values::number(&String::from_utf8_lossy(cursor.text(token))),
        JsonKind::Bool => Val::Bool(cursor.text(token) == b"true"),
        JsonKind::Null | JsonKind::Object | JsonKind::Array => Val::Null,
    }
}

/// A string that had escapes lies outside `json`, and must be copied.
#[inline]
fn view(json: &Bytes, text: &[u8]) -> Bytes {
    if values::is_view_of(text, json) { json.slice_ref(text) } else { Bytes::copy_from_slice(text) }
}
