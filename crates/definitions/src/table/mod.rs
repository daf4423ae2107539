//! The syntax of delimited and fixed-length text: where rows and cells end, and what widths count.

pub mod cells;
pub mod checks;
pub mod escape;
pub mod measure;
pub mod rows;
pub mod typed;

pub use cells::{Cell, Cells, Dialect, Form};
pub use checks::{check_width, raise_stray};
pub use measure::{Measure, trim_padding, trim_padding_end};
pub use rows::{RowEnd, Rows};
