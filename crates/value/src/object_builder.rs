//! Builds an object in an arena, or on the heap once that is not possible.

use crate::collections::Members;
use crate::value::{Member, Value};

/// Builds one object. The keys that it is given must all differ.
pub struct ObjectBuilder<'a> {
    slots: &'a mut [Member<'a>],
    len: usize,
    /// Once a member finds no slot, or has a shared value, it and all later ones stand here.
    rest: Option<Vec<Member<'a>>>,
}

impl<'a> ObjectBuilder<'a> {
    #[inline(always)]
    pub(crate) fn new(slots: &'a mut [Member<'a>]) -> Self {
        Self { slots, len: 0, rest: None }
    }

    #[inline(always)]
    pub fn push(&mut self, key: &'a str, value: &Value<'a>) {
        if self.rest.is_none()
            && let Some(slot) = self.slots.get_mut(self.len)
            && slot.value.copy_unshared(value)
        {
            slot.key = key;
            self.len += 1;
        } else {
            push_to_heap(&mut self.rest, key, value);
        }
    }

    #[inline(always)]
    pub fn finish(self) -> Value<'a> {
        let in_arena = &self.slots[..self.len];
        match self.rest {
            None => Value::Object(in_arena),
            Some(rest) => join_on_heap(in_arena, rest),
        }
    }
}

#[cold]
fn push_to_heap<'a>(members: &mut Option<Vec<Member<'a>>>, key: &'a str, value: &Value<'a>) {
    members.get_or_insert_default().push(Member { key, value: value.clone() });
}

#[cold]
fn join_on_heap<'a>(first: &[Member<'a>], mut rest: Vec<Member<'a>>) -> Value<'a> {
    rest.splice(..0, first.iter().cloned());
    Members::of_distinct(rest).into()
}
