//! Mappings: jq with functions for EDI work, and XSLT.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! Start at `jq/program.rs`, which compiles a mapping, and `jq/runner.rs`, which runs it on a record.

#[cfg(feature = "jq")]
pub mod jq;
pub mod xslt;
