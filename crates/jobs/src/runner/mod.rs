//! One run: it hands records to the outputs, and commits or undoes their scopes.
//!
//! The journal notes how far each output has committed. Whatever happens between two commits, a
//! later attempt reads from a checkpoint that all outputs have reached, and gives each output only
//! the records that it lacks.
//!
//! An output's error fails the run, and is kept as the run's failure. An error that a method here
//! returns is graver, such as one of the journal, and ends the job.
//!
//! `records` takes the records, `tables` lets the tables try them first, `commit` ends a scope, and
//! `finish` ends one run or a group of them.

mod commit;
mod finish;
mod records;
mod tables;

use std::path::Path;

use recordmill_engine::transform::Chunker;
use recordmill_settings::{Commit, Per};

use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::{JobError, JobResult, Recovery};
use crate::event::EventName;
use crate::journal::{Checkpoint, EarlierReject, OutputProgress, PendingEntries, ReadCounts, Run};
use crate::run_state::RunState;
use crate::screening::MessageTracker;
use crate::targets::JobOutput;
pub use finish::{finish_group, finish_together};

/// Where a profile has no `chunk.size`, the scopes `chunk` and `write` end after this many records.
const DEFAULT_CHUNK_SIZE: u64 = 1000;

/// How much of its input a run has been given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputExtent {
    Whole,
    /// Reading has ended early, because of a failure or because the job is stopping.
    Partial,
}

/// Why a run has failed.
#[derive(Clone)]
pub struct Failure {
    pub reason: String,
    pub cause: FailureCause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailureCause {
    /// What the partner has sent.
    Data,
    /// The profile, an output or the machine.
    Job(Recovery),
}

impl Failure {
    pub fn of_job(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), cause: FailureCause::Job(Recovery::None) }
    }

    /// Whether the fault lies in what the partner has sent.
    pub fn is_in_data(&self) -> bool {
        self.cause == FailureCause::Data
    }

    pub fn recovery(&self) -> Recovery {
        match self.cause {
            FailureCause::Data => Recovery::None,
            FailureCause::Job(recovery) => recovery,
        }
    }
}

/// How a run has ended. One that should be tried again is stopped, and has a failure.
pub struct RunEnd {
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    pub rejected: u64,
}

impl RunEnd {
    pub const DONE: Self = Self { outcome: Outcome::Success, failure: None, rejected: 0 };

    /// The end of two runs together. What can be tried again weighs most, and then a fault of the
    /// job's own, since the partner is told only of one in the data.
    pub fn and(self, other: Self) -> Self {
        let weight =
            |end: &Self| match (end.outcome, end.failure.as_ref().map(|failure| failure.cause)) {
                (Outcome::Success, _) => 0,
                (Outcome::Failure, Some(FailureCause::Data)) => 1,
                (Outcome::Failure, _) => 2,
                (Outcome::Stopped, _) => 3,
            };
        let rejected = self.rejected + other.rejected;
        let heavier = if weight(&other) > weight(&self) { other } else { self };
        Self { rejected, ..heavier }
    }

    pub fn recovery(&self) -> Recovery {
        self.failure.as_ref().map_or(Recovery::None, Failure::recovery)
    }

    /// The state in which the journal notes the run.
    pub fn state(&self) -> RunState {
        match self.outcome {
            Outcome::Success => RunState::Done,
            Outcome::Failure => RunState::Failed,
            Outcome::Stopped => RunState::Stopped,
        }
    }

    /// The event that reports it. Whoever tries a run again reports that.
    pub fn event(&self) -> Option<EventName> {
        match self.outcome {
            Outcome::Success => Some(EventName::Done),
            Outcome::Failure => Some(EventName::Failed),
            Outcome::Stopped if self.failure.is_some() => None,
            Outcome::Stopped => Some(EventName::Stopped),
        }
    }
}

/// What the log says at the end of a run.
pub enum EndLog {
    Counts,
    /// This text, for a run whose parts have delivered its records.
    Text(String),
    /// No line, since the runs of the input's routes have logged their own.
    Nothing,
}

/// An output in one run. How far it has committed stands in the run's `progress`.
struct RunOutput<'a> {
    output: &'a JobOutput,
    /// How far it would have come if it committed now.
    written: OutputProgress,
    /// What the journal must note with that commit.
    entries: PendingEntries,
    /// Whether it takes part in the next commit.
    is_prepared: bool,
    has_failed: bool,
}

pub struct Runner<'a> {
    context: &'a JobContext,
    outputs: Vec<RunOutput<'a>>,
    pub run: Run,
    /// The input's file, of which the journal keeps a copy once a record is rejected.
    input_path: Option<&'a Path>,
    chunker: Chunker,
    counts: ReadCounts,
    /// The ordinal of the last record that was taken.
    ordinal: u64,
    /// The tables have the records up to this ordinal.
    loaded_ordinal: u64,
    /// How many records the tables try at once. It shrinks where they refuse some.
    max_trial_len: usize,
    /// The checkpoint that the next commit saves, if all outputs have reached it by then.
    next_checkpoint: Option<Checkpoint>,
    /// The rejects and business keys that the journal lacks.
    pending: PendingEntries,
    /// Set if the input may have messages.
    pub messages: Option<MessageTracker>,
    pub end_log: EndLog,
    has_rejects: bool,
    /// How many records the tables have refused in this attempt.
    refusals: u64,
    /// Whether the journal lacks something that it must know before a table commits.
    has_unsaved_state: bool,
    /// The records after the checkpoint that an earlier attempt has rejected, highest ordinal
    /// first.
    earlier_rejects: Vec<EarlierReject>,
    /// The first failure. Unless `is_halted` is set, the other outputs still get the rest of the
    /// open chunk.
    failure: Option<Failure>,
    is_halted: bool,
    has_completed_chunk: bool,
    has_all_records: bool,
}

impl<'a> Runner<'a> {
    /// Begins `run`, which the journal has started, on every output.
    pub fn new(
        context: &'a JobContext,
        outputs: &'a [JobOutput],
        mut run: Run,
        input_path: Option<&'a Path>,
    ) -> JobResult<Self> {
        let identities: Vec<_> = outputs.iter().map(|output| output.identity.clone()).collect();
        run.adopt_outputs(&identities);
        let checkpoint = &run.checkpoint;
        let chunker = match &checkpoint.chunker {
            Some(chunker) => chunker.clone(),
            None => Chunker::new(&context.settings().chunk, DEFAULT_CHUNK_SIZE),
        };
        let run_outputs = outputs.iter().zip(&run.progress).map(|(output, &written)| RunOutput {
            output,
            written,
            entries: PendingEntries::new(context.swap_space()),
            is_prepared: false,
            has_failed: false,
        });
        let mut runner = Self {
            context,
            outputs: run_outputs.collect(),
            input_path,
            chunker,
            counts: checkpoint.counts,
            ordinal: checkpoint.ordinal,
            loaded_ordinal: if outputs.iter().any(|output| output.is_table) { 0 } else { u64::MAX },
            max_trial_len: usize::MAX,
            next_checkpoint: None,
            pending: PendingEntries::new(context.swap_space()),
            messages: None,
            end_log: EndLog::Counts,
            has_rejects: false,
            refusals: 0,
            has_unsaved_state: true,
            earlier_rejects: context.journal.rejects_after(run.id, checkpoint.ordinal)?,
            failure: None,
            is_halted: false,
            has_completed_chunk: false,
            has_all_records: false,
            run,
        };
        for (position, output) in outputs.iter().enumerate() {
            let result = output.target.borrow_mut().begin(&runner.run);
            if let Err(error) = result {
                runner.fail_output(position, &error);
            }
        }
        runner.is_halted = runner.failure.is_some();
        Ok(runner)
    }

    /// Whether the run has failed so that it takes no further record.
    pub fn is_halted(&self) -> bool {
        self.is_halted
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub fn has_rejects(&self) -> bool {
        self.has_rejects
    }

    /// Whether a chunk has ended without a failure.
    pub fn has_completed_chunk(&self) -> bool {
        self.has_completed_chunk
    }

    /// The progress of an output that is up to date.
    fn progress(&self) -> OutputProgress {
        let ReadCounts { read, filtered, rejected } = self.counts;
        OutputProgress { ordinal: self.ordinal, delivered: read - filtered - rejected }
    }

    /// How far each of the present outputs has committed.
    fn committed(&self) -> &[OutputProgress] {
        &self.run.progress[..self.outputs.len()]
    }

    fn all_have_committed(&self, ordinal: u64) -> bool {
        !self.outputs.is_empty()
            && self.committed().iter().all(|committed| committed.ordinal >= ordinal)
    }

    fn positions_where(&self, is_wanted: impl Fn(&JobOutput) -> bool) -> Vec<usize> {
        (0..self.outputs.len())
            .filter(|&position| is_wanted(self.outputs[position].output))
            .collect()
    }

    /// Fails the run because of one output.
    #[cold]
    fn fail_output(&mut self, position: usize, error: &JobError) {
        let failed = &mut self.outputs[position];
        failed.has_failed = true;
        let reason = format!("{}: {error}", failed.output.identity.name);
        self.failure.get_or_insert(Failure { reason, cause: FailureCause::Job(error.recovery()) });

        // An output before this one that commits each chunk as it is written would have committed
        // the open chunk first. So the run goes on until that chunk is whole.
        let must_finish_chunk = self.outputs[..position].iter().any(|earlier| {
            earlier.output.commit == Commit::Write && earlier.output.per != Per::Record
        });
        if !must_finish_chunk {
            self.is_halted = true;
        }
    }
}
