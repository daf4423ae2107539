//! The syntax of EDIFACT and X12: delimiters, service segments and character sets.

pub mod charset;
pub mod dialect;
pub mod syntax;

pub use charset::Declared;
pub use dialect::{EDIFACT, X12};
pub use syntax::{ISA_WIDTHS, Position};
