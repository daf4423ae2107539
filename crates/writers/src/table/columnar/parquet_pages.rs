//! Encodes one column's values as Parquet pages: a dictionary where values repeat, and their data.
//!
//! The library's column writers take an object for each value, which costs more than all the rest
//! of a conversion. So it only frames the pages that are made here.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use recordmill_core::PaddedSlice;
use recordmill_core::column::ColumnType;

use super::cells::{ColumnChunk, Run};
use crate::table::cell::Cell;

/// A dictionary is given up if it outgrows this, or if it has an entry for most of the values in a
/// sample of this size.
const MAX_DICTIONARY_BYTES: usize = 1 << 20;
const SAMPLE_VALUES: usize = 4096;
/// Other writers make no longer runs of bit-packed values, so some readers may expect none.
const MAX_PACKED_VALUES: usize = 504;
/// A longer text is not written into the statistics as a bound.
const MAX_BOUND_LEN: usize = 64;
/// The digits that a decimal can have in 64 bits.
pub const MAX_INT64_PRECISION: u8 = 18;

/// The bodies of a chunk's pages, before compression.
pub struct Pages {
    /// The page, and its number of values.
    pub dictionary: Option<(Vec<u8>, usize)>,
    pub data: Vec<u8>,
    pub nulls: usize,
    pub bounds: Bounds,
}

/// The least and the greatest value.
pub enum Bounds {
    Unknown,
    /// In the column's own units.
    Numbers(i128, i128),
    Texts(Vec<u8>, Vec<u8>),
}

/// Gives `None` if a value does not fit the type.
pub fn encode(chunk: ColumnChunk<'_>, column_type: ColumnType) -> Option<Pages> {
    match column_type {
        ColumnType::Text => Some(texts(chunk)),
        ColumnType::Boolean => booleans(chunk),
        ColumnType::Integer => numbers(chunk, |cell| cell.to_integer(), i64::to_le_bytes),
        ColumnType::Decimal { precision: precision @ ..=MAX_INT64_PRECISION, scale } => numbers(
            chunk,
            |cell| cell.to_units(precision, scale)?.try_into().ok(),
            i64::to_le_bytes,
        ),
        ColumnType::Decimal { precision, scale } => {
            numbers(chunk, |cell| cell.to_units(precision, scale), i128::to_be_bytes)
        }
        ColumnType::Double => {
            let pages =
                numbers(chunk, |cell| cell.to_double().map(f64::to_bits), u64::to_le_bytes)?;
            Some(Pages { bounds: Bounds::Unknown, ..pages })
        }
        ColumnType::Date => numbers(chunk, |cell| cell.to_days(), i32::to_le_bytes),
        ColumnType::Timestamp => numbers(chunk, |cell| cell.to_microseconds(), i64::to_le_bytes),
        ColumnType::TimestampWithZone => {
            numbers(chunk, |cell| cell.to_utc_microseconds(), i64::to_le_bytes)
        }
    }
}

/// The pages of a chunk without values. They are the same for every type.
pub fn nulls(rows: usize) -> Pages {
    plain_pages(&[Run { has_values: false, len: rows }], &[], Bounds::Unknown)
}

fn booleans(chunk: ColumnChunk<'_>) -> Option<Pages> {
    let mut bits = Vec::new();
    let runs = chunk.each_value(|_, cell| {
        bits.push(cell.to_bool()?.into());
        Some(())
    })?;
    let mut packed = Vec::new();
    pack(&bits, 1, &mut packed);
    Some(plain_pages(&runs, &packed, Bounds::Unknown))
}

#[inline(never)]
fn numbers<T: Copy + Into<i128>, const N: usize>(
    chunk: ColumnChunk<'_>,
    convert: impl Fn(Cell<'_>) -> Option<T>,
    to_bytes: impl Fn(T) -> [u8; N],
) -> Option<Pages> {
    let mut values = Vec::with_capacity(chunk.rows.min(chunk.bytes.len()));
    let mut least = i128::MAX;
    let mut greatest = i128::MIN;
    let runs = chunk.each_value(|_, cell| {
        let number = convert(cell)?;
        least = least.min(number.into());
        greatest = greatest.max(number.into());
        values.push(to_bytes(number));
        Some(())
    })?;
    let bounds = Bounds::Numbers(least, greatest);
    let mut dictionary = Dictionary::new(values.len());
    let plain = values.as_flattened();
    for index in 0..values.len() {
        if dictionary.add(PaddedSlice::new(&plain[N * index..], N), 1).is_none() {
            return Some(plain_pages(&runs, plain, bounds));
        }
    }
    let page = dictionary.values().flatten().copied().collect();
    Some(dictionary.into_pages(&runs, page, bounds))
}

#[inline(never)]
fn texts(chunk: ColumnChunk<'_>) -> Pages {
    let mut dictionary = Dictionary::new(chunk.rows.min(chunk.bytes.len()));
    let runs = chunk.each_repeated_value(|rows, cell| match cell {
        Cell::Written(_, text) => dictionary.add(text, rows.len()),
        Cell::Decimal(_) => None,
    });
    if let Some(runs) = runs {
        let mut page = Vec::with_capacity(dictionary.bytes + 4 * dictionary.entries.len());
        for entry in dictionary.values() {
            push_bytes(entry.into(), &mut page);
        }
        let bounds = match dictionary.values().min().zip(dictionary.values().max()) {
            Some((least, greatest)) if least.len().max(greatest.len()) <= MAX_BOUND_LEN => {
                Bounds::Texts(least.to_vec(), greatest.to_vec())
            }
            _ => Bounds::Unknown,
        };
        return dictionary.into_pages(&runs, page, bounds);
    }
    let mut values = Vec::with_capacity(chunk.bytes.len() + 32);
    let runs = chunk.each_value(|_, cell| {
        push_text(cell, &mut values);
        Some(())
    });
    plain_pages(&runs.unwrap_or_default(), &values, Bounds::Unknown)
}

#[inline(always)]
fn push_text(cell: Cell<'_>, page: &mut Vec<u8>) {
    match cell {
        Cell::Written(_, text) => push_bytes(text, page),
        Cell::Decimal(decimal) => push_bytes(decimal.text().padded(), page),
    }
}

#[inline(always)]
fn push_bytes(text: PaddedSlice<'_>, page: &mut Vec<u8>) {
    page.extend_from_slice(&(text.bytes().len() as u32).to_le_bytes());
    text.copy_to(page);
}

/// A value as a dictionary compares it. Most values fit into `words`, and comparing those takes
/// no branch that depends on their length.
#[derive(Clone, Copy)]
struct Key<'a> {
    bytes: &'a [u8],
    /// Its first bytes, filled up with zeros.
    words: [u128; 2],
}

impl<'a> Key<'a> {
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
    fn new(value: PaddedSlice<'a>) -> Self {
        let bytes = value.bytes();
        let len = bytes.len().min(32);
        let mut copy = [0; 32];
        let block = value.block().unwrap_or_else(|| {
            copy[..len].copy_from_slice(&bytes[..len]);
            &copy
        });
        let (halves, _) = block.as_chunks();
        Self {
            bytes,
            words: [0, 1].map(|half| u128::from_le_bytes(halves[half]) & Self::MASKS[len][half]),
        }
    }

    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        let differences = (self.words[0] ^ other.words[0]) | (self.words[1] ^ other.words[1]);
        let agree = (differences == 0) & (self.bytes.len() == other.bytes.len());
        agree && (self.bytes.len() <= 32 || self.bytes == other.bytes)
    }

    #[inline(always)]
    fn hash(&self, hasher: &RandomState) -> u64 {
        if self.bytes.len() <= 32 {
            hasher.hash_one((self.words[0], self.words[1]))
        } else {
            hasher.hash_one(self.bytes)
        }
    }
}

/// The distinct values so far, and the index of each value among them.
struct Dictionary<'a> {
    entries: Vec<Key<'a>>,
    bytes: usize,
    table: HashTable<u32>,
    hasher: RandomState,
    indexes: Vec<u32>,
}

impl<'a> Dictionary<'a> {
    fn new(values: usize) -> Self {
        Self {
            entries: Vec::new(),
            bytes: 0,
            table: HashTable::with_capacity(values.min(SAMPLE_VALUES)),
            hasher: RandomState::default(),
            indexes: Vec::with_capacity(values),
        }
    }

    fn values(&self) -> impl Iterator<Item = &'a [u8]> {
        self.entries.iter().map(|key| key.bytes)
    }

    /// Adds a value `count` times. Gives `None` once the dictionary is too large, or too few values
    /// repeat.
    #[inline(always)]
    fn add(&mut self, value: PaddedSlice<'a>, count: usize) -> Option<()> {
        let key = Key::new(value);
        let hash = key.hash(&self.hasher);
        let index = match self.table.find(hash, |&index| self.entries[index as usize].equals(&key))
        {
            Some(&known) => known,
            None => self.add_entry(value, hash)?,
        };
        self.indexes.push(index);
        if count > 1 {
            self.indexes.resize(self.indexes.len() + count - 1, index);
        }
        Some(())
    }

    #[inline(never)]
    fn add_entry(&mut self, value: PaddedSlice<'a>, hash: u64) -> Option<u32> {
        let Self { entries, hasher, table, .. } = self;
        let index = entries.len();
        table.insert_unique(hash, index as u32, |&index| entries[index as usize].hash(hasher));
        entries.push(Key::new(value));
        self.bytes += value.bytes().len();
        let are_most_distinct =
            self.indexes.len() >= SAMPLE_VALUES && 4 * index > 3 * self.indexes.len();
        if are_most_distinct || self.bytes > MAX_DICTIONARY_BYTES {
            None
        } else {
            Some(index as u32)
        }
    }

    fn into_pages(self, runs: &[Run], dictionary_page: Vec<u8>, bounds: Bounds) -> Pages {
        let width = self.entries.len().next_power_of_two().trailing_zeros().max(1);
        let mut data = levels(runs);
        data.push(width as u8);
        push_indexes(&self.indexes, width, &mut data);
        Pages {
            dictionary: Some((dictionary_page, self.entries.len())),
            data,
            nulls: count_nulls(runs),
            bounds,
        }
    }
}

fn plain_pages(runs: &[Run], values: &[u8], bounds: Bounds) -> Pages {
    let mut data = levels(runs);
    data.extend_from_slice(values);
    Pages { dictionary: None, data, nulls: count_nulls(runs), bounds }
}

fn count_nulls(runs: &[Run]) -> usize {
    runs.iter().filter(|run| !run.has_values).map(|run| run.len).sum()
}

/// The definition levels that open a data page: their length, and then a count and a level for each run.
fn levels(runs: &[Run]) -> Vec<u8> {
    let mut page = vec![0; 4];
    for run in runs {
        push_varint(run.len << 1, &mut page);
        page.push(run.has_values.into());
    }
    let len = page.len() as u32 - 4;
    page[..4].copy_from_slice(&len.to_le_bytes());
    page
}

/// Adds the indexes as runs. Groups of eight are bit-packed, unless they begin a run of one index.
fn push_indexes(mut indexes: &[u32], width: u32, out: &mut Vec<u8>) {
    let is_uniform =
        |group: &[u32]| group.iter().fold(true, |all, &index| all & (index == group[0]));
    while let Some(&first) = indexes.first() {
        let groups = indexes
            .chunks(8)
            .take(MAX_PACKED_VALUES / 8)
            .take_while(|group| !is_uniform(group))
            .count();
        let len;
        if groups > 0 {
            len = indexes.len().min(8 * groups);
            push_varint(groups << 1 | 1, out);
            pack(&indexes[..len], width, out);
        } else {
            len = indexes.iter().take_while(|&&index| index == first).count();
            push_varint(len << 1, out);
            out.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
        }
        indexes = &indexes[len..];
    }
}

fn push_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Packs `width` bits of each value, lowest bit first. Zeros fill the values up to a multiple of eight.
fn pack(values: &[u32], width: u32, out: &mut Vec<u8>) {
    let end = out.len() + values.len().div_ceil(8) * width as usize;
    let mut bits = 0u64;
    let mut count = 0;
    for &value in values {
        bits |= u64::from(value) << count;
        count += width;
        if count >= 32 {
            out.extend_from_slice(&(bits as u32).to_le_bytes());
            bits >>= 32;
            count -= 32;
        }
    }
    out.extend_from_slice(&bits.to_le_bytes());
    out.resize(end, 0);
}
