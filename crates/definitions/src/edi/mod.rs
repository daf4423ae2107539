//! The syntax of EDIFACT and X12: delimiters, service segments and character sets.

pub mod charset;
pub mod standard;
pub mod syntax;

pub use charset::DeclaredCharset;
pub use standard::{EDIFACT, X12};
pub use syntax::{ElementPosition, ISA_WIDTHS};
