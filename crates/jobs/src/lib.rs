//! Jobs: they read, map and deliver with transactions, and account for every record in a journal.
//!
//! Internal to `recordmill`, with no stable API.

mod adapters;
mod bucket;
mod context;
mod dispatch;
mod driver;
mod event;
pub mod history;
mod inputs;
mod journal;
mod pending_entries;
mod replay;
mod run_state;
mod runner;
mod sender;
mod sources;
mod targets;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use adapters::{Delivery, Item, Next, Outcome, Output, Source};
pub use event::{Clock, Event, EventName, Summary};
use recordmill_settings::{Commit, OnFailure, Per};
pub use run_state::{RunKind, RunState};

use driver::Driver;
use recordmill_engine::{Error, ErrorKind, Profile};
use recordmill_settings::Form;
use targets::Own;

type JobResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What to do with an input that an earlier run has begun or finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Earlier {
    /// Skip it if it is done. Else go on with it, unless it or the profile has changed.
    #[default]
    Check,
    /// Go on after the records that are committed, even so.
    Resume,
    /// Deliver all of it again.
    Restart,
}

/// A job, as its profile describes it.
pub struct Job {
    profile: Profile,
    outputs: Vec<Own>,
    earlier: Earlier,
    once: bool,
    stop: Arc<AtomicBool>,
    clock: Option<Arc<dyn Clock>>,
    listener: event::Listener,
}

impl Job {
    /// Nothing is checked or opened before it runs.
    pub fn new(profile: &Profile) -> Self {
        Self {
            profile: profile.clone(),
            outputs: Vec::new(),
            earlier: Earlier::Check,
            once: false,
            stop: Arc::default(),
            clock: None,
            listener: Arc::new(|_| {}),
        }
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
        let settings = recordmill_settings::Output {
            to: Some(form),
            per,
            commit,
            on_failure,
            ..Default::default()
        };
        self.outputs.push((settings, std::rc::Rc::new(std::cell::RefCell::new(output))));
        self
    }

    /// What to do with inputs that the journal knows.
    pub fn earlier(self, earlier: Earlier) -> Self {
        Self { earlier, ..self }
    }

    /// Whether to end when an inbox or query has nothing more, and not wait for more.
    pub fn once(self, once: bool) -> Self {
        Self { once, ..self }
    }

    /// Once this flag is set, the job undoes its open scopes and ends.
    pub fn stop_on(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self }
    }

    /// Calls `listener` for each line of the job's log.
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Lets tests pass time without waiting. Not part of the stable API.
    #[doc(hidden)]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// Runs on the profile's inbox or query.
    pub fn run(&mut self) -> Result<Summary, Error> {
        let settings = &self.profile.settings;
        if settings.input.inbox.is_none() && settings.input.url.is_none() {
            return Err(Error::profile("give files, or input.inbox or input.url in the profile"));
        }
        self.drive(|driver| match driver.shop.settings().input.inbox {
            Some(_) => {
                driver.serve(&mut sources::Inbox::new(&driver.shop)?, journal::RunKind::Inbox)
            }
            None => driver.serve(&mut sources::Query::new(&driver.shop)?, journal::RunKind::Query),
        })
    }

    /// Runs on these files. `-` is the standard input.
    pub fn run_files(
        &mut self,
        files: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Summary, Error> {
        let files: Vec<PathBuf> = files.into_iter().map(Into::into).collect();
        self.drive(|driver| {
            driver.join_session(&files)?;
            driver.serve(&mut sources::Files::new(files, &driver.shop), journal::RunKind::File)
        })
    }

    /// Runs on a source of your own.
    pub fn run_source(&mut self, source: &mut dyn Source) -> Result<Summary, Error> {
        self.drive(|driver| driver.serve(source, journal::RunKind::Inbox))
    }

    /// Sends the rejected records and the dead letters again.
    pub fn replay(&mut self) -> Result<Summary, Error> {
        self.drive(Driver::replay)
    }

    fn drive(&mut self, work: impl FnOnce(&mut Driver) -> JobResult<()>) -> Result<Summary, Error> {
        let mut driver = Driver::new(self)?;
        driver
            .shop
            .journal
            .recover_files()
            .and_then(|()| work(&mut driver))
            .and_then(|()| driver.summary())
            .map_err(failure)
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Job").field("profile", &self.profile).finish_non_exhaustive()
    }
}

fn failure(cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
    cause
        .downcast()
        .map_or_else(|cause| Error::new(ErrorKind::State, cause.to_string()), |error| *error)
}
