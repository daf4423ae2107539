//! The syntax of delimited and fixed-length text: where rows and cells end, and what widths count.

pub mod cells;
pub mod checks;
pub mod escape;
pub mod rows;
pub mod typed;
pub mod width;

pub use cells::{Cell, CellEncoding, Cells, CsvDialect};
pub use checks::{check_width, raise_stray};
pub use rows::{RowEnd, Rows};
pub use width::{WidthUnit, trim_padding, trim_padding_end};
