//! Reads JSON text into values that borrow from it.
//!
//! Each value is written straight to its place in the arena. The lists and objects of one depth are
//! never open at the same time, so each depth has free slots of its own that they take in turn.

use std::{fmt, mem};

use recordmill_core::{PaddedSlice, string_stops_in_block};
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

/// Works as [`parse_record`] does, and spares the caller the move of the result.
#[inline]
pub fn parse_record_into<'a>(text: &'a str, keys: Keys, arena: &'a Arena, slot: &mut Value<'a>) {
    Parser { text, at: 0, keys, arena }.read_with_new_slots(slot);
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
    text: &'a str,
    at: usize,
    keys: Keys,
    arena: &'a Arena,
}

impl<'a> Parser<'a> {
    /// Skips separators and white space. At the text's end, it gives a closing bracket.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b',' | b':' | ..=b' ') => self.at += 1,
                Some(&byte) => return byte,
                None => return b']',
            }
        }
    }

    /// Reads a value for whose depth there are no free slots yet.
    fn read_with_new_slots(&mut self, slot: &mut Value<'a>) {
        budget::descend();
        let mut free = <[FreeSlots<'a>; DEPTHS]>::default();
        free[0].members = self.arena.member_slots(free[0].next_count(0));
        self.read_value(slot, &mut free);
    }

    /// `free` begins with the slots for the value's own depth.
    #[inline(always)]
    fn read_value(&mut self, slot: &mut Value<'a>, free: &mut [FreeSlots<'a>]) {
        match (self.peek(), free) {
            (b'"', _) => *slot = Value::Text(self.string()),
            (b'{', [own, inner @ ..]) => self.read_object(slot, own, inner),
            (b'[', [own, inner @ ..]) => self.read_array(slot, own, inner),
            (b'{' | b'[', []) => self.read_with_new_slots(slot),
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
        self.at += 1;
        let mut items = mem::take(&mut own.items);
        let mut len = 0;
        while !matches!(self.peek(), b']' | b'}') {
            if len == items.len() {
                let more = self.arena.item_slots(own.next_count(len));
                more[..len].swap_with_slice(items);
                items = more;
            }
            self.read_value(&mut items[len], inner);
            len += 1;
            if items[len - 1].is_shared() || len == MAX_ARENA_ITEMS {
                return self.read_array_on_heap(slot, &mut items[..len], inner);
            }
        }
        self.at += 1;
        let (taken, rest) = items.split_at_mut(len);
        own.items = rest;
        *slot = Value::Array(taken);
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
        while !matches!(self.peek(), b']' | b'}') {
            let mut item = Value::Null;
            self.read_value(&mut item, inner);
            items.push(item);
        }
        self.at += 1;
        *slot = items.into();
    }

    /// Most objects hold only short strings, and are read without a call.
    #[inline(always)]
    fn read_object(
        &mut self,
        slot: &mut Value<'a>,
        own: &mut FreeSlots<'a>,
        inner: &mut [FreeSlots<'a>],
    ) {
        let len = self.read_short_members(own.members);
        let is_done = self.text.as_bytes().get(self.at) == Some(&b'}')
            && len <= MAX_UNINDEXED_MEMBERS
            && self.keys == Keys::Distinct;
        if !is_done {
            return self.read_rest_of_object(slot, len, own, inner);
        }
        let (taken, rest) = mem::take(&mut own.members).split_at_mut(len);
        own.members = rest;
        self.at += 1;
        *slot = Value::Object(taken);
    }

    /// Reads on in an object whose first `len` members are in their slots.
    #[inline(never)]
    fn read_rest_of_object(
        &mut self,
        slot: &mut Value<'a>,
        mut len: usize,
        own: &mut FreeSlots<'a>,
        inner: &mut [FreeSlots<'a>],
    ) {
        let mut members = mem::take(&mut own.members);
        while self.has_member() {
            if len == members.len() {
                let more = self.arena.member_slots(own.next_count(len));
                more[..len].swap_with_slice(members);
                members = more;
            }
            let member = &mut members[len];
            len += 1;
            member.key = self.string();
            self.read_value(&mut member.value, inner);
            if member.value.is_shared() {
                return self.read_object_on_heap(slot, &mut members[..len], inner);
            }
            len += self.read_short_members(&mut members[len..]);
        }
        let (taken, rest) = members.split_at_mut(len);
        own.members = rest;
        if len > MAX_UNINDEXED_MEMBERS || (self.keys == Keys::MayRepeat && has_repeated_key(taken))
        {
            return self.read_object_on_heap(slot, taken, inner);
        }
        self.at += 1;
        *slot = Value::Object(taken);
    }

    /// Reads the rest of an object that begins with `first`. It can have an index, and has each key once.
    #[inline(never)]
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
        while self.has_member() {
            let mut member = Member { key: self.string(), value: Value::Null };
            self.read_value(&mut member.value, inner);
            budget::check_room(2 * size_of_val(&members[..]));
            members.push(member);
        }
        self.at += 1;
        *slot = match self.keys {
            Keys::Distinct => Members::of_distinct(members).into(),
            Keys::MayRepeat => {
                members.into_iter().map(|member| (member.key, member.value)).collect()
            }
        };
    }

    /// Moves on from an object's start or one of its values to the quote that opens the next key, or
    /// else to the object's end.
    #[inline(always)]
    fn has_member(&mut self) -> bool {
        match self.text.as_bytes().get(self.at) {
            Some(b'}') => return false,
            Some(b'{' | b',') => self.at += 1,
            _ => {}
        }
        self.peek() == b'"'
    }

    /// Fills as many of `slots` as [`short_member`] can, from an object's start or the end of one of
    /// its values. Returns their number.
    #[inline(always)]
    fn read_short_members(&mut self, slots: &mut [Member<'a>]) -> usize {
        let mut rest = self.text.get(self.at..).unwrap_or_default();
        let mut count = 0;
        for slot in slots {
            let Some((key, value)) = short_member(&mut rest) else { break };
            slot.key = key;
            slot.value = Value::Text(value);
            count += 1;
        }
        self.at = self.text.len() - rest.len();
        count
    }

    /// Reads the string whose opening quote comes next.
    #[inline(always)]
    fn string(&mut self) -> &'a str {
        let start = self.at + 1;
        if let Some(block) = self.text.as_bytes()[start..].first_chunk() {
            let len = PaddedSlice::find_in_block(block, *b"\"\\");
            if block.get(len) == Some(&b'"') {
                self.at = start + len + 1;
                return &self.text[start..start + len];
            }
        }
        self.long_or_escaped_string(start)
    }

    #[inline(never)]
    fn long_or_escaped_string(&mut self, start: usize) -> &'a str {
        let bytes = self.text.as_bytes();
        let mut end = start;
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
        self.at = end + 1;
        let written = self.text.get(start..end).unwrap_or_default();
        if !has_escapes || end >= bytes.len() {
            return written;
        }
        // JSON allows half a surrogate pair, which serde_json accepts only when asked for bytes.
        let mut deserializer = serde_json::Deserializer::from_slice(&bytes[start - 1..=end]);
        deserializer.deserialize_bytes(KeepIn(self.arena)).unwrap_or(written)
    }

    #[inline]
    fn read_number_or_keyword(&mut self, slot: &mut Value<'a>) {
        let rest = self.text.get(self.at..).unwrap_or_default();
        let is_end = |byte: u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
        let word = &rest[..rest.bytes().position(is_end).unwrap_or(rest.len())];
        self.at += word.len();
        match word.as_bytes() {
            [] | [b'n', ..] => *slot = Value::Null,
            [b't', ..] => *slot = Value::Bool(true),
            [b'f', ..] => *slot = Value::Bool(false),
            _ => *slot = Value::Literal(word),
        }
    }
}

/// Takes a member such as `,"key":"value"` off `text`, if one block shows both strings to end, and to
/// have no escapes. An object's first member has the brace in place of the comma.
#[inline(always)]
fn short_member<'a>(text: &mut &'a str) -> Option<(&'a str, &'a str)> {
    // The room after the block spares the slices their bounds checks.
    let window: &[u8; 40] = text.as_bytes().first_chunk()?;
    if window[0] == b'}' || window[1] != b'"' {
        return None;
    }
    let stops = u64::from(string_stops_in_block(window[2..].first_chunk()?));
    let key_len = (stops | 1 << 32).trailing_zeros() as usize;
    if window[2 + key_len..][..3] != *b"\":\"" {
        return None;
    }
    let later_stops = stops >> (key_len + 3);
    if later_stops == 0 {
        return None;
    }
    let value_len = later_stops.trailing_zeros() as usize;
    let (key, rest) = text.get(2..)?.split_at_checked(key_len)?;
    let (value, rest) = rest.get(3..)?.split_at_checked(value_len)?;
    *text = rest.strip_prefix('"')?;
    Some((key, value))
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
