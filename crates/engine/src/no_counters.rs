//! What stands in for the stored control numbers in a build without SQLite.

use std::io;

use recordmill_settings::Settings;
use recordmill_writers::ControlNumberSource;

pub struct StoredCounters;

impl StoredCounters {
    pub fn new(_: &Settings) -> Self {
        Self
    }
}

impl ControlNumberSource for StoredCounters {
    fn next(&self, _: &str) -> io::Result<u64> {
        Err(io::Error::other("control numbers need the feature `database`"))
    }
}
