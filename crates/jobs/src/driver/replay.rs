//! Sends rejected records through the profile as it is now, from the kept copies of their inputs.

use std::path::Path;
use std::rc::Rc;

use recordmill_engine::read::RecordPlace;

use super::Driver;
use crate::adapters::{Item, Outcome};
use crate::error::JobResult;
use crate::journal::{Checkpoint, OpenReject, Run};
use crate::run_state::{RunKind, RunState};

/// The highest ordinal that SQLite can compare with.
const MAX_ORDINAL: u64 = i64::MAX as u64;

/// Picks the records of an input that stand for its rejects.
///
/// The rule for records may have changed since they were rejected. So a record is picked if it
/// begins anywhere inside a reject.
struct RejectMatcher {
    /// Sorted by document, start and part.
    rejects: Vec<OpenReject>,
    is_matched: Vec<bool>,
}

impl RejectMatcher {
    fn new(rejects: Vec<OpenReject>) -> Self {
        Self { is_matched: vec![false; rejects.len()], rejects }
    }

    /// Whether the record at this place stands for a reject, which is then noted as matched.
    fn pick(&mut self, document: u64, place: RecordPlace) -> bool {
        let rejects_up_to_here = self.rejects.partition_point(|reject| {
            (reject.document, reject.start, reject.part) <= (document, place.start, place.part)
        });
        let Some(position) = rejects_up_to_here.checked_sub(1) else { return false };
        let reject = &self.rejects[position];
        // A reject without bytes still holds the record that begins where it does.
        let end = reject.end.max(reject.start + 1);
        let is_inside = reject.document == document
            && (reject.part == 0 || reject.part == place.part)
            && place.start < end;
        if is_inside {
            self.is_matched[position] = true;
        }
        is_inside
    }

    fn matched_ids(&self) -> Vec<u64> {
        let rejects = self.rejects.iter().zip(&self.is_matched);
        rejects.filter(|(_, is_matched)| **is_matched).map(|(reject, _)| reject.id).collect()
    }
}

impl Driver {
    /// Sends the dead letters again, then the failed inputs that only the journal has, and the
    /// rejects.
    pub fn replay(&mut self) -> JobResult<()> {
        let context = Rc::clone(&self.context);
        let journal = &context.journal;
        self.retry_dead_letters()?;
        // What this call rejects again belongs to later runs, and waits for the next call.
        let last_id = journal.last_run_id()?;
        let mut previous_id = 0;
        while let Some(run) = journal.next_replayable_run(previous_id, last_id)?
            && !context.is_stopped()
        {
            previous_id = run.id;
            let copy = journal.kept_input_path(&run.content_hash);
            if run.state == RunState::Failed && run.is_cleaned_up && copy.exists() {
                context.session.set(Some(run.session));
                self.process_input(&Item::new(&run.input, &copy), run.kind, None)?;
            }
            let current_run = journal.run_by_id(run.id)?.unwrap_or(run);
            self.replay_rejects(&current_run, &copy)?;
        }
        self.flush_bucket()
    }

    fn replay_rejects(&mut self, parent: &Run, copy: &Path) -> JobResult<()> {
        let context = Rc::clone(&self.context);
        let journal = &context.journal;
        let last_ordinal = match parent.state {
            RunState::Done => MAX_ORDINAL,
            // The later records of a failed run get their turn when it is run again.
            RunState::Failed => parent.furthest_committed(),
            RunState::Running | RunState::Stopped | RunState::Abandoned => 0,
        };
        let rejects = journal.open_rejects(parent.id, last_ordinal)?;
        if rejects.is_empty() {
            return Ok(());
        }
        let run = self.start_replay_run(parent)?;
        let run_id = run.id;
        let was_done = run.state == RunState::Done;

        let mut matcher = RejectMatcher::new(rejects);
        let filter = Box::new(|document, place| matcher.pick(document, place));
        if self.read_filtered(run, copy, filter)? != Outcome::Success {
            self.summary.failed += 1;
            return Ok(());
        }
        if !was_done {
            self.summary.done += 1;
        }
        let matched_ids = matcher.matched_ids();
        self.summary.rejected += (matcher.rejects.len() - matched_ids.len()) as u64;
        journal.transaction(|| {
            for &reject in &matched_ids {
                journal.mark_replayed(reject)?;
            }
            journal.mark_cleaned_up(run_id)
        })?;
        journal.release_kept_input(&parent.content_hash)
    }

    /// Goes on with the replay that an earlier call has left, or begins one.
    fn start_replay_run(&self, parent: &Run) -> JobResult<Run> {
        let mut run = match self.context.journal.open_replay_run(parent.id)? {
            Some(run) => run,
            None => Run {
                fingerprint: self.fingerprint.clone(),
                ..parent.child(RunKind::Replay, parent.number)
            },
        };
        // All records are looked at again, to learn which rejects they stand for. The outputs'
        // progress keeps them from being delivered twice.
        run.checkpoint = Checkpoint::default();
        self.context.start_run(&mut run, Some(parent.session))?;
        Ok(run)
    }
}
