//! From records to what is written: mapping and encoding, in parallel and in order.
//!
//! 1. The [`RecordFeed`] copies a stream's records into a [`RecordBatch`].
//! 2. The [`TransformStage`] gives each batch to a [`TransformWorker`] on one of its threads.
//! 3. The worker maps each record to any number of values, and encodes each value for each writer.
//! 4. The stage hands the batches back in order. A conversion, or a job's outputs, then add the
//!    encoded values to documents, which the [`Chunker`] may cut into chunks.
//!
//! In a conversion, most records skip the first three steps: the `fast_path` maps and encodes them
//! in the batches that they were read in.

mod batch;
mod batch_log;
mod checked_writer;
mod chunk_document;
mod chunker;
mod compiled;
mod convert;
mod fast_path;
mod feed;
mod fields;
#[cfg(feature = "jq")]
mod jq;
#[cfg(feature = "jq")]
mod lookup_table;
mod mapping;
mod output_mapping;
mod program_output;
mod selection;
mod sink;
mod stage;
#[cfg(feature = "jq")]
mod value_marks;
mod worker;
mod xslt;

pub use batch::{JobFields, RecordBatch, RecordMeta, RecordOrigin};
pub use chunk_document::ChunkDocument;
pub use chunker::{BatchHeader, ChunkBoundary, ChunkRange, Chunker};
pub use compiled::{CompiledProfile, writer_template};
pub(crate) use convert::convert;
pub use feed::RecordFeed;
pub use mapping::Mapping;
pub use program_output::parse_program_output;
pub use selection::{Pick, RecordFilter};
pub use stage::TransformStage;
pub use worker::TransformWorker;
