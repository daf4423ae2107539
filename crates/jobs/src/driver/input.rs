//! Takes one input from its identification to its release.

use std::path::Path;

use recordmill_settings::AlertEvent;

use super::Driver;
use super::attempt::AttemptEnd;
use super::identify::Identification;
use crate::adapters::Outcome;
use crate::clock::backoff;
use crate::error::{JobResult, Recovery};
use crate::event::EventName;
use crate::journal::Run;
use crate::run_state::{RunKind, RunState};
use crate::sources::{ClaimedItem, ItemSource};

/// Whether the job takes further inputs. It ends if an output stays unavailable, since they would
/// all fail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    GoOn,
    End,
}

impl Driver {
    pub(super) fn process_input(
        &self,
        claimed: &ClaimedItem,
        identification: Identification,
        source: &mut dyn ItemSource,
    ) -> JobResult<Flow> {
        let context = &self.context;
        let mut path = claimed.item.path.clone();
        let mut run = match identification {
            Identification::Run(mut run) => {
                if run.has_committed || run.state == RunState::Running && run.is_in_journal() {
                    let message =
                        format!("{}: goes on after record {}", run.input, run.checkpoint.ordinal);
                    context.log(EventName::Resumed, Some(run.id), message);
                }
                context.journal.unsynced_transaction(|| self.start_input_run(&mut run, source))?;
                path = source.start(claimed, &run)?;
                run
            }
            Identification::Done(run) => {
                self.log_skipped(claimed, &run);
                run
            }
            Identification::Duplicate { done, unread } => {
                let reason = self.log_skipped(claimed, &done);
                // A partner who resends has not got the answer. A file that is named again is no resend.
                let is_resend = unread.item.is_some() || unread.path != done.path;
                let skipped = self.note_unread(claimed, unread, RunState::Skipped, &reason)?;
                if is_resend && context.journal.is_answered(done.id)? { skipped } else { *done }
            }
            Identification::Refused { refusal, unread } => {
                context.log(EventName::Refused, None, format!("{}: {refusal}", unread.input));
                self.note_unread(claimed, unread, RunState::Refused, &refusal.to_string())?;
                self.summary.borrow_mut().failed += 1;
                source.release(claimed, None, Outcome::Failure)?;
                return Ok(Flow::GoOn);
            }
        };
        self.join_session(&run, source);

        let AttemptEnd { end, set_aside } = self.run_with_retries(&run, &path, claimed, source)?;
        context.events.metrics.set_stall(None);
        run.state = set_aside.unwrap_or(run.state);
        self.summary.borrow_mut().rejected += end.rejected;
        self.end_input(claimed, &run, end.outcome, source)?;
        if end.recovery() == Recovery::None || context.is_stopped() {
            return Ok(Flow::GoOn);
        }
        // `end_input` has counted the input already if the source will not offer it again.
        if source.finds_inputs_again() {
            self.summary.borrow_mut().failed += 1;
        }
        Ok(Flow::End)
    }

    /// Marks an input's run as running. The caller holds the transaction.
    pub(super) fn start_input_run(&self, run: &mut Run, source: &dyn ItemSource) -> JobResult<()> {
        let context = &self.context;
        context.journal.start_run(run, context.session.get(), context.now())?;
        self.join_session(run, source);
        Ok(())
    }

    /// The files of one call add to each other's output files.
    fn join_session(&self, run: &Run, source: &dyn ItemSource) {
        if !source.finds_inputs_again() {
            self.context.session.set(Some(run.session));
        }
    }

    /// Runs the input until it has ended for another reason than an output that is away.
    fn run_with_retries(
        &self,
        run: &Run,
        path: &Path,
        claimed: &ClaimedItem,
        source: &mut dyn ItemSource,
    ) -> JobResult<AttemptEnd> {
        let context = &self.context;
        let retry = &context.settings().retry;
        let mut run = run.clone();
        let mut failures = 0_u32;
        loop {
            let ended = self
                .attempt(run.clone(), path, None, &mut || source.end_first_chunk(claimed, &run))?;
            if context.is_stopped() {
                return Ok(ended);
            }
            let Some(failure) = &ended.end.failure else { return Ok(ended) };
            let reason = format!("{}: {}", run.input, failure.reason);
            match failure.recovery() {
                Recovery::None => return Ok(ended),
                Recovery::AtOnce => {}
                Recovery::Later => {
                    failures = failures.saturating_add(1);
                    if failures >= retry.attempts.get() && !self.is_watching(source) {
                        let message = format!("{reason}; run the job again later");
                        context.log(EventName::Failed, Some(run.id), message);
                        return Ok(ended);
                    }
                    let delay = backoff(retry, failures);
                    context.events.metrics.set_stall(Some(reason.clone()));
                    context.log(
                        EventName::Retry,
                        Some(run.id),
                        format!("{reason}; it is tried again in {delay:?}"),
                    );
                    context.timer.sleep(delay);
                    self.raise_alerts()?;
                    context.outbox.send_due()?;
                }
            }
            if context.is_stopped() {
                return Ok(ended);
            }
            self.summary.borrow_mut().rejected += ended.end.rejected;
            run = context.journal.run_by_id(run.id)?.unwrap_or(run);
            if !run.state.has_ended_well() {
                context.start_run(&mut run, None)?;
            }
        }
    }

    /// Counts the input's outcome, and releases it. `run` is as it was before the input was read.
    pub(super) fn end_input(
        &self,
        claimed: &ClaimedItem,
        run: &Run,
        outcome: Outcome,
        source: &mut dyn ItemSource,
    ) -> JobResult<()> {
        let mut summary = self.summary.borrow_mut();
        match outcome {
            Outcome::Success if run.state.has_ended_well() => summary.skipped += 1,
            Outcome::Success => summary.done += 1,
            Outcome::Failure => summary.failed += 1,
            // An inbox or a query offers the input again by itself, but a file must be named again.
            Outcome::Stopped if source.finds_inputs_again() => {}
            Outcome::Stopped => summary.failed += 1,
        }
        source.release(claimed, Some(run).filter(|run| run.is_in_journal()), outcome)?;
        self.context.journal.release_kept_input(&run.content_hash)
    }

    pub(super) fn leave_unread(
        &self,
        claimed: &ClaimedItem,
        source: &mut dyn ItemSource,
    ) -> JobResult<Flow> {
        source.release(claimed, None, Outcome::Stopped)?;
        Ok(Flow::End)
    }

    /// Logs that an input is skipped because of the run `done`. Returns the reason, for the
    /// journal.
    fn log_skipped(&self, claimed: &ClaimedItem, done: &Run) -> String {
        let is_same_profile = done.fingerprint == self.fingerprint.whole;
        let profile_note = if is_same_profile { "" } else { ", with an earlier profile" };
        let reason = format!("already done in run {} as {}{profile_note}", done.id, done.input);
        let message =
            format!("{}: {reason}, and skipped; --restart delivers it again", claimed.item.name);
        self.context.log(EventName::Skipped, Some(done.id), message);
        reason
    }

    /// Enters an input that is not read, so that `status` shows it and `replay --run` can deliver it.
    fn note_unread(
        &self,
        claimed: &ClaimedItem,
        run: Run,
        state: RunState,
        reason: &str,
    ) -> JobResult<Run> {
        let context = &self.context;
        let journal = &context.journal;
        if !claimed.outlasts_release && !run.content_hash.is_empty() {
            journal.keep_input(&run.content_hash, &claimed.item.path)?;
        }
        let mut run = self.reuse_entry(run)?;
        journal.unsynced_transaction(|| {
            if !run.is_in_journal() {
                journal.start_run(&mut run, context.session.get(), context.now())?;
            }
            if state == RunState::Skipped && claimed.kind != RunKind::Query {
                journal.add_incident_once(AlertEvent::Duplicate, run.id, reason, context.now())?;
            }
            journal.end_run(&run, state, Some(reason), context.now())
        })?;
        Ok(Run { state, ..run })
    }
}
