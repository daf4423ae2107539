//! The way from inputs to records.

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_store::Space;

use crate::engine::{Assembler, Batch, Content, Context, Opened, Pipeline, Place, Ready, Reason};
use crate::record::Text;
use crate::{Diagnostic, Error, Input, Profile, Record, Report};

/// A form in which records are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// One record a line.
    #[default]
    JsonLines,
    /// One array, with one record a line.
    Json,
}

/// A record as the engine knows it.
pub(crate) struct Entry<'a> {
    pub text: Result<Text<'a>, &'a Reason>,
    /// The input's text of it, if the settings keep that: UTF-8 made from `charset`, or else as it is.
    pub source: Text<'a>,
    pub charset: Option<Charset>,
    pub place: Place,
    pub context: &'a Context,
    pub input: &'a Arc<Opened>,
}

/// Reads inputs one after the other, on worker threads, and gives their records in order.
pub struct Reader {
    profile: Profile,
    pipeline: Pipeline,
    assembler: Assembler,
    space: Arc<Space>,
    batch: Option<Box<Batch>>,
    /// What the last record was lent from.
    current: Option<Ready>,
    delivered: u64,
    on_progress: Option<Box<dyn FnMut(u64) + Send>>,
}

impl Reader {
    /// Checks the profile. No input is opened before the first record is asked for.
    pub fn new(inputs: impl IntoIterator<Item = Input>, profile: &Profile) -> Result<Self, Error> {
        let rules = Arc::new(profile.rules()?);
        let space = profile.space();
        Ok(Self {
            profile: profile.clone(),
            pipeline: Pipeline::new(
                inputs.into_iter().collect(),
                &rules,
                profile.parser.clone(),
                &space,
            ),
            assembler: Assembler::new(&rules, space.clone()),
            space,
            batch: None,
            current: None,
            delivered: 0,
            on_progress: None,
        })
    }

    /// A reader of one file, with everything detected.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::new([Input::file(path)], &Profile::new())
    }

    /// Calls `listener` for each diagnostic that the report keeps, as soon as it is found.
    pub fn on_diagnostic(&mut self, listener: impl FnMut(&Diagnostic) + Send + 'static) {
        self.assembler.ledger.listener = Some(Box::new(listener));
    }

    /// Calls `listener` now and then with the number of bytes read, before any decompression.
    pub fn on_progress(&mut self, listener: impl FnMut(u64) + Send + 'static) {
        self.on_progress = Some(Box::new(listener));
    }

    /// The next sound record. Rejected ones are passed over, and stand in the report.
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
    pub(crate) fn next_entry(&mut self) -> Result<Option<Entry<'_>>, Error> {
        self.advance()?;
        Ok(self.entry())
    }

    /// Moves on to the next record, if there is one.
    fn advance(&mut self) -> Result<bool, Error> {
        if !matches!(&self.current, Some(Ready { content: Content::Run(rest, _), .. }) if !rest.is_empty())
        {
            self.current = None;
            self.current = self.next_ready(|| Ok(()))?;
        }
        Ok(self.current.is_some())
    }

    fn is_at_rejected(&self) -> bool {
        matches!(&self.current, Some(Ready { content: Content::Held(held), .. }) if held.text.is_none())
    }

    fn entry(&mut self) -> Option<Entry<'_>> {
        let (Ready { content, context }, batch) = (self.current.as_mut()?, self.batch.as_ref()?);
        let locator = &mut self.assembler.locator;
        let (text, source, place) = match content {
            Content::Run(records, number) => {
                let (index, number) = (records.next()?, std::mem::replace(number, *number + 1));
                let (start, end) =
                    (batch.tape.marks[index].start as usize, batch.tape.marks[index].end as usize);
                let line = locator.line(batch, start);
                let place = Place {
                    start: locator.byte(batch, start),
                    end: locator.byte(batch, end),
                    line,
                    number,
                };
                (
                    Ok(Text::Slice(batch.record(index))),
                    Text::Slice(&batch.buffer[start..end]),
                    place,
                )
            }
            Content::Held(held) => {
                let text =
                    held.rejected.as_ref().map(Err).or(held.text.as_ref().map(Text::of).map(Ok))?;
                (
                    text,
                    held.source.as_ref().map_or(Text::Slice(b""), Text::of),
                    held.place.unwrap_or_default(),
                )
            }
        };
        self.delivered += u64::from(text.is_ok());
        Some(Entry { text, source, charset: batch.charset, place, context, input: &locator.input })
    }

    /// Writes all remaining records. This is much faster than taking them one by one.
    pub fn write_to(&mut self, out: impl Write, output: Output) -> Result<(), Error> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let (mut separator, streaming) = (&b"[\n"[..], self.pipeline.may_block());
        let mut put = |out: &mut BufWriter<_>, text: Text<'_>| {
            if output == Output::Json {
                out.write_all(std::mem::replace(&mut separator, b",\n")).map_err(Error::output)?;
                return text.write_to(out);
            }
            text.write_to(out)?;
            out.write_all(b"\n").map_err(Error::output)
        };
        // A run that `next_record` has begun goes on; a held record that it lent is done with.
        let mut begun =
            self.current.take().filter(|ready| matches!(ready.content, Content::Run(..)));
        loop {
            let flush = || if streaming { out.flush().map_err(Error::output) } else { Ok(()) };
            let ready = if begun.is_some() { begun.take() } else { self.next_ready(flush)? };
            let (Some(ready), Some(batch)) = (ready, &self.batch) else { break };
            let count = match ready.content {
                Content::Run(records, _) if output == Output::JsonLines => {
                    out.write_all(batch.lines(records.clone())).map_err(Error::output)?;
                    records.len()
                }
                Content::Run(records, _) => {
                    records
                        .clone()
                        .try_for_each(|index| put(&mut out, Text::Slice(batch.record(index))))?;
                    records.len()
                }
                Content::Held(held) => {
                    held.text.map_or(Ok(0), |text| put(&mut out, Text::of(&text)).map(|()| 1))?
                }
            };
            self.delivered += count as u64;
        }
        if output == Output::Json {
            out.write_all(if separator == b"[\n" { b"[]\n" } else { b"\n]\n" })
                .map_err(Error::output)?;
        }
        out.flush().map_err(Error::output)
    }

    /// What has been read so far. It is complete once the last record has been taken.
    pub fn report(&self) -> Report {
        Report {
            records: self.delivered,
            swapped_bytes: self.space.swapped(),
            ..self.assembler.ledger.report()
        }
    }

    /// `before_waiting` is called before each further batch.
    fn next_ready(
        &mut self,
        mut before_waiting: impl FnMut() -> Result<(), Error>,
    ) -> Result<Option<Ready>, Error> {
        loop {
            self.space.check().map_err(|cause| Error::swap(cause, &self.space))?;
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
                self.assembler.ledger.note_incomplete();
                if let (Some(opened), None) = (&batch.opened, &invalid.span) {
                    invalid.message = format!("{}: {}", opened.name, invalid.message);
                }
                return Err(self.profile.explain(invalid));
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
