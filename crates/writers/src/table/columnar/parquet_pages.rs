//! Encodes one column's values as Parquet pages: a dictionary where values repeat, and their data.
//!
//! The library's column writers take an object for each value, which costs more than all the rest
//! of a conversion. So it only frames the pages that are made here.

use std::io;

use recordmill_core::PaddedSlice;
use recordmill_core::column::ColumnType;

use super::EncodedChunk;
use super::cells::{ColumnChunk, Run};
use super::parquet_chunk::{ChunkInfo, ChunkWriter};
use super::parquet_dictionary::Dictionary;
use crate::table::cell::Cell;

/// A page of plain values is made from this many bytes of cells, so that it stays in the cache.
const PAGE_CELL_BYTES: usize = 64 << 10;
/// Other writers make no longer runs of bit-packed values, so some readers may expect none.
const MAX_PACKED_VALUES: usize = 504;
/// A longer text is not written into the statistics as a bound.
const MAX_BOUND_LEN: usize = 64;
/// The digits that a decimal can have in 64 bits.
pub const MAX_INT64_PRECISION: u8 = 18;

/// The least and the greatest value.
#[derive(Default)]
pub enum Bounds {
    #[default]
    Unknown,
    /// In the column's own units.
    Numbers(i128, i128),
    Texts(Vec<u8>, Vec<u8>),
}

#[derive(Default)]
pub struct PageEncoder {
    dictionary: Dictionary,
    /// Plain values, for a dictionary or a page of data.
    values: Vec<u8>,
    /// A page of data, before compression.
    page: Vec<u8>,
    chunk: ChunkWriter,
}

impl PageEncoder {
    /// Gives `None` if a value does not fit the type.
    pub fn encode(
        &mut self,
        chunk: ColumnChunk<'_>,
        column_type: ColumnType,
    ) -> io::Result<Option<EncodedChunk<'_, ChunkInfo>>> {
        self.chunk.begin();
        self.dictionary.clear();
        self.values.clear();
        let bounds = self.add_pages(chunk, column_type)?;
        Ok(bounds.map(|bounds| self.chunk.finish(bounds)))
    }

    /// Encodes a chunk without values. It is the same for every type.
    pub fn encode_nulls(&mut self, rows: usize) -> io::Result<EncodedChunk<'_, ChunkInfo>> {
        self.chunk.begin();
        let runs = [Run { has_values: false, len: rows }];
        write_levels(&runs, &mut self.page);
        self.chunk.add_data(&self.page, &runs)?;
        Ok(self.chunk.finish(Bounds::Unknown))
    }

    fn add_pages(
        &mut self,
        chunk: ColumnChunk<'_>,
        column_type: ColumnType,
    ) -> io::Result<Option<Bounds>> {
        match column_type {
            ColumnType::Text => self.add_texts(chunk),
            ColumnType::Boolean => self.add_booleans(chunk),
            ColumnType::Integer => {
                self.add_numbers(chunk, |cell| cell.to_integer(), i64::to_le_bytes)
            }
            ColumnType::Decimal { precision: precision @ ..=MAX_INT64_PRECISION, scale } => {
                let units = |cell: Cell<'_>| cell.to_units(precision, scale)?.try_into().ok();
                self.add_numbers(chunk, units, i64::to_le_bytes)
            }
            ColumnType::Decimal { precision, scale } => {
                self.add_numbers(chunk, |cell| cell.to_units(precision, scale), i128::to_be_bytes)
            }
            ColumnType::Double => {
                let bits = |cell: Cell<'_>| cell.to_double().map(f64::to_bits);
                let bounds_of_bits = self.add_numbers(chunk, bits, u64::to_le_bytes)?;
                Ok(bounds_of_bits.map(|_| Bounds::Unknown))
            }
            ColumnType::Date => self.add_numbers(chunk, |cell| cell.to_days(), i32::to_le_bytes),
            ColumnType::Timestamp => {
                self.add_numbers(chunk, |cell| cell.to_microseconds(), i64::to_le_bytes)
            }
            ColumnType::TimestampWithZone => {
                self.add_numbers(chunk, |cell| cell.to_utc_microseconds(), i64::to_le_bytes)
            }
        }
    }

    fn add_booleans(&mut self, chunk: ColumnChunk<'_>) -> io::Result<Option<Bounds>> {
        let mut bits = Vec::new();
        let runs = chunk.each_value(|_, cell| {
            bits.push(cell.to_bool()?.into());
            Some(())
        });
        let Some(runs) = runs else { return Ok(None) };
        write_levels(&runs, &mut self.page);
        pack(&bits, 1, &mut self.page);
        self.chunk.add_data(&self.page, &runs)?;
        Ok(Some(Bounds::Unknown))
    }

    #[inline(never)]
    fn add_numbers<T: Copy + Into<i128>, const N: usize>(
        &mut self,
        chunk: ColumnChunk<'_>,
        convert: impl Fn(Cell<'_>) -> Option<T>,
        to_bytes: impl Fn(T) -> [u8; N],
    ) -> io::Result<Option<Bounds>> {
        let mut least = i128::MAX;
        let mut greatest = i128::MIN;
        let mut bytes_of = |cell: Cell<'_>| {
            let number = convert(cell)?;
            least = least.min(number.into());
            greatest = greatest.max(number.into());
            Some(to_bytes(number))
        };
        // This also ends at a value that does not fit, which the plain pages then meet again.
        let runs = chunk.each_repeated_value(|rows, cell| {
            self.dictionary.add(bytes_of(cell)?[..].into(), rows.len())
        });
        if let Some(runs) = runs {
            for value in self.dictionary.values() {
                self.values.extend_from_slice(value);
            }
            self.add_dictionary_pages(&runs)?;
            return Ok(Some(Bounds::Numbers(least, greatest)));
        }
        let fits = self.add_plain_pages(chunk, |cell, values| {
            values.extend_from_slice(&bytes_of(cell)?);
            Some(())
        })?;
        Ok(fits.map(|()| Bounds::Numbers(least, greatest)))
    }

    #[inline(never)]
    fn add_texts(&mut self, chunk: ColumnChunk<'_>) -> io::Result<Option<Bounds>> {
        let runs = chunk.each_repeated_value(|rows, cell| match cell {
            Cell::Written(_, text) => self.dictionary.add(text, rows.len()),
            Cell::Decimal(_) => None,
        });
        let Some(runs) = runs else {
            let fits = self.add_plain_pages(chunk, push_text)?;
            return Ok(fits.map(|()| Bounds::Unknown));
        };
        for value in self.dictionary.values() {
            push_bytes(value.into(), &mut self.values);
        }
        self.add_dictionary_pages(&runs)?;
        Ok(Some(match self.dictionary.values().min().zip(self.dictionary.values().max()) {
            Some((least, greatest)) if least.len().max(greatest.len()) <= MAX_BOUND_LEN => {
                Bounds::Texts(least.to_vec(), greatest.to_vec())
            }
            _ => Bounds::Unknown,
        }))
    }

    /// The dictionary's values must be in `self.values`.
    fn add_dictionary_pages(&mut self, runs: &[Run]) -> io::Result<()> {
        let entries = self.dictionary.values().len();
        self.chunk.add_dictionary(&self.values, entries)?;
        let width = entries.next_power_of_two().trailing_zeros().max(1);
        write_levels(runs, &mut self.page);
        self.page.push(width as u8);
        push_indexes(&self.dictionary.indexes, width, &mut self.page);
        self.chunk.add_data(&self.page, runs)
    }

    /// Gives `None` as soon as `push_value` does.
    #[inline(always)]
    fn add_plain_pages(
        &mut self,
        mut chunk: ColumnChunk<'_>,
        mut push_value: impl FnMut(Cell<'_>, &mut Vec<u8>) -> Option<()>,
    ) -> io::Result<Option<()>> {
        while !chunk.bytes.is_empty() {
            self.values.clear();
            let runs = chunk.take_rows(PAGE_CELL_BYTES, |mut rows, cell| {
                rows.try_for_each(|_| push_value(cell, &mut self.values))
            });
            let Some(runs) = runs else { return Ok(None) };
            write_levels(&runs, &mut self.page);
            self.page.extend_from_slice(&self.values);
            self.chunk.add_data(&self.page, &runs)?;
        }
        Ok(Some(()))
    }
}

#[inline(always)]
fn push_text(cell: Cell<'_>, page: &mut Vec<u8>) -> Option<()> {
    match cell {
        Cell::Written(_, text) => push_bytes(text, page),
        Cell::Decimal(decimal) => push_bytes(decimal.text().padded(), page),
    }
    Some(())
}

#[inline(always)]
fn push_bytes(text: PaddedSlice<'_>, page: &mut Vec<u8>) {
    page.extend_from_slice(&(text.bytes().len() as u32).to_le_bytes());
    text.copy_to(page);
}

/// Begins a page of data anew, with its definition levels: their length, and then a count and a level
/// for each run.
fn write_levels(runs: &[Run], page: &mut Vec<u8>) {
    page.clear();
    page.extend_from_slice(&[0; 4]);
    for run in runs {
        push_varint(run.len << 1, page);
        page.push(run.has_values.into());
    }
    let len = page.len() as u32 - 4;
    page[..4].copy_from_slice(&len.to_le_bytes());
}

/// Adds the indexes as runs. Groups of eight are bit-packed, unless they begin a run of one index.
fn push_indexes(mut indexes: &[u16], width: u32, out: &mut Vec<u8>) {
    let is_uniform =
        |group: &[u16]| group.iter().fold(true, |all, &index| all & (index == group[0]));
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
fn pack(values: &[u16], width: u32, out: &mut Vec<u8>) {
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
