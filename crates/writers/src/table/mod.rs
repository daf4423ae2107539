//! Tables: CSV without a layout, workbooks, Parquet, Arrow batches, and rows for databases.
//!
//! The encoder (`flatten`) makes one row of each value. It names each cell's column, and checks the
//! cell against that column's type (`rules`, `fit`). A later row may bring new columns, so documents
//! hold rows back unless the columns are known from the start.

mod cell;
#[cfg(feature = "parquet")]
pub(crate) mod columnar;
mod columns;
mod csv;
mod fit;
mod flatten;
mod row;
mod rules;
mod selection;
mod typed;
#[cfg(feature = "xlsx")]
pub(crate) mod xlsx;

use recordmill_store::SwapSpace;

#[cfg(feature = "parquet")]
pub use self::columnar::SelectedRows;
pub use self::columns::OutputColumns;
pub(crate) use self::csv::CsvWriter;
pub use self::flatten::Flattener;
pub use self::row::Row;
pub use self::rules::{ColumnRule, KeptTypes};
pub use self::selection::{ColumnSelection, SelectedColumn};
pub use self::typed::{TypedCells, text_cells};
#[cfg(feature = "xlsx")]
pub use self::xlsx::Sheets;

/// The memory for rows that wait until a table's columns or types are known. They wait for the whole
/// run, so they leave most of the budget to others.
fn max_held_memory(space: &SwapSpace) -> usize {
    space.budget() / 4
}
