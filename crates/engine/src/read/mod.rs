//! From bytes to whole records, the same for every document type.
//!
//! The cutter reads and frames one batch after the other, the pipeline decodes batches side by
//! side, and the assembler takes them in order, joins records that span them, and keeps the books.

mod ancestors;
#[cfg(feature = "zip")]
mod archive;
mod assembler;
mod batch;
mod bookmark;
mod container;
mod cutter;
mod frame_scan;
mod gather;
mod group_key;
mod locator;
mod lookup;
mod loops;
mod opening;
mod pipeline;
mod produced;
pub mod program;
mod relink;
mod report_builder;
mod text;
#[cfg(feature = "excel")]
mod workbook;

pub use assembler::{
    Assembler, AuditEvent, Content, HeldRecord, Ready, RecordContext, RecordPlace, Rejection,
};
pub use batch::{InputBatch, OpenedInput};
pub use bookmark::{Bookmark, Resumption};
pub use container::InputDocuments;
#[cfg(feature = "database")]
pub use container::write_rows;
pub use frame_scan::FrameScan;
pub use group_key::GroupKey;
pub use lookup::{Found, Search, find_value, look_up};
pub use loops::Loops;
pub use pipeline::Pipeline;

pub use crate::reader::RecordEntry;
