//! Layouts: named nodes with typed fields, for delimited and fixed-length text.
//!
//! A [`Layout`] is built once, from a profile's `[[node]]` tables (`profile`) or from a COBOL
//! copybook (`copybook`). A [`LayoutDecoder`] adds what is known of one input, and a
//! [`LineReader`] reads the fields of one line with it. [`ControlTotals`] follows the lines in
//! order, to check trailers or to make them. Parsers and writers use the same types, so what one
//! writes the other reads.

mod announcement;
mod binary_evidence;
mod cobol;
mod column_evidence;
mod control_totals;
mod copybook;
mod decoder;
mod field;
mod field_types;
mod field_writer;
mod matcher;
mod model;
mod profile;
mod reader;
mod stored;
mod survey;
mod terminator;
mod total;
mod variant;

pub use announcement::Announcement;
pub use column_evidence::ColumnEvidence;
pub use control_totals::{ControlTotals, ExpectedValue, WrongAnnouncement};
pub use copybook::{Copybook, CopybookError};
pub use decoder::{ColumnBinding, LayoutDecoder, LineShape, bwa_id};
pub use field::{AMBIGUOUS_NUMBER, FieldCondition, FieldFault, LayoutField, ValueType};
pub use matcher::Matcher;
pub use model::{Layout, LayoutNode, StoredField};
pub use reader::LineReader;
pub use survey::ColumnSurvey;
pub use terminator::{RowTerminator, TerminatedRow};
pub use total::{Formula, Total, TotalFeed, TotalRoles, check_digit};
pub use variant::VariantContext;
