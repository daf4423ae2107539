//! Divides an input among the job's routes.
//!
//! Each route reads the input by its own profile, in a run of its own, and takes its share of the
//! records. The input's own run rejects the messages that have no route, and is done when all are.

use std::io;
use std::mem;

use recordmill_core::Code;
use recordmill_engine::transform::{RecordBatch, RecordMeta, RecordOrigin};

use super::Driver;
use super::attempt::{Attempt, Grouping};
use super::identify::{InputRefusal, RunChange};
use super::read::OnFirstChunk;
use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::{Checkpoint, KeptDocument, Run};
use crate::options::Earlier;
use crate::run_state::{RunKind, RunState};
use crate::runner::{EndLog, Failure, FailureCause, InputExtent, RunEnd, Runner, finish_together};
use crate::screening::{Disposition, MessageCursor, ScreenedMessage, Screening};

/// How many messages without a route are logged for one input. The journal has them all.
const MAX_LOGGED_STRANGERS: u64 = 5;

pub(super) enum RouteRun {
    Open(Box<Run>),
    Done,
    Refused(InputRefusal),
}

impl Driver {
    /// Returns the runners that have not ended. That of the input itself comes first.
    pub(super) fn read_routes<'a>(
        &'a self,
        attempt: &mut Attempt<'a>,
        grouping: Grouping,
        on_first_chunk: OnFirstChunk<'_>,
    ) -> JobResult<Vec<Runner<'a>>> {
        let journal = &self.context.journal;
        let screening = attempt.screening.clone();
        let mut runners: Vec<Runner<'a>> = Vec::new();
        let mut end = RunEnd::DONE;
        let mut has_logged = false;
        let mut started = mem::take(&mut attempt.route_runs).into_iter();
        for index in routes_to_read(attempt) {
            let route = &self.routes[index];
            if grouping == Grouping::Alone
                && let Some(open) = runners.pop()
            {
                let name = open.run.route.clone();
                let ended = finish_together(&self.context, &mut [open])?;
                attempt.rejected += ended.rejected;
                end = end.and(of_route(ended, &name));
            }
            let route_run = match started.next() {
                Some(route_run) => route_run,
                None => journal.unsynced_transaction(|| self.start_route_run(attempt, index))?,
            };
            match route_run {
                RouteRun::Open(run) => {
                    runners.push(self.read_share(attempt, index, *run, on_first_chunk)?);
                    has_logged = true;
                }
                RouteRun::Done => {}
                RouteRun::Refused(refusal) => {
                    let failure = Some(Failure::of_job(refusal.to_string()));
                    let refused = RunEnd { outcome: Outcome::Failure, failure, rejected: 0 };
                    end = end.and(of_route(refused, &route.records.route));
                }
            }
        }
        for runner in &runners {
            end = end.and(of_route(runner.expected_end(), &runner.run.route));
        }

        let mut own = Runner::new(&self.context, &[], attempt.run.clone(), Some(attempt.path))?;
        if has_logged && screening.strangers == 0 && end.outcome == Outcome::Success {
            own.end_log = EndLog::Nothing;
        } else if screening.strangers == 0 {
            own.end_log = EndLog::Text("nothing is left to deliver".into());
        }
        let is_whole = self.reject_strangers(attempt, &mut own)? && end.outcome == Outcome::Success;
        let fault = end.failure.or_else(|| self.incomplete_scan_failure(attempt));
        let fault = fault.or_else(|| unjudged_error(attempt));
        own.end_input(if is_whole { InputExtent::Whole } else { InputExtent::Partial }, fault)?;
        runners.insert(0, own);
        Ok(runners)
    }

    /// Fails an input that the screening could not read to its end. A route may read further, but
    /// would silently leave out the messages there, since the screening has not listed them.
    pub(super) fn incomplete_scan_failure(&self, attempt: &Attempt<'_>) -> Option<Failure> {
        if !self.is_routed() || !attempt.is_first_reading() {
            return None;
        }
        let Screening { is_incomplete: true, last_error, .. } = &*attempt.screening else {
            return None;
        };
        let cause = last_error.as_ref().map_or(String::new(), |error| format!(", {error}"));
        let reason = format!("the input cannot be read to its end{cause}");
        Some(Failure { reason, cause: FailureCause::Data })
    }

    /// Starts the runs of all the input's routes. The caller holds the transaction.
    pub(super) fn start_route_runs(&self, attempt: &mut Attempt<'_>) -> JobResult<()> {
        for index in routes_to_read(attempt) {
            let route_run = self.start_route_run(attempt, index)?;
            attempt.route_runs.push(route_run);
        }
        Ok(())
    }

    /// Starts a route's run, or goes on with its earlier one. The caller holds the transaction.
    fn start_route_run(&self, attempt: &mut Attempt<'_>, index: usize) -> JobResult<RouteRun> {
        let journal = &self.context.journal;
        let route = &self.routes[index];
        let mut run = Run {
            route: route.records.route.clone(),
            item: Some(format!("{:016x}", attempt.screening.shares[index].hash)),
            fingerprint: route.fingerprint.whole.clone(),
            reading: route.fingerprint.reading.clone(),
            ..attempt.run.child(RunKind::Route, 0)
        };
        match journal.earlier_child(&run)? {
            // Where its share has changed, a new run takes what no earlier one has delivered.
            Some(earlier) if earlier.state == RunState::Done && earlier.item != run.item => {}
            Some(earlier) if earlier.state == RunState::Done => {
                // A replay must still learn which rejects it has stood for.
                if attempt.rejects.is_none() {
                    attempt.readers[index] = Some(earlier.id);
                    return Ok(RouteRun::Done);
                }
                run = Run { checkpoint: Checkpoint::default(), ..earlier };
            }
            Some(earlier) if earlier.item != run.item || !journal.has_committed(earlier.id)? => {
                journal.abandon_run(earlier.id)?;
            }
            Some(earlier) => {
                let is_same_profile = earlier.fingerprint == run.fingerprint;
                if !is_same_profile
                    && !route.has_only_moved_outputs(&earlier)
                    && self.earlier != Earlier::Resume
                {
                    return Ok(RouteRun::Refused(InputRefusal::Changed {
                        change: RunChange::Profile,
                        run: earlier.id,
                    }));
                }
                let is_same_input =
                    earlier.content_hash == run.content_hash && attempt.rejects.is_none();
                let checkpoint = if is_same_profile && is_same_input {
                    earlier.checkpoint.clone()
                } else {
                    Checkpoint::default()
                };
                run = Run { content_hash: run.content_hash, checkpoint, ..earlier };
            }
            None => {}
        }
        journal.start_run(&mut run, Some(attempt.run.session), self.context.now())?;
        Ok(RouteRun::Open(run.into()))
    }

    /// Rejects the messages that have no route. Returns whether the runner has taken them all.
    fn reject_strangers(&self, attempt: &Attempt<'_>, runner: &mut Runner<'_>) -> JobResult<bool> {
        if attempt.screening.strangers == 0 {
            return Ok(true);
        }
        runner.messages = Some(self.tracker(attempt, attempt.run.id));
        let mut by_connection = String::new();
        if self.context.settings().routes.iter().any(|route| !route.when.connection.is_empty()) {
            by_connection = format!(
                " by the connection `{}`",
                self.context.journal.root_of(&attempt.run)?.connection()
            );
        }
        let mut cursor = MessageCursor::new(&attempt.screening);
        let mut count = 0;
        while let Some(message) = cursor.next()? {
            if message.disposition != Disposition::Stranger {
                continue;
            }
            let reason = format!("no route takes this {}{by_connection}", message.envelope);
            count += 1;
            if count <= MAX_LOGGED_STRANGERS {
                let place = format!("{}:{}", message.envelope.file, message.place.line.max(1));
                let text = format!("{place}: {reason} [{}]", Code::RouteNone.name());
                self.context.log(EventName::Stranger, Some(attempt.run.id), text);
            }
            let record = stranger_record(attempt, &message, reason);
            if runner.take_records(&record, &record.metas)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The routes that must read the input. One with nothing to deliver must still judge the input's
/// errors.
fn routes_to_read(attempt: &Attempt<'_>) -> Vec<usize> {
    let screening = &attempt.screening;
    let must_judge_errors = screening.last_error.is_some() && attempt.run.kind.is_from_source();
    let mut routes = Vec::new();
    for (index, share) in screening.shares.iter().enumerate() {
        if share.wanted > 0 || must_judge_errors && share.messages > 0 {
            routes.push(index);
        }
    }
    routes
}

/// Fails an input whose errors no route reads and no reject shows, as in a file of acknowledgements.
fn unjudged_error(attempt: &Attempt<'_>) -> Option<Failure> {
    let screening = &attempt.screening;
    let error = screening.last_error.as_ref().filter(|_| attempt.run.kind.is_from_source())?;
    let is_judged = screening.strangers > 0 || !routes_to_read(attempt).is_empty();
    let reason = format!("the input has an error {error}");
    (!is_judged).then_some(Failure { reason, cause: FailureCause::Data })
}

fn of_route(mut end: RunEnd, route: &str) -> RunEnd {
    if let Some(failure) = &mut end.failure {
        failure.reason = format!("{route}: {}", failure.reason);
    }
    end
}

fn stranger_record(
    attempt: &Attempt<'_>,
    message: &ScreenedMessage,
    reason: String,
) -> RecordBatch {
    let mut meta =
        RecordMeta { ordinal: message.place.number, place: message.place, ..Default::default() };
    if message.interchange == 0 {
        // A replay must take all of a document, however long it turns out to be.
        let document = KeptDocument { path: attempt.path, number: message.file, sheet: None };
        let len = document.copy(0..u64::MAX, &mut io::sink());
        meta.place.end = len.unwrap_or(i64::MAX as u64);
        meta.place.line = 1;
    }
    meta.reject(Code::RouteNone, reason);
    let mut record = RecordBatch::default();
    record.metas.push(meta);
    record.origins.push(RecordOrigin {
        file: message.envelope.file.as_str().into(),
        document: message.file,
        file_number: message.file,
        format: message.envelope.format,
        ..RecordOrigin::default()
    });
    record
}
