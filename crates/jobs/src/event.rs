//! What a job tells of itself, and the time that it goes by.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use recordmill_engine::Diagnostic;

pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// One line of a job's log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// In RFC 3339.
    pub time: String,
    /// `info`, `warning` or `error`.
    pub level: &'static str,
    /// A stable name, such as `done`, `skipped` or `retry`.
    pub event: &'static str,
    /// The wording is not stable.
    pub message: String,
    /// The number of the run in the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
    /// Set for the event `diagnostic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostic: Option<Diagnostic>,
}

impl Event {
    /// An event of no run, at the present time.
    #[doc(hidden)]
    pub fn now(level: &'static str, event: &'static str, message: String) -> Self {
        let time = jiff::Timestamp::now().to_string();
        Self { time, level, event, message, run: None, diagnostic: None }
    }
}

/// What one call of a job has done.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Inputs that are done now.
    pub done: u64,
    /// Inputs that were done before.
    pub skipped: u64,
    /// Inputs that have failed, were refused, or were left by a stop.
    pub failed: u64,
    /// Records that it has rejected.
    pub rejected: u64,
    /// The job's deliveries that are still to be sent, dead letters included.
    pub unsent: u64,
    /// Whether it was asked to stop.
    pub stopped: bool,
}

impl Summary {
    /// Whether every record was delivered.
    pub fn succeeded(&self) -> bool {
        self.failed + self.rejected + self.unsent == 0
    }
}

/// Not part of the stable API.
#[doc(hidden)]
pub trait Clock: Send + Sync {
    fn now(&self) -> SystemTime;

    fn sleep(&self, time: Duration);
}
