//! The values that mappings work on, and that writers take from them.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! A [`Value`] borrows its text from the record, and most of its lists and objects from an
//! [`Arena`] that is emptied after each record. So a typical record is mapped without a call to the
//! allocator. Work on values is metered by the thread's [`budget`].

mod arena;
pub mod budget;
mod collections;
mod compare;
mod decimal;
mod number;
mod object_builder;
mod parse;
mod print;
mod value;

pub use arena::Arena;
pub use collections::{Items, Members};
pub use decimal::{Decimal, DecimalText};
pub use number::Number;
pub use object_builder::ObjectBuilder;
pub use parse::{Keys, parse_json, parse_record, parse_record_into};
pub use print::{PrintError, PrintLimits};
pub use value::{Member, Value, View, same_text};
