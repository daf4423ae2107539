//! The records of a flat IDoc, and the definitions of its segments.

mod names;
mod segments;
mod widths;

pub use segments::{FieldDefinition, IdocDefinitions, Placement, SegmentDefinition};
pub use widths::{CONTROL_FIELDS, CONTROL_LEN, DATA_LEN, PREFIX_LEN};
