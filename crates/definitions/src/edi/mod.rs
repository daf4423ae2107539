//! The syntax of EDIFACT and X12: how values are read by their delimiters, which segments form the
//! envelopes, and which character set an interchange is in.

mod byte_class;
mod charset;
mod line_count;
mod position;
mod standard;
mod syntax;

pub use byte_class::ByteClass;
pub use charset::DeclaredCharset;
pub use line_count::counted_tag;
pub use position::ElementPosition;
pub use standard::{EDIFACT, HeaderSpec, ISA_WIDTHS, SegmentRole, Standard, TrailerSpec, X12};
pub use syntax::{Syntax, ValueEnd, is_line_break, is_tag};
