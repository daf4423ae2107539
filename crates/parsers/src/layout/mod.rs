//! Gathers lines into records by a layout.
//!
//! A framer finds the lines, and gives each to a [`LayoutRouter`]. The router finds the line's
//! node, asks the boundary rule whether a record starts there, and plans the line's decoding.

mod ancestors;
mod boundary;
mod doubt;
mod header;
mod router;
mod sample;
mod splitting;
mod watched;

pub use router::LayoutRouter;
pub use sample::frame_sample;
pub use splitting::TokenSplitting;
