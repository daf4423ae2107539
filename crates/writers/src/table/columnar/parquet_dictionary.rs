//! The distinct values of a Parquet chunk, and the index of each value among them.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use recordmill_core::PaddedSlice;

/// A dictionary is given up if it outgrows these, or if it has an entry for most of the values in a
/// sample of this size.
const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 1 << 15;
const SAMPLE_VALUES: usize = 4096;

#[derive(Default)]
pub struct Dictionary {
    entries: Vec<Entry>,
    /// The entries' values, one after the other.
    bytes: Vec<u8>,
    table: HashTable<u16>,
    hasher: RandomState,
    pub indexes: Vec<u16>,
}

struct Entry {
    head: Head,
    /// Where its value stands in the dictionary's bytes.
    start: usize,
    len: usize,
}

impl Entry {
    #[inline(always)]
    fn value<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start..][..self.len]
    }
}

impl Dictionary {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
        self.table.clear();
        self.indexes.clear();
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.entries.iter().map(|entry| entry.value(&self.bytes))
    }

    /// Adds a value `count` times. Gives `None` once the dictionary is too large, or too few values
    /// repeat.
    #[inline(always)]
    pub fn add(&mut self, padded: PaddedSlice<'_>, count: usize) -> Option<()> {
        let value = padded.bytes();
        let head = Head::new(padded);
        let hash = head.hash(value, &self.hasher);
        let is_same = |&index: &u16| {
            let entry = &self.entries[usize::from(index)];
            let agrees = head.equals(&entry.head) & (value.len() == entry.len);
            agrees && (value.len() <= Head::LEN || value == entry.value(&self.bytes))
        };
        let index = match self.table.find(hash, is_same) {
            Some(&known) => known,
            None => self.add_entry(padded, hash)?,
        };
        self.indexes.push(index);
        if count > 1 {
            self.indexes.resize(self.indexes.len() + count - 1, index);
        }
        Some(())
    }

    #[inline(never)]
    fn add_entry(&mut self, value: PaddedSlice<'_>, hash: u64) -> Option<u16> {
        let Self { entries, bytes, table, hasher, indexes } = self;
        let index = entries.len();
        let len = value.bytes().len();
        let are_most_distinct = indexes.len() >= SAMPLE_VALUES && 4 * index > 3 * indexes.len();
        if are_most_distinct || index == MAX_ENTRIES || bytes.len() + len > MAX_BYTES {
            return None;
        }
        table.insert_unique(hash, index as u16, |&index| {
            let entry = &entries[usize::from(index)];
            entry.head.hash(entry.value(bytes), hasher)
        });
        entries.push(Entry { head: Head::new(value), start: bytes.len(), len });
        value.copy_to(bytes);
        Some(index as u16)
    }
}

/// A value's first bytes, filled up with zeros. Most values fit into it, and comparing those takes no
/// branch that depends on their length.
#[derive(Clone, Copy)]
struct Head([u128; 2]);

impl Head {
    const LEN: usize = 32;
    /// For each length, the bits of the words that a value of that length takes.
    const MASKS: [[u128; 2]; 33] = {
        let mut masks = [[0; 2]; 33];
        let mut len = 1;
        while len <= 32 {
            masks[len] = masks[len - 1];
            masks[len][(len - 1) / 16] |= 0xFF << (8 * ((len - 1) % 16));
            len += 1;
        }
        masks
    };

    #[inline(always)]
    fn new(value: PaddedSlice<'_>) -> Self {
        let len = value.bytes().len().min(Self::LEN);
        let mut copy = [0; Self::LEN];
        let block = value.block().unwrap_or_else(|| {
            copy[..len].copy_from_slice(&value.bytes()[..len]);
            &copy
        });
        let (halves, _) = block.as_chunks();
        Self([0, 1].map(|half| u128::from_le_bytes(halves[half]) & Self::MASKS[len][half]))
    }

    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }

    /// The hash of `value`, whose head this is.
    #[inline(always)]
    fn hash(&self, value: &[u8], hasher: &RandomState) -> u64 {
        if value.len() <= Self::LEN {
            hasher.hash_one((self.0[0], self.0[1]))
        } else {
            hasher.hash_one(value)
        }
    }
}
