//! EDIFACT and X12. They differ in their service segments and in how delimiters are declared.

mod binary;
mod charset;
mod declaration;
mod decoder;
mod dialect;
mod envelope;
mod framer;
mod layers;
mod recognise;
mod references;
pub mod schema;
mod syntax;
mod usual;

pub use charset::Declared;
pub use declaration::ISA_WIDTHS;
pub use dialect::{EDIFACT, X12};
pub use framer::EdiFramer;
pub use recognise::{find_header, starts_document};
pub use syntax::Position;
