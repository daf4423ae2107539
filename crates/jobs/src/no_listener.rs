//! What stands in for the listener in a build without inbound HTTP.

use std::io;

use recordmill_settings::Settings;

use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};

pub enum Listener {}

impl Listener {
    pub fn plan(settings: &Settings) -> JobResult<Option<Self>> {
        match settings.input.listen {
            Some(_) => Err(JobProfileError::FeatureOff("http-input").into()),
            None => Ok(None),
        }
    }

    pub fn try_address(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn start(&mut self, _: &JobContext) -> JobResult<()> {
        match *self {}
    }
}
