//! What all parts of a running job share.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use recordmill_settings::Settings;

use crate::event::{Clock, Event, Listener};
use crate::journal::Journal;
use recordmill_engine::transform::CompiledProfile;

pub struct JobContext {
    pub compiled: Arc<CompiledProfile>,
    pub journal: Journal,
    pub once: bool,
    pub stop: Arc<AtomicBool>,
    pub clock: Option<Arc<dyn Clock>>,
    pub listener: Listener,
    /// Runs of one session go on with each other's files. 0 is the session of all that a watching job does.
    pub session: Cell<Option<u64>>,
}

impl JobContext {
    pub fn settings(&self) -> &Settings {
        &self.compiled.rules.settings
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// In milliseconds since 1970.
    pub fn now(&self) -> u64 {
        let now = self.clock.as_ref().map_or_else(SystemTime::now, |clock| clock.now());
        now.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
    }

    /// Ends early if the job is stopped.
    pub fn sleep(&self, time: Duration) {
        if let Some(clock) = &self.clock {
            return clock.sleep(time);
        }
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()).filter(|_| !self.is_stopped()) {
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
    }

    pub fn log(&self, level: &'static str, event: &'static str, run: Option<u64>, message: String) {
        (self.listener)(&Event {
            time: spelled(self.now()),
            level,
            event,
            message,
            run,
            diagnostic: None,
        });
    }

    /// The delay after this many attempts have failed.
    pub fn backoff(&self, failed: u32) -> Duration {
        let retry = &self.settings().retry;
        retry.delay.0.saturating_mul(1 << failed.saturating_sub(1).min(30)).min(retry.max_delay.0)
    }
}

pub fn spelled(milliseconds: u64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds as i64).unwrap_or_default().to_string()
}
