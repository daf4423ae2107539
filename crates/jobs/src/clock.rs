//! Time as a job sees it: milliseconds since 1970, from a clock that tests can replace.

use std::time::{Duration, SystemTime};

/// A replacement for the system's clock. Not part of the stable API.
#[doc(hidden)]
pub trait Clock: Send + Sync {
    /// The present time.
    fn now(&self) -> SystemTime;

    /// Returns once `time` has passed on this clock.
    fn sleep(&self, time: Duration);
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
