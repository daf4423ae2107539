//! The counts that a job returns to its caller.

use serde::Serialize;

/// What one call of a job has done.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Inputs that are done now.
    pub done: u64,
    /// Inputs that were done before, or that hold nothing but duplicates and test traffic.
    pub skipped: u64,
    /// Messages that were not delivered again.
    pub duplicates: u64,
    /// Messages that are test traffic, and wait to be released.
    pub held: u64,
    /// Inputs that have failed, were refused, or were left by a stop.
    pub failed: u64,
    /// Records that the call has rejected.
    pub rejected: u64,
    /// The job's deliveries that are still to be sent, dead letters included.
    pub unsent: u64,
    /// Whether the job was asked to stop.
    pub stopped: bool,
}

impl Summary {
    /// Whether every record was delivered.
    pub fn succeeded(&self) -> bool {
        self.failed + self.rejected + self.unsent == 0
    }
}
