//! What stands in for a job's AS2 agreements in a build without AS2.

use std::time::Duration;

use recordmill_settings::Settings;
use recordmill_transports::transport::Transport;

use crate::error::JobProfileError;

pub fn transport(
    _: &Settings,
    _: &str,
    _: Option<Duration>,
) -> Result<Box<dyn Transport>, JobProfileError> {
    Err(JobProfileError::FeatureOff("as2"))
}

pub struct CertificateEnd {
    pub name: String,
    pub date: String,
}

impl CertificateEnd {
    pub fn of_job(_: &Settings) -> Result<Vec<Self>, JobProfileError> {
        Ok(Vec::new())
    }

    pub fn warning(&self, _: u64) -> Option<String> {
        None
    }
}
