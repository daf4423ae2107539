//! Reads JSON text into values that borrow from it.
//!
//! Each value is written straight to its place in the arena. The lists and objects of one depth are
//! never open at the same time, so each depth has free slots of its own that they take in turn.

use std::num::NonZeroU64;
use std::{fmt, mem};

use recordmill_core::string_stops_in_block;
use serde::de::{Deserializer, IgnoredAny, Visitor};

use crate::arena::Arena;
use crate::budget;
use crate::collections::{Items, MAX_UNINDEXED_MEMBERS, Members};
use crate::value::{Member, Value, same_text};

/// The least and the most spare slots that one depth takes from the arena at a time.
const MIN_SLOTS: usize = 4;
const MAX_SLOTS: usize = 64;
/// A longer list moves to the heap, where it can grow without leaving copies behind.
const MAX_ARENA_ITEMS: usize = 1 << 14;
/// So many depths get their free slots at a time.
const DEPTHS: usize = 6;

/// Whether an object in some text may have a key twice. If it has, the last value counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Keys {
    Distinct,
    #[default]
    MayRepeat,
}

/// Reads the value at the start of `text`, which must be valid JSON, as all record text is.
/// Whatever follows the value only makes reading faster.
#[inline]
pub fn parse_record<'a>(text: &'a str, keys: Keys, arena: &'a Arena) -> Value<'a> {
    let mut value = Value::Null;
    parse_record_into(text, keys, arena, &mut value);
    value
}

/// Works as [`parse_record`] does, and spares the caller the move of the result. `slot` must
/// be null.
#[inline]
pub fn parse_record_into<'a>(text: &'a str, keys: Keys, arena: &'a Arena, slot: &mut Value<'a>) {
    Parser { rest: text, keys, arena }.read_with_new_slots(slot);
}

/// Reads text that may be anything.
pub fn parse_json<'a>(text: &'a str, arena: &'a Arena) -> serde_json::Result<Value<'a>> {
    serde_json::from_str::<IgnoredAny>(text)?;
    Ok(parse_record(text, Keys::MayRepeat, arena))
}

/// The slots of one depth that no list or object has taken yet. None ever keeps a shared value.
#[derive(Default)]
struct FreeSlots<'a> {
    members: &'a mut [Member<'a>],
    items: &'a mut [Value<'a>],
    /// How many have been taken from the arena.
    count: usize,
}

impl FreeSlots<'_> {
    /// How many to take for a list or an object that has filled `len`.
    #[inline]
    fn next_count(&mut self, len: usize) -> usize {
        let count = 2 * len + self.count.clamp(MIN_SLOTS, MAX_SLOTS);
        self.count += count;
        count
    }
}

struct Parser<'a> {
    /// The text that has not been read.
    rest: &'a str,
    keys: Keys,
    arena: &'a Arena,
}

impl<'a> Parser<'a> {
    /// Skips separators and white space. At the text's end, it gives a closing bracket.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.rest.as_bytes().first() {
                Some(b',' | b':' | ..=b' ') => self.skip_byte(),
                Some(&byte) => return byte,
                None => return b']',
            }
        }
    }

    #[inline(always)]
    fn skip_byte(&mut self) {
        self.rest = self.rest.get(1..).unwrap_or_default();
    }

    /// Reads a value for whose depth there are no free slots yet.
    fn read_with_new_slots(&mut self, slot: &mut Value<'a>) {
        budget::descend();
        self.read_value(slot, &mut <[FreeSlots<'a>; DEPTHS]>::default());
    }

    /// `slot` must be null. `free` begins with the slots for the value's own depth.
    #[inline(always)]
    fn read_value(&mut self, slot: &mut Value<'a>, free: &mut [FreeSlots<'a>]) {
        match (self.rest.as_bytes().first(), free) {
            (Some(b'{'), [own, inner @ ..]) => self.read_object(slot, own, inner),
            (Some(b'['), [own, inner @ ..]) => self.read_array(slot, own, inner),
            (_, free) => self.read_other_value(slot, free),
        }
    }

    #[inline(never)]
    fn read_other_value(&mut self, slot: &mut Value<'a>, free: &mut [FreeSlots<'a>]) {
        match self.peek() {
            b'"' => slot.fill(Value::Text(self.string())),
            b'{' | b'[' if free.is_empty() => self.read_with_new_slots(slot),
            b'{' | b'[' => self.read_value(slot, free),
            _ => self.read_number_or_keyword(slot),
        }
    }

    #[inline(never)]
    fn read_array(
        &mut self,
        slot: &mut Value<'a>,
        own: &mut FreeSlots<'a>,
        inner: &mut [FreeSlots<'a>],
    ) {
        self.skip_byte();
        let mut items = mem::take(&mut own.items);
        let mut len = 0;
        while self.has_item() {
            if len == items.len() {
                items = moved(items, self.arena.item_slots(own.next_count(len)));
            }
            let item = &mut items[len];
            len += 1;
            self.read_value(item, inner);
            if item.is_shared() || len == MAX_ARENA_ITEMS {
                return self.read_array_on_heap(slot, &mut items[..len], inner);
            }
        }
        self.skip_byte();
        let (taken, rest) = items.split_at_mut(len);
        own.items = rest;
        slot.fill(Value::Array(taken));
    }

    /// Moves on to a list's next item, or else to its end.
    #[inline(always)]
    fn has_item(&mut self) -> bool {
        if let [b',', b'{', ..] = self.rest.as_bytes() {
            self.skip_byte();
            return true;
        }
        !matches!(self.peek(), b']' | b'}')
    }

    /// Reads the rest of a list that begins with `first`.
    #[cold]
    fn read_array_on_heap(
        &mut self,
        slot: &mut Value<'a>,
        first: &mut [Value<'a>],
        inner: &mut [FreeSlots<'a>],
    ) {
        let first: Vec<_> = first.iter_mut().map(mem::take).collect();
        let mut items = Items::from_iter(first);
        while self.has_item() {
            let mut item = Value::Null;
            self.read_value(&mut item, inner);
            items.push(item);
        }
        self.skip_byte();
        *slot = items.into();
    }

    #[inline(never)]
    fn read_object(
        &mut self,
        slot: &mut Value<'a>,
        own: &mut FreeSlots<'a>,
        inner: &mut [FreeSlots<'a>],
    ) {
        let mut members = mem::take(&mut own.members);
        let mut len = 0;
        // A local copy stays in registers. It begins at the brace, or after a value.
        let mut rest = self.rest;
        while !rest.starts_with('}') {
            if len == members.len() {
                members = moved(members, self.arena.member_slots(own.next_count(len)));
            }
            let member = &mut members[len];
            if let Some(ShortKey { key, after, stops }) = short_key(rest) {
                member.key = key;
                if let Some((text, after)) = short_string(after, stops) {
                    member.value.fill(Value::Text(text));
                    rest = after;
                    len += 1;
                    continue;
                }
                self.rest = after;
            } else {
                self.rest = rest;
                let Some(key) = self.next_key() else {
                    rest = self.rest;
                    break;
                };
                member.key = key;
            }
            len += 1;
            self.read_value(&mut member.value, inner);
            if member.value.is_shared() {
                return self.read_object_on_heap(slot, &mut members[..len], inner);
            }
            rest = self.rest;
        }
        self.rest = rest;
        let (taken, free) = members.split_at_mut(len);
        own.members = free;
        if len > MAX_UNINDEXED_MEMBERS || (self.keys == Keys::MayRepeat && has_repeated_key(taken))
        {
            return self.read_object_on_heap(slot, taken, inner);
        }
        self.skip_byte();
        slot.fill(Value::Object(taken));
    }

    /// Reads the rest of an object that begins with `first`. It can have an index, and has each key once.
    #[cold]
    fn read_object_on_heap(
        &mut self,
        slot: &mut Value<'a>,
        first: &mut [Member<'a>],
        inner: &mut [FreeSlots<'a>],
    ) {
        let take = |member: &mut Member<'a>| Member {
            key: member.key,
            value: mem::take(&mut member.value),
        };
        let mut members: Vec<_> = first.iter_mut().map(take).collect();
        while let Some(key) = self.next_key() {
            let mut member = Member { key, value: Value::Null };
            self.read_value(&mut member.value, inner);
            budget::check_room(2 * size_of_val(&members[..]));
            members.push(member);
        }
        self.skip_byte();
        *slot = match self.keys {
            Keys::Distinct => Members::of_distinct(members).into(),
            Keys::MayRepeat => {
                members.into_iter().map(|member| (member.key, member.value)).collect()
            }
        };
    }

    /// Reads the key after an object's brace or one of its values, or else moves on to its end.
    #[inline(never)]
    fn next_key(&mut self) -> Option<&'a str> {
        self.rest = self.rest.strip_prefix('{').unwrap_or(self.rest);
        if self.peek() == b'"' { Some(self.string()) } else { None }
    }

    /// Reads the string whose opening quote comes next.
    #[inline(always)]
    fn string(&mut self) -> &'a str {
        if let Some(block) = self.rest.as_bytes()[1..].first_chunk() {
            let stops = u64::from(string_stops_in_block(block)) << 1;
            if let Some((text, after)) = short_string(self.rest, stops) {
                self.rest = after;
                return text;
            }
        }
        self.long_or_escaped_string()
    }

    #[inline(never)]
    fn long_or_escaped_string(&mut self) -> &'a str {
        let text = self.rest;
        let bytes = text.as_bytes();
        let mut end = 1;
        let mut has_escapes = false;
        loop {
            let rest = bytes.get(end..).unwrap_or_default();
            end += memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
            if bytes.get(end) != Some(&b'\\') {
                break;
            }
            has_escapes = true;
            end += 2;
        }
        self.rest = text.get(end + 1..).unwrap_or_default();
        let written = text.get(1..end).unwrap_or_default();
        if !has_escapes || end >= bytes.len() {
            return written;
        }
        // JSON allows half a surrogate pair, which serde_json accepts only when asked for bytes.
        let mut deserializer = serde_json::Deserializer::from_slice(&bytes[..=end]);
        deserializer.deserialize_bytes(KeepIn(self.arena)).unwrap_or(written)
    }

    #[inline]
    fn read_number_or_keyword(&mut self, slot: &mut Value<'a>) {
        let is_end = |byte: u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
        let len = self.rest.bytes().position(is_end).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(len);
        self.rest = rest;
        match word.as_bytes() {
            [] | [b'n', ..] => {}
            [b't', ..] => slot.fill(Value::Bool(true)),
            [b'f', ..] => slot.fill(Value::Bool(false)),
            _ => slot.fill(Value::Literal(word)),
        }
    }
}

/// Moves the filled slots of a list or an object to the start of `more`, which is longer.
#[inline(always)]
fn moved<'s, T>(filled: &mut [T], more: &'s mut [T]) -> &'s mut [T] {
    if !filled.is_empty() {
        more[..filled.len()].swap_with_slice(filled);
    }
    more
}

/// A key without escapes, whose end one block has shown.
struct ShortKey<'a> {
    key: &'a str,
    /// The text after its colon.
    after: &'a str,
    /// A bit for each quote and backslash in `after`, as far as the block reaches.
    stops: u64,
}

/// Reads a key such as `,"sku":`. An object's first has the brace in place of the comma.
#[inline(always)]
fn short_key(text: &str) -> Option<ShortKey<'_>> {
    const BLOCK_LEN: usize = 32;
    // The room after the block spares the slices their bounds checks.
    let window: &[u8; BLOCK_LEN + 8] = text.as_bytes().first_chunk()?;
    if window[1] != b'"' {
        return None;
    }
    let stops = u64::from(string_stops_in_block(window[2..].first_chunk()?));
    let len = (stops | 1 << BLOCK_LEN).trailing_zeros() as usize;
    if len == BLOCK_LEN || window[2 + len..][..2] != *b"\":" {
        return None;
    }
    let (key, rest) = text.get(2..)?.split_at_checked(len)?;
    Some(ShortKey { key, after: rest.get(2..)?, stops: stops >> (len + 2) })
}

/// Splits `text` into the string that it begins with, and the rest. `stops` has a bit for its quotes
/// and backslashes. Gives `None` unless they show a string without escapes.
#[inline(always)]
fn short_string(text: &str, stops: u64) -> Option<(&str, &str)> {
    let content = text.strip_prefix('"')?;
    let later_stops = NonZeroU64::new(stops >> 1)?;
    let (string, rest) = content.split_at_checked(later_stops.trailing_zeros() as usize)?;
    Some((string, rest.strip_prefix('"')?))
}

#[inline]
fn has_repeated_key(members: &[Member<'_>]) -> bool {
    // Only keys that agree in their length and their last byte need to be compared.
    let mut seen = 0u64;
    for (position, member) in members.iter().enumerate() {
        let last_byte = member.key.as_bytes().last().copied().unwrap_or_default();
        let bit = 1 << ((7 * member.key.len() + usize::from(last_byte)) % 64);
        let is_same = |earlier: &Member<'_>| same_text(earlier.key, member.key);
        if seen & bit != 0 && members[..position].iter().any(is_same) {
            return true;
        }
        seen |= bit;
    }
    false
}

/// Copies a decoded string into an arena, with U+FFFD for what is not UTF-8.
struct KeepIn<'a>(&'a Arena);

impl<'a> Visitor<'_> for KeepIn<'a> {
    type Value = &'a str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<&'a str, E> {
        Ok(self.0.keep(&String::from_utf8_lossy(bytes)))
    }
}
