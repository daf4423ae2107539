//! What a job tells of itself, and the time that it goes by.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use recordmill_engine::{Diagnostic, Severity};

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
    pub fn now(name: EventName, message: String) -> Self {
        let level = name.level().as_str();
        let event = name.as_str();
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

#[derive(Clone, Copy)]
enum EventLevel {
    Info,
    Warning,
    Error,
}

impl EventLevel {
    fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// What an event reports. It decides the event's stable name and its level.
#[derive(Clone, Copy)]
pub enum EventName {
    /// A run has committed all of its input.
    Done,
    /// A run was left unfinished, because the job is stopping.
    Stopped,
    /// A run has failed.
    Failed,
    /// An input was done before.
    Skipped,
    /// A run goes on where an earlier attempt has left it.
    Resumed,
    /// An input cannot be read, or must not run as it is.
    Refused,
    /// The reader has found a fault in an input.
    Diagnostic(Severity),
    /// A delivery, a batch or a query will be tried again.
    Retry,
    /// A batch's messages go back into the bucket.
    Requeue,
    /// A batch leaves short, while other messages wait to be tried again.
    SmallBatch,
    /// A delivery or a batch is given up.
    DeadLetter,
    /// `input.after` has changed nothing for some rows.
    After,
    /// The job has ended with deliveries that are not sent yet.
    Unsent,
    /// An error has ended the job.
    Ended,
}

impl EventName {
    fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Resumed => "resumed",
            Self::Refused => "refused",
            Self::Diagnostic(_) => "diagnostic",
            Self::Retry => "retry",
            Self::Requeue => "requeue",
            Self::SmallBatch => "small-batch",
            Self::DeadLetter => "dead-letter",
            Self::After => "after",
            Self::Unsent => "unsent",
            Self::Ended => "ended",
        }
    }

    fn level(self) -> EventLevel {
        match self {
            Self::Done | Self::Stopped | Self::Skipped | Self::Resumed => EventLevel::Info,
            Self::Failed
            | Self::Refused
            | Self::Diagnostic(Severity::Error)
            | Self::DeadLetter
            | Self::Ended => EventLevel::Error,
            Self::Diagnostic(_)
            | Self::Retry
            | Self::Requeue
            | Self::SmallBatch
            | Self::After
            | Self::Unsent => EventLevel::Warning,
        }
    }
}
