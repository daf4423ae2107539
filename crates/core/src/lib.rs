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
mod facts;
mod fault;
mod format;
mod json;
#[cfg(feature = "json-schema")]
mod json_schema;
pub mod number;
mod plan;
mod pull;
pub mod scan;
mod tape;
mod tree;
mod word;
mod words;
mod wrapping;

pub use charset::Charset;
pub use code::{Code, Level, Levels, Scope};
pub use code_page::CodePage;
pub use facts::{Counts, Facts, Partners, Tally};
pub use fault::{Detail, Fault, Faults, Finding, Place, SHOWN_PER_CODE};
pub use format::Format;
pub use json::{Json, Literal};
pub use plan::{Decoder, Framer, Plan, Saved, Steps, Unit, Window};
pub use pull::{Kind, Pull, Token};
pub use tape::{Event, Happening, Landmark, Mark, Service, Tape, UnitChange};
pub use tree::Tree;
pub use word::{Word, blanks, to_escape};
pub use words::{counted, did_you_mean, quoted, same_name};
pub use wrapping::{Count, Layer, Wrapper, Wrapping};

/// A stretch of a batch's input.
pub type Span = std::ops::Range<usize>;
