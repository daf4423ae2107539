//! The work behind the command's smaller tasks.
//!
//! Internal to `recordmill`, with no stable API.
