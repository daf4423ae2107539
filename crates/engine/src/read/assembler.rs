//! Takes decoded batches in order, and lets out only records that are whole and sound.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Code, EventKind, Fault, InputFacts, Levels, SourceEnvelope};
use recordmill_parsers::ReadRules;
use recordmill_store::{Spool, SwapSpace};

use super::batch::{InputBatch, OpenedInput};
use super::gather::{Gatherer, Member};
use super::locator::Locator;
use super::relink::relink;
use super::report_builder::ReportBuilder;
use crate::InputReport;

pub struct Ready {
    pub content: Content,
    pub context: RecordContext,
}

pub enum Content {
    /// These records of the present batch, and the number of the first.
    Run(Range<usize>, u64),
    /// One record, sound or rejected.
    Held(Box<HeldRecord>),
}

/// What stands round a record, if the settings keep that.
#[derive(Clone, Default)]
pub struct RecordContext {
    pub envelope: Option<Arc<str>>,
    pub source_envelope: Option<SourceEnvelope>,
    /// The latest before the record's start.
    pub bookmark: Option<Arc<super::Bookmark>>,
    /// The errors so far that are the input's and no record's, and the interchanges that have begun.
    pub input_errors: u64,
    pub interchanges: u64,
}

/// Where a record stands in its input.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct RecordPlace {
    pub start: u64,
    pub end: u64,
    pub line: u64,
    /// How many of the type's own records came before it, rejected ones included.
    pub number: u64,
    /// Where loops are records, they have their message's place, and this counts them from 1.
    pub part: u64,
}

/// Why a record is rejected.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub code: Code,
    pub message: Arc<str>,
}

/// A record that has not ended yet, or has just.
#[derive(Default)]
pub struct HeldRecord {
    pub text: Option<Spool>,
    /// The input's own text of it, if the settings keep that.
    pub source: Option<Spool>,
    pub place: Option<RecordPlace>,
    pub rejected: Option<Rejection>,
    pub context: RecordContext,
    /// Whether some level in it has yet to be moved under its parent.
    pub needs_relink: bool,
}

/// What an acknowledgement is made from, in the order of the input.
pub enum AuditEvent<'a> {
    Service(&'a recordmill_core::ServiceSegment),
    Landmark(&'a recordmill_core::Landmark),
    Fault(Code, recordmill_core::Level, &'a recordmill_core::FaultDetail),
}

type Auditor = Box<dyn FnMut(AuditEvent<'_>) + Send>;

pub struct Assembler {
    pub auditor: Option<Auditor>,
    /// The errors of the input, if they are wanted. A place's number is that of the next record to end.
    pub flaws: Option<Vec<(RecordPlace, Rejection)>>,
    /// It must be emptied before the next batch is taken.
    pub ready: VecDeque<Ready>,
    pub report_builder: ReportBuilder,
    pub locator: Locator,
    levels: Levels,
    space: Arc<SwapSpace>,
    open: HeldRecord,
    pub context: RecordContext,
    /// Records with lower numbers have been dealt with by an earlier process.
    first: u64,
    /// The latest error, which is the reason if a header spoils the records under it.
    latest: Rejection,
    gatherer: Option<Gatherer>,
    /// The records of the present input that ended in earlier batches.
    ended: u64,
    /// How many records of the present batch, and how much of its text, have been dealt with.
    settled: (usize, usize),
}

impl Assembler {
    pub fn new(rules: &Arc<ReadRules>, space: Arc<SwapSpace>) -> Self {
        let levels = rules.levels();
        Self {
            auditor: None,
            flaws: None,
            ready: VecDeque::new(),
            report_builder: ReportBuilder::new(levels),
            locator: Locator::new(Arc::new(OpenedInput::new(String::new(), 0, rules))),
            levels,
            space,
            open: HeldRecord::default(),
            context: RecordContext::default(),
            latest: Rejection {
                code: Code::InputUnreadable,
                message: "the input breaks off".into(),
            },
            gatherer: None,
            first: 0,
            ended: 0,
            settled: (0, 0),
        }
    }

    pub fn take(&mut self, batch: &mut InputBatch) {
        if let Some(opened) = batch.opened.take() {
            self.open_input(opened);
        }
        if let Some(framing) = batch.framing.take() {
            let (byte, breaks, RecordContext { input_errors, interchanges, .. }) =
                (self.locator.bytes_read(), self.locator.breaks_read(), &self.context);
            self.context.bookmark = Some(Arc::new(super::Bookmark {
                framing,
                byte,
                breaks,
                ended_records: self.ended,
                input_errors: *input_errors,
                interchanges: *interchanges,
            }));
        }
        self.locator.enter(batch);
        self.settled = (0, 0);
        if let Some(fault) = batch.remark.take() {
            self.take_fault(fault, false, batch);
        }
        let mut events = std::mem::take(&mut batch.tape.events);
        for event in events.drain(..) {
            self.settle(batch, event.record);
            match event.what {
                EventKind::Fault(fault) => self.take_fault(fault, event.inside, batch),
                EventKind::Reject if event.inside => {
                    _ = self.open.rejected.get_or_insert_with(|| self.latest.clone())
                }
                EventKind::Reject => {}
                EventKind::Relink => self.open.needs_relink = true,
                EventKind::Splice(text) => {
                    if let Some(held) = self.hold(batch, event.text_at) {
                        held.append(*text);
                    }
                }
                EventKind::Envelope(envelope) => self.context.envelope = Some(envelope),
                EventKind::Service(service) => self
                    .auditor
                    .iter_mut()
                    .for_each(|auditor| auditor(AuditEvent::Service(&service))),
                EventKind::Landmark(landmark) => {
                    if let Some(auditor) = &mut self.auditor {
                        auditor(AuditEvent::Landmark(&landmark));
                    }
                }
                EventKind::Interchange => self.context.interchanges += 1,
                EventKind::Wrapping(source_envelope) => {
                    self.context.source_envelope = Some(source_envelope)
                }
            }
        }
        batch.tape.events = events;
        self.settle(batch, batch.tape.marks.len());
        if let Some(start) = batch.tape.open {
            self.pass(batch, start as usize..batch.consumed);
            self.hold(batch, batch.tape.text.len());
        }
        self.ended += batch.tape.marks.len() as u64;
        if let Some(facts) = batch.closed.take() {
            self.close_input(facts, batch);
        }
    }

    fn open_input(&mut self, opened: OpenedInput) {
        self.report_builder.open(InputReport {
            file: opened.name.clone(),
            format: opened.format,
            profile: opened.rules.detected,
            suggested_each: opened.suggested_each.clone(),
            ..InputReport::default()
        });
        let gatherer = || Gatherer::new(&opened.rules.settings.records, opened.format, &self.space);
        self.gatherer = opened.rules.gathers().then(gatherer);
        (self.context, self.ended, self.first) = (
            RecordContext { input_errors: self.context.input_errors, ..RecordContext::default() },
            0,
            0,
        );
        if let Some(super::Resumption { bookmark, first, .. }) = &opened.resumed {
            (self.context.input_errors, self.context.interchanges, self.ended, self.first) =
                (bookmark.input_errors, bookmark.interchanges, bookmark.ended_records, *first);
            self.context.bookmark = Some(bookmark.clone());
            self.latest.message = "a header above the record has an error".into();
        }
        self.locator = Locator::new(Arc::new(opened));
    }

    fn take_fault(&mut self, fault: Fault, inside: bool, batch: &InputBatch) {
        if let (Some(auditor), Some(told)) = (&mut self.auditor, &fault.told) {
            auditor(AuditEvent::Fault(fault.code, self.levels.of(fault.code), &told.1));
        }
        let rejects = self.levels.rejects(fault.code);
        if rejects {
            let message = fault.told.as_ref().map_or(fault.code.help(), |told| &told.1.message);
            self.latest = Rejection { code: fault.code, message: message.into() };
        }
        if rejects && inside {
            self.open.rejected.get_or_insert_with(|| self.latest.clone());
        }
        if !(rejects && inside) && self.levels.of(fault.code) == recordmill_core::Level::Error {
            self.context.input_errors += 1;
            if let Some(flaws) = &mut self.flaws {
                let (at, message) = fault.told.as_ref().map_or((0, fault.code.help()), |told| {
                    (told.0.at.min(batch.filled), &told.1.message)
                });
                let (start, line) = (self.locator.byte(batch, at), self.locator.line(batch, at));
                flaws.push((
                    RecordPlace {
                        start,
                        end: start,
                        line,
                        number: self.ended + self.settled.0 as u64,
                        part: 0,
                    },
                    Rejection { code: fault.code, message: message.into() },
                ));
            }
        }
        if rejects && inside && self.ended + (self.settled.0 as u64) < self.first {
            return;
        }
        let is_noted = rejects && inside && self.gatherer.is_none() && !batch.plan.is_stopped();
        let note =
            self.locator.input.rejection_note.filter(|_| is_noted && !self.levels.reports_all);
        self.report_builder.note(fault, note, batch, &mut self.locator);
    }

    /// Deals with the batch's records up to `end`.
    fn settle(&mut self, batch: &InputBatch, end: usize) {
        while self.settled.0 < end {
            let index = self.settled.0;
            let is_plain =
                self.open.place.is_none() && self.open.text.is_none() && !self.open.needs_relink;
            if self.ended + (index as u64) < self.first {
                (self.open, self.settled) =
                    (HeldRecord::default(), (index + 1, batch.tape.marks[index].text_end));
                continue;
            }
            let taken = match &mut self.gatherer {
                _ if !is_plain || self.open.rejected.is_some() => 0,
                Some(gatherer) => gatherer.extend((index..end).map(|index| batch.record(index))),
                None => {
                    self.report_builder.input.records += (end - index) as u64;
                    let content = Content::Run(index..end, self.ended + index as u64);
                    self.ready.push_back(Ready { content, context: self.context.clone() });
                    end - index
                }
            };
            let mark = batch.tape.marks[index + taken.saturating_sub(1)];
            if let Some(gatherer) = self.gatherer.as_mut().filter(|_| taken > 0) {
                gatherer.reach(self.locator.byte(batch, mark.end as usize));
            } else if taken == 0 {
                self.pass(batch, mark.start as usize..mark.end as usize);
                if !is_plain {
                    self.hold(batch, mark.text_end - 1);
                }
                if self.open.needs_relink {
                    self.relink_open_record(batch, mark.end as usize);
                }
                let context = RecordContext {
                    bookmark: self.open.context.bookmark.take(),
                    ..self.context.clone()
                };
                let record = HeldRecord { context, ..std::mem::take(&mut self.open) };
                let member = Member { slice: is_plain.then(|| batch.record(index)), record };
                let whole = match &mut self.gatherer {
                    Some(gatherer) => gatherer.add(member),
                    None => Some(member.record),
                };
                whole.into_iter().for_each(|record| self.deliver(record));
            }
            self.settled = (index + taken.max(1), mark.text_end);
        }
    }

    /// `end` is where in the batch the record ends.
    fn relink_open_record(&mut self, batch: &InputBatch, end: usize) {
        let Some(text) = self.open.text.as_ref().filter(|_| self.open.rejected.is_none()) else {
            return;
        };
        match relink(text, self.locator.input.rules.settings.limits.depth) {
            Ok(text) => self.open.text = Some(text),
            Err(error) => {
                self.take_fault(Fault::new(error.code(), end, error.to_string()), true, batch)
            }
        }
    }

    /// Notes that this part of the batch's input belongs to the open record.
    fn pass(&mut self, batch: &InputBatch, span: Range<usize>) {
        let (locator, number) = (&mut self.locator, self.ended + self.settled.0 as u64);
        if self.open.place.is_none() {
            self.open.context = self.context.clone();
        }
        let place = self.open.place.get_or_insert_with(|| RecordPlace {
            start: locator.byte(batch, span.start),
            end: 0,
            line: locator.line(batch, span.start),
            number,
            part: 0,
        });
        place.end = locator.byte(batch, span.end);
        if locator.input.rules.options.keep_source && self.open.rejected.is_none() {
            self.open
                .source
                .get_or_insert_with(|| Spool::new(&self.space))
                .push(&batch.buffer[span]);
        }
    }

    /// Moves the batch's text up to `end` into the open record, unless nothing will read that.
    fn hold(&mut self, batch: &InputBatch, end: usize) -> Option<&mut Spool> {
        let text = &batch.tape.text.as_bytes()[std::mem::replace(&mut self.settled.1, end)..end];
        if self.open.rejected.is_some()
            && !self.gatherer.as_ref().is_some_and(Gatherer::reads_members)
        {
            self.open.text = None;
            return None;
        }
        let held = self.open.text.get_or_insert_with(|| Spool::new(&self.space));
        held.push(text);
        Some(held)
    }

    fn deliver(&mut self, mut record: HeldRecord) {
        if record.rejected.is_some() {
            (record.text, record.source) = (None, None);
            self.report_builder.note_rejected();
        } else {
            self.report_builder.input.records += 1;
        }
        let context = std::mem::take(&mut record.context);
        self.ready.push_back(Ready { content: Content::Held(Box::new(record)), context });
    }

    fn close_input(&mut self, facts: InputFacts, batch: &InputBatch) {
        let (stopped, input) = (batch.plan.is_stopped(), self.locator.input.clone());
        let mut last = Some(std::mem::take(&mut self.open)).filter(|open| open.place.is_some());
        let is_cut_off = stopped || last.is_some();
        if let Some(mut gatherer) = self.gatherer.take() {
            for field in gatherer.unseen() {
                let message = format!("no record has the field `{field}`");
                self.take_fault(
                    Fault::new(Code::FieldUnseen, batch.consumed, message),
                    false,
                    batch,
                );
            }
            last = gatherer.finish().or(last);
        }
        if let Some(mut record) = last {
            // What was not read might have belonged to it.
            record.rejected = record.rejected.or(is_cut_off.then(|| self.latest.clone()));
            self.deliver(record);
        }
        let is_empty = self.report_builder.input.records + self.report_builder.input.rejected == 0;
        if stopped {
            self.report_builder.note_incomplete();
        } else if let Some(empty) = input.rules.empty_record(input.format).filter(|_| is_empty) {
            let mut text = Spool::new(&self.space);
            text.push(empty.as_bytes());
            self.deliver(HeldRecord { text: Some(text), ..HeldRecord::default() });
        }
        self.report_builder.close(facts, &input, self.locator.bytes_read());
    }
}
