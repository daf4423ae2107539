//! The records of a flat IDoc, and the definitions of its segments.
//!
//! The widths of the control record are the same in every IDoc. A segment's fields are known only
//! from [`IdocDefinitions`], which users export from their SAP system, or list themselves.

mod definitions;
mod export;
mod list;
mod list_text;
mod names;
mod widths;
mod xsd;

pub use definitions::{FieldDefinition, IdocDefinitions, Placement, SegmentDefinition};
pub use export::IdocExportError;
pub(crate) use list::{SegmentList, SegmentListError};
pub(crate) use list_text::ListHeader;
pub use widths::{CONTROL_FIELDS, CONTROL_LEN, DATA_LEN, PREFIX_LEN};
pub(crate) use xsd::IdocXsdError;
