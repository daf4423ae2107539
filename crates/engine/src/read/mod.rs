//! From bytes to whole records, in the same way for every document type.
//!
//! 1. `container` opens each input, unpacks it, and gives the documents in it.
//! 2. `opening` finds a document's character set and type, and makes its framer.
//! 3. `cutter` reads one batch after the other, and has the framer plan each.
//! 4. `pipeline` decodes the batches in parallel, and hands them out in order. In a plain file,
//!    `speculation` lets each thread read and frame a `stretch` too.
//!    In a conversion, a `trial` then maps and encodes the batch's ordinary records. For tables,
//!    `row_stage` runs it.
//! 5. `assembler` joins the records that span batches, rejects the faulty ones, and fills the report.
//! 6. `divider` checks a message by its rules, and cuts it into loops or the rows of tables.
//! 7. [`RecordStream`] drives all this, and lends out one record at a time.

mod ancestors;
#[cfg(feature = "zip")]
mod archive;
mod assembler;
mod audit;
mod batch;
mod bookmark;
mod business_keys;
mod container;
mod cutter;
mod divider;
mod document;
mod entry;
mod excerpts;
#[cfg(any(feature = "gzip", feature = "zip"))]
mod expansion;
mod frame_scan;
mod gather;
mod group_key;
mod input_error;
mod locator;
mod lookup;
mod loop_records;
mod loops;
mod opened_input;
mod opening;
mod pipe;
mod pipeline;
mod place_tracker;
pub mod program;
mod progress;
mod random_access;
mod record_shape;
mod relink;
mod report_builder;
mod row_stage;
#[cfg_attr(not(feature = "jq"), path = "no_schema_rules.rs")]
mod schema_rules;
mod speculation;
mod stream;
mod stretch;
mod table_rows;
mod text;
mod trial;
#[cfg(feature = "excel")]
mod workbook;

pub use audit::AuditEvent;
pub use bookmark::{Bookmark, Resumption};
pub use business_keys::{BusinessKey, find_business_keys};
#[cfg(feature = "database")]
pub use container::write_rows;
pub use container::{InputDocuments, UnpackedDocument};
pub use entry::{InputPosition, RecordContext, RecordEntry, RecordPlace, Rejection};
pub use excerpts::ForwardExcerpts;
pub use frame_scan::FrameScan;
pub use group_key::GroupKey;
pub(crate) use lookup::{FieldSyntax, FieldValue, find_text, find_value};
pub use opened_input::OpenedInput;
pub use pipeline::ReadEffort;
pub(crate) use record_shape::record_shape;
pub(crate) use schema_rules::SchemaRules;
pub use stream::RecordStream;
pub use text::to_utf8;
pub(crate) use trial::{BatchEncoder, EncoderSource, Trial};
