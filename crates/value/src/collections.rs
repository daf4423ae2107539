//! Lists and objects that can grow. Their memory is charged to the thread's budget.

use std::cell::{Cell, OnceCell};
use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut, Range};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::budget::{self, Charge};
use crate::value::{Member, Shared, Value, same_text};

/// An object of more members than this is worth an index, if it is searched often.
pub(crate) const MAX_UNINDEXED_MEMBERS: usize = 48;
const SEARCHES_BEFORE_INDEX: u32 = 32;

static KEY_HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Makes room in `list`, after the budget has agreed to it.
#[inline]
fn reserve<T>(list: &mut Vec<T>, more: usize, charge: &mut Charge) {
    if list.capacity() - list.len() >= more {
        return;
    }
    let capacity = list.len().saturating_add(more).max(2 * list.capacity()).max(4);
    charge.set(capacity.saturating_mul(size_of::<T>()).saturating_add(size_of::<Shared<'_>>()));
    list.reserve_exact(capacity - list.len());
}

/// The items of a list.
#[derive(Default)]
pub struct Items<'a> {
    list: Vec<Value<'a>>,
    charge: Charge,
}

impl<'a> Items<'a> {
    #[inline]
    pub fn push(&mut self, item: Value<'a>) {
        reserve(&mut self.list, 1, &mut self.charge);
        self.list.push(item);
    }

    pub fn extend_from_slice(&mut self, items: &[Value<'a>]) {
        reserve(&mut self.list, items.len(), &mut self.charge);
        self.list.extend_from_slice(items);
    }

    /// Adds nulls until there are at least `len` items.
    pub fn pad_to(&mut self, len: usize) {
        let missing = len.saturating_sub(self.list.len());
        reserve(&mut self.list, missing, &mut self.charge);
        self.list.resize(self.list.len() + missing, Value::Null);
    }

    pub fn splice(&mut self, range: Range<usize>, items: &[Value<'a>]) {
        reserve(&mut self.list, items.len(), &mut self.charge);
        self.list.splice(range, items.iter().cloned());
    }

    pub fn retain(&mut self, keep: impl FnMut(&Value<'a>) -> bool) {
        self.list.retain(keep);
    }
}

impl<'a> Deref for Items<'a> {
    type Target = [Value<'a>];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

impl DerefMut for Items<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.list
    }
}

impl<'a> FromIterator<Value<'a>> for Items<'a> {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let values = values.into_iter();
        let mut items = Self::default();
        reserve(&mut items.list, values.size_hint().0, &mut items.charge);
        for value in values {
            items.push(value);
        }
        items
    }
}

/// The members of an object, in the order in which their keys were first added.
#[derive(Default)]
pub struct Members<'a> {
    list: Vec<Member<'a>>,
    /// Positions in `list`, by the hash of their keys.
    index: OnceCell<HashTable<u32>>,
    searches: Cell<u32>,
    charge: Charge,
}

impl<'a> Members<'a> {
    /// The keys of `list` must all differ.
    pub fn of_distinct(list: Vec<Member<'a>>) -> Self {
        let bytes = size_of::<Shared<'_>>() + list.capacity() * size_of::<Member<'_>>();
        Self { list, charge: Charge::new(bytes), ..Self::default() }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        Some(&self.list[self.position(key)?].value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value<'a>> {
        let position = self.position(key)?;
        Some(&mut self.list[position].value)
    }

    /// Sets a member. A key that is there already keeps its place.
    #[inline]
    pub fn insert(&mut self, key: &'a str, value: Value<'a>) {
        if let Some(position) = self.position(key) {
            self.list[position].value = value;
            return;
        }
        reserve(&mut self.list, 1, &mut self.charge);
        self.list.push(Member { key, value });
        if let Some(index) = self.index.get_mut() {
            add_to_index(index, &self.list, self.list.len() - 1);
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&Member<'a>) -> bool) {
        self.list.retain(keep);
        self.index.take();
        self.searches.set(0);
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value<'a>> {
        self.list.iter_mut().map(|member| &mut member.value)
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        if self.list.len() > MAX_UNINDEXED_MEMBERS {
            if self.searches.get() == SEARCHES_BEFORE_INDEX {
                return self.position_by_index(key);
            }
            self.searches.set(self.searches.get() + 1);
        }
        self.list.iter().position(|member| same_text(member.key, key))
    }

    fn position_by_index(&self, key: &str) -> Option<usize> {
        let index = self.index.get_or_init(|| {
            budget::spend(self.list.len());
            let mut index = HashTable::with_capacity(self.list.len());
            for position in 0..self.list.len() {
                add_to_index(&mut index, &self.list, position);
            }
            index
        });
        let has_key = |&position: &u32| self.list[position as usize].key == key;
        index.find(KEY_HASHER.hash_one(key), has_key).map(|&position| position as usize)
    }
}

fn add_to_index(index: &mut HashTable<u32>, list: &[Member<'_>], position: usize) {
    let hash_at = |&position: &u32| KEY_HASHER.hash_one(list[position as usize].key);
    index.insert_unique(hash_at(&(position as u32)), position as u32, hash_at);
}

impl<'a> Deref for Members<'a> {
    type Target = [Member<'a>];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.list
    }
}
