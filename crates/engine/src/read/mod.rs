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
mod changes;
mod container;
mod cutter;
mod gather;
mod locator;
mod lookup;
mod loops;
mod opening;
mod pipeline;
mod produced;
pub mod program;
mod relink;
mod report_builder;
mod survey;
mod text;
#[cfg(feature = "excel")]
mod workbook;

pub use assembler::{Assembler, Content, Context, Open, Place, Ready, Reason, Seen};
pub use batch::{Batch, Opened};
pub use bookmark::{Bookmark, Resumption};
pub use changes::Changes;
pub use container::Documents;
#[cfg(feature = "database")]
pub use container::write_rows;
pub use lookup::{Found, Search, find_value, look_up};
pub use loops::Loops;
pub use pipeline::Pipeline;
pub use survey::Survey;
