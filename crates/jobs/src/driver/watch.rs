//! Serves the profile's own source, and takes up changed profiles between two inputs.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use recordmill_engine::{Error, Profile};
use recordmill_settings::Settings;

use super::Driver;
use super::plan::JobPlan;
use super::serve::Served;
use crate::clock::millis;
use crate::context::JobContext;
use crate::disk::FileStamp;
use crate::error::{JobProfileError, JobResult};
use crate::event::EventName;
use crate::metrics;
use crate::options::JobOptions;
use crate::outbox::OutboxOutput;
use crate::sources::{ItemSource, profile_source};

/// A changed file is read only once it has stayed the same for so long, since it may be half written.
const SETTLE_TIME: Duration = Duration::from_millis(200);
/// Profiles that are wrong are tried this often, since what they lack may be a file that is not watched.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

type Stamps = HashMap<PathBuf, Option<FileStamp>>;

fn stamps_of(files: impl IntoIterator<Item = PathBuf>) -> Stamps {
    files.into_iter().map(|file| (file.clone(), FileStamp::of(&file))).collect()
}

fn have_changed(stamps: &Stamps) -> bool {
    stamps.iter().any(|(file, stamp)| FileStamp::of(file) != *stamp)
}

/// A driver that has not started yet, with what it needs for that.
struct Successor {
    driver: Driver,
    senders: Vec<OutboxOutput>,
    source: Box<dyn ItemSource>,
}

impl Driver {
    /// `load` gives the job's own profile as it is now. The driver that is returned has the latest profiles.
    pub fn watch(
        mut self,
        options: &JobOptions,
        load: &dyn Fn() -> Result<Profile, Error>,
    ) -> JobResult<Self> {
        let mut source = self.open_source()?;
        if !self.is_watching(source.as_ref()) {
            return self.serve(source.as_mut()).map(|()| self);
        }
        let metrics = self.context.settings().metrics.as_ref();
        let _server =
            metrics.map(|settings| metrics::serve(&self.context, settings)).transpose()?;

        let greeting = "waiting for inputs; Ctrl-C ends the job";
        self.context.log(EventName::Watching, None, greeting.into());

        let mut stamps = stamps_of(self.profile_files.clone());
        let mut latest_error: Option<String> = None;
        let mut wait_end = 0;
        let next_try = Cell::new(u64::MAX);
        loop {
            let is_due = || have_changed(&stamps) || self.context.now() >= next_try.get();
            // A journal that cannot be read ends the job at its next step.
            let is_asked =
                || self.context.journal.has_replay_request(self.context.now()).unwrap_or(false);
            let wants_pause = || is_due() || is_asked();
            if self.serve_until(source.as_mut(), &mut wait_end, &wants_pause)? == Served::ToTheEnd {
                return Ok(self);
            }
            // Changed profiles come first, since a mended mapping is the usual reason for a replay.
            if !is_due() {
                match &latest_error {
                    Some(error) => self.refuse_replay_requests(error)?,
                    None => self.answer_replay_requests()?,
                }
                continue;
            }
            while have_changed(&stamps) && !self.context.is_stopped() {
                stamps = stamps_of(stamps.into_keys());
                self.context.timer.sleep(SETTLE_TIME);
            }
            match self.prepare_successor(options, load) {
                Ok(successor) => {
                    source = successor.source;
                    wait_end = 0;
                    self = self.hand_over(successor.driver, successor.senders)?;
                    // A file that has changed while it was loaded keeps its older stamp.
                    let mut new_stamps = stamps_of(self.profile_files.clone());
                    stamps.retain(|file, _| new_stamps.contains_key(file));
                    new_stamps.extend(stamps);
                    stamps = new_stamps;
                    latest_error = None;
                    next_try.set(u64::MAX);
                }
                Err(error) => {
                    let message = format!("the job keeps its old profiles: {error}");
                    if latest_error.as_ref() != Some(&message) {
                        latest_error = Some(message.clone());
                        self.context.log(EventName::ReloadFailed, None, message);
                    }
                    next_try.set(self.context.now() + millis(RETRY_INTERVAL));
                    // A new route's profile is often written a moment after the route.
                    if let Ok(Profile { settings, .. }) = load() {
                        let routes = settings.routes.iter();
                        let mut added =
                            stamps_of(routes.map(|route| settings.folder.join(&route.profile)));
                        added.extend(stamps);
                        stamps = added;
                    }
                }
            }
        }
    }

    fn open_source(&self) -> JobResult<Box<dyn ItemSource>> {
        let open = profile_source(self.context.settings()).ok_or(JobProfileError::NoSource)?;
        open(&self.context)
    }

    fn prepare_successor(
        &self,
        options: &JobOptions,
        load: &dyn Fn() -> Result<Profile, Error>,
    ) -> JobResult<Successor> {
        let profile = load()?;
        let old = self.context.settings();
        let state = |settings: &Settings| settings.state.as_ref().map(|state| state.text.clone());
        let listen =
            |settings: &Settings| settings.input.listen.as_ref().map(|listen| listen.text.clone());
        let new = &profile.settings;
        if new.name != old.name || state(new) != state(old) || listen(new) != listen(old) {
            return Err(JobProfileError::NeedsRestart.into());
        }
        let plan = JobPlan::new(&profile, options)?;
        let JobContext { journal, events, .. } = (*self.context).clone();
        let context = JobContext::new(plan.own.compiled.clone(), journal, events, options);
        let (driver, senders) = Self::open(plan, context.into(), options)?;
        Ok(Successor { source: driver.open_source()?, driver, senders })
    }

    fn hand_over(self, successor: Self, senders: Vec<OutboxOutput>) -> JobResult<Self> {
        // The bucket's messages were mapped for the old outputs.
        self.with_bucket(|bucket| bucket.flush())?;
        self.context.outbox.stop();
        successor.summary.replace(self.summary.take());
        successor.last_retry.set(self.last_retry.get());
        drop(self);
        successor.start(senders)?;
        successor.context.log(
            EventName::Reloaded,
            None,
            "the job has taken up its changed profiles".into(),
        );
        Ok(successor)
    }
}
