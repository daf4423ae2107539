//! Memory for the values of one record, which is all given back at once.

use std::cell::Cell;

use bumpalo::Bump;
use bumpalo::collections::String as ArenaString;

use crate::budget;
use crate::collections::MAX_UNINDEXED_MEMBERS;
use crate::object_builder::ObjectBuilder;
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
        if text.len() <= MAX_COMPUTED_TEXT_LEN && self.try_claim(text.len()) {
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
        if text.len() <= MAX_COMPUTED_TEXT_LEN && self.try_claim(text.len()) {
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
        if len > MAX_COMPUTED_TEXT_LEN || !self.try_claim(len) {
            budget::check_room(len);
            return [left, right].concat().into();
        }
        budget::allocate(len);
        let mut text = ArenaString::with_capacity_in(len, &self.bump);
        text.push_str(left);
        text.push_str(right);
        Value::Text(text.into_bump_str())
    }

    /// Begins an object of at most `max_len` members.
    #[inline(always)]
    pub fn object(&self, max_len: usize) -> ObjectBuilder<'_> {
        let fits =
            max_len <= MAX_UNINDEXED_MEMBERS && self.try_claim(max_len * size_of::<Member<'_>>());
        ObjectBuilder::new(self.member_slots(if fits { max_len } else { 0 }))
    }

    /// As [`Self::object`], but past `MAX_COMPUTED_BYTES` too. It is for an object that is needed
    /// until the record ends anyway.
    #[inline(always)]
    pub fn lasting_object(&self, max_len: usize) -> ObjectBuilder<'_> {
        let slot_count = if max_len <= MAX_UNINDEXED_MEMBERS { max_len } else { 0 };
        ObjectBuilder::new(self.member_slots(slot_count))
    }

    /// Empty members for the caller to overwrite. An arena runs no destructors, so they must never
    /// get a shared value.
    #[inline(always)]
    pub(crate) fn member_slots<'a>(&'a self, len: usize) -> &'a mut [Member<'a>] {
        budget::allocate(len * size_of::<Member<'_>>());
        self.bump.alloc_slice_fill_with(len, |_| Member { key: "", value: Value::Null })
    }

    /// The same for items.
    #[inline(always)]
    pub(crate) fn item_slots<'a>(&'a self, len: usize) -> &'a mut [Value<'a>] {
        budget::allocate(len * size_of::<Value<'_>>());
        self.bump.alloc_slice_fill_with(len, |_| Value::Null)
    }

    /// The object `left` with the members of `right`, which replace those of the same key.
    pub fn merge<'a>(&'a self, left: Value<'a>, right: &[Member<'a>]) -> Value<'a> {
        budget::spend(right.len());
        if let Value::Object(own) = left
            && right.len() <= MAX_UNINDEXED_MEMBERS
            && right.iter().all(|member| left.get(member.key).is_none())
        {
            let mut merged = self.object(own.len() + right.len());
            for member in own.iter().chain(right) {
                merged.push(member.key, &member.value);
            }
            return merged.finish();
        }
        let mut members = left.into_members();
        for member in right {
            members.insert(member.key, member.value.clone());
        }
        members.into()
    }

    /// As [`Self::array`], but past `MAX_COMPUTED_BYTES` too. It is for a list that is needed until
    /// the record ends anyway.
    #[inline]
    pub fn lasting_array<'a>(&'a self, items: &[Value<'a>]) -> Value<'a> {
        let slots = self.item_slots(items.len());
        for (slot, item) in slots.iter_mut().zip(items) {
            if !slot.copy_unshared(item) {
                return items.iter().cloned().collect();
            }
        }
        Value::Array(slots)
    }

    /// A list of these items.
    #[inline]
    pub fn array<'a>(&'a self, items: &[Value<'a>]) -> Value<'a> {
        if self.try_claim(size_of_val(items)) {
            self.lasting_array(items)
        } else {
            items.iter().cloned().collect()
        }
    }

    /// Counts a computed value of this size against the arena. Returns `false` if there is no room.
    #[inline(always)]
    fn try_claim(&self, bytes: usize) -> bool {
        let computed_bytes = self.computed_bytes.get() + bytes;
        if computed_bytes > MAX_COMPUTED_BYTES {
            return false;
        }
        self.computed_bytes.set(computed_bytes);
        true
    }
}
