//! Holds record text under a memory budget, and swaps the rest to disk.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! One [`SwapSpace`] holds the budget and the swap file of a run. Text lives in a [`Spool`], which
//! is read from its start, or in a [`TextLog`], which is read at any offset.
//!
//! # Invariants
//!
//! - A spool or log gives back exactly the bytes that were put in, or an error. It never gives fewer.
//! - All spools and logs of a space together keep no more than its budget in memory, besides a few
//!   blocks in transit.
//! - The disk is not touched until the budget is spent, or the share of it that a spool or log is given.
//! - The swap file has no name, so it is gone with the process, however that ends.
//! - The first failure of a space is final: whatever needs the disk afterwards fails in the same way.

mod block;
mod compress;
mod log;
mod space;
mod spool;
mod spool_reader;
mod swap_file;
mod sync;
mod workers;

pub use log::{LogReader, TextLog};
pub use space::SwapSpace;
pub use spool::Spool;
pub use spool_reader::SpoolReader;
pub use swap_file::Medium;
pub use workers::{PendingResult, Workers};
