//! The records of a flat IDoc, and the definitions of its segments.

mod names;
pub mod segments;
pub mod widths;

pub use segments::{IdocDefinitions, Placement};
pub use widths::{CONTROL_FIELDS, CONTROL_LEN, DATA_LEN, PREFIX_LEN};
