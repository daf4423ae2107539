//! Holds record text under a memory budget, and swaps the rest to disk.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! # Invariants
//!
//! - A [`Spool`] or [`TextLog`] gives back exactly the bytes that were put in, or an error. Never fewer.
//! - All of a [`SwapSpace`] together keep no more than its budget in memory, and a few blocks in transit.
//! - The disk is not touched until the budget is spent.
//! - The swap file has no name, so it is gone with the process, however that ends.
//! - The first failure of a space is final: all that would need the disk fails with it.

mod block;
mod compress;
mod disk;
mod helpers;
mod log;
mod space;
mod spool;
mod spool_reader;

pub use disk::Medium;
pub use log::{LogReader, TextLog};
pub use space::SwapSpace;
pub use spool::Spool;
pub use spool_reader::SpoolReader;

/// A thread that panics takes the run with it, so what it left behind is never used.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
