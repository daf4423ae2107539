//! One run: it hands records to the outputs, and commits or undoes their scopes.
//!
//! The journal notes how far each output has committed. Whatever happens between two commits, a
//! later attempt reads from a checkpoint that all outputs have reached, and gives each output only
//! the records that it lacks.
//!
//! An output's error fails the run, and is kept as the run's failure. An error that a method here
//! returns is graver, such as one of the journal, and ends the job.

mod commit;

use std::path::Path;

use recordmill_core::counted;
use recordmill_engine::transform::{
    BatchHeader, ChunkBoundary, Chunker, RecordBatch, RecordMeta, RecordOrigin,
};
use recordmill_settings::{Commit, Per};

use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::journal::{
    Checkpoint, JournalEntry, OutputProgress, PendingEntries, ReadCounts, RejectEntry, Run,
};
use crate::run_state::RunState;
use crate::targets::{MappedRecord, OutputState, ScopeEnd};

/// Where a profile has no `chunk.size`, the scopes `chunk` and `write` end after this many records.
const DEFAULT_CHUNK_SIZE: u64 = 1000;

/// How much of its input a run has been given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputExtent {
    Whole,
    /// Reading has ended early, because of a failure or because the job is stopping.
    Partial,
}

pub struct Runner<'a> {
    context: &'a JobContext,
    outputs: &'a mut [OutputState],
    run: Run,
    /// The input's file, of which the journal keeps a copy once a record is rejected.
    input_path: Option<&'a Path>,
    chunker: Chunker,
    counts: ReadCounts,
    /// The ordinal of the last record that was taken.
    ordinal: u64,
    pending_rejects: PendingEntries,
    has_rejects: bool,
    /// The ordinals that an earlier attempt has rejected for good, highest first.
    earlier_rejects: Vec<u64>,
    /// Why the run has failed. The open chunk may still go to the other outputs.
    failure: Option<String>,
    is_halted: bool,
    has_completed_chunk: bool,
}

impl<'a> Runner<'a> {
    /// Begins `run`, which the journal has started, on every output.
    pub fn new(
        context: &'a JobContext,
        outputs: &'a mut [OutputState],
        run: Run,
        input_path: Option<&'a Path>,
    ) -> JobResult<Self> {
        let checkpoint = &run.checkpoint;
        let chunker = match &checkpoint.chunker {
            Some(chunker) => chunker.clone(),
            None => Chunker::new(&context.settings().chunk, DEFAULT_CHUNK_SIZE),
        };
        let mut runner = Self {
            context,
            outputs,
            input_path,
            chunker,
            counts: checkpoint.counts,
            ordinal: checkpoint.ordinal,
            pending_rejects: PendingEntries::new(context.swap_space()),
            has_rejects: false,
            earlier_rejects: context.journal.rejected_ordinals_after(run.id, checkpoint.ordinal)?,
            failure: None,
            is_halted: false,
            has_completed_chunk: false,
            run,
        };
        for position in 0..runner.outputs.len() {
            let output = &mut runner.outputs[position];
            output.committed = runner.run.progress.get(position).copied().unwrap_or_default();
            output.written = output.committed;
            output.has_failed = false;
            if let Err(error) = output.target.begin(&runner.run) {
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

    /// Whether a chunk has ended without a failure.
    pub fn has_completed_chunk(&self) -> bool {
        self.has_completed_chunk
    }

    pub fn rejected_records(&self) -> u64 {
        self.counts.rejected
    }

    /// Takes the input's next record, which may be one that was rejected or filtered out.
    #[inline]
    pub fn take_record(&mut self, batch: &RecordBatch, meta: &RecordMeta) -> JobResult<()> {
        let origin = &batch.origins[meta.origin];
        // A record that the reader has rejected has no index, and no place in any chunk.
        let is_in_chunk = meta.index > 0;
        if is_in_chunk {
            let ChunkBoundary { batch_header, chunk } = self.chunker.before(meta, origin.document);
            if let Some(header) = &batch_header {
                self.end_batch(header);
            }
            if let Some(range) = chunk {
                self.end_chunk(range, self.checkpoint_before(meta, origin))?;
                if self.is_halted {
                    return Ok(());
                }
            }
        }

        self.ordinal = meta.ordinal;
        self.counts.read += 1;
        let was_rejected =
            self.earlier_rejects.pop_if(|ordinal| *ordinal == meta.ordinal).is_some();
        if was_rejected {
            self.note_reject(meta, origin);
        } else if meta.rejected.is_some() {
            self.note_new_reject(meta, origin);
        } else if meta.values.is_empty() && !meta.is_merged {
            self.counts.filtered += 1;
        }
        if !is_in_chunk || self.is_halted {
            return Ok(());
        }

        self.chunker.add(meta, origin.document);
        // A record that an earlier attempt has rejected is left to a replay, even if it is sound
        // now.
        if was_rejected && meta.rejected.is_none() {
            return Ok(());
        }
        self.write_to_outputs(&MappedRecord { batch, meta, origin, progress: self.progress() })
    }

    #[inline]
    fn write_to_outputs(&mut self, record: &MappedRecord<'_>) -> JobResult<()> {
        for position in 0..self.outputs.len() {
            let output = &mut self.outputs[position];
            if output.has_failed || record.meta.ordinal <= output.committed.ordinal {
                continue;
            }
            let commits_each_record = output.per == Per::Record && output.commit == Commit::Write;
            match output.target.write(record) {
                // A chunk's records count as written only once the chunk is whole.
                Ok(()) if output.per == Per::Chunk => {}
                Ok(()) => output.written = record.progress,
                Err(error) => self.fail_output(position, &error),
            }
            if commits_each_record && self.failure.is_none() && !record.meta.values.is_empty() {
                self.commit_output(position, ScopeEnd::MidRun, Outcome::Success)?;
            }
        }
        Ok(())
    }

    /// Notes a record that this attempt is the first to reject, and fails the run if they are too
    /// many.
    fn note_new_reject(&mut self, meta: &RecordMeta, origin: &RecordOrigin) {
        // An earlier attempt has delivered the record to every output, so it stays delivered.
        if self.all_have_committed(meta.ordinal) {
            return;
        }
        self.note_reject(meta, origin);
        if let Some(max_rejects) = self.context.settings().limits.max_rejects
            && self.counts.rejected > max_rejects
        {
            let rejected = counted(self.counts.rejected, "record");
            let reason =
                format!("{rejected} rejected, and limits.max_rejects allows {max_rejects}");
            self.failure.get_or_insert(reason);
            self.is_halted = true;
        }
    }

    fn note_reject(&mut self, meta: &RecordMeta, origin: &RecordOrigin) {
        // Without a reason here, the journal has the one of the earlier attempt, and keeps it.
        let reason = meta.rejected.as_ref();
        self.pending_rejects.add(&JournalEntry::Reject(RejectEntry {
            ordinal: meta.ordinal,
            document: origin.document,
            file: origin.file.clone(),
            place: meta.place,
            code: reason.map(|reason| reason.code.name().into()).unwrap_or_default(),
            message: reason.map(|reason| reason.message.clone()).unwrap_or_default(),
        }));
        self.has_rejects = true;
        self.counts.rejected += 1;
    }

    fn end_batch(&mut self, header: &BatchHeader) {
        for output in self.outputs.iter_mut() {
            output.target.end_batch(header);
        }
    }

    fn checkpoint_before(&self, meta: &RecordMeta, origin: &RecordOrigin) -> Checkpoint {
        let bookmark = origin.context.bookmark.clone();
        Checkpoint {
            ordinal: meta.ordinal - 1,
            index: meta.index - 1,
            counts: self.counts,
            chunker: Some(self.chunker.clone()),
            bookmark: bookmark.map(|bookmark| (bookmark, meta.place.number)),
            parts: 0,
        }
    }

    /// The progress of an output that is up to date.
    fn progress(&self) -> OutputProgress {
        let ReadCounts { read, filtered, rejected } = self.counts;
        OutputProgress { ordinal: self.ordinal, delivered: read - filtered - rejected }
    }

    fn all_have_committed(&self, ordinal: u64) -> bool {
        self.outputs.iter().all(|output| output.committed.ordinal >= ordinal)
    }

    /// Fails the run because of one output.
    #[cold]
    fn fail_output(&mut self, position: usize, error: &JobError) {
        let output = &mut self.outputs[position];
        output.has_failed = true;
        self.failure.get_or_insert(format!("{}: {error}", output.name));
        // An output before this one that commits each chunk as it is written would have committed
        // the open chunk first. So the run goes on until that chunk is whole.
        let must_finish_chunk = self.outputs[..position]
            .iter()
            .any(|output| output.commit == Commit::Write && output.per != Per::Record);
        if !must_finish_chunk {
            self.is_halted = true;
        }
    }
}

/// The state in which the journal notes a run with this outcome.
pub fn final_state(outcome: Outcome) -> RunState {
    match outcome {
        Outcome::Success => RunState::Done,
        Outcome::Failure => RunState::Failed,
        Outcome::Stopped => RunState::Stopped,
    }
}

/// The event that reports the end of a run with this outcome.
pub fn final_event(outcome: Outcome) -> EventName {
    match outcome {
        Outcome::Success => EventName::Done,
        Outcome::Failure => EventName::Failed,
        Outcome::Stopped => EventName::Stopped,
    }
}
