//! Time as a job sees it: milliseconds since 1970, from a clock that tests can replace.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use recordmill_settings::Retry;

/// How soon a sleeping job notices that it is to stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// A replacement for the system's clock. Not part of the stable API.
#[doc(hidden)]
pub trait Clock: Send + Sync {
    /// The present time.
    fn now(&self) -> SystemTime;

    /// Returns once `time` has passed on this clock.
    fn sleep(&self, time: Duration);
}

/// A job's clock, and the flag that ends its waiting.
#[derive(Clone)]
pub struct Timer {
    clock: Option<Arc<dyn Clock>>,
    stop: Arc<AtomicBool>,
}

impl Timer {
    pub fn new(clock: Option<Arc<dyn Clock>>, stop: Arc<AtomicBool>) -> Self {
        Self { clock, stop }
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// The present time, in milliseconds since 1970.
    pub fn now(&self) -> u64 {
        unix_millis(self.clock.as_ref().map_or_else(SystemTime::now, |clock| clock.now()))
    }

    /// Waits for `duration`, or until the job is asked to stop.
    pub fn sleep(&self, duration: Duration) {
        self.sleep_unless(duration, || false);
    }

    pub fn sleep_unless(&self, duration: Duration, is_cancelled: impl Fn() -> bool) {
        if let Some(clock) = &self.clock {
            return clock.sleep(duration);
        }
        let start = Instant::now();
        while let Some(remaining) = duration.checked_sub(start.elapsed())
            && !self.is_stopped()
            && !is_cancelled()
        {
            thread::sleep(remaining.min(STOP_CHECK_INTERVAL));
        }
    }
}

/// The delay before the next attempt. It doubles with each failure, up to `retry.max_delay`.
pub fn backoff(retry: &Retry, failed_attempts: u32) -> Duration {
    let doublings = failed_attempts.saturating_sub(1).min(30);
    retry.delay.0.saturating_mul(1 << doublings).min(retry.max_delay.0)
}

/// Converts a time to milliseconds since 1970. An earlier time gives 0.
pub fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// Writes a time in RFC 3339.
pub fn format_time(unix_millis: u64) -> String {
    jiff::Timestamp::from_millisecond(unix_millis as i64).unwrap_or_default().to_string()
}
