//! What all document types share: the record model, diagnostics, dates, numbers and scanning.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! A document type is a [`Framer`] and a [`Decoder`]. The framer reads the input in order, and
//! writes a [`Plan`] for each batch of it. Worker threads execute the plans with the decoder, and
//! each fills a [`Tape`] with records as JSON text.

pub mod byte_block;
mod charset;
mod code;
pub mod column;
pub mod date;
mod draft;
pub mod edi;
mod facts;
mod fault;
mod fork;
mod format;
mod framer;
mod json;
mod json_cursor;
#[cfg(feature = "json-schema")]
mod json_schema;
pub mod number;
mod padded_slice;
mod padded_unit;
mod place_marks;
mod plan;
pub mod projection;
pub mod scan;
mod source_envelope;
mod tape;
mod tree_writer;
mod wording;

pub use charset::{Charset, CodePage};
pub use code::{Code, FaultScope, Level, Levels};
pub use draft::{Draft, DraftRoom};
pub use facts::{Counts, InputFacts, NameCounts, Partners};
pub use fault::{
    Fault, FaultDescription, FaultDetail, FaultPlace, Faults, SHOWN_PER_CODE, SchemaFinding,
};
pub use fork::{Fork, LeadIn};
pub use format::{DocumentType, Format};
pub use framer::{Framer, FramerState, Window};
pub use json::{JsonBuffer, JsonLiteral, Quotes};
pub use json_cursor::{JsonCursor, JsonKind, JsonToken};
pub use number::decimal;
pub use padded_slice::{
    ByteFinder, PaddedSlice, append_block, blanks, equal_in_block, is_printable, name_len_in_block,
    same_bytes, same_start, string_stops_in_block, to_escape, xml_text_stops,
};
pub use padded_unit::PaddedUnit;
pub use place_marks::{PlaceMarker, is_mark_byte, read_marks, span_within};
pub use plan::{Decoder, Plan, Steps, Unit};
pub use source_envelope::{EnvelopeLayer, EnvelopeWriter, SourceEnvelope, TrailerCount};
pub use tape::{EventKind, Landmark, RecordEnd, ServiceSegment, Tape, TapeEvent, UnitChange};
pub use tree_writer::TreeWriter;
pub use wording::{counted, did_you_mean, quoted, same_name};

/// A range of byte offsets, usually into a batch's input.
pub type Span = std::ops::Range<usize>;
