//! The syntax of tables: where rows and cells end, and what a fixed width counts.
//!
//! A table's rows are delimited text ([`CsvDialect`]), fixed-length text ([`WidthUnit`]) or the
//! [`typed`] cells of a workbook or a query. Parsers, layouts and writers all share this code.

mod cell;
mod checks;
mod csv_splitter;
mod dialect;
pub mod escape;
mod row_finder;
mod splitter;
pub mod typed;
mod width;

pub use cell::{CellEncoding, RowCell};
pub use checks::{check_for_ditto_marks, check_width, raise_stray_quote};
pub use csv_splitter::CsvSplitter;
pub use dialect::{BACKSLASH, CsvDialect, Escapes, TrailingDelimiters};
pub use row_finder::{RowEnd, RowFinder};
pub use splitter::{CellSplitter, CellSyntax};
pub use width::{TextPrefix, WidthUnit, trim_padding, trim_padding_end};
