//! The records of a flat IDoc, and the definitions of its segments.
//!
//! The widths of the control record are the same in every IDoc. A segment's fields are known only
//! from [`IdocDefinitions`], which users export from their SAP system.

mod definitions;
mod export;
mod names;
mod widths;

pub use definitions::{FieldDefinition, IdocDefinitions, Placement, SegmentDefinition};
pub use export::IdocExportError;
pub use widths::{CONTROL_FIELDS, CONTROL_LEN, DATA_LEN, PREFIX_LEN};
