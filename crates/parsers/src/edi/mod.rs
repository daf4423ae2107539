//! EDIFACT and X12. They differ in their service segments and in how delimiters are declared.
//!
//! The `framer` finds each interchange's delimiters and the end of each segment. It hands the
//! service segments to `envelope`, which checks them and decides where records begin and end. The
//! `decoder` then turns runs of segments into JSON, on any thread.

mod binary;
mod declaration;
mod decoder;
mod envelope;
mod framer;
mod recognise;
mod scanner;
mod segment;
mod totals;
mod unit_kind;

pub use framer::EdiFramer;
pub use recognise::{find_header, starts_document};
pub use scanner::{EdiPiece, EdiScanner, ScannedSegment};
