//! What trading partners expect beyond the documents themselves: acknowledgements.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! Start at [`ack`], which lists the steps from an input to its answer.

pub mod ack;
