//! Cells that keep their JSON types, for workbooks, Parquet and databases.
//!
//! In a row's frame, a cell is one byte for its type, one for its content's length, and the content.
//! That is the cell's text, or a decimal's scale and units. If the length is [`LONG`], the true one
//! follows in four bytes. All numbers are little-endian.

use recordmill_core::{JsonKind, PaddedSlice, Span, append_block, quoted};
use recordmill_value::Decimal;

use super::cell::Cell;
use super::fit::Strictness;
use super::flatten::CellFormat;
use crate::error::Refusal;

const SHORT_HEADER_LEN: usize = 2;
const LONG_HEADER_LEN: usize = 6;
const LONG: u8 = u8::MAX;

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
        // Most units fit four bytes, which are the first of their eight.
        let units_len = if i32::try_from(decimal.units()).is_ok() { 4 } else { 8 };
        append_block(row, |cell: &mut [u8; 16]| {
            cell[..3].copy_from_slice(&[DECIMAL, 1 + units_len, decimal.scale() as u8]);
            cell[3..11].copy_from_slice(&decimal.units().to_le_bytes());
            3 + usize::from(units_len)
        });
    }

    #[inline(always)]
    fn push_plain(&self, block: &[u8; 32], len: usize, row: &mut Vec<u8>) -> bool {
        append_block(row, |cell: &mut [u8; SHORT_HEADER_LEN + 32]| {
            cell[..SHORT_HEADER_LEN].copy_from_slice(&[JsonKind::Text as u8, len as u8]);
            cell[SHORT_HEADER_LEN..].copy_from_slice(block);
            SHORT_HEADER_LEN + len
        });
        true
    }
}

#[inline(always)]
pub(super) fn push_cell(kind: JsonKind, text: PaddedSlice<'_>, cells: &mut Vec<u8>) {
    let len = text.bytes().len();
    if len < usize::from(LONG) {
        cells.extend_from_slice(&[kind as u8, len as u8]);
    } else {
        let [a, b, c, d] = (len as u32).to_le_bytes();
        cells.extend_from_slice(&[kind as u8, LONG, a, b, c, d]);
    }
    text.copy_to(cells);
}

/// Where the content of the first cell in `cells` stands. The cell ends with that.
#[inline(always)]
pub(super) fn first_content(cells: &[u8]) -> Option<Span> {
    match *cells {
        [_, LONG, a, b, c, d, ..] => {
            Some(LONG_HEADER_LEN..LONG_HEADER_LEN + u32::from_le_bytes([a, b, c, d]) as usize)
        }
        [_, len, ..] => Some(SHORT_HEADER_LEN..SHORT_HEADER_LEN + usize::from(len)),
        _ => None,
    }
}

/// Takes the first cell off `cells`.
#[inline(always)]
pub(super) fn next_cell<'a>(cells: &mut &'a [u8]) -> Option<Cell<'a>> {
    let Span { start, end } = first_content(cells)?;
    let content = PaddedSlice::new(&cells[start..], end - start);
    let first_byte = cells[0];
    *cells = &cells[end..];
    if let Some(&kind) = KINDS.get(usize::from(first_byte)) {
        return Some(Cell::Written(kind, content));
    }
    let (&scale, units) = content.bytes().split_first()?;
    let units = match units.try_into() {
        Ok(short) => i32::from_le_bytes(short).into(),
        Err(_) => i64::from_le_bytes(units.try_into().ok()?),
    };
    Decimal::new(units, scale.into()).map(Cell::Decimal)
}

/// The type and text of each cell of a row for a database or a sheet. The text of a list or an
/// object is its JSON.
pub fn text_cells(mut cells: &[u8]) -> impl Iterator<Item = (JsonKind, &[u8])> {
    std::iter::from_fn(move || match next_cell(&mut cells)? {
        Cell::Written(kind, text) => Some((kind, text.bytes())),
        Cell::Decimal(_) => None,
    })
}
