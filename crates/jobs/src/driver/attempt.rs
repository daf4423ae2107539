//! One attempt at all that an input still needs: from its screening to its last commit.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use recordmill_engine::read::InputPosition;
use recordmill_partners::ack::AuditLog;

use super::Driver;
use super::acknowledge::AnswerKind;
use super::read::OnFirstChunk;
use super::records::input_of;
use super::routes::RouteRun;
use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::journal::Run;
use crate::run_state::{RunKind, RunState};
use crate::runner::{Failure, RunEnd, Runner, finish_together};
use crate::screening::{RejectMatcher, Screening};

/// Whether the scopes of several routes may stay open together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grouping {
    /// Each route commits before the next begins, so one that fails holds up no other.
    Alone,
    InGroup,
}

pub(super) struct Attempt<'a> {
    /// The run of the input, or one that adds to that.
    pub run: Run,
    pub path: &'a Path,
    pub screening: Rc<Screening>,
    /// Set in a replay.
    pub rejects: Option<&'a RejectMatcher>,
    /// For each route, the audit of its reading, if one was made to its end.
    pub logs: Vec<Option<AuditLog>>,
    /// For each route, the run that reads for it.
    pub readers: Vec<Option<u64>>,
    /// For each route that has read the input in parts, the bytes that its failed parts have not committed.
    pub failed_parts: Vec<Option<Vec<Range<InputPosition>>>>,
    /// The records that the runs have rejected which have ended already.
    pub rejected: u64,
    /// In a group, the runs of its routes are started ahead, in one transaction.
    pub route_runs: Vec<RouteRun>,
}

pub(super) struct AttemptEnd {
    pub end: RunEnd,
    /// The state of a run that has set all of its input aside.
    pub set_aside: Option<RunState>,
}

impl From<RunEnd> for AttemptEnd {
    fn from(end: RunEnd) -> Self {
        Self { end, set_aside: None }
    }
}

impl Attempt<'_> {
    /// Whether these messages are read for the first time. If not, the faults of the input as a whole
    /// have been judged, and the partner has been answered.
    pub fn is_first_reading(&self) -> bool {
        match self.run.kind {
            RunKind::Replay => self.rejects.is_some_and(RejectMatcher::has_strangers),
            kind => kind != RunKind::Duplicates,
        }
    }
}

impl Driver {
    pub(super) fn begin_attempt<'a>(
        &self,
        mut run: Run,
        path: &'a Path,
        rejects: Option<&'a RejectMatcher>,
    ) -> JobResult<Attempt<'a>> {
        let root = self.context.journal.root_of(&run)?;
        let screening = self.screener.screen(&run, &root, input_of(&root, &run, path), rejects)?;
        if run.kind.is_from_source() {
            run.traffic = screening.traffic.clone();
            run.traffic.messages = screening.messages;
        }
        let logs = self.routes.iter().map(|_| None).collect();
        Ok(Attempt {
            run,
            path,
            screening,
            rejects,
            logs,
            readers: vec![None; self.routes.len()],
            failed_parts: vec![None; self.routes.len()],
            rejected: 0,
            route_runs: Vec::new(),
        })
    }

    pub(super) fn attempt(
        &self,
        run: Run,
        path: &Path,
        rejects: Option<&RejectMatcher>,
        on_first_chunk: OnFirstChunk<'_>,
    ) -> JobResult<AttemptEnd> {
        if run.state.has_ended_well() {
            return Ok(self.answer_ended_run(run, path)?.into());
        }
        let mut attempt = self.begin_attempt(run, path, rejects)?;
        if let Some(state) = self.set_aside(&mut attempt)? {
            let end = self.acknowledge_alone(&mut attempt, AnswerKind::Accepting)?;
            return Ok(AttemptEnd { set_aside: Some(state), ..end.into() });
        }
        let mut runners = Vec::new();
        self.prepare_commit(&mut attempt, Grouping::Alone, on_first_chunk, &mut runners)?;
        let mut end = finish_together(&self.context, &mut runners)?;
        end.rejected += attempt.rejected;

        let is_partners_fault = end.failure.as_ref().is_some_and(Failure::is_in_data);
        if end.outcome == Outcome::Failure && is_partners_fault {
            self.acknowledge_alone(&mut attempt, AnswerKind::Rejecting)?;
        }
        if end.outcome == Outcome::Success && attempt.is_first_reading() {
            end = end.and(self.advise(&attempt.run, path)?);
        }
        Ok(end.into())
    }

    /// Adds the runners of the input and of its acknowledgements, which are ready to commit if all is well.
    pub(super) fn prepare_commit<'a>(
        &'a self,
        attempt: &mut Attempt<'a>,
        grouping: Grouping,
        on_first_chunk: OnFirstChunk<'_>,
        runners: &mut Vec<Runner<'a>>,
    ) -> JobResult<()> {
        let mut own = if self.is_routed() {
            self.read_routes(attempt, grouping, on_first_chunk)?
        } else {
            vec![self.read_share(attempt, 0, attempt.run.clone(), on_first_chunk)?]
        };
        if own.iter().all(Runner::is_ready) {
            own.extend(self.prepare_answers(attempt, AnswerKind::Accepting)?);
        }
        runners.append(&mut own);
        Ok(())
    }

    /// The answers of a run that has ended well may have failed, or been cut off by a crash.
    fn answer_ended_run(&self, run: Run, path: &Path) -> JobResult<RunEnd> {
        let mut end = RunEnd::DONE;
        if !self.ack_outputs.is_empty() && !self.context.journal.is_answered(run.id)? {
            let mut attempt = self.begin_attempt(run.clone(), path, None)?;
            end = self.acknowledge_alone(&mut attempt, AnswerKind::Accepting)?;
        }
        Ok(end.and(self.advise(&run, path)?))
    }
}
