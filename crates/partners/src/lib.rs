//! What trading partners expect beyond the documents themselves.
//!
//! Internal to `recordmill`, with no stable API. Nothing here knows the journal.
//!
//! | Module | Its task |
//! |---|---|
//! | [`scan`] | Lists an input's messages, each with its [`Envelope`] and a hash of its content |
//! | [`routes`] | Finds the route of a message |
//! | [`ack`] | Answers an input |
//! | [`received`] | Reads the answers that partners send |
//! | [`preview`] | Tells a person of both routes and answers, without a job |

pub mod ack;
mod content;
mod envelope;
pub mod preview;
pub mod received;
pub mod routes;
pub mod scan;

pub use content::MessageContent;
pub use envelope::Envelope;
