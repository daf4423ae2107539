//! What trading partners expect beyond the documents themselves: acknowledgements.
//!
//! Internal to `recordmill`, with no stable API.

pub mod ack;
