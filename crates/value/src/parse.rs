//! Reads JSON text into values that borrow from it.

use std::fmt;

use recordmill_core::string_stops;
use serde::de::{Deserializer, IgnoredAny, Visitor};

use crate::arena::Arena;
use crate::budget;
use crate::collections::MAX_UNINDEXED_MEMBERS;
use crate::value::{Member, Value, same_text};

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
    let members = Vec::with_capacity(64);
    Parser { text, at: 0, keys, arena, members, items: Vec::new() }.value()
}

/// Reads text that may be anything.
pub fn parse_json<'a>(text: &'a str, arena: &'a Arena) -> serde_json::Result<Value<'a>> {
    serde_json::from_str::<IgnoredAny>(text)?;
    Ok(parse_record(text, Keys::MayRepeat, arena))
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    keys: Keys,
    arena: &'a Arena,
    /// The members and items of the objects and lists that are open.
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
    fn value(&mut self) -> Value<'a> {
        match self.peek() {
            b'"' => Value::Text(self.string()),
            b'{' => self.object(),
            b'[' => self.array(),
            _ => self.number_or_keyword(),
        }
    }

    fn array(&mut self) -> Value<'a> {
        budget::descend();
        self.at += 1;
        let start = self.items.len();
        while !matches!(self.peek(), b']' | b'}') {
            let item = self.value();
            if self.items.len() == self.items.capacity() {
                budget::check_room(2 * size_of_val(&self.items[..]));
                self.items.reserve(32);
            }
            self.items.push(item);
        }
        self.at += 1;
        self.arena.pop_array(&mut self.items, start)
    }

    fn object(&mut self) -> Value<'a> {
        budget::descend();
        self.at += 1;
        let start = self.members.len();
        loop {
            self.read_short_members();
            if self.peek() != b'"' {
                break;
            }
            let key = self.string();
            let value = self.value();
            self.members.push(Member { key, value });
        }
        self.at += 1;
        if self.keys == Keys::MayRepeat && may_repeat_key(&self.members[start..]) {
            return self.members.drain(start..).map(|member| (member.key, member.value)).collect();
        }
        self.arena.pop_object(&mut self.members, start)
    }

    /// The fast path, for members that are two strings without escapes. One look at 64 bytes finds
    /// the quotes of several.
    #[inline(always)]
    fn read_short_members(&mut self) {
        let text = self.text;
        while let Some(window) = text.as_bytes().get(self.at..).and_then(<[u8]>::first_chunk::<64>)
        {
            let window_start = self.at;
            let (mut quotes, backslashes) = string_stops(window);
            // The quotes after a backslash might be escaped ones.
            quotes &= backslashes.wrapping_sub(1) & !backslashes;
            let mut next = 0;
            loop {
                let mut next_quote = || {
                    let at = quotes.trailing_zeros() as usize;
                    quotes &= quotes.wrapping_sub(1);
                    at
                };
                let key_open = next_quote();
                let key_close = next_quote();
                let value_open = next_quote();
                let value_close = next_quote();
                // At most a comma stands before the key, and only a colon after it.
                if key_open > next + 1 || value_open != key_close + 2 || value_close == 64 {
                    break;
                }
                if window[next] == b'}' {
                    break;
                }
                let between = |open, close| &text[window_start + open + 1..window_start + close];
                let key = between(key_open, key_close);
                self.members
                    .push(Member { key, value: Value::Text(between(value_open, value_close)) });
                next = value_close + 1;
            }
            self.at += next;
            if next == 0 || window.get(next) == Some(&b'}') {
                return;
            }
        }
    }

    /// Reads the string whose opening quote comes next.
    #[inline(always)]
    fn string(&mut self) -> &'a str {
        let start = self.at + 1;
        if let Some(window) = self.text.as_bytes()[start..].first_chunk::<64>() {
            let (quotes, backslashes) = string_stops(window);
            let len = quotes.trailing_zeros();
            if len < backslashes.trailing_zeros() {
                let end = start + len as usize;
                self.at = end + 1;
                return &self.text[start..end];
            }
        }
        self.long_or_escaped_string(start)
    }

    #[inline(never)]
    fn long_or_escaped_string(&mut self, start: usize) -> &'a str {
        let bytes = self.text.as_bytes();
        let mut end = start;
        let mut has_escapes = false;
        while end < bytes.len() && bytes[end] != b'"' {
            let is_escape = bytes[end] == b'\\';
            has_escapes |= is_escape;
            end += if is_escape { 2 } else { 1 };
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
    fn number_or_keyword(&mut self) -> Value<'a> {
        let rest = self.text.get(self.at..).unwrap_or_default();
        let is_end = |byte: u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
        let word = &rest[..rest.bytes().position(is_end).unwrap_or(rest.len())];
        self.at += word.len();
        match word.as_bytes() {
            [] | [b'n', ..] => Value::Null,
            [b't', ..] => Value::Bool(true),
            [b'f', ..] => Value::Bool(false),
            _ => Value::Literal(word),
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
