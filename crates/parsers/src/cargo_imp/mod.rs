//! IATA Cargo-IMP messages, bare or in a Type B envelope.
//!
//! A message has no header or trailer beyond its first line, such as `FWB/17`, and its other lines
//! are known by patterns. Messages are small, so the framer writes the records itself, and there
//! is no decoder.

mod definitions;
mod envelope;
mod framer;
mod line;
mod message;
mod sniff;

pub use framer::CargoImpFramer;
pub use sniff::starts_document;
