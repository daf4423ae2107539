//! The value type, and how to look inside it.

use std::mem;
use std::rc::Rc;

use recordmill_core::{JsonKind, same_bytes};

use crate::budget::Charge;
use crate::collections::{Items, Members};
use crate::decimal::Decimal;
use crate::number::Number;

/// A JSON value. Cloning one takes constant time.
///
/// Text, lists and objects each have a borrowed and a shared form. Use [`Value::view`] or the `as_`
/// methods to treat both alike.
// A tag of a whole word lets values be moved in whole words.
#[repr(u64)]
#[derive(Clone, Default)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Decimal(Decimal),
    Float(f64),
    /// A number as JSON text. It comes from the input, or is too long for a [`Decimal`].
    Literal(&'a str),
    Text(&'a str),
    /// An arena runs no destructors, so a borrowed list or object never holds a shared value.
    Array(&'a [Value<'a>]),
    Object(&'a [Member<'a>]),
    /// It is freed when its last clone is dropped, and changed in place while there is only one.
    Shared(Rc<Shared<'a>>),
}

#[derive(Clone)]
pub struct Member<'a> {
    pub key: &'a str,
    pub value: Value<'a>,
}

/// Text, a list or an object on the heap.
pub enum Shared<'a> {
    Text(String, Charge),
    Array(Items<'a>),
    Object(Members<'a>),
}

/// A value by its JSON type, wherever it is stored.
#[derive(Clone, Copy)]
pub enum View<'v, 'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    Text(&'v str),
    Array(&'v [Value<'a>]),
    Object(&'v [Member<'a>]),
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn view(&self) -> View<'_, 'a> {
        match self {
            Self::Null => View::Null,
            Self::Bool(boolean) => View::Bool(*boolean),
            Self::Decimal(decimal) => View::Number(Number::Decimal(*decimal)),
            Self::Float(float) => View::Number(Number::Float(*float)),
            Self::Literal(digits) => View::Number(Number::Literal(digits)),
            Self::Text(text) => View::Text(text),
            Self::Array(items) => View::Array(items),
            Self::Object(members) => View::Object(members),
            Self::Shared(shared) => match &**shared {
                Shared::Text(text, _) => View::Text(text),
                Shared::Array(items) => View::Array(items),
                Shared::Object(members) => View::Object(members),
            },
        }
    }

    #[inline(always)]
    pub fn as_text(&self) -> Option<&str> {
        if let View::Text(text) = self.view() { Some(text) } else { None }
    }

    #[inline(always)]
    pub fn as_number(&self) -> Option<Number<'a>> {
        if let View::Number(number) = self.view() { Some(number) } else { None }
    }

    #[inline(always)]
    pub fn as_array(&self) -> Option<&[Value<'a>]> {
        if let View::Array(items) = self.view() { Some(items) } else { None }
    }

    #[inline(always)]
    pub fn as_object(&self) -> Option<&[Member<'a>]> {
        if let View::Object(members) = self.view() { Some(members) } else { None }
    }

    #[inline(always)]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether a condition takes it for true, as it does all but `false` and `null`.
    #[inline(always)]
    pub fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    #[inline(always)]
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }

    /// Sets a slot that is still null. Unlike an assignment, it spends nothing on dropping that.
    #[inline(always)]
    pub(crate) fn fill(&mut self, value: Self) {
        debug_assert!(self.is_null());
        mem::forget(mem::replace(self, value));
    }

    /// Fills a slot with a copy of a value that is not shared. Returns `false` for one that is.
    #[inline(always)]
    pub(crate) fn copy_unshared(&mut self, other: &Self) -> bool {
        match *other {
            // The commonest kind is tested first, which spares it a jump that is hard to predict.
            Self::Text(text) => self.fill(Self::Text(text)),
            _ if other.is_shared() => return false,
            _ => self.fill(other.clone()),
        }
        true
    }

    /// The value under a key, if this is an object that has it.
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        match self {
            Self::Object(members) => {
                for member in *members {
                    if same_text(member.key, key) {
                        return Some(&member.value);
                    }
                }
                None
            }
            Self::Shared(shared) => match &**shared {
                Shared::Object(members) => members.get(key),
                Shared::Text(..) | Shared::Array(_) => None,
            },
            _ => None,
        }
    }

    #[inline]
    pub fn kind(&self) -> JsonKind {
        match self.view() {
            View::Null => JsonKind::Null,
            View::Bool(_) => JsonKind::Bool,
            View::Number(_) => JsonKind::Number,
            View::Text(_) => JsonKind::Text,
            View::Array(_) => JsonKind::Array,
            View::Object(_) => JsonKind::Object,
        }
    }

    /// The name that jq's `type` gives.
    pub fn type_name(&self) -> &'static str {
        match self.view() {
            View::Null => "null",
            View::Bool(_) => "boolean",
            View::Number(_) => "number",
            View::Text(_) => "string",
            View::Array(_) => "array",
            View::Object(_) => "object",
        }
    }

    /// Whether both are one and the same value, and not merely equal.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self.view(), other.view()) {
            (View::Text(a), View::Text(b)) => std::ptr::eq(a, b),
            (View::Array(a), View::Array(b)) => std::ptr::eq(a, b),
            (View::Object(a), View::Object(b)) => std::ptr::eq(a, b),
            (View::Number(Number::Literal(a)), View::Number(Number::Literal(b))) => {
                std::ptr::eq(a, b)
            }
            (View::Null, View::Null) => true,
            (View::Bool(a), View::Bool(b)) => a == b,
            _ => false,
        }
    }

    /// A list's items, for changing them. They are copied only if another value has them too. Any
    /// other type gives no items.
    pub fn into_items(mut self) -> Items<'a> {
        if let Some(items) = self.items_mut() {
            return mem::take(items);
        }
        self.as_array().unwrap_or_default().iter().cloned().collect()
    }

    /// The same as [`Self::into_items`], for an object.
    pub fn into_members(mut self) -> Members<'a> {
        if let Some(members) = self.members_mut() {
            return mem::take(members);
        }
        Members::of_distinct(self.as_object().unwrap_or_default().to_vec())
    }

    /// A list's items, if they can be changed in place.
    #[inline]
    pub fn items_mut(&mut self) -> Option<&mut Items<'a>> {
        if let Shared::Array(items) = self.unique()? { Some(items) } else { None }
    }

    /// An object's members, if they can be changed in place.
    #[inline]
    pub fn members_mut(&mut self) -> Option<&mut Members<'a>> {
        if let Shared::Object(members) = self.unique()? { Some(members) } else { None }
    }

    /// The shared content, if no other value has it.
    #[inline]
    pub(crate) fn unique(&mut self) -> Option<&mut Shared<'a>> {
        if let Self::Shared(shared) = self { Rc::get_mut(shared) } else { None }
    }
}

/// [`same_bytes`] for strings.
#[inline(always)]
pub fn same_text(a: &str, b: &str) -> bool {
    same_bytes(a.as_bytes(), b.as_bytes())
}

impl From<bool> for Value<'_> {
    #[inline]
    fn from(boolean: bool) -> Self {
        Self::Bool(boolean)
    }
}

impl From<i64> for Value<'_> {
    #[inline]
    fn from(integer: i64) -> Self {
        Self::Decimal(Decimal::whole(integer))
    }
}

impl From<usize> for Value<'_> {
    #[inline]
    fn from(count: usize) -> Self {
        Self::from(count as i64)
    }
}

impl<'a> From<Number<'a>> for Value<'a> {
    #[inline]
    fn from(number: Number<'a>) -> Self {
        match number {
            Number::Decimal(decimal) => Self::Decimal(decimal),
            Number::Float(float) => Self::Float(float),
            Number::Literal(digits) => Self::Literal(digits),
        }
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        let charge = Charge::new(size_of::<Shared<'_>>() + text.capacity());
        Self::Shared(Rc::new(Shared::Text(text, charge)))
    }
}

impl<'a> From<Items<'a>> for Value<'a> {
    #[inline]
    fn from(items: Items<'a>) -> Self {
        if items.is_empty() {
            Self::Array(&[])
        } else {
            Self::Shared(Rc::new(Shared::Array(items)))
        }
    }
}

impl<'a> From<Members<'a>> for Value<'a> {
    #[inline]
    fn from(members: Members<'a>) -> Self {
        if members.is_empty() {
            return Self::Object(&[]);
        }
        Self::Shared(Rc::new(Shared::Object(members)))
    }
}

impl<'a> FromIterator<Value<'a>> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Items::from_iter(items).into()
    }
}

impl<'a> FromIterator<(&'a str, Value<'a>)> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, Self)>>(pairs: I) -> Self {
        let mut members = Members::default();
        for (key, value) in pairs {
            members.insert(key, value);
        }
        members.into()
    }
}

impl<'a> Shared<'a> {
    /// Moves the lists and objects that only this one holds to `pending`.
    fn detach_children(&mut self, pending: &mut Vec<Value<'a>>) {
        let mut detach = |child: &mut Value<'a>| {
            if let Some(Shared::Array(_) | Shared::Object(_)) = child.unique() {
                pending.push(mem::take(child));
            } else {
                // This list or object may hold the child twice. Dropping one clone now lets the
                // last be detached.
                *child = Value::Null;
            }
        };
        match self {
            Self::Text(..) => {}
            Self::Array(items) => {
                for item in items.iter_mut().filter(|item| item.is_shared()) {
                    detach(item);
                }
            }
            Self::Object(members) => {
                for value in members.values_mut().filter(|value| value.is_shared()) {
                    detach(value);
                }
            }
        }
    }
}

/// A mapping can nest values millions deep, so they are dropped without recursion.
impl Drop for Shared<'_> {
    fn drop(&mut self) {
        let mut pending = Vec::new();
        self.detach_children(&mut pending);
        while let Some(mut value) = pending.pop() {
            if let Some(shared) = value.unique() {
                shared.detach_children(&mut pending);
            }
        }
    }
}
