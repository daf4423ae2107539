//! Holds record text under a memory budget, and swaps the rest to disk.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! # Invariants
//!
//! - A [`Spool`] gives back exactly the bytes that were put in, or an error. Never fewer.
//! - All spools of a [`Space`] together keep no more than its budget in memory.
//! - The disk is not touched until the budget is spent.
//! - The swap file has no name, so it is gone with the process, however that ends.
//! - The first failure of a space is final: all that would need the disk fails with it.

mod block;
mod space;
mod spool;

pub use space::Space;
pub use spool::{Pieces, Spool};
