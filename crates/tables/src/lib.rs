//! Makes the rows of tables, such as `claims` or `lines`, from business documents.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! A [`TableSet`] holds the tables that a profile asks for. Their values are parsed by `expression`,
//! and `program` compiles all that concern one type of document into a tree of wanted segments.
//! A [`RowMaker`] then walks each record once. Its `matcher` keeps only the wanted values of the
//! open loops, so a message may have any size, and `row` writes a row when its loop ends.

mod currency;
mod dates;
mod document;
mod expression;
mod matcher;
mod program;
mod row;
mod simple_elements;
mod table_set;
mod walk;

pub use document::{BANK_FILES, XML_DOCUMENTS};
pub use row::{Row, RowFault, RowOrigin};
pub use table_set::{TABLE_KEY, Table, TableSet};
pub use walk::{POSITION_KEY, RowMaker};
