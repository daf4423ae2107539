//! Mappings: jq with functions for EDI work, and XSLT.
//!
//! Internal to `recordmill`, with no stable API.

#[cfg(feature = "jq")]
pub mod jq;
pub mod xslt;
