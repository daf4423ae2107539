//! The ends of scopes.
//!
//! Outputs that end a scope together commit in two phases: all prepare, and then each commits. One
//! transaction of the journal notes the result. Only then are files renamed and deliveries sent.
//! The scopes of several runs can commit as one, which spares most of the waiting for the disk.

use std::ptr;

use recordmill_engine::transform::ChunkRange;
use recordmill_settings::Commit;

use super::Runner;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::{Checkpoint, OutputProgress};
use crate::run_state::RunState;
use crate::targets::{JobOutput, ScopeEnd};

impl<'a> Runner<'a> {
    /// Ends a chunk that more records follow. `checkpoint` is the place just after it.
    pub(super) fn end_chunk(&mut self, range: ChunkRange, checkpoint: Checkpoint) -> JobResult<()> {
        self.end_deliveries(Some(range), ScopeEnd::Elsewhere)?;
        let positions = self.positions_where(|output| output.commit == Commit::Chunk);
        // If every output has committed already, a commit of none still saves the checkpoint.
        let all_commit_writes =
            self.outputs.iter().all(|output| output.output.commit == Commit::Write);
        if self.failure.is_none() && (!positions.is_empty() || all_commit_writes) {
            self.next_checkpoint = Some(checkpoint);
            self.commit_outputs(&positions, ScopeEnd::Elsewhere)?;
        }
        if self.failure.is_some() {
            self.is_halted = true;
        } else {
            self.has_completed_chunk = true;
        }
        Ok(())
    }

    /// Ends each output's delivery, in their order, up to the first output that has failed.
    pub(super) fn end_deliveries(
        &mut self,
        chunk: Option<ChunkRange>,
        scope_end: ScopeEnd,
    ) -> JobResult<()> {
        let progress = self.progress();
        for position in 0..self.outputs.len() {
            let output = self.outputs[position].output;
            if self.outputs[position].has_failed {
                break;
            }
            let result = chunk.map_or(Ok(()), |range| output.target.borrow_mut().end_chunk(range));
            if let Err(error) = result {
                self.fail_output(position, &error);
                break;
            }
            let written = &mut self.outputs[position].written;
            if progress.ordinal > written.ordinal {
                *written = progress;
            }
            if output.commit == Commit::Write {
                self.commit_outputs(&[position], scope_end)?;
            }
        }
        Ok(())
    }

    /// Commits these outputs together, while the run goes on.
    pub(super) fn commit_outputs(
        &mut self,
        positions: &[usize],
        scope_end: ScopeEnd,
    ) -> JobResult<()> {
        if self.prepare(positions, scope_end) {
            commit(self.context, &mut [self])?;
            self.context.outbox.send_due()?;
        }
        Ok(())
    }

    /// Returns whether all of these outputs are ready for the next commit. If not, the run has failed.
    pub(super) fn prepare(&mut self, positions: &[usize], scope_end: ScopeEnd) -> bool {
        for &position in positions {
            let output = self.outputs[position].output;
            let result = output.target.borrow_mut().prepare(scope_end);
            if let Err(error) = result {
                self.fail_output(position, &error);
                return false;
            }
            self.outputs[position].entries.append(output.target.borrow_mut().take_entries());
        }
        for &position in positions {
            self.outputs[position].is_prepared = true;
        }
        true
    }

    /// Keeps a copy of the input, if a replay may need that.
    pub(super) fn keep_input(&self) -> JobResult<()> {
        let may_be_replayed = self.has_rejects || self.queues_rows();
        if may_be_replayed && let Some(path) = self.input_path {
            self.context.journal.keep_input(&self.run.content_hash, path)?;
        }
        Ok(())
    }

    /// Writes the new rejects and the run's progress. The caller holds the transaction.
    pub(super) fn save(&mut self) -> JobResult<()> {
        let journal = &self.context.journal;
        self.pending.take().write_to(journal, self.run.id)?;
        journal.save_progress(&self.run, self.counts, self.committed_records())
    }

    /// How many records all outputs have.
    pub(super) fn committed_records(&self) -> u64 {
        let lacking = self.committed().iter().filter(|&&own| own != OutputProgress::COMPLETE);
        lacking.map(|committed| committed.delivered).min().unwrap_or(0)
    }

    /// If the process dies just after a table's commit, the next attempt passes over what the table
    /// has. It must then know that there was a commit, and which of those records were rejected.
    fn save_before_table_commits(&mut self) -> JobResult<()> {
        self.run.has_committed = true;
        self.has_unsaved_state = false;
        self.save()?;
        self.context.journal.make_rejects_final(self.run.id, self.run.checkpoint.ordinal)
    }

    /// Notes the commits of the prepared outputs that are among `committed_outputs`.
    fn save_commit(&mut self, committed_outputs: &[&JobOutput]) -> JobResult<()> {
        let journal = &self.context.journal;
        for (output, committed) in self.outputs.iter_mut().zip(&mut self.run.progress) {
            if output.is_prepared && contains(committed_outputs, output.output) {
                *committed = output.written;
                self.run.has_committed = true;
                output.entries.take().write_to(journal, self.run.id)?;
            }
            output.is_prepared = false;
        }
        if let Some(checkpoint) = self.next_checkpoint.take()
            && self.all_have_committed(self.ordinal)
        {
            self.run.checkpoint = checkpoint;
        }
        self.save()?;
        if self.all_have_committed(self.ordinal)
            && let Some(messages) = &mut self.messages
        {
            messages.take_entries().write_to(journal, self.run.id)?;
        }
        if self.is_ready() {
            self.run.state = RunState::Done;
            self.save_end(RunState::Done, None)?;
        }
        Ok(())
    }

    /// Notes the run's end, with an incident for its rejects. The caller holds the transaction.
    pub(super) fn save_end(&self, state: RunState, reason: Option<&str>) -> JobResult<()> {
        let JobContext { journal, timer, .. } = self.context;
        if self.counts.rejected > 0 && state != RunState::Stopped {
            journal.add_rejection_incident(self.run.id, timer.now())?;
        }
        journal.end_run(&self.run, state, reason, timer.now())
    }

    fn prepared_outputs(&self) -> impl Iterator<Item = &'a JobOutput> {
        self.outputs.iter().filter(|output| output.is_prepared).map(|output| output.output)
    }
}

/// Commits the prepared outputs of these runs as one. If an output cannot, all the runs have failed,
/// and only the tables before it keep their scopes.
pub(super) fn commit(context: &JobContext, runners: &mut [&mut Runner<'_>]) -> JobResult<()> {
    let journal = &context.journal;
    let mut outputs = distinct(runners.iter().flat_map(|runner| runner.prepared_outputs()));
    // The commits that can be undone come first.
    outputs.sort_by_key(|output| output.is_table);
    runners.iter().try_for_each(|runner| runner.keep_input())?;
    let has_table = outputs.iter().any(|output| output.is_table);
    if has_table && runners.iter().any(|runner| runner.has_unsaved_state) {
        journal.transaction(|| {
            runners.iter_mut().try_for_each(|runner| runner.save_before_table_commits())
        })?;
    }

    let mut committed_outputs: Vec<&JobOutput> = Vec::new();
    for output in outputs {
        let result = output.target.borrow_mut().commit();
        if let Err(error) = result {
            for runner in runners.iter_mut() {
                runner.fail_with(output, &error);
            }
            committed_outputs.retain(|earlier| earlier.is_table);
            break;
        }
        committed_outputs.push(output);
    }

    journal.transaction(|| {
        runners.iter_mut().try_for_each(|runner| runner.save_commit(&committed_outputs))
    })?;
    context.publish_files()?;
    for output in committed_outputs {
        output.target.borrow_mut().finish_scope();
    }
    Ok(())
}

fn contains(outputs: &[&JobOutput], output: &JobOutput) -> bool {
    outputs.iter().any(|other| ptr::eq(*other, output))
}

/// Each of the outputs once.
pub(super) fn distinct<'a>(outputs: impl Iterator<Item = &'a JobOutput>) -> Vec<&'a JobOutput> {
    let mut distinct = Vec::new();
    for output in outputs {
        if !contains(&distinct, output) {
            distinct.push(output);
        }
    }
    distinct
}
