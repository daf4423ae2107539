//! A job's log.
//!
//! Every event of a job passes through [`EventLog::emit`], which hands it to `tracing` and to the
//! listener that `Job::on_event` has set.

use std::sync::Arc;

use recordmill_engine::{Diagnostic, Severity};
use serde::Serialize;

use crate::clock::format_time;
use crate::metrics::LiveMetrics;

/// How many refused records of a run are logged. The journal has them all.
pub(crate) const MAX_LOGGED_REFUSALS: u64 = 5;

/// One line of a job's log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// When it happened, in RFC 3339.
    pub time: String,
    /// `info`, `warning` or `error`.
    pub level: &'static str,
    /// A stable name, such as `done`, `skipped` or `retry`.
    pub event: &'static str,
    /// What happened, for people to read. The wording is not stable.
    pub message: String,
    /// The number of the run in the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
    /// Set for the event `diagnostic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostic: Option<Diagnostic>,
}

impl Event {
    /// An event of no run, at the present time. The command adds such lines after a job has ended.
    #[doc(hidden)]
    pub fn now(name: EventName, message: String) -> Self {
        Self::new(jiff::Timestamp::now().to_string(), name, None, message)
    }

    fn new(time: String, name: EventName, run: Option<u64>, message: String) -> Self {
        let level = name.level().as_str();
        Self { time, level, event: name.as_str(), message, run, diagnostic: None }
    }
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
    /// A table has refused a record.
    RowRefused,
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
    /// A run has replaced a file that it had written itself.
    FileReplaced,
    /// A file has got another name than its own, which was taken.
    FileRenamed,
    /// An input goes behind the others, since its run has died several times.
    Postponed,
    /// Another job, which may not be running, has claimed files of the inbox.
    Claimed,
    /// No new input is taken, since an output has too many deliveries waiting.
    QueueFull,
    /// The job has ended with deliveries that are not sent yet.
    Unsent,
    /// Messages were delivered before.
    Duplicate,
    /// New content has come under an old control number.
    NumberReused,
    /// Test traffic waits to be released.
    Held,
    /// A message has no route.
    Stranger,
    /// A partner has rejected what a job has sent.
    AckRejected,
    /// A partner has not answered in time.
    AckOverdue,
    /// An answer fits nothing that a job has sent.
    AckUnmatched,
    /// The job has started, and waits for inputs until it is stopped.
    Watching,
    /// The job has taken up its changed profiles.
    Reloaded,
    /// The changed profiles are wrong, so the job keeps the old ones.
    ReloadFailed,
    /// The job serves its metrics, or takes requests.
    Listening,
    /// A remote inbox or a partner's address gives trouble.
    Connection,
    /// A request to `input.listen` was refused.
    RequestRefused,
    /// An AS2 certificate is near its end.
    Certificate,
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
            Self::RowRefused => "row-refused",
            Self::Retry => "retry",
            Self::Requeue => "requeue",
            Self::SmallBatch => "small-batch",
            Self::DeadLetter => "dead-letter",
            Self::After => "after",
            Self::FileReplaced => "replaced",
            Self::FileRenamed => "renamed",
            Self::Postponed => "postponed",
            Self::Claimed => "claimed",
            Self::QueueFull => "queue-full",
            Self::Unsent => "unsent",
            Self::Duplicate => "duplicate",
            Self::NumberReused => "number-reused",
            Self::Held => "held",
            Self::Stranger => "stranger",
            Self::AckRejected => "ack-rejected",
            Self::AckOverdue => "ack-overdue",
            Self::AckUnmatched => "ack-unmatched",
            Self::Watching => "watching",
            Self::Reloaded => "reloaded",
            Self::ReloadFailed => "reload-failed",
            Self::Listening => "listening",
            Self::Connection => "connection",
            Self::RequestRefused => "request-refused",
            Self::Certificate => "certificate",
            Self::Ended => "ended",
        }
    }

    fn level(self) -> EventLevel {
        match self {
            Self::Done
            | Self::Stopped
            | Self::Skipped
            | Self::Resumed
            | Self::Watching
            | Self::Reloaded
            | Self::Listening => EventLevel::Info,
            Self::Failed
            | Self::Refused
            | Self::Diagnostic(Severity::Error)
            | Self::RowRefused
            | Self::DeadLetter
            | Self::Stranger
            | Self::AckRejected
            | Self::ReloadFailed
            | Self::Ended => EventLevel::Error,
            Self::Diagnostic(_)
            | Self::Retry
            | Self::Requeue
            | Self::SmallBatch
            | Self::After
            | Self::FileReplaced
            | Self::FileRenamed
            | Self::Postponed
            | Self::Claimed
            | Self::QueueFull
            | Self::Duplicate
            | Self::NumberReused
            | Self::Held
            | Self::AckOverdue
            | Self::AckUnmatched
            | Self::Connection
            | Self::RequestRefused
            | Self::Certificate
            | Self::Unsent => EventLevel::Warning,
        }
    }
}

/// The function that `Job::on_event` takes.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// Where a job's events go. Times are in milliseconds since 1970.
#[derive(Clone)]
pub struct EventLog {
    listener: Listener,
    pub metrics: Arc<LiveMetrics>,
}

impl EventLog {
    pub fn new(listener: Listener) -> Self {
        Self { listener, metrics: Arc::default() }
    }

    pub fn log(&self, time: u64, name: EventName, run: Option<u64>, message: String) {
        self.emit(name.level(), &Event::new(format_time(time), name, run, message));
    }

    pub fn log_diagnostic(&self, time: u64, run: u64, diagnostic: &Diagnostic) {
        let Diagnostic { file, line, byte, message, code, severity, .. } = diagnostic;
        let name = EventName::Diagnostic(*severity);
        let message = format!("{file}:{line}, byte {byte}: {message} [{code}]");
        let mut event = Event::new(format_time(time), name, Some(run), message);
        event.diagnostic = Some(diagnostic.clone());
        self.emit(name.level(), &event);
    }

    fn emit(&self, level: EventLevel, event: &Event) {
        let diagnostic = event.diagnostic.as_ref();
        // `tracing` needs its level as a constant, so each level has a call of its own.
        macro_rules! trace_at {
            ($level:expr) => {
                tracing::event!(
                    target: "recordmill::job",
                    $level,
                    event = event.event,
                    run = event.run,
                    code = diagnostic.map(|diagnostic| diagnostic.code),
                    file = diagnostic.map(|diagnostic| &*diagnostic.file),
                    line = diagnostic.map(|diagnostic| diagnostic.line),
                    byte = diagnostic.map(|diagnostic| diagnostic.byte),
                    "{}",
                    event.message
                )
            };
        }
        match level {
            EventLevel::Info => trace_at!(tracing::Level::INFO),
            EventLevel::Warning => trace_at!(tracing::Level::WARN),
            EventLevel::Error => trace_at!(tracing::Level::ERROR),
        }
        self.metrics.count_event(event.event);
        (self.listener)(event);
    }
}
