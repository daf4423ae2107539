//! Cuts lines into records by a layout.

mod boundary;
mod doubt;
mod router;
mod sample;

pub use boundary::TokenSplitting;
pub use router::LayoutRouter;
pub use sample::frame_sample;
