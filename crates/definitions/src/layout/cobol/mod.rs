//! COBOL records, and how they are read: groups become objects, and tables become arrays.
//!
//! The module `copybook` builds these records from a copybook's text.

mod editing;
mod reader;
mod record;

pub(super) use editing::Editing;
pub(super) use record::{CobolRecord, ElementaryItem, Item, ItemBody, SlotCondition, Table};
