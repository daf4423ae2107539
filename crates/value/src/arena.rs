//! Memory for the values of one record, which is all given back at once.

use std::cell::Cell;
use std::convert::Infallible;

use bumpalo::Bump;
use bumpalo::collections::{String as ArenaString, Vec as ArenaVec};

use crate::budget;
use crate::collections::{MAX_UNINDEXED_MEMBERS, Members};
use crate::value::{Member, Shared, Value};

/// Nothing in an arena is freed before its record ends. So a mapping may put only this much of what
/// it computes there, and further values are shared.
const MAX_COMPUTED_BYTES: usize = 256 << 10;
/// Longer text is shared, so that it can grow in place.
const MAX_COMPUTED_TEXT_LEN: usize = 256;
/// An arena that a large record has grown past this is freed, and not used again.
const MAX_KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Arena {
    bump: Bump,
    computed_bytes: Cell<usize>,
}

impl Arena {
    /// Frees all values.
    #[inline]
    pub fn reset(&mut self) {
        if self.bump.allocated_bytes() > MAX_KEPT_BYTES {
            self.bump = Bump::new();
        }
        self.bump.reset();
        self.computed_bytes.set(0);
    }

    /// A copy of `text` that lasts as long as the arena, as keys must.
    #[inline]
    pub fn keep(&self, text: &str) -> &str {
        budget::allocate(text.len());
        self.bump.alloc_str(text)
    }

    /// A string's text as a key, or `None` for any other value.
    #[inline]
    pub fn key<'a>(&'a self, value: &Value<'a>) -> Option<&'a str> {
        match value {
            Value::Text(text) => Some(text),
            other => other.as_text().map(|text| self.keep(text)),
        }
    }

    /// A string with a copy of `text`.
    #[inline]
    pub fn text(&self, text: &str) -> Value<'_> {
        if text.len() <= MAX_COMPUTED_TEXT_LEN && self.has_room_for(text.len()) {
            return Value::Text(self.keep(text));
        }
        budget::check_room(text.len());
        String::from(text).into()
    }

    /// A string that takes `text` over.
    #[inline]
    pub fn owned_text(&self, text: String) -> Value<'_> {
        if text.len() <= MAX_COMPUTED_TEXT_LEN { self.text(&text) } else { text.into() }
    }

    /// A string with a copy of `text` that `change` has changed in place.
    #[inline]
    pub fn changed_text(&self, text: &str, change: impl FnOnce(&mut str)) -> Value<'_> {
        if text.len() <= MAX_COMPUTED_TEXT_LEN && self.has_room_for(text.len()) {
            let copy = self.bump.alloc_str(text);
            change(copy);
            return Value::Text(copy);
        }
        let mut copy = String::from(text);
        change(&mut copy);
        copy.into()
    }

    /// The part that `cut` takes of a string. It is copied only if the string is shared.
    #[inline]
    pub fn part_of<'a>(&'a self, text: &Value<'a>, cut: impl FnOnce(&str) -> &str) -> Value<'a> {
        match text {
            Value::Text(text) => Value::Text(cut(text)),
            other => self.text(cut(other.as_text().unwrap_or_default())),
        }
    }

    /// The string `left` with `right` after it. A string that no other value has grows in place.
    pub fn concat<'a>(&'a self, mut left: Value<'a>, right: &str) -> Value<'a> {
        if let Some(Shared::Text(text, charge)) = left.unique() {
            if text.capacity() - text.len() < right.len() {
                let capacity = (text.len() + right.len()).max(2 * text.capacity());
                charge.set(size_of::<Shared<'_>>() + capacity);
                text.reserve_exact(capacity - text.len());
            }
            text.push_str(right);
            return left;
        }
        let left = left.as_text().unwrap_or_default();
        let len = left.len() + right.len();
        if len > MAX_COMPUTED_TEXT_LEN || !self.has_room_for(len) {
            budget::check_room(len);
            return [left, right].concat().into();
        }
        budget::allocate(len);
        let mut text = ArenaString::with_capacity_in(len, &self.bump);
        text.push_str(left);
        text.push_str(right);
        Value::Text(text.into_bump_str())
    }

    /// An object of at most `max_len` members, whose keys must all differ.
    #[inline(always)]
    pub fn object<'a, E>(
        &'a self,
        max_len: usize,
        members: impl Iterator<Item = Result<Member<'a>, E>>,
    ) -> Result<Value<'a>, E> {
        let bytes = max_len * size_of::<Member<'_>>();
        if max_len > MAX_UNINDEXED_MEMBERS || !self.has_room_for(bytes) {
            let mut list = Vec::with_capacity(max_len);
            for member in members {
                list.push(member?);
            }
            return Ok(Members::of_distinct(list).into());
        }
        budget::allocate(bytes);
        let mut list = ArenaVec::with_capacity_in(max_len, &self.bump);
        let mut has_shared = false;
        for member in members {
            let member = member?;
            has_shared |= member.value.is_shared();
            list.push(member);
        }
        if has_shared {
            return Ok(Members::of_distinct(list.into_iter().collect()).into());
        }
        Ok(Value::Object(list.into_bump_slice()))
    }

    /// The object `left` with the members of `right`, which replace those of the same key.
    pub fn merge<'a>(&'a self, left: Value<'a>, right: &[Member<'a>]) -> Value<'a> {
        budget::spend(right.len());
        if let Value::Object(own) = left
            && right.len() <= MAX_UNINDEXED_MEMBERS
            && right.iter().all(|member| left.get(member.key).is_none())
        {
            let members = own.iter().chain(right).cloned().map(Ok::<_, Infallible>);
            let Ok(merged) = self.object(own.len() + right.len(), members);
            return merged;
        }
        let mut members = left.into_members();
        for member in right {
            members.insert(member.key, member.value.clone());
        }
        members.into()
    }

    /// Moves the items from `start` on out of `stack`, into a list that lasts as long as the arena.
    #[inline]
    pub fn pop_array<'a>(&'a self, stack: &mut Vec<Value<'a>>, start: usize) -> Value<'a> {
        if stack[start..].iter().any(Value::is_shared) {
            return stack.drain(start..).collect();
        }
        Value::Array(self.pop_slice(stack, start))
    }

    /// The same as [`Self::pop_array`], for members whose keys all differ.
    #[inline]
    pub fn pop_object<'a>(&'a self, stack: &mut Vec<Member<'a>>, start: usize) -> Value<'a> {
        let members = &stack[start..];
        let is_large = members.len() > MAX_UNINDEXED_MEMBERS;
        if is_large || members.iter().any(|member| member.value.is_shared()) {
            return Members::of_distinct(stack.split_off(start)).into();
        }
        Value::Object(self.pop_slice(stack, start))
    }

    #[inline(always)]
    fn pop_slice<T>(&self, stack: &mut Vec<T>, start: usize) -> &[T] {
        budget::allocate(size_of_val(&stack[start..]));
        let mut list = ArenaVec::with_capacity_in(stack.len() - start, &self.bump);
        list.extend(stack.drain(start..));
        list.into_bump_slice()
    }

    /// Whether a computed value of this size may stand in the arena. If so, it is counted.
    #[inline(always)]
    fn has_room_for(&self, bytes: usize) -> bool {
        let computed_bytes = self.computed_bytes.get() + bytes;
        if computed_bytes > MAX_COMPUTED_BYTES {
            return false;
        }
        self.computed_bytes.set(computed_bytes);
        true
    }
}
