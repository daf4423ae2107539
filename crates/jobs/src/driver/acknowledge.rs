//! Acknowledges an input, in runs of their own that commit together with the input's.
//!
//! The answer is made from the audits of the readings that deliver the records. A route that has
//! nothing to deliver, as for a duplicate, reads only for its audit.

use std::io;
use std::ops::Range;

use recordmill_engine::Severity;
use recordmill_engine::read::InputPosition;
use recordmill_engine::record::RecordText;
use recordmill_engine::transform::{RecordBatch, RecordMeta, RecordOrigin, TransformWorker};
use recordmill_partners::ack::{self, AnswerCounts, Auditor, MessageFate, MessageVerdict};
use recordmill_writers::OutputValue;

use super::attempt::Attempt;
use super::refusals::{EarlierRefusals, Refusal};
use super::{Driver, OutputSet};
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::journal::Run;
use crate::run_state::{RunKind, RunState};
use crate::runner::{Failure, InputExtent, RunEnd, Runner, finish_together};
use crate::screening::{Disposition, MessageCursor};

/// Which answer an input gets. The value is stored as the number of the answer's run, since an
/// input that was answered as failed may succeed later, and then gets a second answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AnswerKind {
    Accepting = 0,
    /// The partner's data has failed the run. What has not been committed is rejected.
    Rejecting = 1,
}

/// What a route has committed of an input.
enum Committed {
    All,
    /// The run has failed, and has left these bytes uncommitted. They are in order.
    AllBut(Vec<Range<InputPosition>>),
}

impl Committed {
    fn has(&self, position: InputPosition) -> bool {
        let Self::AllBut(gaps) = self else { return true };
        let next = gaps.partition_point(|gap| gap.end <= position);
        gaps.get(next).is_none_or(|gap| position < gap.start)
    }
}

impl Driver {
    pub(super) fn needs_audit(&self, attempt: &Attempt<'_>, route: usize) -> bool {
        !self.ack_outputs.is_empty()
            && attempt.screening.shares[route].has_edi
            && attempt.is_first_reading()
    }

    /// Answers an input whose own run has nothing left to commit.
    pub(super) fn acknowledge_alone(
        &self,
        attempt: &mut Attempt<'_>,
        kind: AnswerKind,
    ) -> JobResult<RunEnd> {
        let mut runners = self.prepare_answers(attempt, kind)?;
        if runners.is_empty() {
            Ok(RunEnd::DONE)
        } else {
            finish_together(&self.context, &mut runners)
        }
    }

    /// Gives the answers that are still owed to their outputs, up to their commit.
    pub(super) fn prepare_answers(
        &self,
        attempt: &mut Attempt<'_>,
        kind: AnswerKind,
    ) -> JobResult<Vec<Runner<'_>>> {
        let mut runners = Vec::new();
        for (index, outputs) in self.ack_outputs.iter().enumerate() {
            let is_answering = |&route: &usize| {
                self.routes[route].acks == Some(index) && self.needs_audit(attempt, route)
            };
            let routes: Vec<usize> = (0..self.routes.len()).filter(is_answering).collect();
            let new = Run {
                route: outputs.route.clone(),
                ..attempt.run.child(RunKind::Ack, kind as u64)
            };
            let mut run = self.context.journal.earlier_child(&new)?.unwrap_or(new);
            if routes.is_empty() || run.state == RunState::Done {
                continue;
            }
            let answer = match self.write_answer(attempt, &routes, kind) {
                Ok((_, counts)) if counts.interchanges == 0 && !run.is_in_journal() => continue,
                // What is no readable interchange cannot be rejected.
                Err(JobError::Engine(_)) if kind == AnswerKind::Rejecting => continue,
                Ok((text, counts)) => {
                    run.metadata.insert("accepted".into(), counts.accepted_messages.to_string());
                    run.metadata.insert("rejected".into(), counts.rejected_messages.to_string());
                    Ok(text)
                }
                Err(JobError::Engine(error)) => Err(Failure::of_job(error.to_string())),
                Err(error) => return Err(error),
            };
            self.context.start_run(&mut run, Some(attempt.run.session))?;
            runners.push(hand_to_outputs(outputs, run, answer, attempt.path.metadata()?.len())?);
        }
        Ok(runners)
    }

    /// The text in which these routes answer their interchanges.
    fn write_answer(
        &self,
        attempt: &mut Attempt<'_>,
        routes: &[usize],
        kind: AnswerKind,
    ) -> JobResult<(Vec<u8>, AnswerCounts)> {
        let mut committed = Vec::new();
        for route in 0..self.routes.len() {
            if self.needs_audit(attempt, route) && attempt.logs[route].is_none() {
                let mut reader = self.open_share(attempt, route)?;
                let auditor = Auditor::listen_to(reader.stream(), self.context.swap_space());
                while reader.stream().next_entry()?.is_some() {}
                attempt.logs[route] = Some(auditor.finish());
            }
            committed.push(self.committed(attempt, route, kind)?);
        }

        let refusals = EarlierRefusals::of(&self.context.journal, attempt)?;
        let mut text = Vec::new();
        let mut total = AnswerCounts::default();
        for &route in routes {
            let mut cursor = MessageCursor::new(&attempt.screening);
            let mut fate_at =
                |position| self.fate_at(&mut cursor, position, route, &committed, &refusals);
            let compiled = &self.routes[route].records.context.compiled;
            let counts =
                ack::write_answers(&attempt.logs, route, compiled, &mut fate_at, &mut text)?;
            total.interchanges += counts.interchanges;
            total.accepted_messages += counts.accepted_messages;
            total.rejected_messages += counts.rejected_messages;
            total.damaged_header = total.damaged_header.or(counts.damaged_header);
        }
        if let Some(error) = total.damaged_header.take() {
            if total.interchanges == 0 {
                return Err(error.into());
            }
            let Run { id, input, .. } = &attempt.run;
            let name = EventName::Diagnostic(Severity::Error);
            self.context.log(name, Some(*id), format!("{input}: {error}"));
        }
        Ok((text, total))
    }

    /// A route's sound messages are accepted as far as they are committed. A partner who is told to
    /// send a message again must not have had it delivered.
    fn committed(
        &self,
        attempt: &Attempt<'_>,
        route: usize,
        kind: AnswerKind,
    ) -> JobResult<Committed> {
        let journal = &self.context.journal;
        if kind == AnswerKind::Accepting {
            return Ok(Committed::All);
        }
        let Some(reader) = attempt.readers[route] else { return Ok(Committed::All) };
        let run = journal.run_by_id(reader)?.ok_or(JobError::DamagedJournal)?;
        if run.state == RunState::Done {
            return Ok(Committed::All);
        }
        if let Some(gaps) = &attempt.failed_parts[route] {
            return Ok(Committed::AllBut(gaps.clone()));
        }
        let end = InputPosition { file: u64::MAX, byte: u64::MAX };
        let start = self.position_after(attempt, route, run.furthest_committed())?.unwrap_or(end);
        Ok(Committed::AllBut(Vec::from([start..end])))
    }

    /// Where the record begins that follows the first `count`. A loop begins where its message does.
    fn position_after(
        &self,
        attempt: &Attempt<'_>,
        route: usize,
        count: u64,
    ) -> JobResult<Option<InputPosition>> {
        if count == 0 {
            return Ok(Some(InputPosition::default()));
        }
        let mut reader = self.open_share(attempt, route)?;
        for _ in 0..count {
            reader.stream().next_entry()?;
        }
        let next = reader.stream().next_entry()?;
        Ok(next
            .map(|entry| InputPosition { file: entry.input.file_number, byte: entry.place.start }))
    }

    fn fate_at(
        &self,
        cursor: &mut MessageCursor,
        position: InputPosition,
        own: usize,
        committed: &[Committed],
        refusals: &EarlierRefusals<'_>,
    ) -> io::Result<MessageFate> {
        let message = cursor.message_at(position)?;
        let refusal = match &message {
            Some(message) => refusals.find(message).map_err(io::Error::other)?,
            None => None,
        };
        let (route, disposition) = match message {
            _ if refusal == Some(Refusal::NoRoute) => (None, Disposition::Stranger),
            Some(message) => (message.route, message.disposition),
            None if self.is_routed() => (None, Disposition::Stranger),
            None => (Some(own), Disposition::Deliver),
        };
        let verdict = match (route, disposition) {
            (_, Disposition::Duplicate | Disposition::Matched) => {
                MessageVerdict::AsRead(route.unwrap_or(own))
            }
            (None, _) => MessageVerdict::NoRoute,
            (Some(route), _) if refusal.is_some() => MessageVerdict::NotTaken(route),
            (Some(route), Disposition::Held) => MessageVerdict::NotTaken(route),
            (Some(route), _) if disposition.is_taken() && !committed[route].has(position) => {
                MessageVerdict::NotTaken(route)
            }
            (Some(route), Disposition::Deliver) => MessageVerdict::AsItsRecord(route),
            (Some(route), _) => MessageVerdict::AsRead(route),
        };
        let is_owed = disposition.is_taken() || disposition == Disposition::Duplicate;
        let answered_by = route.filter(|&route| is_owed && self.routes[route].acks.is_some());
        let is_committed_early = disposition.is_taken()
            && route.map(|route| &committed[route]).is_some_and(|committed| {
                matches!(committed, Committed::AllBut(_)) && committed.has(position)
            });
        Ok(MessageFate { verdict, answered_by, is_committed_early })
    }
}

/// The answer's text becomes one record, whose origin is the whole input.
fn hand_to_outputs(
    outputs: &OutputSet,
    run: Run,
    answer: Result<Vec<u8>, Failure>,
    input_len: u64,
) -> JobResult<Runner<'_>> {
    let file = run.input.as_str().into();
    let mut runner = Runner::new(&outputs.context, &outputs.outputs, run, None)?;
    let text = match answer {
        Ok(text) => text,
        Err(failure) => {
            runner.fail(failure);
            return Ok(runner);
        }
    };
    let mut record = RecordBatch::default();
    if !text.is_empty() {
        let mut meta = RecordMeta { ordinal: 1, index: 1, ..RecordMeta::default() };
        meta.place.end = input_len;
        record.metas.push(meta);
        record.origins.push(RecordOrigin { file, ..RecordOrigin::default() });
        let value = OutputValue { markup: Some(&text), ..OutputValue::from_json(b"null") };
        TransformWorker::new(&outputs.context.compiled).encode_single(
            &mut record,
            value,
            RecordText::Slice(b"null"),
        );
    }
    let is_whole = runner.take_records(&record, &record.metas)? == record.metas.len();
    runner.end_input(if is_whole { InputExtent::Whole } else { InputExtent::Partial }, None)?;
    Ok(runner)
}
