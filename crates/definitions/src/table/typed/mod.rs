//! Rows of typed cells, as workbooks and databases give them.
//!
//! A producer fills a [`TypedRow`] and writes it to the engine's input stream. There, each cell is
//! its [`CellType`], its length and its plain bytes. [`TypedCells`] reads it back by jumping from
//! one length to the next, so nothing is escaped or parsed on the way to a record. This encoding
//! lives only in memory, and may change with any release.
//!
//! Where rows are shown to a user or stored, they have a *text form* with one line a row, such as
//! `"Bolt",7,null`. [`RowTextWriter`] writes it and [`RowTextReader`] reads it. All byte offsets
//! that the engine reports for typed rows count that text, through a [`RowTextIndex`]. So they
//! point into what the viewer shows, and into the file in which a job keeps a query's rows.

mod cell;
mod index;
mod row;
mod text_reader;
mod text_writer;

pub use cell::{CellType, TypedCell, check_for_error};
pub use index::RowTextIndex;
pub use row::{TypedCells, TypedRow, row_end};
pub use text_reader::{RowTextReader, from_text};
pub use text_writer::{RowTextWriter, TEXT_DELIMITER, to_csv, to_text};
