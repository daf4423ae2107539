//! The way from inputs to records.

use crate::read::{HeldRecord, Loops};
use crate::transform as compiled;
use crate::transform::CompiledProfile;
use recordmill_core::JsonCursor;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_store::SwapSpace;

use crate::read::{
    Assembler, Content, InputBatch, OpenedInput, Pipeline, Ready, RecordContext, RecordPlace,
    Rejection,
};
use crate::record::RecordText;
use crate::{Diagnostic, Error, Input, Profile, Record, Report};

/// A record as the engine knows it.
pub struct RecordEntry<'a> {
    pub text: Result<RecordText<'a>, &'a Rejection>,
    /// The input's text of it, if the settings keep that: UTF-8 made from `charset`, or else as it is.
    pub source: RecordText<'a>,
    pub charset: Option<Charset>,
    pub place: RecordPlace,
    pub context: &'a RecordContext,
    pub input: &'a Arc<OpenedInput>,
}

/// Reads inputs one after the other, on worker threads, and gives their records in order.
pub struct Reader {
    compiled: Arc<CompiledProfile>,
    pipeline: Pipeline,
    assembler: Assembler,
    space: Arc<SwapSpace>,
    batch: Option<Box<InputBatch>>,
    /// What the last record was lent from.
    current: Option<Ready>,
    delivered: u64,
    /// The message whose loops are being given out, with the place of the latest.
    loops: Option<(Loops, RecordPlace, RecordContext)>,
    on_progress: Option<Box<dyn FnMut(u64) + Send>>,
}

impl Reader {
    /// Checks the profile. No input is opened before the first record is asked for.
    pub fn new(inputs: impl IntoIterator<Item = Input>, profile: &Profile) -> Result<Self, Error> {
        Ok(Self::from_compiled(
            inputs.into_iter().collect(),
            &Arc::new(CompiledProfile::for_conversion(profile)?),
        ))
    }

    #[doc(hidden)]
    pub fn from_compiled(inputs: Vec<Input>, compiled: &Arc<CompiledProfile>) -> Self {
        Self {
            pipeline: Pipeline::new(
                inputs,
                &compiled.rules,
                compiled.profile.parser.clone(),
                &compiled.space,
            ),
            assembler: Assembler::new(&compiled.rules, compiled.space.clone()),
            space: compiled.space.clone(),
            compiled: compiled.clone(),
            batch: None,
            current: None,
            delivered: 0,
            loops: None,
            on_progress: None,
        }
    }

    /// The records below any mapping, with all that is known of them.
    #[doc(hidden)]
    pub fn stream(&mut self) -> &mut Self {
        self
    }

    /// Makes the one input, a plain file, begin in its middle.
    #[doc(hidden)]
    pub fn resume(&mut self, resumption: crate::read::Resumption) {
        self.pipeline.resume(resumption);
    }

    /// The errors so far that are the input's and no record's.
    #[doc(hidden)]
    pub fn input_errors(&self) -> u64 {
        self.assembler.context.input_errors
    }

    /// Whether the next record may have to wait for whoever writes the input.
    #[doc(hidden)]
    pub fn may_wait(&self) -> bool {
        self.pipeline.may_block()
            && self.assembler.ready.is_empty()
            && !self.is_in_run()
            && self.loops.is_none()
    }

    #[doc(hidden)]
    pub fn note_later(&mut self, reason: &Rejection, file: &str, input: u64, place: RecordPlace) {
        self.delivered -= u64::from(reason.code.scope() == recordmill_core::FaultScope::Unreadable);
        self.assembler.report_builder.note_later(reason, file, input, place);
    }

    fn is_in_run(&self) -> bool {
        matches!(&self.current, Some(Ready { content: Content::Run(rest, _), .. }) if !rest.is_empty())
    }

    /// A reader of one file, with everything detected.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::new([Input::file(path)], &Profile::new())
    }

    /// Calls `listener` for each diagnostic that the report keeps, as soon as it is found.
    pub fn on_diagnostic(&mut self, listener: impl FnMut(&Diagnostic) + Send + 'static) {
        self.assembler.report_builder.listener = Some(Box::new(listener));
    }

    /// Calls `listener` now and then with the number of bytes read, before any decompression.
    pub fn on_progress(&mut self, listener: impl FnMut(u64) + Send + 'static) {
        self.on_progress = Some(Box::new(listener));
    }

    /// The next sound record, before any mapping. Rejected ones are passed over, and stand in the report.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        while self.advance()? && self.is_at_rejected() {}
        Ok(self.entry().and_then(|entry| {
            Some(Record {
                text: entry.text.ok()?,
                file: entry.input.name.as_str().into(),
                byte: entry.place.start,
                envelope: entry.context.envelope.as_deref().map(Into::into),
            })
        }))
    }

    /// The next record, sound or rejected, with all that is known of it.
    #[doc(hidden)]
    pub fn next_entry(&mut self) -> Result<Option<RecordEntry<'_>>, Error> {
        self.advance()?;
        Ok(self.entry())
    }

    /// Moves on to the next record, if there is one.
    fn advance(&mut self) -> Result<bool, Error> {
        if !self.is_in_run() {
            self.current = None;
            self.current = self.next_ready(|| Ok(()))?;
        }
        Ok(self.current.is_some())
    }

    fn is_at_rejected(&self) -> bool {
        matches!(&self.current, Some(Ready { content: Content::Held(held), .. }) if held.text.is_none())
    }

    fn entry(&mut self) -> Option<RecordEntry<'_>> {
        let (Ready { content, context }, batch) = (self.current.as_mut()?, self.batch.as_ref()?);
        let locator = &mut self.assembler.locator;
        let (text, source, place) = match content {
            Content::Run(records, number) => {
                let (index, number) = (records.next()?, std::mem::replace(number, *number + 1));
                let (start, end) =
                    (batch.tape.marks[index].start as usize, batch.tape.marks[index].end as usize);
                let place = locator.place(batch, index, number);
                (
                    Ok(RecordText::Slice(batch.record(index))),
                    RecordText::Slice(&batch.buffer[start..end]),
                    place,
                )
            }
            Content::Held(held) => {
                let text = held.rejected.as_ref().map(Err).or(held
                    .text
                    .as_ref()
                    .map(RecordText::of)
                    .map(Ok))?;
                (
                    text,
                    held.source.as_ref().map_or(RecordText::Slice(b""), RecordText::of),
                    held.place.unwrap_or_default(),
                )
            }
        };
        self.delivered += u64::from(text.is_ok());
        Some(RecordEntry {
            text,
            source,
            charset: batch.charset,
            place,
            context,
            input: &locator.input,
        })
    }

    /// Maps all remaining records as the profile says, and writes them in [its form](Profile::to).
    /// This is much faster than taking them one by one.
    pub fn write_to(&mut self, out: impl Write) -> Result<(), Error> {
        let (mut out, compiled) = (BufWriter::with_capacity(1 << 16, out), self.compiled.clone());
        if compiled.changes_nothing() {
            self.write_lines(&mut out)
        } else {
            compiled::convert(self, &compiled, &mut out)
        }?;
        out.flush().map_err(Error::output)
    }

    /// Writes the records as the engine has them, which is as JSON Lines.
    #[doc(hidden)]
    pub fn write_lines(&mut self, out: &mut impl Write) -> Result<(), Error> {
        let streaming = self.pipeline.may_block();
        // A run that `next_record` has begun goes on; a held record that it lent is done with.
        let mut begun =
            self.current.take().filter(|ready| matches!(ready.content, Content::Run(..)));
        loop {
            let flush = || if streaming { out.flush().map_err(Error::output) } else { Ok(()) };
            let ready = if begun.is_some() { begun.take() } else { self.next_ready(flush)? };
            let (Some(ready), Some(batch)) = (ready, &self.batch) else { return Ok(()) };
            match ready.content {
                Content::Run(records, _) => {
                    self.delivered += records.len() as u64;
                    out.write_all(batch.lines(records)).map_err(Error::output)?;
                }
                Content::Held(held) => {
                    if let Some(text) = held.text {
                        RecordText::of(&text).write_to(out)?;
                        out.write_all(b"\n").map_err(Error::output)?;
                        self.delivered += 1;
                    }
                }
            }
        }
    }

    /// What has been read so far. It is complete once the last record has been taken.
    pub fn report(&self) -> Report {
        Report {
            records: self.delivered,
            swapped_bytes: self.space.swapped(),
            ..self.assembler.report_builder.report()
        }
    }

    /// Where loops are records, this takes the sound messages that are ready.
    fn next_loop(&mut self) -> std::io::Result<Option<Ready>> {
        let (Assembler { ready, locator, report_builder, .. }, Some(batch)) =
            (&mut self.assembler, &self.batch)
        else {
            return Ok(None);
        };
        let input = locator.input.clone();
        let Some(each) = &input.each_loop else { return Ok(None) };
        loop {
            if let Some((loops, place, context)) = &mut self.loops {
                if let Some(text) = loops.next()? {
                    place.part += 1;
                    // Reading can go on only at a message's start.
                    let context =
                        RecordContext { bookmark: context.bookmark.take(), ..context.clone() };
                    return Ok(Some(Ready {
                        content: Content::Held(Box::new(HeldRecord {
                            text: Some(text),
                            place: Some(*place),
                            ..HeldRecord::default()
                        })),
                        context,
                    }));
                }
                report_builder.note_loops(place.part, input.number);
                self.loops = None;
            }
            let Some(Ready { content, context }) = ready.front_mut() else { return Ok(None) };
            let (pull, place) = match content {
                Content::Run(records, number) => match records.next() {
                    Some(index) => (
                        JsonCursor::new(batch.record(index)),
                        locator.place(batch, index, std::mem::replace(number, *number + 1)),
                    ),
                    None => {
                        ready.pop_front();
                        continue;
                    }
                },
                Content::Held(held) => match &held.text {
                    Some(text) => {
                        text.verify()?;
                        (JsonCursor::streaming(text.pieces()), held.place.unwrap_or_default())
                    }
                    None => return Ok(None),
                },
            };
            self.loops = Some((
                Loops::cut(pull, each, &self.space, &mut report_builder.left_out)?,
                place,
                context.clone(),
            ));
            ready.pop_front_if(|ready| matches!(ready.content, Content::Held(_)));
        }
    }

    /// The errors of the input since the last call. They are kept from the first call on.
    #[doc(hidden)]
    pub fn take_input_errors(&mut self) -> Vec<(RecordPlace, Rejection)> {
        self.assembler.flaws.replace(Vec::new()).unwrap_or_default()
    }

    /// Calls `auditor` with each header, trailer and fault.
    #[doc(hidden)]
    pub fn on_audit_event(
        &mut self,
        auditor: impl FnMut(crate::read::AuditEvent<'_>) + Send + 'static,
    ) {
        self.assembler.auditor = Some(Box::new(auditor));
    }

    /// `before_waiting` is called before each further batch.
    fn next_ready(
        &mut self,
        mut before_waiting: impl FnMut() -> Result<(), Error>,
    ) -> Result<Option<Ready>, Error> {
        loop {
            self.space.check().map_err(|cause| Error::swap(cause, &self.space))?;
            if let Some(ready) =
                self.next_loop().map_err(|cause| Error::swap(cause, &self.space))?
            {
                return Ok(Some(ready));
            }
            if let Some(ready) = self.assembler.ready.pop_front() {
                if let Content::Held(held) = &ready.content {
                    let mut spools = held.text.iter().chain(&held.source);
                    spools
                        .try_for_each(|spool| spool.verify())
                        .map_err(|cause| Error::swap(cause, &self.space))?;
                }
                return Ok(Some(ready));
            }
            before_waiting()?;
            self.batch = self.pipeline.next(self.batch.take());
            let Some(batch) = &mut self.batch else { return Ok(None) };
            if let Some(mut invalid) = batch.invalid.take() {
                self.assembler.report_builder.note_incomplete();
                if let (Some(opened), None) = (&batch.opened, &invalid.span) {
                    invalid.message = format!("{}: {}", opened.name, invalid.message);
                }
                return Err(self.compiled.profile.explain(invalid));
            }
            self.assembler.take(batch);
            if let Some(listener) = &mut self.on_progress {
                listener(batch.progress);
            }
        }
    }
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader").field("delivered", &self.delivered).finish_non_exhaustive()
    }
}
