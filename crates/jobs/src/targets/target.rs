//! The contract between a run and its outputs.

use std::cell::RefCell;

use recordmill_engine::transform::{BatchHeader, ChunkRange, RecordBatch, RecordMeta};
use recordmill_settings::{self as settings, Commit, OnFailure, Per};

use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::journal::{PendingEntries, Run};
use crate::output_identity::OutputIdentity;

/// Where in its run a scope ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScopeEnd {
    /// The whole input has been read without a fault, and without a rejected record.
    EndOfSoundInput,
    Elsewhere,
}

/// An output, as a run sees it.
///
/// A run calls [`begin`](Self::begin), goes through its scopes, and calls [`end`](Self::end). A
/// scope is any number of calls to `write`, `end_batch` and `end_chunk`, then `prepare` and
/// `take_entries`, and then `commit` and `finish_scope`. Where several runs commit as a group, the
/// next begins after `take_entries`. An error from any call but `end` fails the run, and not the job.
pub trait Target {
    /// Starts a run, which may be one that an earlier process has committed in part.
    fn begin(&mut self, run: &Run) -> JobResult<()>;

    /// Takes records of one origin. After an error the target is as it was before the record at
    /// fault, or else its `prepare` fails.
    fn write(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()>;

    /// Ends a batch of the open chunk, as `chunk.batch` defines it. This is no batch of the bucket.
    fn end_batch(&mut self, _header: &BatchHeader) {}

    fn end_chunk(&mut self, _range: ChunkRange) -> JobResult<()> {
        Ok(())
    }

    /// Does all that can fail and can still be undone. It may be called again for the same scope.
    fn prepare(&mut self, scope_end: ScopeEnd) -> JobResult<()>;

    /// Gives what the journal must note of all that has been prepared since the last call.
    fn take_entries(&mut self) -> PendingEntries;

    /// Makes the prepared scope last. For many targets, the journal's own transaction does that.
    fn commit(&mut self) -> JobResult<()> {
        Ok(())
    }

    /// Ends a scope that the journal has noted.
    fn finish_scope(&mut self) {}

    /// Ends the run, and undoes whatever has not come as far as `finish_scope`.
    fn end(&mut self, outcome: Outcome) -> JobResult<()>;

    /// A table's commit cannot be undone, and it may refuse a record.
    fn as_table(&mut self) -> Option<&mut dyn Table> {
        None
    }
}

/// A table gets each record before any output's `write` does, so that it can still refuse it for all.
pub trait Table {
    /// Loads the records on trial. Whatever the result, `keep` or `undo` must follow.
    fn try_load(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()>;

    fn keep(&mut self) -> JobResult<()>;

    fn undo(&mut self) -> JobResult<()>;

    /// Whether the run's rows wait in the outbox, and so may be refused after its commit.
    fn uses_outbox(&self) -> bool;
}

/// An output with its settings.
pub struct JobOutput {
    pub target: RefCell<Box<dyn Target>>,
    pub identity: OutputIdentity,
    pub per: Per,
    pub commit: Commit,
    pub on_failure: OnFailure,
    pub is_table: bool,
    /// Whether `write` may get many records at once.
    pub takes_many_records: bool,
}

impl JobOutput {
    pub(super) fn new(
        mut target: impl Target + 'static,
        identity: OutputIdentity,
        settings: &settings::Output,
    ) -> Self {
        let is_table = target.as_table().is_some();
        Self {
            target: RefCell::new(Box::new(target)),
            identity,
            // Rows are no documents, so a chunk that is not whole can still be kept.
            per: if is_table && settings.per == Per::Chunk { Per::Run } else { settings.per },
            commit: settings.commit,
            on_failure: settings.on_failure,
            is_table,
            // A failed scope that is kept must end with a known record.
            takes_many_records: settings.per != Per::Record
                && settings.on_failure == OnFailure::Rollback,
        }
    }

    pub fn commits_each_record(&self) -> bool {
        self.per == Per::Record && self.commit == Commit::Write
    }
}
