//! Cells that keep their JSON types, for workbooks, Parquet and databases.
//!
//! In a row's frame, a cell is one byte for its type, its content's length in four bytes
//! (little-endian), and the content. That is the cell's text, or a decimal's units and scale.

use recordmill_core::{JsonKind, PaddedSlice, append_block, quoted};
use recordmill_value::Decimal;

use super::cell::Cell;
use super::fit::Strictness;
use super::flatten::CellFormat;
use crate::error::Refusal;

pub(super) const CELL_HEADER_LEN: usize = 5;

/// The kinds in the order of their discriminants. A cell that holds text begins with one of those.
const KINDS: [JsonKind; 6] = [
    JsonKind::Text,
    JsonKind::Number,
    JsonKind::Bool,
    JsonKind::Null,
    JsonKind::Object,
    JsonKind::Array,
];
/// The first byte of a cell that holds a [`Decimal`].
const DECIMAL: u8 = KINDS.len() as u8;
/// A decimal has eight bytes of units, and one of scale.
const DECIMAL_LEN: u8 = 9;

#[derive(Clone, Copy)]
pub enum TypedCells {
    /// For [`text_cells`].
    Database,
    /// The same. A cell has at most so many characters, counted in UTF-16 as spreadsheets do.
    Sheet { max_characters: usize },
    /// For forms whose columns have one type each.
    Columnar,
}

impl CellFormat for TypedCells {
    fn strictness(&self) -> Strictness {
        match self {
            Self::Database | Self::Sheet { .. } => Strictness::Dates,
            Self::Columnar => Strictness::All,
        }
    }

    #[inline(always)]
    fn push_text(
        &self,
        kind: JsonKind,
        text: PaddedSlice<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let bytes = text.bytes();
        // No text has more characters than bytes, so most are never counted.
        if let Self::Sheet { max_characters } = *self
            && bytes.len() > max_characters
            && String::from_utf8_lossy(bytes).encode_utf16().count() > max_characters
        {
            let text = quoted(bytes);
            return Err(Refusal::value(format!(
                "{text} is longer than the {max_characters} characters of a cell"
            )));
        }
        push_cell(kind, text, row);
        Ok(())
    }

    #[inline(always)]
    fn push_decimal(&self, decimal: Decimal, row: &mut Vec<u8>) {
        let Self::Columnar = self else {
            let text = decimal.text();
            return push_cell(JsonKind::Number, text.padded(), row);
        };
        append_block(row, |cell: &mut [u8; 16]| {
            cell[..2].copy_from_slice(&[DECIMAL, DECIMAL_LEN]);
            cell[CELL_HEADER_LEN..][..8].copy_from_slice(&decimal.units().to_le_bytes());
            cell[CELL_HEADER_LEN + 8] = decimal.scale() as u8;
            CELL_HEADER_LEN + usize::from(DECIMAL_LEN)
        });
    }

    #[inline(always)]
    fn push_plain(&self, block: &[u8; 32], len: usize, row: &mut Vec<u8>) -> bool {
        append_block(row, |cell: &mut [u8; CELL_HEADER_LEN + 32]| {
            cell[..CELL_HEADER_LEN].copy_from_slice(&cell_header(JsonKind::Text, len));
            cell[CELL_HEADER_LEN..].copy_from_slice(block);
            CELL_HEADER_LEN + len
        });
        true
    }
}

#[inline(always)]
fn push_cell(kind: JsonKind, text: PaddedSlice<'_>, row: &mut Vec<u8>) {
    row.extend_from_slice(&cell_header(kind, text.bytes().len()));
    text.copy_to(row);
}

#[inline(always)]
pub(super) fn cell_header(kind: JsonKind, len: usize) -> [u8; CELL_HEADER_LEN] {
    let [a, b, c, d] = (len as u32).to_le_bytes();
    [kind as u8, a, b, c, d]
}

/// The length of the cell at the start of `cells`, with its header.
#[inline(always)]
pub(super) fn first_cell_len(cells: &[u8]) -> Option<usize> {
    let &[_, a, b, c, d] = cells.first_chunk()?;
    Some(CELL_HEADER_LEN + u32::from_le_bytes([a, b, c, d]) as usize)
}

/// Takes the first cell off `cells`.
#[inline(always)]
pub(super) fn next_cell<'a>(cells: &mut &'a [u8]) -> Option<Cell<'a>> {
    let len = first_cell_len(cells)?;
    let content = PaddedSlice::new(&cells[CELL_HEADER_LEN..], len - CELL_HEADER_LEN);
    let first_byte = cells[0];
    *cells = &cells[len..];
    if let Some(&kind) = KINDS.get(usize::from(first_byte)) {
        return Some(Cell::Written(kind, content));
    }
    let (&units, scale) = content.bytes().split_first_chunk()?;
    Decimal::new(i64::from_le_bytes(units), usize::from(*scale.first()?)).map(Cell::Decimal)
}

/// The type and text of each cell of a row for a database or a sheet. The text of a list or an
/// object is its JSON.
pub fn text_cells(mut cells: &[u8]) -> impl Iterator<Item = (JsonKind, &[u8])> {
    std::iter::from_fn(move || match next_cell(&mut cells)? {
        Cell::Written(kind, text) => Some((kind, text.bytes())),
        Cell::Decimal(_) => None,
    })
}
