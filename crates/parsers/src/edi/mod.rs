//! EDIFACT and X12. They differ in their service segments and in how delimiters are declared.

mod binary;
mod declaration;
mod decoder;
mod envelope;
mod fast_path;
mod framer;
mod layers;
mod recognise;
mod references;

pub use framer::EdiFramer;
pub use recognise::{find_header, starts_document};
