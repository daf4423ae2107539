//! Tables: CSV without a layout, workbooks, Parquet, and rows for databases.
//!
//! The encoder flattens each value to one row, with a column name for each cell. A later row may
//! bring new columns, so documents hold rows back until all columns are known.

mod columns;
mod csv;
mod flatten;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(any(feature = "xlsx", feature = "parquet"))]
mod spooled;
mod typed;
#[cfg(feature = "xlsx")]
pub(crate) mod xlsx;

pub use self::columns::OutputColumns;
pub(crate) use self::csv::CsvWriter;
pub use self::flatten::{Flattener, ROW};
pub use self::typed::{TypedCell, TypedCells, cells};
