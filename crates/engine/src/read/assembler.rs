//! Takes decoded batches in order, and lets out only records that are whole.
//!
//! Most records begin and end in one batch and have no fault. They leave as a run of indexes into
//! that batch, and are never copied. Any other record is collected as a [`HeldRecord`].
//!
//! A batch's tape has events between its records. The records before an event are finished before
//! the event is handled, so a fault always meets the record that it stands in as the open one.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Code, EventKind, Fault, FaultScope, InputFacts, Level, Levels, TapeEvent};
use recordmill_parsers::ReadRules;
use recordmill_store::{Spool, SwapSpace};

use super::audit::{Audit, AuditEvent};
use super::batch::InputBatch;
use super::bookmark::{Bookmark, FramingState};
use super::entry::{HeldRecord, InputPosition, RecordContext, RecordPlace, Rejection};
use super::gather::Gatherer;
use super::locator::Locator;
use super::loop_records::LoopRecords;
use super::opened_input::OpenedInput;
use super::relink::relink;
use super::report_builder::ReportBuilder;

/// Records that may be handed out, with the context that they share.
pub(super) struct ReadyRecords {
    pub content: ReadyContent,
    pub context: RecordContext,
}

pub(super) enum ReadyContent {
    Run(RecordRun),
    /// One record, sound or rejected.
    Held(Box<HeldRecord>),
    /// The loops of one message, and the place of the latest. Only the stream makes these.
    Loops(Box<LoopRecords>, RecordPlace),
}

/// Sound records that follow each other in the current batch.
pub(super) struct RecordRun {
    /// The indexes in the batch of those that have not been taken.
    pub indexes: Range<usize>,
    /// The number in the input of the batch's record 0.
    pub batch_number: u64,
}

impl RecordRun {
    /// Takes the next record, and returns its index in the batch and its place in the input.
    #[inline]
    pub fn next(
        &mut self,
        batch: &InputBatch,
        locator: &mut Locator,
    ) -> Option<(usize, RecordPlace)> {
        let index = self.indexes.next()?;
        Some((index, locator.record_place(batch, index, self.batch_number + index as u64)))
    }
}

/// Where a fault or another event stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EventPosition {
    InRecord,
    BetweenRecords,
}

pub(super) struct Assembler {
    /// The finished records. All must be taken before the next batch is, since runs point into the
    /// current one.
    pub ready: VecDeque<ReadyRecords>,
    pub report: ReportBuilder,
    pub locator: Locator,
    /// The context of the next record.
    pub context: RecordContext,
    pub audit: Option<Audit>,
    /// The errors that belong to no record, if they are wanted. A place's number is that of the
    /// next record to end.
    pub kept_input_errors: Option<Vec<(RecordPlace, Rejection)>>,
    /// The number of those errors, by the number of their input and of their interchange in that.
    /// A reading that stops early counts as one too. Only `records.split` needs them.
    pub errors_by_interchange: BTreeMap<(u64, u64), u64>,
    levels: Levels,
    space: Arc<SwapSpace>,
    /// The record that has begun and not ended. It is empty while that needs no copy.
    open_record: HeldRecord,
    /// Set if the input's records are joined into groups.
    gatherer: Option<Gatherer>,
    /// The latest error that rejects. It is the reason for the records under a faulty header.
    latest_error: Rejection,
    /// Records with lower numbers have been dealt with by an earlier process.
    first_wanted: u64,
    /// The records of the current input that ended in earlier batches.
    ended_before_batch: u64,
    /// How many records of the current batch have been dealt with.
    records_done: usize,
    /// How much of the current batch's JSON text has been dealt with.
    text_done: usize,
}

impl Assembler {
    pub fn new(rules: &Arc<ReadRules>, space: Arc<SwapSpace>) -> Self {
        let levels = rules.levels();
        Self {
            ready: VecDeque::new(),
            report: ReportBuilder::new(levels),
            locator: Locator::new(Arc::new(OpenedInput::new(String::new(), 0, rules))),
            context: RecordContext::default(),
            audit: None,
            kept_input_errors: None,
            errors_by_interchange: BTreeMap::new(),
            levels,
            space,
            open_record: HeldRecord::default(),
            gatherer: None,
            latest_error: Rejection::new(Code::InputUnreadable, "the input breaks off"),
            first_wanted: 0,
            ended_before_batch: 0,
            records_done: 0,
            text_done: 0,
        }
    }

    /// Takes the next batch, and adds the records that end in it to `ready`.
    pub fn take_batch(&mut self, batch: &mut InputBatch) {
        if let Some(opened) = batch.opened.take() {
            self.open_input(opened);
        }
        if let Some(framing) = batch.framing.take() {
            self.set_bookmark(framing);
        }
        self.locator.enter(batch);
        self.records_done = 0;
        self.text_done = 0;
        if let Some(warning) = batch.charset_warning.take() {
            self.take_fault(warning, EventPosition::BetweenRecords, batch);
        }

        // The list goes back to the tape, so that its memory is used again.
        let mut events = mem::take(&mut batch.tape.events);
        for event in events.drain(..) {
            self.finish_records(batch, event.record);
            self.take_event(event, batch);
        }
        batch.tape.events = events;

        self.finish_records(batch, batch.tape.record_ends.len());
        if let Some(start) = batch.tape.open {
            self.extend_open_source(batch, start as usize..batch.consumed);
            self.extend_open_text(batch, batch.tape.text.len());
        }
        self.ended_before_batch += batch.tape.record_ends.len() as u64;
        if let Some(facts) = batch.closed.take() {
            self.close_input(facts, batch);
        }
    }

    /// The number in the input of the next record to end.
    fn next_number(&self) -> u64 {
        self.ended_before_batch + self.records_done as u64
    }

    fn open_input(&mut self, opened: OpenedInput) {
        self.report.open_input(&opened);
        self.gatherer = if opened.rules.joins_records_later() {
            Some(Gatherer::new(&opened.rules.settings.records, opened.format, &self.space))
        } else {
            None
        };
        // Errors are counted over all inputs, and everything else for each.
        self.context =
            RecordContext { input_errors: self.context.input_errors, ..RecordContext::default() };
        self.ended_before_batch = 0;
        self.first_wanted = 0;
        if let Some(resumption) = &opened.resumption {
            let bookmark = &resumption.bookmark;
            self.context.input_errors = bookmark.input_errors;
            self.context.interchanges = bookmark.interchanges;
            self.context.bookmark = Some(bookmark.clone());
            self.ended_before_batch = bookmark.ended_records;
            self.first_wanted = resumption.first;
            // The error itself stands before the bookmark, and is not read again.
            self.latest_error.message = "a header above the record has an error".into();
        }
        self.locator = Locator::new(Arc::new(opened));
    }

    /// Must be called before the locator enters the batch that `framing` belongs to.
    fn set_bookmark(&mut self, framing: FramingState) {
        self.context.bookmark = Some(Arc::new(Bookmark {
            framing,
            byte: self.locator.bytes_read(),
            line_breaks: self.locator.line_breaks_read(),
            ended_records: self.ended_before_batch,
            input_errors: self.context.input_errors,
            interchanges: self.context.interchanges,
        }));
    }

    fn take_event(&mut self, event: TapeEvent, batch: &InputBatch) {
        let position =
            if event.inside { EventPosition::InRecord } else { EventPosition::BetweenRecords };
        match event.kind {
            EventKind::Fault(fault) => self.take_fault(fault, position, batch),
            EventKind::Reject if event.inside => self.reject_open_record(),
            EventKind::Reject => {}
            EventKind::Relink => self.open_record.needs_relink = true,
            EventKind::Splice(spliced) => {
                if let Some(text) = self.extend_open_text(batch, event.text_at) {
                    text.append(*spliced);
                }
            }
            EventKind::Envelope(envelope) => self.context.envelope = Some(envelope),
            EventKind::SourceEnvelope(envelope) => self.context.source_envelope = Some(envelope),
            EventKind::Interchange => self.context.interchanges += 1,
            EventKind::Service(segment) => {
                let byte = segment.at.map_or(0, |at| self.locator.byte(batch, at));
                let position = InputPosition { file: self.locator.input.file_number, byte };
                self.audit(AuditEvent::Service(&segment, position));
            }
            EventKind::Landmark(landmark) => self.audit(AuditEvent::Landmark(&landmark)),
        }
    }

    fn audit(&mut self, event: AuditEvent<'_>) {
        if let Some(audit) = &mut self.audit {
            audit.tell(event);
        }
    }

    /// Rejects the open record for the latest error, unless it has a reason already.
    fn reject_open_record(&mut self) {
        self.open_record.rejected.get_or_insert_with(|| self.latest_error.clone());
    }

    fn take_fault(&mut self, fault: Fault, position: EventPosition, batch: &InputBatch) {
        let level = self.levels.of(fault.code);
        if let Some(description) = &fault.description {
            self.audit(AuditEvent::Fault(fault.code, level, &description.detail));
        }
        let rejects = self.levels.rejects(fault.code);
        if rejects {
            self.latest_error = rejection_for(&fault);
        }

        let mut note = None;
        if rejects && position == EventPosition::InRecord {
            self.reject_open_record();
            if let Some(audit) = &mut self.audit {
                audit.note_error_in_record();
            }
            if self.next_number() < self.first_wanted {
                // An earlier process has reported it.
                return;
            }
            // The note says what the fault costs, which holds only if that is this one record.
            let stops_reading = batch.plan.is_stopped()
                && self.records_done == batch.tape.record_ends.len()
                && fault.code.scope() == FaultScope::Unreadable;
            if self.gatherer.is_none() && !stops_reading && !self.levels.reports_all {
                note = self.locator.input.rejection_note;
            }
        } else if level == Level::Error {
            self.count_input_error(&fault, batch);
        }
        self.report.add_fault(fault, note, batch, &mut self.locator);
    }

    fn add_input_error(&mut self) {
        self.context.input_errors += 1;
        self.add_error_of_interchange();
    }

    fn add_error_of_interchange(&mut self) {
        if self.locator.input.rules.settings.records.split.is_some() {
            let interchange = (self.locator.input.number, self.context.interchanges);
            *self.errors_by_interchange.entry(interchange).or_default() += 1;
        }
    }

    fn count_input_error(&mut self, fault: &Fault, batch: &InputBatch) {
        self.add_input_error();
        let number = self.next_number();
        let Some(kept) = &mut self.kept_input_errors else { return };
        let offset = match &fault.description {
            Some(description) => description.place.at.min(batch.filled),
            None => 0,
        };
        let byte = self.locator.byte(batch, offset);
        let line = self.locator.line(batch, offset);
        kept.push((
            RecordPlace { start: byte, end: byte, line, number, part: 0 },
            rejection_for(fault),
        ));
    }

    /// Deals with the batch's records before the index `end`.
    fn finish_records(&mut self, batch: &InputBatch, end: usize) {
        while self.records_done < end {
            let index = self.records_done;
            let mut count = 1;
            if self.next_number() < self.first_wanted {
                self.open_record = HeldRecord::default();
            } else {
                match self.take_sound_records(batch, index..end) {
                    0 => self.finish_open_record(batch, index),
                    taken => count = taken,
                }
            }
            if self.audit.as_mut().is_some_and(Audit::end_records) {
                self.add_input_error();
            }
            self.records_done = index + count;
            self.text_done = batch.tape.record_ends[self.records_done - 1].text_end;
        }
    }

    /// Whether the open record's text is all in the current batch, and can be used as it is.
    fn is_open_record_in_batch(&self) -> bool {
        let open = &self.open_record;
        open.place.is_none() && open.text.is_none() && !open.needs_relink
    }

    /// The fast path. It takes as many of these records at once as it can, and returns their count.
    /// No event stands between them, so only the first can have a fault.
    fn take_sound_records(&mut self, batch: &InputBatch, indexes: Range<usize>) -> usize {
        if !self.is_open_record_in_batch() || self.open_record.rejected.is_some() {
            return 0;
        }
        let Some(gatherer) = &mut self.gatherer else {
            let count = indexes.len();
            self.report.add_records(count as u64);
            let content =
                ReadyContent::Run(RecordRun { indexes, batch_number: self.ended_before_batch });
            self.ready.push_back(ReadyRecords { content, context: self.context.clone() });
            return count;
        };
        let count = gatherer.extend_group(indexes.clone().map(|index| batch.record(index)));
        if count > 0 {
            gatherer.share_envelope(self.context.envelope.as_ref());
            let last = batch.source_span(indexes.start + count - 1);
            gatherer.set_group_end(self.locator.byte(batch, last.end));
        }
        count
    }

    /// The slow path, for the open record, which ends as the batch's record `index`.
    fn finish_open_record(&mut self, batch: &InputBatch, index: usize) {
        let is_in_batch = self.is_open_record_in_batch();
        let span = batch.source_span(index);
        self.extend_open_source(batch, span.clone());
        if !is_in_batch {
            let line_feed = batch.tape.record_ends[index].text_end - 1;
            self.extend_open_text(batch, line_feed);
        }
        if self.open_record.needs_relink {
            self.relink_open_record(batch, span.end);
        }

        // The bookmark is the one before the record's start. The rest of the context is that at its end.
        let mut record = mem::take(&mut self.open_record);
        record.context =
            RecordContext { bookmark: record.context.bookmark.take(), ..self.context.clone() };
        let Some(gatherer) = &mut self.gatherer else {
            return self.deliver(record);
        };
        let text_in_batch = if is_in_batch { Some(batch.record(index)) } else { None };
        if let Some(group) = gatherer.add(record, text_in_batch) {
            self.deliver(group);
        }
    }

    /// `end` is where in the batch the record ends.
    fn relink_open_record(&mut self, batch: &InputBatch, end: usize) {
        if self.open_record.rejected.is_some() {
            return;
        }
        let Some(text) = &self.open_record.text else { return };
        match relink(text, self.locator.input.rules.settings.limits.depth) {
            Ok(text) => self.open_record.text = Some(text),
            Err(error) => {
                let fault = Fault::new(error.code(), end, error.to_string());
                self.take_fault(fault, EventPosition::InRecord, batch);
            }
        }
    }

    /// Notes that this part of the batch's input belongs to the open record.
    fn extend_open_source(&mut self, batch: &InputBatch, span: Range<usize>) {
        let number = self.next_number();
        let locator = &mut self.locator;
        let open = &mut self.open_record;
        let place = open.place.get_or_insert_with(|| {
            open.context = self.context.clone();
            let start = locator.byte(batch, span.start);
            RecordPlace {
                start,
                end: start,
                line: locator.line(batch, span.start),
                number,
                part: 0,
            }
        });
        place.end = locator.byte(batch, span.end);
        if locator.input.rules.options.keep_source && open.rejected.is_none() {
            open.source.get_or_insert_with(|| Spool::new(&self.space)).push(&batch.buffer[span]);
        }
    }

    /// Copies the batch's JSON text up to `end` into the open record, and returns that record's
    /// text. A rejected record keeps none, unless its fields decide which group it belongs to.
    fn extend_open_text(&mut self, batch: &InputBatch, end: usize) -> Option<&mut Spool> {
        let piece = &batch.tape.text.as_bytes()[self.text_done..end];
        self.text_done = end;
        let is_grouped_by_fields = self.gatherer.as_ref().is_some_and(Gatherer::reads_fields);
        if self.open_record.rejected.is_some() && !is_grouped_by_fields {
            self.open_record.text = None;
            return None;
        }
        let text = self.open_record.text.get_or_insert_with(|| Spool::new(&self.space));
        text.push(piece);
        Some(text)
    }

    fn deliver(&mut self, mut record: HeldRecord) {
        if let Some(rejection) = &record.rejected {
            let file = self.locator.input.file_number;
            let RecordPlace { start, end, .. } = record.place.unwrap_or_default();
            let bytes = InputPosition { file, byte: start }..InputPosition { file, byte: end };
            self.audit(AuditEvent::Rejected(rejection.code, bytes));
            record.text = None;
            record.source = None;
            self.report.add_rejected();
        } else {
            self.report.add_records(1);
        }
        let context = mem::take(&mut record.context);
        self.ready
            .push_back(ReadyRecords { content: ReadyContent::Held(Box::new(record)), context });
    }

    fn close_input(&mut self, facts: InputFacts, batch: &InputBatch) {
        self.deliver_last_record(batch);
        let input = self.locator.input.clone();
        if batch.plan.is_stopped() {
            self.report.set_incomplete();
            self.add_error_of_interchange();
        } else if self.report.is_input_empty()
            && let Some(empty_record) = input.rules.empty_record(input.format)
        {
            let mut text = Spool::new(&self.space);
            text.push(empty_record.as_bytes());
            self.deliver(HeldRecord { text: Some(text), ..HeldRecord::default() });
        }
        self.report.close_input(facts, &input, self.locator.bytes_read());
    }

    /// Delivers the group or the record that is still open at the input's end.
    fn deliver_last_record(&mut self, batch: &InputBatch) {
        let open = mem::take(&mut self.open_record);
        let has_open_record = open.place.is_some();
        let mut last = if has_open_record { Some(open) } else { None };
        if let Some(mut gatherer) = self.gatherer.take() {
            for field in gatherer.unseen_fields() {
                let message = format!("no record has the field `{field}`");
                let fault = Fault::new(Code::FieldUnseen, batch.consumed, message);
                self.take_fault(fault, EventPosition::BetweenRecords, batch);
            }
            last = gatherer.finish_group().or(last);
        }
        let Some(mut record) = last else { return };
        // If the input is cut off, what was not read might have belonged to the record.
        if has_open_record || batch.plan.is_stopped() {
            record.rejected.get_or_insert_with(|| self.latest_error.clone());
        }
        self.deliver(record);
    }
}

/// A fault past the first ones of its code has no message. Its code's help stands in for that.
fn rejection_for(fault: &Fault) -> Rejection {
    match &fault.description {
        Some(description) => Rejection::new(fault.code, &*description.detail.message),
        None => Rejection::new(fault.code, fault.code.help()),
    }
}
