//! The end of a run. Runs that belong together, such as an input's and its acknowledgement's, end in
//! one commit.

use std::ptr;

use recordmill_engine::transform::ChunkBoundary;
use recordmill_settings::{Commit, OnFailure};

use super::commit::{commit, distinct};
use super::{EndLog, Failure, FailureCause, InputExtent, RunEnd, Runner};
use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::{JobError, JobResult, Recovery};
use crate::journal::ReadCounts;
use crate::run_state::{RunKind, RunState};
use crate::targets::{JobOutput, ScopeEnd};

impl Runner<'_> {
    /// Ends the input, and prepares the last commit. `fault` is what is wrong with the input as a whole.
    pub fn end_input(&mut self, extent: InputExtent, fault: Option<Failure>) -> JobResult<()> {
        let has_all_records = extent == InputExtent::Whole && !self.is_halted;
        let is_sound = fault.is_none() && self.counts.rejected == 0;
        let scope_end = if is_sound { ScopeEnd::EndOfSoundInput } else { ScopeEnd::Elsewhere };
        if has_all_records {
            let ChunkBoundary { batch_header, chunk } = self.chunker.finish();
            if let Some(header) = &batch_header {
                self.end_batch(header);
            }
            // A run whose only chunk has nothing but rejected records sends nothing.
            let has_rejected_all = self.counts.rejected == self.counts.read;
            let chunk = chunk.filter(|range| range.begin > 0 || !has_rejected_all);
            self.end_deliveries(chunk, scope_end)?;
        }
        if let Some(fault) = fault {
            self.fail(fault);
        }
        if has_all_records && self.failure.is_none() {
            self.prepare(&self.positions_where(|output| output.commit != Commit::Write), scope_end);
        }
        self.has_all_records = has_all_records;
        Ok(())
    }

    /// Whether only the last commit is missing.
    pub fn is_ready(&self) -> bool {
        self.has_all_records && self.failure.is_none()
    }

    /// Fails the run, unless it has failed already.
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        for output in &mut self.outputs {
            output.is_prepared = false;
        }
    }

    /// Fails the run because of an output, which may be that of a run that commits with it.
    pub(super) fn fail_with(&mut self, output: &JobOutput, error: &JobError) {
        match self.outputs.iter().position(|own| ptr::eq(own.output, output)) {
            Some(position) => self.fail_output(position, error),
            None => {
                let reason = format!("{}: {error}", output.identity.name);
                let cause = FailureCause::Job(error.recovery());
                self.failure.get_or_insert(Failure { reason, cause });
            }
        }
    }

    /// Ends the input and the run.
    pub fn finish(mut self, extent: InputExtent, fault: Option<Failure>) -> JobResult<RunEnd> {
        self.end_input(extent, fault)?;
        finish_together(self.context, &mut [self])
    }

    /// Keeps the open scopes of the outputs that have `on_failure = "commit"`.
    fn commit_despite_failure(&mut self) -> JobResult<()> {
        // An acknowledgement must never leave without the records that it answers.
        if self.run.kind == RunKind::Ack || self.end().outcome != Outcome::Failure {
            return Ok(());
        }
        for position in self.positions_where(|output| output.on_failure == OnFailure::Commit) {
            self.commit_outputs(&[position], ScopeEnd::Elsewhere)?;
        }
        Ok(())
    }

    /// How the run will end, if its last commit succeeds.
    pub fn expected_end(&self) -> RunEnd {
        if self.is_ready() {
            RunEnd { rejected: self.counts.rejected, ..RunEnd::DONE }
        } else {
            self.end()
        }
    }

    fn end(&self) -> RunEnd {
        let outcome = match &self.failure {
            Some(failure) if failure.recovery() == Recovery::None => Outcome::Failure,
            None if self.run.state == RunState::Done => Outcome::Success,
            Some(_) | None => Outcome::Stopped,
        };
        RunEnd { outcome, failure: self.failure.clone(), rejected: self.counts.rejected }
    }

    /// Notes the end of a run that is not done. No commit has saved its latest counts and rejects.
    fn save_unfinished(&mut self) -> JobResult<()> {
        let end = self.end();
        let reason = end.failure.as_ref().map(|failure| &*failure.reason);
        let context = self.context;
        self.keep_input()?;
        context.journal.transaction(|| {
            self.save()?;
            self.save_end(end.state(), reason)
        })
    }

    fn log_end(&self) {
        let Some(event) = self.end().event() else { return };
        let ReadCounts { read, filtered, rejected } = self.counts;
        let committed = self.committed_records();
        if self.run.kind.has_own_records() {
            self.context.events.metrics.count_records(committed, filtered, rejected);
        }
        let failure = self.failure.as_ref().map(|failure| &failure.reason);
        let outcome = match (&self.end_log, failure) {
            (EndLog::Nothing, _) => return,
            (EndLog::Text(text), _) => failure.unwrap_or(text).clone(),
            (EndLog::Counts, _) => format!(
                "{}{read} read, {committed} committed, {filtered} filtered out, {rejected} rejected",
                failure.map_or(String::new(), |reason| format!("{reason}; "))
            ),
        };
        let label = match self.run.kind {
            RunKind::Ack | RunKind::Advice => format!(" ({})", self.run.kind),
            _ if self.run.route.is_empty() => String::new(),
            _ => format!(" ({})", self.run.route),
        };
        let message = format!("{}{label}: {outcome}", self.run.input);
        self.context.log(event, Some(self.run.id), message);
    }
}

/// Commits those of the runs that are ready, and ends all. The result is that of the first run that
/// is not done, if any.
pub fn finish_together(context: &JobContext, runners: &mut [Runner<'_>]) -> JobResult<RunEnd> {
    commit_ready(context, runners)?;
    runners.iter_mut().try_for_each(Runner::commit_despite_failure)?;
    end_outputs(context, runners)?;
    for runner in runners.iter_mut().filter(|runner| runner.run.state != RunState::Done) {
        runner.save_unfinished()?;
    }
    report(context, runners)
}

/// Commits all the runs, if the group is ready. If it is not or the commit fails, they stay running,
/// and the result is `None`.
pub fn finish_group(
    context: &JobContext,
    runners: &mut [Runner<'_>],
    is_ready: bool,
) -> JobResult<Option<RunEnd>> {
    if is_ready {
        commit_ready(context, runners)?;
    }
    end_outputs(context, runners)?;
    if !is_ready || runners.iter().any(|runner| runner.run.state != RunState::Done) {
        return Ok(None);
    }
    report(context, runners).map(Some)
}

fn commit_ready(context: &JobContext, runners: &mut [Runner<'_>]) -> JobResult<()> {
    let mut ready: Vec<_> = runners.iter_mut().filter(|runner| runner.is_ready()).collect();
    if ready.is_empty() { Ok(()) } else { commit(context, &mut ready) }
}

fn end_outputs(context: &JobContext, runners: &[Runner<'_>]) -> JobResult<()> {
    let are_all_done = runners.iter().all(|runner| runner.run.state == RunState::Done);
    let outcome = if are_all_done { Outcome::Success } else { Outcome::Stopped };
    let outputs = runners.iter().flat_map(|runner| &runner.outputs);
    for output in distinct(outputs.map(|output| output.output)) {
        output.target.borrow_mut().end(outcome)?;
    }
    context.journal.unsynced_transaction(|| context.journal.close_files())
}

fn report(context: &JobContext, runners: &[Runner<'_>]) -> JobResult<RunEnd> {
    runners.iter().for_each(Runner::log_end);
    context.outbox.send_due()?;
    let unfinished = runners.iter().map(Runner::end).find(|end| end.outcome != Outcome::Success);
    // A run that is tried again will count its rejects then.
    let settled = runners.iter().map(Runner::end).filter(|end| end.recovery() == Recovery::None);
    let rejected = settled.map(|end| end.rejected).sum();
    Ok(RunEnd { rejected, ..unfinished.unwrap_or(RunEnd::DONE) })
}
