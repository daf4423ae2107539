//! JSON and JSON Lines, and the output of a custom parser, which is JSON Lines too.
//!
//! A record is a JSON value, copied without its white space. The framer finds a small record's
//! end by its brackets alone (`extent`), and a decoder checks it later (`fast_path`, or else
//! `compact`). A large or damaged record is checked by the framer as it comes.

mod compact;
mod custom;
mod decoder;
mod envelope;
mod extent;
mod fast_path;
mod fault;
mod framer;
mod path;
mod recovery;
mod sniff;
mod suggest;
mod token;

pub use framer::JsonFramer;
pub use sniff::starts_document;
pub use suggest::suggest_each;
