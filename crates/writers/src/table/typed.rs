//! Cells that keep their JSON types, for workbooks, Parquet and databases.
//!
//! In a row's frame, a cell is one byte for its type, its text's length in four bytes
//! (little-endian), and the text.

use recordmill_core::{JsonKind, PaddedSlice, quoted};

use super::flatten::CellFormat;
use crate::error::Refusal;

/// The types, in the order of their discriminants.
const KINDS: [JsonKind; 6] = [
    JsonKind::Text,
    JsonKind::Number,
    JsonKind::Bool,
    JsonKind::Null,
    JsonKind::Object,
    JsonKind::Array,
];

/// A cell's type and text. The text of a list or an object is its JSON.
pub type TypedCell<'a> = (JsonKind, &'a [u8]);

/// The format of rows that [`cells`] reads back.
#[derive(Clone)]
pub struct TypedCells {
    /// The most characters in a cell, counted in UTF-16 as spreadsheets do.
    pub(super) max_characters: usize,
}

impl TypedCells {
    /// Cells of any length.
    pub const UNLIMITED: Self = Self { max_characters: usize::MAX };
}

impl CellFormat for TypedCells {
    #[inline(always)]
    fn push_cell(
        &self,
        kind: JsonKind,
        text: PaddedSlice<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let bytes = text.bytes();
        // No text has more characters than bytes, so most are never counted.
        if bytes.len() > self.max_characters
            && String::from_utf8_lossy(bytes).encode_utf16().count() > self.max_characters
        {
            return Err(Refusal::value(format!(
                "{} is longer than the {} characters of a cell",
                quoted(bytes),
                self.max_characters
            )));
        }
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        row.extend_from_slice(&[kind as u8, a, b, c, d]);
        text.copy_to(row);
        Ok(())
    }
}

/// The cells of a row's frame that was made with [`TypedCells`].
pub fn cells(mut row: &[u8]) -> impl Iterator<Item = TypedCell<'_>> {
    std::iter::from_fn(move || {
        let (&[kind, ref len @ ..], after_header) = row.split_first_chunk::<5>()?;
        let (text, rest) = after_header.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        row = rest;
        Some((*KINDS.get(usize::from(kind))?, text))
    })
}
