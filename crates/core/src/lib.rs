//! What all document types share: the record model, diagnostics, dates, numbers and scanning.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! A document type is a [`Framer`] and a [`Decoder`]. The framer reads the input in series and
//! writes a [`Plan`]; worker threads follow the plan with the decoder and fill a [`Tape`].

mod charset;
mod code;
mod code_page;
pub mod date;
pub mod decimal;
pub mod edi;
mod facts;
mod fault;
mod format;
mod json;
mod json_cursor;
#[cfg(feature = "json-schema")]
mod json_schema;
pub mod number;
mod padded_slice;
mod plan;
pub mod scan;
mod source_envelope;
mod tape;
mod tree_writer;
mod wording;

pub use charset::Charset;
pub use code::{Code, FaultScope, Level, Levels};
pub use code_page::CodePage;
pub use facts::{Counts, InputFacts, NameCounts, Partners};
pub use fault::{Fault, FaultDetail, FaultPlace, Faults, SHOWN_PER_CODE, SchemaFinding};
pub use format::{DocumentType, Format};
pub use json::{JsonBuffer, JsonLiteral};
pub use json_cursor::{JsonCursor, JsonKind, JsonToken};
pub use padded_slice::{PaddedSlice, blanks, to_escape};
pub use plan::{Decoder, Framer, FramerState, Plan, Steps, Unit, Window};
pub use source_envelope::{EnvelopeLayer, EnvelopeWriter, SourceEnvelope, TrailerCount};
pub use tape::{EventKind, Landmark, RecordEnd, ServiceSegment, Tape, TapeEvent, UnitChange};
pub use tree_writer::TreeWriter;
pub use wording::{counted, did_you_mean, quoted, same_name};

/// A stretch of a batch's input.
pub type Span = std::ops::Range<usize>;
