//! Sends rejected records through the profile as it is now, from the kept copies of their inputs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use recordmill_core::counted;

use super::Driver;
use super::identify::Identification;
use crate::adapters::Outcome;
use crate::bucket::MessageBucket;
use crate::error::{JobError, JobResult, Recovery};
use crate::event::EventName;
use crate::hash::hash_file;
use crate::journal::{Admission, Checkpoint, OpenReject, ReplaySelection, ReplayTarget, Run};
use crate::run_state::{RunKind, RunState};
use crate::runner::RunEnd;
use crate::screening::RejectMatcher;
use crate::sources::{ClaimedItem, NoSource, QuerySource, Succession};

impl Driver {
    /// Sends again the failed batches, the failed inputs that only the journal has, and all rejects.
    pub fn replay_all(&self) -> JobResult<()> {
        self.with_bucket(MessageBucket::retry_failed_batches)?;
        self.replay_where(Admission::Checked, |_| Ok(true))
    }

    /// Delivers what one run has not: all of it if it was skipped, refused or held, and else the rest.
    pub fn replay_run(&self, id: u64) -> JobResult<()> {
        let journal = &self.context.journal;
        let run = journal.run_by_id(id)?.ok_or(JobError::UnknownRun(id))?;
        if run.kind == RunKind::Batch {
            return self.with_bucket(MessageBucket::retry_failed_batches);
        }
        let is_set_aside = matches!(run.kind, RunKind::Duplicates | RunKind::Tests);
        if is_set_aside && !matches!(run.state, RunState::Done | RunState::Abandoned) {
            return self.deliver_set_aside(run);
        }
        let root = journal.root_of(&run)?;
        match root.state {
            RunState::Abandoned => return Err(JobError::AbandonedRun(root.id)),
            RunState::Skipped | RunState::Refused | RunState::Held => {
                let claimed = ClaimedItem::of_run(&root, self.input_file(&root)?);
                let new = Run {
                    id: root.id,
                    is_repeat: true,
                    state: root.state,
                    admission: match (root.state, root.admission) {
                        (RunState::Held, _) => Admission::OnlyTests,
                        // The run was released, and its tests have turned out to be duplicates.
                        (RunState::Skipped, Admission::OnlyTests) => Admission::All,
                        _ => Admission::WithDuplicates,
                    },
                    session: root.session,
                    ..self.new_run(&claimed, &root.content_hash)
                };
                return self
                    .process_input(&claimed, Identification::Run(new), &mut NoSource)
                    .map(drop);
            }
            RunState::Running | RunState::Stopped | RunState::Failed => {
                self.rerun(&root, self.input_file(&root)?, Admission::WithDuplicates)?
            }
            RunState::Done if matches!(run.kind, RunKind::Ack | RunKind::Advice) => {
                let claimed = ClaimedItem::of_run(&root, self.input_file(&root)?);
                self.process_input(&claimed, Identification::Done(root.clone()), &mut NoSource)?;
            }
            RunState::Done => {}
        }
        if root.state != RunState::Done {
            // What the run has just rejected waits for the next call.
            return Ok(());
        }
        self.replay_where(Admission::WithDuplicates, |other| {
            Ok(journal.root_of(other)?.id == root.id)
        })?;
        match journal.held_child(run.id)? {
            Some(held) => self.deliver_set_aside(held),
            None => Ok(()),
        }
    }

    /// Does the replays that the jobs page has asked of this running job.
    pub(super) fn answer_replay_requests(&self) -> JobResult<()> {
        let journal = &self.context.journal;
        for (id, target) in journal.take_replay_requests(self.context.now())? {
            let earlier = self.summary.take();
            let replayed = match target {
                ReplayTarget::Reject(reject) => self.replay_reject(reject, None),
                ReplayTarget::Run(run) => {
                    journal.revive_dead_letters(Some(run)).and_then(|()| self.replay_run(run))
                }
                ReplayTarget::Letters(run) => journal.revive_dead_letters(Some(run)),
            };
            let summary = self.summary.replace(earlier);
            let answer = replayed.map(|()| summary.into()).map_err(|error| error.to_string());
            journal.answer_replay_request(id, &answer)?;
        }
        Ok(())
    }

    /// Answers those requests with an error, since the old profiles would give another result than is expected.
    pub(super) fn refuse_replay_requests(&self, reason: &str) -> JobResult<()> {
        let journal = &self.context.journal;
        for (id, _) in journal.take_replay_requests(self.context.now())? {
            journal.answer_replay_request(id, &Err(format!("nothing is replayed, as {reason}")))?;
        }
        Ok(())
    }

    /// Delivers the duplicates or the test traffic of an input whose other messages were not set aside.
    fn deliver_set_aside(&self, mut run: Run) -> JobResult<()> {
        let path = self.input_file(&run)?;
        self.context.start_run(&mut run, None)?;
        let end = self.add_to_input(&run, &path, None)?;
        if end.outcome == Outcome::Success {
            self.summary.borrow_mut().done += 1;
        }
        self.context.journal.release_kept_input(&run.content_hash)
    }

    /// Tries a run that adds to what its input has delivered, and counts what has not gone well.
    fn add_to_input(
        &self,
        run: &Run,
        path: &Path,
        rejects: Option<&RejectMatcher>,
    ) -> JobResult<RunEnd> {
        let context = &self.context;
        let mut end = self.attempt(run.clone(), path, rejects, &mut || Ok(()))?.end;
        while end.recovery() == Recovery::AtOnce && !context.is_stopped() {
            self.summary.borrow_mut().rejected += end.rejected;
            let mut again = context.journal.run_by_id(run.id)?.ok_or(JobError::DamagedJournal)?;
            again.checkpoint = Checkpoint::default();
            context.start_run(&mut again, None)?;
            end = self.attempt(again, path, rejects, &mut || Ok(()))?.end;
        }
        if let (None, Some(failure)) = (end.event(), &end.failure) {
            self.context.log(
                EventName::Failed,
                Some(run.id),
                format!("{}: {}", run.input, failure.reason),
            );
        }
        let mut summary = self.summary.borrow_mut();
        summary.rejected += end.rejected;
        if end.outcome != Outcome::Success {
            summary.failed += 1;
        }
        Ok(end)
    }

    /// Delivers one rejected record, or the record in the file `mended` in its place.
    pub fn replay_reject(&self, id: u64, mended: Option<&Path>) -> JobResult<()> {
        let journal = &self.context.journal;
        let parent = journal.run_of_reject(id)?.ok_or(JobError::UnknownReject(id))?;
        let find_open = || -> JobResult<Option<OpenReject>> {
            Ok(journal.open_rejects(parent.id)?.into_iter().find(|reject| reject.id == id))
        };
        if find_open()?.is_none() {
            return Err(JobError::ClosedReject(id));
        }
        if !self.finish_open_replay(&parent)? {
            return Ok(());
        }
        // The replay that has just been finished may have taken this reject.
        let Some(reject) = find_open()? else { return Ok(()) };
        if reject.ordinal > last_replayable_ordinal(&parent) {
            return Err(JobError::RejectOfUnfinishedRun { reject: id, run: parent.id });
        }

        let is_held = journal.held_rows()?.iter().any(|row| row.reject == id);
        let run = match mended {
            Some(mended) => self.mended_run(&parent, &reject, mended)?,
            None if is_held => return self.query_again(HashSet::from([id])),
            None => Run {
                selection: ReplaySelection::One { reject: id },
                ..parent.child(RunKind::Replay, parent.number)
            },
        };
        self.run_replay(&parent, run).map(drop)
    }

    fn replay_where(
        &self,
        admission: Admission,
        is_wanted: impl Fn(&Run) -> JobResult<bool>,
    ) -> JobResult<()> {
        let context = &self.context;
        let journal = &context.journal;
        let held_rows = journal.held_rows()?;
        let mut held_rejects = HashSet::new();
        // What this call rejects again belongs to later runs, and waits for the next call.
        let last_id = journal.last_run_id()?;
        let mut previous_id = 0;
        while let Some(run) = journal.next_replayable_run(previous_id, last_id)?
            && !context.is_stopped()
        {
            previous_id = run.id;
            if !is_wanted(&run)? {
                continue;
            }
            held_rejects
                .extend(held_rows.iter().filter(|row| row.run == run.id).map(|row| row.reject));
            let copy = journal.kept_input_path(&run.content_hash);
            if run.state == RunState::Failed && run.is_cleaned_up && copy.exists() {
                self.rerun(&run, copy, admission)?;
            }
            let parent = journal.run_by_id(run.id)?.unwrap_or(run);
            let run = Run { admission, ..parent.child(RunKind::Replay, parent.number) };
            if self.finish_open_replay(&parent)?
                && !self.selected_rejects(&parent, &run)?.is_empty()
            {
                self.run_replay(&parent, run)?;
            }
        }
        if held_rejects.is_empty() { Ok(()) } else { self.query_again(held_rejects) }
    }

    /// Rejected rows that are still in their database are replayed by running the query.
    fn query_again(&self, rejects: HashSet<u64>) -> JobResult<()> {
        self.serve(&mut QuerySource::for_replay(&self.context)?)?;
        let held_rows = self.context.journal.held_rows()?;
        let still_open: HashSet<_> =
            held_rows.iter().map(|row| row.reject).filter(|id| rejects.contains(id)).collect();
        if !still_open.is_empty() {
            let records = counted(still_open.len() as u64, "rejected record");
            let message =
                format!("the query has not given {records} again; `recordmill dismiss` closes one");
            self.context.log(EventName::After, None, message);
            self.summary.borrow_mut().rejected += still_open.len() as u64;
        }
        Ok(())
    }

    /// The journal's copy of a run's input, or else the file that it was read from.
    fn input_file(&self, run: &Run) -> JobResult<PathBuf> {
        let copy = self.context.journal.kept_input_path(&run.content_hash);
        let original = PathBuf::from(&run.path);
        if copy.is_file() {
            Ok(copy)
        } else if hash_file(&original).is_ok_and(|hash| hash == run.content_hash) {
            Ok(original)
        } else {
            Err(JobError::InputGone(run.id))
        }
    }

    /// Goes on with an unfinished run of an input.
    fn rerun(&self, run: &Run, path: PathBuf, admission: Admission) -> JobResult<()> {
        self.context.session.set(Some(run.session));
        let claimed = ClaimedItem::of_run(run, path);
        let new = Run {
            is_cleaned_up: run.is_cleaned_up,
            admission,
            ..self.new_run(&claimed, &run.content_hash)
        };
        let identification =
            self.judge_unfinished(run.clone(), new, Succession::Unknown, &NoSource)?;
        self.process_input(&claimed, identification, &mut NoSource).map(drop)
    }

    /// Goes on with the replay that an earlier call has left. Returns whether none is left now.
    ///
    /// Its outputs have passed all records up to some ordinal, so it cannot take other rejects.
    fn finish_open_replay(&self, parent: &Run) -> JobResult<bool> {
        let journal = &self.context.journal;
        match journal.open_replay_run(parent.id)? {
            Some(run) if journal.has_committed(run.id)? || run.state == RunState::Done => {
                self.run_replay(parent, run)
            }
            Some(run) => journal.abandon_run(run.id).map(|()| true),
            None => Ok(true),
        }
    }

    /// The open rejects of `parent` that `run` is for.
    fn selected_rejects(&self, parent: &Run, run: &Run) -> JobResult<Vec<OpenReject>> {
        let journal = &self.context.journal;
        let mut rejects = journal.open_rejects(parent.id)?;
        match &run.selection {
            ReplaySelection::All => {
                let held: HashSet<_> = journal.held_rows()?.iter().map(|row| row.reject).collect();
                let last_ordinal = last_replayable_ordinal(parent);
                rejects
                    .retain(|reject| reject.ordinal <= last_ordinal && !held.contains(&reject.id));
            }
            ReplaySelection::One { reject: id } => rejects.retain(|reject| reject.id == *id),
            ReplaySelection::Mended { reject: id, bytes } => {
                rejects.retain(|reject| reject.id == *id);
                for reject in &mut rejects {
                    reject.document = 0;
                    reject.start = bytes.start;
                    reject.end = bytes.end;
                }
            }
        }
        Ok(rejects)
    }

    /// Returns whether the replay is done.
    fn run_replay(&self, parent: &Run, mut run: Run) -> JobResult<bool> {
        let context = &self.context;
        let journal = &context.journal;
        let was_done = run.state == RunState::Done;
        let copy = journal.kept_input_path(&run.content_hash);
        let matcher = RejectMatcher::new(self.selected_rejects(parent, &run)?);
        let is_mended = matches!(run.selection, ReplaySelection::Mended { .. });
        if !is_mended && let Some(misfit) = self.find_replay_misfit(parent, &copy, &matcher)? {
            context.log(EventName::Failed, Some(parent.id), format!("{}: {misfit}", run.input));
            self.summary.borrow_mut().failed += 1;
            return Ok(false);
        }
        if !run.is_in_journal() {
            run.fingerprint.clone_from(&self.fingerprint.whole);
        }
        // All records are looked at again, to learn which rejects they stand for. The outputs'
        // progress keeps them from being delivered twice.
        run.checkpoint = Checkpoint::default();
        context.start_run(&mut run, Some(parent.session))?;

        let end = self.add_to_input(&run, &copy, Some(&matcher))?;
        if end.outcome != Outcome::Success {
            return Ok(false);
        }
        let mut summary = self.summary.borrow_mut();
        if !was_done {
            summary.done += 1;
        }

        // A query's row is marked only once its mended form is delivered. Until then it stays held.
        if let ReplaySelection::Mended { reject, .. } = run.selection
            && journal.held_rows()?.iter().any(|row| row.reject == reject)
        {
            if end.rejected > 0 {
                return journal.abandon_run(run.id).map(|()| true);
            }
            QuerySource::for_replay(context)?.take_held_rows(reject)?;
        }

        let matched_ids = matcher.matched_ids();
        summary.rejected += matcher.count_unmatched();
        journal.transaction(|| {
            if let ReplaySelection::Mended { reject, .. } = run.selection
                && end.rejected == 0
            {
                journal.note_replaced(reject, run.id)?;
            }
            matched_ids.iter().try_for_each(|&reject| journal.mark_replayed(reject))?;
            journal.mark_cleaned_up(run.id)
        })?;
        journal.release_kept_input(&run.content_hash)?;
        journal.release_kept_input(&parent.content_hash)?;
        Ok(true)
    }
}

/// The later rejects of an unfinished run get their turn when it is run again.
fn last_replayable_ordinal(run: &Run) -> u64 {
    match run.state {
        RunState::Done => u64::MAX,
        RunState::Failed => run.furthest_committed(),
        _ => 0,
    }
}
