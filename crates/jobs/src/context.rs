//! What all parts of a running job share: its profile, its journal, its clock and its log.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use recordmill_engine::transform::CompiledProfile;
use recordmill_settings::Settings;
use recordmill_store::SwapSpace;

use crate::clock::{Clock, unix_millis};
use crate::error::JobResult;
use crate::event::{EventLog, EventName};
use crate::journal::{Journal, Run};
use crate::options::JobOptions;

/// How soon a sleeping job notices that it is to stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub struct JobContext {
    pub compiled: Arc<CompiledProfile>,
    pub journal: Journal,
    pub events: EventLog,
    /// Whether the job ends when its source has nothing more.
    pub once: bool,
    /// The session that the next input joins. Runs of one session add to each other's output files.
    pub session: Cell<Option<u64>>,
    stop: Arc<AtomicBool>,
    clock: Option<Arc<dyn Clock>>,
}

impl JobContext {
    pub fn new(compiled: CompiledProfile, journal: Journal, options: &JobOptions) -> Self {
        Self {
            compiled: Arc::new(compiled),
            journal,
            events: EventLog::new(options.listener.clone()),
            once: options.once,
            session: Cell::new(None),
            stop: options.stop.clone(),
            clock: options.clock.clone(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.compiled.rules.settings
    }

    pub fn swap_space(&self) -> &Arc<SwapSpace> {
        &self.compiled.space
    }

    /// Whether the job has been asked to stop.
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// The present time, in milliseconds since 1970.
    pub fn now(&self) -> u64 {
        match &self.clock {
            Some(clock) => unix_millis(clock.now()),
            None => unix_millis(SystemTime::now()),
        }
    }

    /// Waits for `duration`, or until the job is asked to stop.
    pub fn sleep(&self, duration: Duration) {
        if let Some(clock) = &self.clock {
            clock.sleep(duration);
            return;
        }
        let start = Instant::now();
        while let Some(remaining) = duration.checked_sub(start.elapsed())
            && !self.is_stopped()
        {
            thread::sleep(remaining.min(STOP_CHECK_INTERVAL));
        }
    }

    pub fn log(&self, name: EventName, run: Option<u64>, message: String) {
        self.events.log(self.now(), name, run, message);
    }

    /// The delay before the next attempt. It doubles with each failure, up to `retry.max_delay`.
    pub fn backoff(&self, failed_attempts: u32) -> Duration {
        let retry = &self.settings().retry;
        let doublings = failed_attempts.saturating_sub(1).min(30);
        retry.delay.0.saturating_mul(1 << doublings).min(retry.max_delay.0)
    }

    /// The time between two polls of a query, unless the job is to query only once.
    pub fn poll_interval(&self) -> Option<Duration> {
        if self.once {
            return None;
        }
        self.settings().input.poll.map(|period| period.0)
    }

    /// Marks a run as running. This need not reach the disk before the run's first commit does.
    pub fn start_run(&self, run: &mut Run, session: Option<u64>) -> JobResult<()> {
        self.journal.unsynced_transaction(|| self.journal.start_run(run, session, self.now()))
    }
}
