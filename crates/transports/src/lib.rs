//! Moves bytes and rows to and from other systems.
//!
//! Internal to `recordmill`, with no stable API.

pub mod sql;
