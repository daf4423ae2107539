//! Enters an input's duplicates and test traffic in the journal, where `replay --run` can deliver them.

use recordmill_core::counted;
use recordmill_settings::AlertEvent;

use super::Driver;
use super::attempt::Attempt;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::{Admission, Run};
use crate::run_state::{RunKind, RunState};
use crate::screening::SetAside;

impl Driver {
    /// Notes the input's duplicates and test messages, each kind in a run of its own. If the input
    /// has nothing else, its own run stands for them and ends, and that run's state is returned.
    pub(super) fn set_aside(&self, attempt: &mut Attempt<'_>) -> JobResult<Option<RunState>> {
        let screening = attempt.screening.clone();
        let SetAside { count: duplicates, first: first_duplicate } = &screening.duplicates;
        let SetAside { count: held, first: first_held } = &screening.held;
        if duplicates + held == 0 {
            return Ok(None);
        }
        let first = |count: u64| if count > 1 { "the first is" } else { "it is" };
        let duplicate_reason = format!(
            "{} skipped; {} {first_duplicate}",
            counted(*duplicates, "duplicate message"),
            first(*duplicates)
        );
        let held_reason =
            format!("{} held back; {} {first_held}", counted(*held, "test message"), first(*held));
        if !attempt.run.kind.is_from_source() {
            let Run { id, input, .. } = &attempt.run;
            if *duplicates > 0 {
                self.context.log(
                    EventName::Duplicate,
                    Some(*id),
                    format!("{input}: {duplicate_reason}"),
                );
            }
            if *held > 0 {
                let root = self.context.journal.root_of(&attempt.run)?.id;
                let message = format!(
                    "{input}: {held_reason}; `recordmill replay --run {root}` releases that"
                );
                self.context.log(EventName::Held, Some(*id), message);
            }
            return Ok(None);
        }

        let journal = &self.context.journal;
        journal.keep_input(&attempt.run.content_hash, attempt.path)?;
        let is_all = screening.is_all_set_aside() && !journal.has_committed(attempt.run.id)?;
        let run = &mut attempt.run;
        if *duplicates > 0 {
            let mut child =
                Run { admission: Admission::OnlyDuplicates, ..run.child(RunKind::Duplicates, 0) };
            let own = if is_all && *held == 0 { &mut *run } else { &mut child };
            if self.note_set_aside(own, RunState::Skipped, &duplicate_reason)? {
                self.summary.borrow_mut().duplicates += duplicates;
            }
        }
        if *held > 0 {
            let mut child = Run { admission: Admission::OnlyTests, ..run.child(RunKind::Tests, 0) };
            let own = if is_all { &mut *run } else { &mut child };
            if self.note_set_aside(own, RunState::Held, &held_reason)? {
                self.summary.borrow_mut().held += held;
            }
        }
        Ok(is_all.then_some(run.state))
    }

    /// Returns whether it has entered the run. An earlier attempt may have entered a child.
    fn note_set_aside(&self, run: &mut Run, state: RunState, reason: &str) -> JobResult<bool> {
        let context = &self.context;
        let journal = &context.journal;
        if !run.is_in_journal() && journal.earlier_child(run)?.is_some() {
            return Ok(false);
        }
        journal.transaction(|| {
            if !run.is_in_journal() {
                journal.start_run(run, Some(run.session), context.now())?;
            }
            if state == RunState::Skipped {
                journal.add_incident_once(AlertEvent::Duplicate, run.id, reason, context.now())?;
            }
            journal.end_run(run, state, Some(reason), context.now())
        })?;
        run.state = state;
        let (event, verb) = match state {
            RunState::Held => (EventName::Held, "releases"),
            _ => (EventName::Duplicate, "delivers"),
        };
        let message =
            format!("{}: {reason}; `recordmill replay --run {}` {verb} that", run.input, run.id);
        context.log(event, Some(run.id), message);
        Ok(true)
    }
}
