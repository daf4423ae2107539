//! The ends of a run's scopes, and the end of the run.
//!
//! Outputs that end a scope together commit in two phases: all prepare, and then each commits. One
//! transaction of the journal notes the result. Only then are files renamed and deliveries sent.

use recordmill_engine::transform::{ChunkBoundary, ChunkRange};
use recordmill_settings::{Commit, OnFailure};

use super::{InputExtent, Runner, final_event, final_state};
use crate::adapters::Outcome;
use crate::dispatch;
use crate::error::JobResult;
use crate::journal::{Checkpoint, PendingEntries, ReadCounts};
use crate::run_state::RunKind;
use crate::targets::{OutputState, ScopeEnd};

impl Runner<'_> {
    /// Ends the run. `input_fault` is what is wrong with the input as a whole.
    pub fn finish(
        mut self,
        extent: InputExtent,
        input_fault: Option<String>,
    ) -> JobResult<Outcome> {
        let has_all_records = extent == InputExtent::Whole && !self.is_halted;
        if has_all_records {
            let ChunkBoundary { batch_header, chunk } = self.chunker.finish();
            if let Some(header) = &batch_header {
                self.end_batch(header);
            }
            let scope_end =
                if input_fault.is_none() { ScopeEnd::EndOfInput } else { ScopeEnd::MidRun };
            self.end_deliveries(chunk, scope_end)?;
        }
        if self.failure.is_none() {
            self.failure = input_fault;
        }
        if has_all_records && self.failure.is_none() {
            let positions = self.positions_where(|output| output.commit != Commit::Write);
            self.commit_together(&positions, ScopeEnd::EndOfInput, Outcome::Success, None)?;
        }

        let outcome = if self.failure.is_some() {
            self.commit_despite_failure()?;
            Outcome::Failure
        } else if has_all_records {
            Outcome::Success
        } else {
            Outcome::Stopped
        };
        for output in self.outputs.iter_mut() {
            output.target.end(outcome)?;
        }
        if outcome != Outcome::Success {
            // No commit has saved the latest counts and rejects.
            self.save(&PendingEntries::new(self.context.swap_space()))?;
        }
        let journal = &self.context.journal;
        journal.transaction(|| {
            journal.close_files()?;
            let state = final_state(outcome);
            journal.end_run(self.run.id, state, self.failure.as_deref(), self.context.now())
        })?;
        self.log_end(outcome);
        Ok(outcome)
    }

    /// Keeps the open scopes of the outputs that have `on_failure = "commit"`.
    fn commit_despite_failure(&mut self) -> JobResult<()> {
        for position in self.positions_where(|output| output.on_failure == OnFailure::Commit) {
            // An output may only now meet a record that it refuses. This first call takes that
            // error, so that the commit still keeps the records before it.
            let _ = self.outputs[position].target.prepare(ScopeEnd::MidRun);
            self.commit_output(position, ScopeEnd::MidRun, Outcome::Failure)?;
        }
        Ok(())
    }

    fn log_end(&self, outcome: Outcome) {
        let mut message = self.run.input.clone();
        if self.run.kind == RunKind::Ack {
            message += " (ack)";
        }
        message += ": ";
        if let Some(failure) = &self.failure {
            message += &format!("{failure}; ");
        }
        let ReadCounts { read, filtered, rejected } = self.counts;
        let committed =
            self.outputs.iter().map(|output| output.committed.delivered).min().unwrap_or(0);
        message += &format!(
            "{read} read, {committed} committed, {filtered} filtered out, {rejected} rejected"
        );
        self.context.log(final_event(outcome), Some(self.run.id), message);
    }

    /// Ends a chunk that more records follow. `checkpoint` is the place just after it.
    pub(super) fn end_chunk(&mut self, range: ChunkRange, checkpoint: Checkpoint) -> JobResult<()> {
        self.end_deliveries(Some(range), ScopeEnd::MidRun)?;
        let positions = self.positions_where(|output| output.commit == Commit::Chunk);
        // If every output has committed already, a commit of none still saves the checkpoint.
        let all_commit_writes = self.outputs.iter().all(|output| output.commit == Commit::Write);
        if self.failure.is_none() && (!positions.is_empty() || all_commit_writes) {
            self.commit_together(&positions, ScopeEnd::MidRun, Outcome::Success, Some(checkpoint))?;
        }
        if self.failure.is_some() {
            self.is_halted = true;
        } else {
            self.has_completed_chunk = true;
        }
        Ok(())
    }

    /// Ends each output's delivery, in their order, up to the first output that has failed.
    fn end_deliveries(&mut self, chunk: Option<ChunkRange>, scope_end: ScopeEnd) -> JobResult<()> {
        let progress = self.progress();
        for position in 0..self.outputs.len() {
            let output = &mut self.outputs[position];
            if output.has_failed {
                break;
            }
            if let Some(range) = chunk
                && let Err(error) = output.target.end_chunk(range)
            {
                self.fail_output(position, &error);
                break;
            }
            if progress.ordinal > output.written.ordinal {
                output.written = progress;
            }
            if output.commit == Commit::Write {
                self.commit_output(position, scope_end, Outcome::Success)?;
            }
        }
        Ok(())
    }

    fn positions_where(&self, is_wanted: impl Fn(&OutputState) -> bool) -> Vec<usize> {
        (0..self.outputs.len()).filter(|&position| is_wanted(&self.outputs[position])).collect()
    }

    /// Commits one output by itself.
    pub(super) fn commit_output(
        &mut self,
        position: usize,
        scope_end: ScopeEnd,
        outcome: Outcome,
    ) -> JobResult<()> {
        self.commit_together(&[position], scope_end, outcome, None)
    }

    /// Commits these outputs together. If one cannot, the run has failed, and only those keep their
    /// scopes whose commits cannot be undone.
    ///
    /// `checkpoint` is saved if all outputs of the run have then reached it.
    fn commit_together(
        &mut self,
        positions: &[usize],
        scope_end: ScopeEnd,
        outcome: Outcome,
        checkpoint: Option<Checkpoint>,
    ) -> JobResult<()> {
        for &position in positions {
            if let Err(error) = self.outputs[position].target.prepare(scope_end) {
                self.fail_output(position, &error);
                return Ok(());
            }
        }
        let journal = &self.context.journal;
        if !self.run.has_committed {
            self.run.has_committed = true;
            journal.mark_committed(self.run.id)?;
        }
        let mut entries = PendingEntries::new(self.context.swap_space());
        for position in self.commit_targets(positions, outcome) {
            let output = &mut self.outputs[position];
            let reached = output.target.partial_progress().unwrap_or(output.written);
            if reached.ordinal >= output.committed.ordinal {
                output.committed = reached;
            }
            entries.append(output.target.finish_scope());
        }
        if let Some(checkpoint) = checkpoint
            && self.all_have_committed(self.ordinal)
        {
            self.run.checkpoint = checkpoint;
        }
        self.save(&entries)?;
        journal.publish_files()?;
        dispatch::send_due(self.context, self.outputs)
    }

    /// Commits the prepared targets, and returns the positions of those whose commits stand.
    fn commit_targets(&mut self, positions: &[usize], outcome: Outcome) -> Vec<usize> {
        // The commits that can be undone come first.
        let mut ordered = positions.to_vec();
        ordered.sort_by_key(|&position| self.outputs[position].target.is_commit_final());
        let mut committed: Vec<usize> = Vec::new();
        for position in ordered {
            if let Err(error) = self.outputs[position].target.commit(outcome) {
                self.fail_output(position, &error);
                committed.retain(|&earlier| self.outputs[earlier].target.is_commit_final());
                break;
            }
            committed.push(position);
        }
        committed
    }

    /// Writes `entries`, the new rejects and the run's progress to the journal, in one transaction.
    fn save(&mut self, entries: &PendingEntries) -> JobResult<()> {
        let journal = &self.context.journal;
        if self.has_rejects
            && let Some(path) = self.input_path
        {
            journal.keep_input(&self.run.content_hash, path)?;
        }
        let rejects = self.pending_rejects.take();
        let progress: Vec<_> = self.outputs.iter().map(|output| output.committed).collect();
        journal.transaction(|| {
            entries.write_to(journal, self.run.id)?;
            rejects.write_to(journal, self.run.id)?;
            journal.save_progress(&self.run, self.counts, &progress)
        })
    }
}
