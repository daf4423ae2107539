//! Reads tables: delimited text, fixed-length text, and the typed rows of workbooks and queries.
//!
//! [`TableFramer`] first learns from the start of the input how the table is written (`sample`,
//! `sniff`, `outline`, `trailing`). It then cuts the input into rows. A layout decodes those rows
//! if there is one, and otherwise one of the `decoders` does.

mod cut_off;
mod decoders;
mod detect;
mod fast_path;
mod framer;
mod header;
mod outline;
mod sample;
mod sniff;
mod trailing;

pub use detect::looks_like;
pub use framer::TableFramer;
#[cfg(feature = "excel")]
pub use outline::{TableOutline, are_labelled_values};
