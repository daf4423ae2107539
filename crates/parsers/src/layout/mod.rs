//! Cuts lines into records by a layout.

mod boundary;
mod doubt;
mod router;
mod sample;

pub use boundary::Splitting;
pub use router::Router;
pub use sample::frame_sample;
