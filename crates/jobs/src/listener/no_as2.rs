//! What stands in for AS2 in a build without it.

use recordmill_settings::Settings;
use recordmill_transports::inbound::{Access, Request, Response};

use super::intake::Intake;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};

pub(super) struct As2Partners;

impl As2Partners {
    pub fn load(settings: &Settings) -> JobResult<Self> {
        match settings.as2 {
            Some(_) => Err(JobProfileError::FeatureOff("as2").into()),
            None => Ok(Self),
        }
    }

    pub fn is_empty(&self) -> bool {
        true
    }

    pub fn has(&self, _: &str) -> bool {
        false
    }

    pub fn unsigned(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }

    pub fn has_unencrypted(&self) -> bool {
        false
    }

    pub fn receive(&self, _: &mut Request<'_>, _: &Access, _: &Intake) -> JobResult<Response> {
        Ok(Response::text(403, "this server takes no AS2"))
    }
}

pub(super) struct MdnWorkers;

impl MdnWorkers {
    pub fn start(_: &As2Partners, _: &JobContext) -> JobResult<Self> {
        Ok(Self)
    }
}
