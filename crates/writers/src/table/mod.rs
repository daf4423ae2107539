//! Tables. A value is flattened to one row, and rows are held until all columns are known.

mod columns;
mod csv;
mod flatten;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod typed;
#[cfg(feature = "xlsx")]
pub(crate) mod xlsx;

pub use columns::Columns;
pub(crate) use csv::Csv;
pub use flatten::{Flattener, NAMES, ROW};
#[cfg(any(feature = "xlsx", feature = "parquet"))]
pub(crate) use typed::Typed;
pub use typed::{Cell, TypedCells, cells};
