//! Delimited and fixed-length text: one line, or one row of cells, after the other.

mod columns;
mod cut_off;
mod framer;
mod header;
mod sniff;
mod start;
mod trailing;

pub use framer::TableFramer;
pub use sniff::looks_like;
#[cfg(feature = "excel")]
pub use sniff::sniff;
