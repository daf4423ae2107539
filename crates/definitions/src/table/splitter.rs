//! One way to read the cells of a row, whether they are delimited or typed.
//!
//! Headers and layouts go through it, so their rules hold alike for CSV, workbooks and queries.

use std::borrow::Cow;

use recordmill_core::Span;

use super::cell::RowCell;
use super::csv_splitter::CsvSplitter;
use super::dialect::CsvDialect;
use super::typed::{self, CellType, TypedCells};

/// How a row is divided into cells.
#[derive(Clone, Copy)]
pub enum CellSyntax {
    Delimited(CsvDialect),
    /// The row is one of [`typed`] cells.
    Typed,
}

impl CellSyntax {
    /// The dialect, if the rows are delimited text.
    #[inline]
    pub fn dialect(self) -> Option<CsvDialect> {
        match self {
            Self::Delimited(dialect) => Some(dialect),
            Self::Typed => None,
        }
    }

    /// What stands between two cells where a user sees them.
    pub fn delimiter(&self) -> &[u8] {
        match self {
            Self::Delimited(dialect) => dialect.delimiter(),
            Self::Typed => &[typed::TEXT_DELIMITER],
        }
    }

    /// A whole row as a user sees it, for a message or for a pattern to match.
    #[inline]
    pub fn row_text(self, row: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Delimited(_) => Cow::Borrowed(row),
            Self::Typed => Cow::Owned(typed::to_csv(row)),
        }
    }

    /// A whole row as a job stores it.
    pub fn stored_text(self, row: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Delimited(_) => Cow::Borrowed(row),
            Self::Typed => Cow::Owned(typed::to_text(row)),
        }
    }
}

/// Splits the rows of one stretch of input.
#[expect(clippy::large_enum_variant, reason = "a box would cost an indirection for each CSV row")]
pub enum CellSplitter<'a> {
    Delimited(CsvSplitter<'a>),
    Typed(&'a [u8]),
}

impl<'a> CellSplitter<'a> {
    pub fn new(input: &'a [u8], syntax: CellSyntax) -> Self {
        match syntax {
            CellSyntax::Delimited(dialect) => Self::Delimited(CsvSplitter::new(input, dialect)),
            CellSyntax::Typed => Self::Typed(input),
        }
    }

    #[inline(always)]
    pub fn input(&self) -> &'a [u8] {
        match self {
            Self::Delimited(splitter) => splitter.input,
            Self::Typed(input) => input,
        }
    }

    #[inline(always)]
    pub fn syntax(&self) -> CellSyntax {
        match self {
            Self::Delimited(splitter) => CellSyntax::Delimited(splitter.dialect),
            Self::Typed(_) => CellSyntax::Typed,
        }
    }

    /// Visits the cells of `row` until `visit` returns false.
    #[inline(always)]
    pub fn split(&mut self, row: Span, mut visit: impl FnMut(RowCell) -> bool) {
        match self {
            Self::Delimited(splitter) => splitter.split(row, visit),
            Self::Typed(input) => {
                for cell in TypedCells::new(input, row) {
                    if !visit(cell.into()) {
                        break;
                    }
                }
            }
        }
    }

    /// The cell's text. It is built in `scratch` if it differs from the bytes in the input.
    #[inline]
    pub fn text<'s>(&self, cell: &RowCell, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        match self {
            Self::Delimited(splitter) => cell.text(splitter.input, splitter.dialect.quote, scratch),
            Self::Typed(_) if cell.cell_type.is_some_and(CellType::is_null) => b"",
            Self::Typed(input) => &input[cell.span.clone()],
        }
    }

    /// Whether every cell of the row is blank.
    pub fn is_blank(&mut self, row: Span) -> bool {
        let input = self.input();
        let mut is_blank = true;
        self.split(row, |cell| {
            is_blank = cell.is_blank(input);
            is_blank
        });
        is_blank
    }
}
