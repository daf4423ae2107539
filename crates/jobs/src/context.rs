//! What all parts of a running job share: its profile, its journal, its outbox, its clock and its log.
//!
//! Each route has a context of its own, which differs from the job's only in its profile.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use recordmill_engine::transform::CompiledProfile;
use recordmill_settings::Settings;
use recordmill_store::SwapSpace;

use crate::clock::Timer;
use crate::disk::FolderLocks;
use crate::error::JobResult;
use crate::event::{EventLog, EventName};
use crate::journal::{Journal, RenamedFile, Run};
use crate::options::JobOptions;
use crate::outbox::{Outbox, OutboxOutput, QueueSettings};

/// For how long a delivered message is known, unless `input.look_back` says otherwise.
const DEFAULT_LOOK_BACK: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Clone)]
pub struct JobContext {
    pub compiled: Arc<CompiledProfile>,
    /// Declared before `journal`, so that its workers are dropped before the job's lock is
    /// released.
    pub outbox: Rc<Outbox>,
    pub journal: Rc<Journal>,
    pub events: EventLog,
    pub timer: Timer,
    pub folder_locks: Rc<FolderLocks>,
    /// Whether the job ends when its source has nothing more.
    pub once: bool,
    /// The session that the next input joins. Runs of one session add to each other's output files.
    pub session: Rc<Cell<Option<u64>>>,
}

impl JobContext {
    pub fn new(
        compiled: Arc<CompiledProfile>,
        journal: Rc<Journal>,
        events: EventLog,
        options: &JobOptions,
    ) -> Self {
        Self {
            compiled,
            outbox: Rc::default(),
            journal,
            events,
            timer: Timer::new(options.clock.clone(), options.stop.clone()),
            folder_locks: Rc::default(),
            once: options.once,
            session: Rc::default(),
        }
    }

    /// The context of the same job for another profile, which must share its swap space.
    pub fn with_profile(&self, compiled: Arc<CompiledProfile>) -> Rc<Self> {
        Rc::new(Self { compiled, ..self.clone() })
    }

    pub fn look_back(&self) -> Duration {
        self.settings().input.look_back.map_or(DEFAULT_LOOK_BACK, |period| period.0)
    }

    pub fn settings(&self) -> &Settings {
        &self.compiled.rules.settings
    }

    pub fn swap_space(&self) -> &Arc<SwapSpace> {
        &self.compiled.space
    }

    /// Whether the job has been asked to stop.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.timer.is_stopped()
    }

    /// The present time, in milliseconds since 1970.
    pub fn now(&self) -> u64 {
        self.timer.now()
    }

    pub fn log(&self, name: EventName, run: Option<u64>, message: String) {
        self.events.log(self.now(), name, run, message);
    }

    /// Marks a run as running. This need not reach the disk before the run's first commit does.
    pub fn start_run(&self, run: &mut Run, session: Option<u64>) -> JobResult<()> {
        self.journal.unsynced_transaction(|| self.journal.start_run(run, session, self.now()))
    }

    pub fn start_outbox(&self, outputs: Vec<OutboxOutput>) -> JobResult<()> {
        let settings = QueueSettings {
            retry: self.settings().retry.clone(),
            timer: self.timer.clone(),
            events: self.events.clone(),
            space: self.swap_space().clone(),
        };
        self.outbox.start(outputs, &self.journal, &settings)
    }

    /// Gives the committed files their names.
    pub fn publish_files(&self) -> JobResult<()> {
        for RenamedFile { wanted, actual } in self.journal.publish_files()? {
            let message = format!(
                "another program has made {wanted}, so this job's file is {}",
                actual.display()
            );
            self.log(EventName::FileRenamed, None, message);
        }
        Ok(())
    }
}
