//! Delimited and fixed-length text: one line, or one row of cells, after the other.

mod cells;
mod columns;
mod cut_off;
mod escape;
mod framer;
mod header;
mod measure;
mod rows;
mod sniff;
mod start;
mod trailing;
pub mod typed;

pub use cells::{Cell, Cells, Dialect, Form};
pub use columns::{check_width, raise_stray};
pub use framer::TableFramer;
pub use measure::{Measure, trim_padding, trim_padding_end};
pub use rows::{RowEnd, Rows};
pub use sniff::looks_like;
#[cfg(feature = "excel")]
pub use sniff::sniff;
