//! A row's frame: its cells, then its header, then the header's length in four bytes.
//!
//! For each cell, the header has its column's [rule](ColumnRule::to_bytes), its name and
//! [`NAME_END`]. Most rows repeat the header of the row before, which one comparison shows.

use super::rules::ColumnRule;
use crate::frames::FrameKind;

pub(super) const OBJECT_ROW: FrameKind = FrameKind::new(0);
/// A row that was a list. Such a table gets no header line by default.
pub(super) const LIST_ROW: FrameKind = FrameKind::new(1);

/// A byte that no UTF-8 holds.
const NAME_END: u8 = 0xFF;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub cells: &'a [u8],
    pub header: &'a [u8],
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn of(frame: &'a [u8]) -> Self {
        let (content, len) = frame.split_last_chunk().unwrap_or((&[], &[0; 4]));
        let (cells, header) = content.split_at(content.len() - u32::from_le_bytes(*len) as usize);
        Self { cells, header }
    }
}

/// Makes all that follows a row's cells.
pub(super) fn write_header<'n>(
    columns: impl Iterator<Item = (&'n [u8], ColumnRule)>,
    out: &mut Vec<u8>,
) {
    out.clear();
    for (name, rule) in columns {
        out.extend(rule.to_bytes());
        out.extend_from_slice(name);
        out.push(NAME_END);
    }
    out.extend((out.len() as u32).to_le_bytes());
}

pub(super) fn read_header(mut header: &[u8]) -> impl Iterator<Item = (&[u8], ColumnRule)> {
    std::iter::from_fn(move || {
        let (&rule, rest) = header.split_first_chunk()?;
        let name_len = memchr::memchr(NAME_END, rest)?;
        header = &rest[name_len + 1..];
        Some((&rest[..name_len], ColumnRule::from_bytes(rule)))
    })
}
