//! The public builder of a job, and the calls that run it.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use recordmill_engine::{Error, Profile, state};
use recordmill_settings::{self as settings, Commit, Form, OnFailure, Per};

use crate::adapters::{Output, Source};
use crate::clock::Clock;
use crate::driver::{Driver, Revival};
use crate::error::{JobError, JobProfileError, JobResult};
use crate::event::Event;
use crate::journal;
use crate::options::{CustomOutput, Earlier, JobOptions};
use crate::sources::{CustomSource, FileSource, profile_source};
use crate::summary::Summary;

/// A job, as its profile describes it.
pub struct Job {
    profile: Profile,
    options: JobOptions,
    loader: Option<Box<ProfileLoader>>,
}

type ProfileLoader = dyn Fn() -> Result<Profile, Error>;

impl Job {
    /// Makes a job. Nothing is checked or opened before it runs.
    pub fn new(profile: &Profile) -> Self {
        Self { profile: profile.clone(), options: JobOptions::default(), loader: None }
    }

    /// Adds an output of your own, after those of the profile.
    pub fn output(
        mut self,
        output: impl Output + 'static,
        form: Form,
        per: Per,
        commit: Commit,
        on_failure: OnFailure,
    ) -> Self {
        let settings =
            settings::Output { to: Some(form), per, commit, on_failure, ..Default::default() };
        let output = Rc::new(RefCell::new(output));
        self.options.custom_outputs.push(CustomOutput { settings, output });
        self
    }

    /// Sets what to do with inputs that the journal knows.
    pub fn earlier(mut self, earlier: Earlier) -> Self {
        self.options.earlier = earlier;
        self
    }

    /// Sets whether to end when an inbox or query has nothing more, and not wait for more.
    pub fn once(mut self, once: bool) -> Self {
        self.options.once = once;
        self
    }

    /// Once this flag is set, the job undoes its open scopes and ends.
    pub fn stop_on(mut self, stop: Arc<AtomicBool>) -> Self {
        self.options.stop = stop;
        self
    }

    /// Calls `listener` for each line of the job's log.
    ///
    /// Each line is also a `tracing` event with the target `recordmill::job`.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.options.listener = Arc::new(listener);
        self
    }

    /// Lets tests pass time without waiting. Not part of the stable API.
    #[doc(hidden)]
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.options.clock = Some(clock);
        self
    }

    /// Says how a watching job gets its own profile anew, once that or a file that it names has changed.
    ///
    /// Without this, it keeps the settings that it has, and reads only its routes and mappings again.
    pub fn reload_with(mut self, load: impl Fn() -> Result<Profile, Error> + 'static) -> Self {
        self.loader = Some(Box::new(load));
        self
    }

    /// Runs on the profile's inbox or query.
    pub fn run(&mut self) -> Result<Summary, Error> {
        profile_source(&self.profile.settings)
            .ok_or(JobError::Profile(JobProfileError::NoSource))?;
        let load = || self.loader.as_ref().map_or_else(|| Ok(self.profile.clone()), |load| load());
        let driver = Driver::new(&self.profile, &self.options, Revival::None);
        self.finish(driver.and_then(|driver| driver.watch(&self.options, &load)))
    }

    /// Runs on these files. `-` is the standard input.
    pub fn run_files(
        &mut self,
        files: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Summary, Error> {
        let files: Vec<PathBuf> = files.into_iter().map(Into::into).collect();
        self.with_driver(Revival::None, |driver| {
            driver.join_earlier_session(&files)?;
            driver.serve(&mut FileSource::new(files, &driver.context))
        })
    }

    /// Runs on a source of your own.
    pub fn run_source(&mut self, source: &mut dyn Source) -> Result<Summary, Error> {
        self.with_driver(Revival::None, |driver| {
            driver.serve(&mut CustomSource::begin(&driver.context, source)?)
        })
    }

    /// Sends the rejected records and the dead letters again.
    pub fn replay(&mut self) -> Result<Summary, Error> {
        self.with_driver(Revival::All, Driver::replay_all)
    }

    /// Delivers what one run has not. If it was skipped, refused or held, that is all of it.
    pub fn replay_run(&mut self, run: u64) -> Result<Summary, Error> {
        self.with_driver(Revival::OfRun(run), |driver| driver.replay_run(run))
    }

    /// Sends one rejected record again, or the record in the file `mended` in its place.
    pub fn replay_reject(&mut self, reject: u64, mended: Option<&Path>) -> Result<Summary, Error> {
        self.with_driver(Revival::None, |driver| driver.replay_reject(reject, mended))
    }

    /// Sends the dead letters of a run again, and nothing else of it.
    pub(crate) fn resend_letters(&mut self, run: u64) -> Result<Summary, Error> {
        self.with_driver(Revival::OfRun(run), |_| Ok(()))
    }

    fn with_driver(
        &self,
        revival: Revival,
        work: impl FnOnce(&Driver) -> JobResult<()>,
    ) -> Result<Summary, Error> {
        let driver = Driver::new(&self.profile, &self.options, revival);
        self.finish(driver.and_then(|driver| work(&driver).map(|()| driver)))
    }

    fn finish(&self, driver: JobResult<Driver>) -> Result<Summary, Error> {
        let result = driver.and_then(Driver::finish);
        let journal_path = state::folder(&self.profile.settings).join(journal::FILE_NAME);
        result.map_err(|error| error.in_journal(journal_path).into())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("profile", &self.profile).finish_non_exhaustive()
    }
}
