//! One cell of a row, and how its bytes in the input become its text.

use recordmill_core::{JsonBuffer, Quotes, Span};

use super::escape::unescape;
use super::typed::{CellType, TypedCell};

/// What must be done to a cell's bytes to write them as a JSON string.
///
/// The variants are ordered by the work that they take. A cell gets the greatest that applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellEncoding {
    /// The bytes can stand in a JSON string as they are.
    Plain,
    /// The bytes are the cell's text, but JSON may need escapes for some.
    NeedsEscapes,
    /// The cell holds doubled quotes.
    DoubledQuotes,
    /// The cell holds quotes or backslashes that a backslash escapes.
    BackslashEscapes,
    /// The cell goes on after its closing quote, so it is kept with its quotes.
    StrayQuote,
}

#[derive(Clone)]
pub struct RowCell {
    /// The cell's bytes in the input, without the quotes around them.
    pub span: Span,
    pub encoding: CellEncoding,
    /// The type that a workbook or a database gave the cell. Delimited text has no types.
    pub cell_type: Option<CellType>,
}

impl From<TypedCell> for RowCell {
    fn from(cell: TypedCell) -> Self {
        let cell_type = Some(cell.cell_type);
        Self { span: cell.span, encoding: CellEncoding::NeedsEscapes, cell_type }
    }
}

impl RowCell {
    #[inline(always)]
    pub fn untyped(span: Span, encoding: CellEncoding) -> Self {
        Self { span, encoding, cell_type: None }
    }

    /// Whether a workbook or a database says that the cell is something other than text, such as
    /// a number. Its decimal mark is then a point, whatever the profile says.
    #[inline]
    pub fn is_typed_value(&self) -> bool {
        self.cell_type.is_some_and(|cell_type| cell_type != CellType::Text)
    }

    /// Whether the cell holds nothing but blanks.
    pub fn is_blank(&self, input: &[u8]) -> bool {
        match self.cell_type {
            Some(cell_type) => TypedCell { cell_type, span: self.span.clone() }.is_blank(input),
            None => input[self.span.clone()].trim_ascii().is_empty(),
        }
    }

    /// The cell's text. It is built in `scratch` if it differs from the bytes in the input.
    pub(super) fn text<'a>(
        &self,
        input: &'a [u8],
        quote: Option<u8>,
        scratch: &'a mut Vec<u8>,
    ) -> &'a [u8] {
        let bytes = &input[self.span.clone()];
        match self.encoding {
            CellEncoding::Plain | CellEncoding::NeedsEscapes | CellEncoding::StrayQuote => bytes,
            CellEncoding::DoubledQuotes => {
                scratch.clear();
                undouble(bytes, quote, |piece| scratch.extend_from_slice(piece));
                scratch
            }
            CellEncoding::BackslashEscapes => {
                scratch.clear();
                unescape(bytes, quote, &mut |piece| scratch.extend_from_slice(piece));
                scratch
            }
        }
    }

    /// Adds the cell's text to the JSON string that is open in `out`.
    #[inline(always)]
    pub fn write(self, input: &[u8], quote: Option<u8>, out: &mut JsonBuffer) {
        match self.encoding {
            CellEncoding::Plain => out.copy(input, self.span),
            CellEncoding::DoubledQuotes if quote != Some(b'"') => {
                undouble(&input[self.span], quote, |piece| out.escaped(piece))
            }
            CellEncoding::BackslashEscapes => {
                unescape(&input[self.span], quote, &mut |piece| out.escaped(piece))
            }
            // JSON escapes `"` anyway, so the same pass can drop the second of two.
            encoding => {
                let is_doubled = encoding == CellEncoding::DoubledQuotes;
                let quotes = if is_doubled { Quotes::Doubled } else { Quotes::Single };
                out.escaped_cell(input, self.span, quotes);
            }
        }
    }
}

/// Gives `add` the pieces of `text`, without the second quote of each pair.
fn undouble(mut text: &[u8], quote: Option<u8>, mut add: impl FnMut(&[u8])) {
    while let Some(at) = text.iter().position(|&byte| Some(byte) == quote) {
        add(&text[..=at]);
        text = text.get(at + 2..).unwrap_or_default();
    }
    add(text);
}
