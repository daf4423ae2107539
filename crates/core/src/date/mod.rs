//! Dates and times: formats that a user states, and the format codes of EDIFACT and X12.

mod codes;
mod digits;
mod format;

pub use codes::{DateCode, DateShape};
pub use format::{DateFormat, DateFormatError};
