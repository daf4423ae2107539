//! The contract between a run and its outputs.

use recordmill_engine::transform::{
    BatchHeader, ChunkRange, RecordBatch, RecordMeta, RecordOrigin,
};
use recordmill_settings::{self as settings, Commit, OnFailure, Per};
use recordmill_transports::transport::Transport;

use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::journal::{OutboxQueue, OutputProgress, PendingEntries, Run};

/// A record whose values are mapped, and encoded for every output.
pub struct MappedRecord<'a> {
    pub batch: &'a RecordBatch,
    pub meta: &'a RecordMeta,
    pub origin: &'a RecordOrigin,
    /// How far an output has come once it has taken this record.
    pub progress: OutputProgress,
}

/// Where in its run a scope ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScopeEnd {
    /// More may follow, or the run has failed.
    MidRun,
    /// The whole input has been read without a fault.
    EndOfInput,
}

/// An output, as a run sees it.
///
/// A run calls [`begin`](Self::begin), goes through its scopes, and calls [`end`](Self::end). A
/// scope is any number of calls to `write`, `end_batch` and `end_chunk`, and then `prepare`,
/// `commit` and `finish_scope`. An error from any call but `end` fails the run, and not the job.
pub trait Target {
    /// Starts a run, which may be one that an earlier process has committed in part.
    fn begin(&mut self, run: &Run) -> JobResult<()>;

    /// Takes a record. After an error the target is as it was before the record, or else its
    /// `prepare` fails.
    fn write(&mut self, record: &MappedRecord<'_>) -> JobResult<()>;

    /// Ends a batch of the open chunk, as `chunk.batch` defines it. This is no batch of the bucket.
    fn end_batch(&mut self, _header: &BatchHeader) {}

    fn end_chunk(&mut self, _range: ChunkRange) -> JobResult<()> {
        Ok(())
    }

    /// Does all that can fail and can still be undone. It may be called again for the same scope.
    fn prepare(&mut self, scope_end: ScopeEnd) -> JobResult<()>;

    /// Makes the prepared scope last. `outcome` is a failure where `on_failure` keeps a failed
    /// scope.
    fn commit(&mut self, outcome: Outcome) -> JobResult<()>;

    /// Whether a commit cannot be undone, and so should come after those that can.
    fn is_commit_final(&self) -> bool {
        false
    }

    /// How far the commit has come, if it holds less than the target was given.
    fn partial_progress(&self) -> Option<OutputProgress> {
        None
    }

    /// Ends the committed scope, and gives what the journal must note of it.
    fn finish_scope(&mut self) -> PendingEntries;

    /// Ends the run, and undoes whatever has not come as far as `finish_scope`.
    fn end(&mut self, outcome: Outcome) -> JobResult<()>;
}

/// An output with its settings, and how far it has come in the present run.
pub struct OutputState {
    pub target: Box<dyn Target>,
    /// The output as the profile writes it, without what the environment gave.
    pub name: String,
    pub per: Per,
    pub commit: Commit,
    pub on_failure: OnFailure,
    /// Sends the deliveries that the target has put into the outbox.
    pub transport: Option<Box<dyn Transport>>,
    pub queue: OutboxQueue,
    /// How far the output would have come if it committed now.
    pub written: OutputProgress,
    pub committed: OutputProgress,
    pub has_failed: bool,
}

impl OutputState {
    pub(super) fn new(
        target: impl Target + 'static,
        name: String,
        settings: &settings::Output,
    ) -> Self {
        Self {
            target: Box::new(target),
            name,
            per: settings.per,
            commit: settings.commit,
            on_failure: settings.on_failure,
            transport: None,
            queue: if settings.ack { OutboxQueue::Acknowledgements } else { OutboxQueue::Records },
            written: OutputProgress::default(),
            committed: OutputProgress::default(),
            has_failed: false,
        }
    }
}
