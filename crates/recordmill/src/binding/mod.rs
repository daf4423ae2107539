//! What the Python package needs beyond the public API. Not part of the stable API.

mod slices;

pub use slices::{cut, write_rows};

pub use crate::cli::profile_of_flags as profile;
