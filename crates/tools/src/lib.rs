//! The work behind the command's smaller tasks, and what the command shares with the Python package.
//!
//! Nothing here prints or knows an exit status. Each task returns a value or a typed error, and
//! its caller decides how to show it.
//!
//! Internal to `recordmill`, with no stable API.

pub mod overrides;
pub mod redact;
pub mod samples;
pub mod schema_import;
pub mod split;
pub mod starter;
mod text;
mod write_error;

pub use text::escape_controls;
pub use write_error::WriteError;
