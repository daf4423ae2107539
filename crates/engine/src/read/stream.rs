//! The records of all inputs, in order and before any mapping.
//!
//! The public `Reader` and the mapping stage both stand on this stream.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use recordmill_core::column::RecordShape;
use recordmill_core::projection::Projections;
use recordmill_core::{FaultScope, Format};
use recordmill_parsers::{ReadOptions, ReadRules};
use recordmill_store::SwapSpace;

use super::assembler::{Assembler, ReadyContent, ReadyRecords};
use super::audit::{Audit, AuditEvent};
use super::batch::InputBatch;
use super::bookmark::Resumption;
use super::divider::MessageDivider;
use super::entry::{RecordEntry, RecordPlace, Rejection};
use super::opened_input::OpenedInput;
use super::pipeline::{ReadDepth, ReadEffort, ReadPipeline};
use super::record_shape::shape_of_header;
use super::row_stage::RowStage;
use super::schema_rules::SchemaRules;
use super::table_rows::Message;
use super::trial::{EncodedRecords, EncoderSource};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::input::Input;
use crate::profile::Profile;
use crate::profile_text::{self, ProfileText};
use crate::record::RecordText;
use crate::report::Report;

/// Reads inputs on worker threads, and lends out one record at a time.
pub struct RecordStream {
    pipeline: ReadPipeline,
    row_stage: Option<RowStage>,
    encoded_records: u64,
    assembler: Assembler,
    space: Arc<SwapSpace>,
    /// For the error that shows which line of the profile does not fit an input.
    profile_text: Option<Arc<ProfileText>>,
    /// The batch that the assembler took last.
    batch: Option<Box<InputBatch>>,
    /// What the latest record was lent from.
    current: Option<ReadyRecords>,
    divider: MessageDivider,
    delivered: u64,
    input_count: usize,
    stop: Option<Arc<AtomicBool>>,
    progress_listener: Option<Box<dyn FnMut(u64) + Send>>,
}

impl RecordStream {
    /// `rules` and `space` are those made from `profile`. No input is opened yet.
    pub(crate) fn new(
        inputs: Vec<Input>,
        profile: &Profile,
        rules: &Arc<ReadRules>,
        space: &Arc<SwapSpace>,
    ) -> Self {
        Self {
            input_count: inputs.len(),
            stop: profile.options.stop.clone(),
            pipeline: ReadPipeline::new(
                inputs,
                rules,
                profile.parser.clone(),
                space,
                ReadDepth::Records,
            ),
            row_stage: None,
            encoded_records: 0,
            assembler: Assembler::new(rules, space.clone()),
            space: space.clone(),
            profile_text: profile.text.clone(),
            batch: None,
            current: None,
            divider: MessageDivider::new(space),
            delivered: 0,
            progress_listener: None,
        }
    }

    /// A stream of one input, with rules and a swap space of its own.
    pub(crate) fn of_one(input: Input, profile: &Profile) -> Result<Self, Error> {
        let rules = Arc::new(profile.rules()?);
        Ok(Self::new(vec![input], profile, &rules, &profile.swap_space()))
    }

    /// A stream of one input, in which the values round `bytes` have the marks of their places.
    /// `rules` are those made from `profile`. It checks no business rules, which could not read marks.
    pub fn with_marks(
        input: Input,
        profile: &Profile,
        rules: &ReadRules,
        bytes: Range<u64>,
    ) -> Self {
        let options = ReadOptions { marked_bytes: Some(bytes), ..rules.options.clone() };
        Self::new(
            vec![input],
            profile,
            &Arc::new(rules.with_options(options)),
            &profile.swap_space(),
        )
    }

    /// Makes the one input, a plain file, begin in its middle. Call it before the first record.
    pub fn resume(&mut self, resumption: Resumption) {
        self.pipeline.resume(resumption);
    }

    /// Reads only the files with these [numbers](OpenedInput::file_number). Call it before the first record.
    pub fn select_files(&mut self, files: BTreeSet<u64>) {
        self.pipeline.select_files(files);
    }

    /// Checks each message against the rules of its schema.
    pub(crate) fn check_rules(&mut self, rules: Option<Arc<SchemaRules>>) {
        self.divider.rules = rules;
    }

    /// Lets the records that are still to be read lack what a mapping does not read.
    pub(crate) fn project(&mut self, projections: Arc<Projections>) {
        self.pipeline.project(projections);
    }

    /// Has the ordinary records of further inputs encoded ahead, for [`Self::take_encoded`]. Only the
    /// first call counts.
    pub(crate) fn encode_records_with(&mut self, encoders: Arc<dyn EncoderSource>) {
        self.pipeline.encode_with(encoders);
    }

    /// Does the same for a profile whose records are the rows of tables.
    pub(crate) fn encode_rows_with(&mut self, encoders: Arc<dyn EncoderSource>, threads: usize) {
        self.row_stage.get_or_insert_with(|| RowStage::new(encoders, threads));
    }

    /// Calls `listener` with each EDI header, trailer and fault.
    pub fn on_audit_event(&mut self, listener: impl FnMut(AuditEvent<'_>) + Send + 'static) {
        self.assembler.audit = Some(Audit::new(listener));
    }

    pub(crate) fn on_diagnostic(&mut self, listener: impl FnMut(&Diagnostic) + Send + 'static) {
        self.assembler.report.listener = Some(Box::new(listener));
    }

    pub(crate) fn on_progress(&mut self, listener: impl FnMut(u64) + Send + 'static) {
        self.progress_listener = Some(Box::new(listener));
    }

    /// The number of errors so far that belong to an input and to no record.
    pub fn input_errors(&self) -> u64 {
        self.assembler.context.input_errors
    }

    /// With `records.split`, how many of those stand in this interchange of this input.
    pub fn errors_in_interchange(&self, input: u64, interchange: u64) -> u64 {
        self.assembler.errors_by_interchange.get(&(input, interchange)).copied().unwrap_or(0)
    }

    /// Returns those errors since the last call. They are kept only from the first call on.
    pub fn take_input_errors(&mut self) -> Vec<(RecordPlace, Rejection)> {
        self.assembler.kept_input_errors.replace(Vec::new()).unwrap_or_default()
    }

    /// Whether the next record may have to wait for whoever writes the input.
    pub fn may_wait(&self) -> bool {
        self.pipeline.may_block() && self.assembler.ready.is_empty() && !self.is_in_run()
    }

    /// The input of the latest record, if no other input is read before or after it.
    pub(crate) fn only_input(&self) -> Option<&Arc<OpenedInput>> {
        let input = &self.assembler.locator.input;
        let is_one_document = input.is_plain || input.format == Some(Format::Database);
        if self.input_count == 1 && is_one_document { Some(input) } else { None }
    }

    /// What the first input's header says of its rows. It is known once that input has been read.
    pub(crate) fn shape_of_header(&self) -> Option<RecordShape> {
        let report = self.report();
        let first = report.inputs.first()?;
        shape_of_header(&self.assembler.locator.input.rules, first.format?, &first.columns)
    }

    /// The number of sound records so far.
    pub(crate) fn delivered(&self) -> u64 {
        self.delivered
    }

    pub fn report(&self) -> Report {
        Report {
            records: self.delivered,
            swapped_bytes: self.space.swapped(),
            ..self.assembler.report.build()
        }
    }

    /// Call it after the last record.
    pub fn effort(&self) -> ReadEffort {
        ReadEffort { encoded_records: self.encoded_records, ..self.pipeline.effort() }
    }

    /// Reports a fault that a later stage has found in a record. `input` is that input's number.
    pub(crate) fn add_late_fault(
        &mut self,
        fault: &Rejection,
        file: &str,
        input: u64,
        place: RecordPlace,
    ) {
        self.assembler.report.add_late_fault(fault, file, input, place);
        if fault.code.scope() == FaultScope::Unreadable {
            self.delivered -= 1;
            self.assembler.report.reject_late(input);
        }
    }

    /// The next record, sound or rejected.
    pub fn next_entry(&mut self) -> Result<Option<RecordEntry<'_>>, Error> {
        self.advance()?;
        Ok(self.take_entry())
    }

    /// Takes up to `max_count` records that follow the latest in its batch, and so are sound and
    /// share its context. It returns their lines of JSON, which have at most `max_len` bytes.
    /// `take` gets each one's place, and where it stands in those lines.
    #[inline]
    pub(crate) fn take_run(
        &mut self,
        max_count: usize,
        max_len: usize,
        mut take: impl FnMut(RecordPlace, Range<usize>),
    ) -> &[u8] {
        let (Some(ReadyRecords { content: ReadyContent::Run(run), .. }), Some(batch)) =
            (&mut self.current, &self.batch)
        else {
            return b"";
        };
        let first = run.indexes.start;
        let text_start = batch.tape.text_start(first);
        let mut len = 0;
        while run.indexes.start - first < max_count
            && run.indexes.start < run.indexes.end
            && let end = batch.tape.record_ends[run.indexes.start].text_end - text_start
            && end <= max_len
            && let Some((_, place)) = run.next(batch, &mut self.assembler.locator)
        {
            take(place, len..end - 1);
            len = end;
        }
        self.delivered += (run.indexes.start - first) as u64;
        batch.lines(first..run.indexes.start)
    }

    /// Waits for the next record, and says whether [`Self::take_encoded`] has it.
    pub(crate) fn wait_for_encoded(&mut self) -> Result<bool, Error> {
        if self.is_in_run() {
            return Ok(false);
        }
        self.current = None;
        loop {
            let Some(next) = self.assembler.ready.front() else {
                if self.take_next_batch(|| Ok(()))? {
                    continue;
                }
                return Ok(false);
            };
            let (ReadyContent::Run(run), Some(batch)) = (&next.content, &self.batch) else {
                return Ok(false);
            };
            if !run.indexes.is_empty() {
                let encoded = &batch.encoded.indexes;
                let is_next = !encoded.is_empty() && encoded.start == run.indexes.start;
                // A trial knows no envelope.
                return Ok(is_next && next.context.envelope.is_none());
            }
            self.assembler.ready.pop_front();
        }
    }

    /// Passes the records that [`Self::wait_for_encoded`] has found, and lends out what they became.
    pub(crate) fn take_encoded(&mut self) -> Option<&mut EncodedRecords> {
        let encoded = &mut self.batch.as_mut()?.encoded;
        let Assembler { ready, report, locator, .. } = &mut self.assembler;
        // Each interchange begins a run of its own.
        while let Some(ReadyRecords { content: ReadyContent::Run(run), .. }) = ready.front_mut() {
            if run.indexes.end > encoded.indexes.end {
                run.indexes.start = run.indexes.start.max(encoded.indexes.end);
                break;
            }
            ready.pop_front();
        }
        report.replace_records(locator.input.number, encoded.indexes.len() as u64, encoded.count);
        report.left_out.merge(&encoded.left_out);
        self.delivered += encoded.count;
        self.encoded_records += encoded.count;
        Some(encoded)
    }

    /// Passes over the sound records that follow the latest in its batch.
    pub(crate) fn skip_run(&mut self) {
        if let Some(ReadyRecords { content: ReadyContent::Run(run), .. }) = &mut self.current {
            self.delivered += run.indexes.len() as u64;
            run.indexes.start = run.indexes.end;
        }
    }

    /// The next record that is not rejected.
    pub(crate) fn next_sound_entry(&mut self) -> Result<Option<RecordEntry<'_>>, Error> {
        self.advance()?;
        while self.is_at_rejected() {
            self.advance()?;
        }
        Ok(self.take_entry())
    }

    /// Writes the remaining sound records as JSON Lines. A run of records takes one write.
    pub fn write_lines(&mut self, out: &mut impl Write) -> Result<(), Error> {
        // A run that has been begun goes on. A held record that was lent is done with.
        if let Some(ReadyRecords {
            content: run @ (ReadyContent::Run(_) | ReadyContent::Loops(..)),
            ..
        }) = self.current.take()
        {
            self.write_content(run, out)?;
        }
        let may_block = self.pipeline.may_block();
        loop {
            let flush = || if may_block { out.flush().map_err(Error::output) } else { Ok(()) };
            let Some(ready) = self.next_ready(flush)? else { return Ok(()) };
            self.write_content(ready.content, out)?;
        }
    }

    fn write_content(&mut self, content: ReadyContent, out: &mut impl Write) -> Result<(), Error> {
        match content {
            ReadyContent::Run(run) => {
                let Some(batch) = &self.batch else { return Ok(()) };
                self.delivered += run.indexes.len() as u64;
                out.write_all(batch.lines(run.indexes)).map_err(Error::output)?;
            }
            ReadyContent::Held(held) => {
                let Some(text) = &held.text else { return Ok(()) };
                RecordText::of(text).write_to(out)?;
                out.write_all(b"\n").map_err(Error::output)?;
                self.delivered += 1;
            }
            ReadyContent::Loops(mut loops, _) => {
                while loops.count > 0 {
                    loops.advance().map_err(|cause| Error::swap(cause, &self.space))?;
                    let Ok(text) = loops.latest() else { continue };
                    text.write_to(out)?;
                    out.write_all(b"\n").map_err(Error::output)?;
                    self.delivered += 1;
                }
            }
        }
        Ok(())
    }

    fn current_content(&self) -> Option<&ReadyContent> {
        self.current.as_ref().map(|ready| &ready.content)
    }

    fn is_in_run(&self) -> bool {
        match self.current_content() {
            Some(ReadyContent::Run(run)) => !run.indexes.is_empty(),
            Some(ReadyContent::Loops(loops, _)) => loops.count > 0,
            Some(ReadyContent::Held(_)) | None => false,
        }
    }

    fn is_at_rejected(&self) -> bool {
        match self.current_content() {
            Some(ReadyContent::Held(held)) => held.text.is_none(),
            Some(ReadyContent::Loops(loops, _)) => loops.latest().is_err(),
            Some(ReadyContent::Run(_)) | None => false,
        }
    }

    /// Makes `current` hold the next record, or nothing at the end.
    fn advance(&mut self) -> Result<(), Error> {
        if !self.is_in_run() {
            // The last record gives its memory back before the next is read.
            self.current = None;
            self.current = self.next_ready(|| Ok(()))?;
        }
        if let Some(ReadyRecords { content: ReadyContent::Loops(loops, place), context }) =
            &mut self.current
        {
            loops.advance().map_err(|cause| Error::swap(cause, &self.space))?;
            place.part = loops.part;
            // Only the first loop gets the bookmark, since reading can resume only at a message's start.
            if loops.taken > 1 {
                context.bookmark = None;
            }
        }
        Ok(())
    }

    /// Lends the record that [`Self::advance`] has moved to.
    fn take_entry(&mut self) -> Option<RecordEntry<'_>> {
        let ReadyRecords { content, context } = self.current.as_mut()?;
        let batch = self.batch.as_ref()?;
        let locator = &mut self.assembler.locator;
        let (text, source, place);
        match content {
            ReadyContent::Run(run) => {
                let index;
                (index, place) = run.next(batch, locator)?;
                text = Ok(RecordText::Slice(batch.record(index)));
                source = RecordText::Slice(&batch.buffer[batch.source_span(index)]);
            }
            ReadyContent::Held(held) => {
                place = held.place.unwrap_or_default();
                text = match &held.rejected {
                    Some(rejection) => Err(rejection),
                    None => Ok(RecordText::of(held.text.as_ref()?)),
                };
                source = held.source.as_ref().map_or(RecordText::Slice(b""), RecordText::of);
            }
            ReadyContent::Loops(loops, loop_place) => {
                place = *loop_place;
                text = loops.latest();
                source = RecordText::Slice(b"");
            }
        }
        if text.is_ok() {
            self.delivered += 1;
        }
        Some(RecordEntry {
            text,
            source,
            charset: batch.charset,
            place,
            context,
            input: &locator.input,
        })
    }

    /// Returns the next ready records. `before_waiting` is called before each further batch.
    fn next_ready(
        &mut self,
        mut before_waiting: impl FnMut() -> Result<(), Error>,
    ) -> Result<Option<ReadyRecords>, Error> {
        loop {
            if let Some(ready) =
                self.pop_ready().map_err(|cause| Error::swap(cause, &self.space))?
            {
                return Ok(Some(ready));
            }
            if !self.take_next_batch(&mut before_waiting)? {
                return Ok(None);
            }
        }
    }

    /// Gives the next batch to the assembler. Returns `false` if there is none.
    fn take_next_batch(
        &mut self,
        before_waiting: impl FnOnce() -> Result<(), Error>,
    ) -> Result<bool, Error> {
        if self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            return Err(Error::output(io::ErrorKind::BrokenPipe.into()));
        }
        before_waiting()?;
        let used = self.batch.take();
        self.batch = match &mut self.row_stage {
            Some(stage) => stage.next(&mut self.pipeline, used),
            None => self.pipeline.next(used),
        };
        let Some(batch) = &mut self.batch else { return Ok(false) };
        if let Some(mut invalid) = batch.invalid_settings.take() {
            self.assembler.report.set_incomplete();
            // If no line of the profile is to blame, the error names the input.
            if invalid.span.is_none()
                && let Some(opened) = &batch.opened
            {
                invalid.message = format!("{}: {}", opened.name, invalid.message);
            }
            return Err(profile_text::explain(invalid, self.profile_text.as_deref()));
        }
        self.assembler.take_batch(batch);
        if let Some(listener) = &mut self.progress_listener {
            listener(batch.progress);
        }
        Ok(true)
    }

    /// Returns records of the current batch, if any are left. It fails only if swapping has.
    fn pop_ready(&mut self) -> io::Result<Option<ReadyRecords>> {
        self.space.check()?;
        if let Some(ready) = self.divide_next_message()? {
            return Ok(Some(ready));
        }
        let Some(ready) = self.assembler.ready.pop_front() else { return Ok(None) };
        if let ReadyContent::Held(held) = &ready.content {
            for spool in held.text.iter().chain(&held.source) {
                spool.verify()?;
            }
        }
        Ok(Some(ready))
    }

    /// Where messages are checked by rules, or cut into loops or rows, does that for the next ready
    /// one that gives any record. It stops at a message that is rejected.
    fn divide_next_message(&mut self) -> io::Result<Option<ReadyRecords>> {
        let Assembler { ready, locator, report, .. } = &mut self.assembler;
        let input = locator.input.clone();
        let Some(batch) = self.batch.as_ref().filter(|_| self.divider.applies_to(&input)) else {
            return Ok(None);
        };
        loop {
            let Some(ReadyRecords { content, context }) = ready.front_mut() else {
                return Ok(None);
            };
            let (text, place) = match content {
                ReadyContent::Run(run) => {
                    let Some((index, place)) = run.next(batch, locator) else {
                        ready.pop_front();
                        continue;
                    };
                    (RecordText::Slice(batch.record(index)), place)
                }
                ReadyContent::Held(held) => {
                    let Some(text) = &held.text else { return Ok(None) };
                    text.verify()?;
                    (RecordText::of(text), held.place.unwrap_or_default())
                }
                ReadyContent::Loops(..) => return Ok(None),
            };
            let mut context = context.clone();
            let message = Message { text, place, input: &input };
            let projection = &batch.tape.projections.segments;
            let content = self.divider.divide(&message, &mut context, projection, report)?;
            ready.pop_front_if(|ready| matches!(ready.content, ReadyContent::Held(_)));
            if let Some(content) = content {
                return Ok(Some(ReadyRecords { content, context }));
            }
        }
    }
}
