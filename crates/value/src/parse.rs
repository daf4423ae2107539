//! Reads JSON text into values that borrow from it.

use std::{fmt, mem};

use recordmill_core::{PaddedSlice, string_stops};
use serde::de::{Deserializer, IgnoredAny, Visitor};

use crate::arena::Arena;
use crate::budget;
use crate::collections::{MAX_UNINDEXED_MEMBERS, Members};
use crate::value::{Member, Value, same_text};

/// The parser takes slots for members from the arena in growing numbers, between these.
const MIN_SLOTS: usize = 8;
const MAX_SLOTS: usize = 128;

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
    let mut parser = Parser { text, at: 0, keys, arena, free: &mut [], next_slots: MIN_SLOTS, members: Vec::new(), items: Vec::new() };
    parser.read_value(&mut value);
    value
}

/// Reads text that may be anything.
pub fn parse_json<'a>(text: &'a str, arena: &'a Arena) -> serde_json::Result<Value<'a>> {
    serde_json::from_str::<IgnoredAny>(text)?;
    Ok(parse_record(text, Keys::MayRepeat, arena))
}

/// Every value is written straight to its place, since moving one that has just been written is slow.
struct Parser<'a> {
    text: &'a str,
    at: usize,
    keys: Keys,
    arena: &'a Arena,
    /// The members of the next object go here, for as long as they are scalars.
    free: &'a mut [Member<'a>],
    /// How many slots to take when those are used up.
    next_slots: usize,
    /// The members and items of the other objects and lists that are open.
    members: Vec<Member<'a>>,
    items: Vec<Value<'a>>,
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

    #[inline(always)]
    fn read_value(&mut self, slot: &mut Value<'a>) {
        match self.peek() {
            b'"' => *slot = Value::Text(self.string()),
            b'{' => self.read_object(slot),
            b'[' => self.read_array(slot),
            _ => self.read_number_or_keyword(slot),
        }
    }

    fn read_array(&mut self, slot: &mut Value<'a>) {
        budget::descend();
        self.at += 1;
        let start = self.items.len();
        while !matches!(self.peek(), b']' | b'}') {
            let mut item = Value::Null;
            self.read_value(&mut item);
            if self.items.len() == self.items.capacity() {
                budget::check_room(2 * size_of_val(&self.items[..]));
                self.items.reserve(40);
            }
            self.items.push(Value::Null);
            if let Some(last) = self.items.last_mut() {
                last.take_from(&mut item);
            }
        }
        self.at += 1;
        *slot = self.arena.lasting_array(&self.items[start..]);
        self.items.truncate(start);
    }

    fn read_object(&mut self, slot: &mut Value<'a>) {
        self.at += 1;
        let mut free = mem::take(&mut self.free);
        let mut len = 0;
        loop {
            len += self.read_short_members(&mut free[len..]);
            if self.peek() != b'"' {
                break;
            }
            if len == free.len() {
                free = self.more_slots(free);
                continue;
            }
            let key = self.string();
            if matches!(self.peek(), b'{' | b'[') || len >= MAX_UNINDEXED_MEMBERS {
                // The inner objects need the free slots.
                let start = self.members.len();
                self.members.reserve(16);
                free[..len].iter_mut().for_each(|member| self.push_member(member.key, &mut member.value));
                self.free = free;
                return self.read_nested_members(start, key, slot);
            }
            free[len].key = key;
            self.read_value(&mut free[len].value);
            len += 1;
        }
        self.at += 1;
        let (members, rest) = free.split_at_mut(len);
        self.free = rest;
        if len > MAX_UNINDEXED_MEMBERS || self.keys == Keys::MayRepeat && may_repeat_key(members) {
            *slot = self.large_object(members);
        } else {
            *slot = Value::Object(members);
        }
    }

    /// Returns new slots, which begin with the members in `full`.
    #[inline(never)]
    fn more_slots(&mut self, full: &[Member<'a>]) -> &'a mut [Member<'a>] {
        let slots = self.arena.member_slots(2 * full.len() + self.next_slots);
        self.next_slots = MAX_SLOTS.min(2 * self.next_slots);
        slots[..full.len()].clone_from_slice(full);
        slots
    }

    /// Reads the rest of an object whose members stand on the stack from `start` on. The value of
    /// `key` comes next.
    fn read_nested_members(&mut self, start: usize, mut key: &'a str, slot: &mut Value<'a>) {
        budget::descend();
        loop {
            let mut value = Value::Null;
            self.read_value(&mut value);
            self.push_member(key, &mut value);
            if self.peek() != b'"' {
                break;
            }
            key = self.string();
        }
        self.at += 1;
        let members = &self.members[start..];
        if self.keys == Keys::MayRepeat && may_repeat_key(members) {
            *slot = self.large_object(members);
        } else {
            let mut object = self.arena.lasting_object(members.len());
            members.iter().for_each(|member| object.push(member.key, &member.value));
            *slot = object.finish();
        }
        self.members.truncate(start);
    }

    #[inline(always)]
    fn push_member(&mut self, key: &'a str, value: &mut Value<'a>) {
        self.members.push(Member { key: "", value: Value::Null });
        if let Some(last) = self.members.last_mut() {
            last.key = key;
            last.value.take_from(value);
        }
    }

    /// An object that can have an index, with each key once.
    #[inline(never)]
    fn large_object(&self, members: &[Member<'a>]) -> Value<'a> {
        match self.keys {
            Keys::Distinct => Members::of_distinct(members.to_vec()).into(),
            Keys::MayRepeat => members.iter().map(|member| (member.key, member.value.clone())).collect(),
        }
    }

    /// The fast path, for members that are two strings without escapes. Returns how many it has read.
    #[inline(always)]
    fn read_short_members(&mut self, slots: &mut [Member<'a>]) -> usize {
        let text = self.text;
        let mut at = self.at;
        let mut count = 0;
        for slot in slots {
            let Some(window @ [b'"' | b',', ..]) = text.as_bytes().get(at..).and_then(<[u8]>::first_chunk::<64>) else {
                break;
            };
            let (mut quotes, backslashes) = string_stops(window);
            let mut next_quote = || {
                let at = quotes.trailing_zeros() as usize;
                quotes &= quotes.wrapping_sub(1);
                at
            };
            let key_open = next_quote();
            let key_close = next_quote();
            let value_open = next_quote();
            let value_close = next_quote();
            // Only a colon may stand between the strings. A missing quote is at 64, and so fails
            // the second test too.
            if value_open != key_close + 2 || value_close >= backslashes.trailing_zeros() as usize {
                break;
            }
            slot.key = &text[at + key_open + 1..at + key_close];
            slot.value = Value::Text(&text[at + value_open + 1..at + value_close]);
            at += value_close + 1;
            count += 1;
        }
        self.at = at;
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

/// Whether a key may stand twice. It is exact for a small object.
#[inline]
fn may_repeat_key(members: &[Member<'_>]) -> bool {
    if members.len() > MAX_UNINDEXED_MEMBERS {
        return true;
    }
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
