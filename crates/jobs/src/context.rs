//! What all parts of a running job share: its profile, its journal, its outbox, its clock and its log.

use std::cell::Cell;
use std::sync::Arc;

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

pub struct JobContext {
    pub compiled: Arc<CompiledProfile>,
    /// It stands before the journal, so that its workers end before the job's lock is released.
    pub outbox: Outbox,
    pub journal: Journal,
    pub events: EventLog,
    pub timer: Timer,
    pub folder_locks: FolderLocks,
    /// Whether the job ends when its source has nothing more.
    pub once: bool,
    /// The session that the next input joins. Runs of one session add to each other's output files.
    pub session: Cell<Option<u64>>,
}

impl JobContext {
    pub fn new(compiled: CompiledProfile, journal: Journal, options: &JobOptions) -> Self {
        Self {
            compiled: Arc::new(compiled),
            outbox: Outbox::default(),
            journal,
            events: EventLog::new(options.listener.clone()),
            timer: Timer::new(options.clock.clone(), options.stop.clone()),
            folder_locks: FolderLocks::default(),
            once: options.once,
            session: Cell::new(None),
        }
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
