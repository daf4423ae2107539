//! Goes through an audit's log, and has each envelope answered as it closes.

use std::io::{self, Write};
use std::mem;

use recordmill_core::edi::{EdiDelimiters, EnvelopeLevel};
use recordmill_core::{Code, FaultDetail};
use recordmill_engine::Error;
use recordmill_engine::read::InputPosition;
use recordmill_engine::transform::CompiledProfile;
use recordmill_settings::{AckKind, AckRules, Form};
use recordmill_store::Spool;

use super::answer::{Answer, Written};
use super::auditor::{AuditEntries, AuditEntry, AuditLog, RejectedRecords};
use super::envelope::ReceivedEnvelope;
use super::fault::ReportedFault;
use super::{contrl, x12};

/// What a job has made of one message. Each route has its own log, and the logs go by their indexes.
#[derive(Clone, Copy)]
pub struct MessageFate {
    pub verdict: MessageVerdict,
    /// The route that is to answer its interchange, unless an earlier message has named one.
    pub answered_by: Option<usize>,
    /// Whether its run has failed, but only after the outputs had committed it.
    pub is_committed_early: bool,
}

#[derive(Clone, Copy)]
pub enum MessageVerdict {
    /// It is accepted if this route's reading has found no fault.
    AsRead(usize),
    /// This route has yet to deliver it. It is accepted if its whole record is free of syntax errors.
    AsItsRecord(usize),
    /// It is rejected even without a fault, since its run has failed.
    NotTaken(usize),
    NoRoute,
}

/// What [`write_answers`] has written.
#[derive(Default)]
pub struct AnswerCounts {
    pub interchanges: u64,
    pub accepted_messages: u64,
    pub rejected_messages: u64,
    /// How many messages stand in no envelope that could be answered.
    pub unanswerable: u64,
    /// Why the first interchange whose header is too damaged has no answer. The others have theirs.
    pub damaged_header: Option<Error>,
}

/// Writes the answers of the route `own`, by the settings in `compiled`. An interchange without
/// messages is answered by the first route that has a log.
pub fn write_answers(
    logs: &[Option<AuditLog>],
    own: usize,
    compiled: &CompiledProfile,
    fate_at: &mut dyn FnMut(InputPosition) -> io::Result<MessageFate>,
    out: &mut dyn Write,
) -> Result<AnswerCounts, Error> {
    let swap_error = |cause| Error::swap(cause, &compiled.space);
    let mut entries: Vec<_> = logs.iter().map(|log| log.as_ref().map(AuditLog::entries)).collect();
    let Some(mut own_entries) = entries[own].take() else { return Ok(AnswerCounts::default()) };
    let mut answerer = Answerer {
        compiled,
        own,
        answers_empty: logs[..own].iter().all(Option::is_none),
        other_entries: entries,
        rejected_records: logs.iter().map(|log| Some(log.as_ref()?.rejected_records())).collect(),
        interchange: None,
        group: None,
        counts: AnswerCounts::default(),
    };
    while let Some(entry) = own_entries.next().map_err(swap_error)? {
        match entry {
            AuditEntry::Open { level, header, delimiters } => {
                answerer.open(level, answerer.envelope(header.get()), delimiters);
            }
            AuditEntry::Message { position, header, faults } => {
                let message = ReceivedEnvelope { faults, ..answerer.envelope(header.get()) };
                let fate = fate_at(position).map_err(swap_error)?;
                answerer.answer_message(message, position, fate).map_err(swap_error)?;
            }
            AuditEntry::Close { level: EnvelopeLevel::Interchange, trailer, faults } => {
                answerer.write_interchange(trailer.get(), faults, out)?;
            }
            AuditEntry::Close { trailer, faults, .. } => {
                answerer.answer_group(trailer.get(), faults)
            }
        }
    }
    // Reading may stop inside an interchange, and what has been committed of that is accepted.
    if answerer.interchange.as_ref().is_some_and(|open| open.has_early_commit) {
        answerer.answer_group("{}", Vec::new());
        answerer.write_interchange("{}", Vec::new(), out)?;
    }
    Ok(answerer.counts)
}

struct OpenInterchange {
    envelope: ReceivedEnvelope,
    /// Its answer uses them too.
    delimiters: EdiDelimiters,
    rules: AckRules,
    answered_by: Option<usize>,
    /// Whether the interchange, and its open group, have a message that was committed early. A
    /// fault in their trailers cannot take that back, so it must not reject them as a whole.
    has_early_commit: bool,
    group_has_early_commit: bool,
    accepted_messages: u64,
    rejected_messages: u64,
}

struct Answerer<'a> {
    compiled: &'a CompiledProfile,
    own: usize,
    answers_empty: bool,
    other_entries: Vec<Option<AuditEntries<'a>>>,
    rejected_records: Vec<Option<RejectedRecords<'a>>>,
    interchange: Option<OpenInterchange>,
    group: Option<ReceivedEnvelope>,
    counts: AnswerCounts,
}

impl Answerer<'_> {
    fn envelope(&self, header: &str) -> ReceivedEnvelope {
        ReceivedEnvelope::new(header, Spool::new(&self.compiled.space))
    }

    fn open(
        &mut self,
        level: EnvelopeLevel,
        envelope: ReceivedEnvelope,
        delimiters: EdiDelimiters,
    ) {
        if level == EnvelopeLevel::Group {
            self.group = Some(envelope);
            return;
        }
        let sender = envelope.get(if envelope.is_x12() { "ISA06" } else { "UNB02" });
        let rules = self.compiled.rules.settings.ack.for_partner(sender.trim());
        self.interchange = Some(OpenInterchange {
            envelope,
            delimiters,
            rules,
            answered_by: None,
            has_early_commit: false,
            group_has_early_commit: false,
            accepted_messages: 0,
            rejected_messages: 0,
        });
    }

    fn answer_message(
        &mut self,
        mut message: ReceivedEnvelope,
        position: InputPosition,
        fate: MessageFate,
    ) -> io::Result<()> {
        self.apply_verdict(&mut message, position, fate.verdict)?;
        let mut is_committed_early = fate.is_committed_early;
        if let MessageVerdict::AsItsRecord(route) = fate.verdict
            && let Some(rejected) = &mut self.rejected_records[route]
            && rejected.contain(position)?
        {
            is_committed_early = false;
            message.is_refused |= message.faults.is_empty();
        }
        let Some(interchange) = &mut self.interchange else {
            self.counts.unanswerable += 1;
            return Ok(());
        };
        interchange.answered_by = interchange.answered_by.or(fate.answered_by);
        if message.is_accepted() {
            interchange.accepted_messages += 1;
            interchange.has_early_commit |= is_committed_early;
            interchange.group_has_early_commit |= is_committed_early;
        } else {
            interchange.rejected_messages += 1;
        }
        let OpenInterchange { envelope, rules, .. } = interchange;
        envelope.is_refused |= message.is_refused;
        match &mut self.group {
            Some(group) if message.is_x12() => x12::answer_message(&message, group, rules),
            group if !message.is_x12() && contrl::can_answer(envelope) => {
                let version = contrl::ContrlVersion::of(envelope);
                contrl::answer_message(
                    &message,
                    group.as_mut().unwrap_or(envelope),
                    version,
                    rules,
                );
            }
            _ => self.counts.unanswerable += 1,
        }
        Ok(())
    }

    fn apply_verdict(
        &mut self,
        message: &mut ReceivedEnvelope,
        position: InputPosition,
        verdict: MessageVerdict,
    ) -> io::Result<()> {
        message.is_refused =
            matches!(verdict, MessageVerdict::NotTaken(_) | MessageVerdict::NoRoute);
        match verdict {
            MessageVerdict::NoRoute => {
                message.faults = vec![ReportedFault::new(Code::RouteNone, &FaultDetail::default())];
            }
            MessageVerdict::AsRead(route)
            | MessageVerdict::AsItsRecord(route)
            | MessageVerdict::NotTaken(route)
                if route != self.own =>
            {
                message.faults = match &mut self.other_entries[route] {
                    Some(entries) => entries.faults_at(position)?.unwrap_or_default(),
                    None => Vec::new(),
                };
            }
            MessageVerdict::AsRead(_)
            | MessageVerdict::AsItsRecord(_)
            | MessageVerdict::NotTaken(_) => {}
        }
        Ok(())
    }

    fn answer_group(&mut self, trailer: &str, mut faults: Vec<ReportedFault>) {
        let (Some(mut group), Some(interchange)) = (self.group.take(), &mut self.interchange)
        else {
            return;
        };
        if mem::take(&mut interchange.group_has_early_commit) {
            faults.clear();
        }
        group.close(trailer, faults);
        if group.is_x12() {
            x12::answer_group(group, &mut interchange.envelope, &interchange.rules);
        } else if contrl::can_answer(&interchange.envelope) {
            contrl::answer_group(group, &mut interchange.envelope);
        }
    }

    fn write_interchange(
        &mut self,
        trailer: &str,
        faults: Vec<ReportedFault>,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let Some(answer) = self.answer_interchange(trailer, faults) else { return Ok(()) };
        match answer.write(self.compiled, out)? {
            Written::Yes => self.counts.interchanges += 1,
            Written::DamagedHeader(error) => _ = self.counts.damaged_header.get_or_insert(error),
        }
        Ok(())
    }

    fn answer_interchange(
        &mut self,
        trailer: &str,
        mut faults: Vec<ReportedFault>,
    ) -> Option<Answer> {
        let interchange = self.interchange.take()?;
        let OpenInterchange { mut envelope, delimiters, rules, answered_by, .. } = interchange;
        let messages = interchange.accepted_messages + interchange.rejected_messages;
        let is_own = answered_by == Some(self.own) || messages == 0 && self.answers_empty;
        if !is_own || rules.kind == Some(AckKind::None) {
            return None;
        }
        if interchange.has_early_commit {
            faults.clear();
        }
        let accepted = if faults.is_empty() { interchange.accepted_messages } else { 0 };
        envelope.close(trailer, faults);
        let (form, segments) = if envelope.is_x12() {
            (Form::X12, x12::answer_interchange(envelope, accepted, &rules)?)
        } else {
            (Form::Edifact, contrl::answer_interchange(envelope)?)
        };
        self.counts.accepted_messages += accepted;
        self.counts.rejected_messages += messages - accepted;
        Some(Answer { form, delimiters, segments })
    }
}
