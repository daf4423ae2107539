//! The target that makes documents of records: one for each run, chunk or record.

use std::collections::VecDeque;
use std::io;
use std::iter;
use std::sync::Arc;

use recordmill_engine::read::RecordPlace;
use recordmill_engine::transform::{
    BatchHeader, ChunkDocument, ChunkRange, RecordBatch, RecordMeta,
};
use recordmill_settings::{Form, Per};
use recordmill_store::Spool;
use recordmill_writers::{FrameKind, each_frame, push_frame};

use super::file_name::{FileNameTemplate, ValuesByPath};
use super::sent::SentSource;
use super::sink::{DeliveryLabel, DocumentSink, DocumentSpec, OpenDocument};
use super::target::{ScopeEnd, Target};
use crate::adapters::Outcome;
use crate::error::{JobError, JobResult};
use crate::journal::{PendingEntries, Run};
use crate::run_state::RunKind;

/// How a file output names its documents.
pub struct FileNaming {
    pub template: FileNameTemplate,
    /// How many fields are read from each value, for the file names of all outputs together.
    pub fields_per_value: usize,
}

/// The open chunk, which reaches the sink only once it is whole.
struct OpenChunk {
    /// Holds the records where the output has chunk documents.
    document: ChunkDocument,
    /// Holds the records' frames otherwise.
    frames: Spool,
    first_ordinal: u64,
    /// The fields of the chunk's first value, which name its file.
    name_fields: Option<Vec<String>>,
    /// The file and the place behind each item of the chunk.
    origins: Vec<(Arc<str>, RecordPlace)>,
    records: u64,
    /// Where acknowledgements are awaited: each record, with the number of its frames.
    sent_sources: VecDeque<(SentSource, u64)>,
}

impl OpenChunk {
    fn new(spec: &DocumentSpec, first_ordinal: u64) -> Self {
        let space = spec.context.swap_space();
        Self {
            document: ChunkDocument::new(spec.form, space),
            frames: Spool::new(space),
            first_ordinal,
            name_fields: None,
            origins: Vec::new(),
            records: 0,
            sent_sources: VecDeque::new(),
        }
    }

    fn add(
        &mut self,
        spec: &DocumentSpec,
        batch: &RecordBatch,
        meta: &RecordMeta,
    ) -> io::Result<()> {
        let origin = &batch.origins[meta.origin];
        let values = batch.values(spec.position, meta);
        if !values.is_empty() || meta.is_merged {
            self.records += 1;
        }
        let items = if spec.has_chunk_documents || meta.is_merged { 1 } else { values.len() };
        self.origins.extend(iter::repeat_n((origin.file.clone(), meta.place), items));
        if spec.has_chunk_documents {
            return self.document.add(batch, meta, spec.position);
        }
        let mut frames = 0;
        batch.each_frame(spec.position, values, |kind, frame| {
            push_frame(&mut self.frames, kind, frame);
            frames += 1;
            Ok(())
        })?;
        if frames > 0
            && let Some(source) = SentSource::of(spec, batch, meta)
        {
            self.sent_sources.push_back((source, frames));
        }
        Ok(())
    }

    fn write_to(
        mut self,
        spec: &DocumentSpec,
        range: ChunkRange,
        document: &mut OpenDocument,
    ) -> io::Result<()> {
        let OpenDocument { writer, body, provenance, records } = document;
        for (file, place) in &self.origins {
            provenance.add(file, *place);
        }
        *records += self.records;
        if spec.has_chunk_documents {
            // An empty frame makes the writer begin a value, whose text then goes past it.
            writer.write_frame(FrameKind::VALUE_START, b"", body)?;
            return self.document.finish(range, body);
        }
        each_frame(self.frames.pieces(), |kind, frame| {
            // ISF goes through the writer of JSON Lines, which knows no XML frames.
            let kind = if spec.form == Form::Isf { FrameKind::VALUE_START } else { kind };
            document.writer.write_frame(kind, frame, &mut document.body)?;
            if let Some((source, frames)) = self.sent_sources.front_mut() {
                source.note_sent(spec, document);
                *frames -= 1;
            }
            self.sent_sources.pop_front_if(|(_, frames)| *frames == 0);
            Ok(())
        })
    }
}

pub struct DocumentTarget<S> {
    spec: DocumentSpec,
    /// Only a file output has it.
    naming: Option<FileNaming>,
    sink: S,
    input: String,
    /// The `{index}` of a delivery that is no record or chunk.
    run_index: u64,
    /// The path of the latest delivery's file.
    path: String,
    values_by_path: ValuesByPath,
    is_bucket_batch: bool,
    /// The run's number among the parts of its input, if it has one.
    part: Option<u64>,
    /// Whether the run is that of a whole input, and has delivered nothing so far.
    is_empty_input: bool,
    chunk: Option<OpenChunk>,
    /// It is set while a document is being changed, and stays so if that fails. Such a document
    /// must never be committed.
    has_incomplete_document: bool,
}

impl<S: DocumentSink> DocumentTarget<S> {
    pub fn new(spec: DocumentSpec, naming: Option<FileNaming>, sink: S) -> Self {
        Self {
            spec,
            naming,
            sink,
            input: String::new(),
            run_index: 0,
            path: String::new(),
            values_by_path: ValuesByPath::default(),
            is_bucket_batch: false,
            part: None,
            is_empty_input: true,
            chunk: None,
            has_incomplete_document: false,
        }
    }

    /// The fields for file names that were read from one of the record's values.
    fn name_fields<'a>(&self, batch: &'a RecordBatch, value: usize) -> &'a [String] {
        let width = self.naming.as_ref().map_or(0, |naming| naming.fields_per_value);
        batch.name_fields(self.spec.position, value, width)
    }

    fn update_path(&mut self, index: u64, fields: &[String]) -> JobResult<()> {
        let Some(naming) = &self.naming else { return Ok(()) };
        let index = match self.part {
            // Each part counts its chunks from 1, so the part's number keeps the names apart.
            Some(part) if self.spec.per == Per::Chunk => format!("{part}-{index}"),
            _ => index.to_string(),
        };
        self.path = naming.template.render(&self.input, &index, fields);
        let values = naming.template.own_values(fields);
        if values.is_empty() { Ok(()) } else { self.values_by_path.check(&self.path, values) }
    }

    /// Whether each value needs its path worked out anew.
    #[inline]
    fn has_path_per_value(&self) -> bool {
        self.naming.as_ref().is_some_and(|naming| {
            self.spec.per == Per::Record
                || naming.fields_per_value > 0 && naming.template.has_fields()
        })
    }

    fn add_to_chunk(&mut self, batch: &RecordBatch, meta: &RecordMeta) -> io::Result<()> {
        let values = batch.values(self.spec.position, meta);
        let fields = self.name_fields(batch, values.start);
        let chunk = self.chunk.get_or_insert_with(|| OpenChunk::new(&self.spec, meta.ordinal));
        if chunk.name_fields.is_none() && !values.is_empty() {
            chunk.name_fields = Some(fields.into());
        }
        chunk.add(&self.spec, batch, meta)
    }

    /// Writes each of a record's values to the document that it belongs in.
    fn write_values(&mut self, batch: &RecordBatch, meta: &RecordMeta) -> JobResult<()> {
        let per = self.spec.per;
        let index = if per == Per::Record { meta.index } else { self.run_index };
        let values = batch.values(self.spec.position, meta);
        let sent_source = SentSource::of(&self.spec, batch, meta);
        for (value_number, value) in values.clone().enumerate() {
            if self.has_path_per_value() {
                self.update_path(index, self.name_fields(batch, value))?;
            }
            let label =
                DeliveryLabel { path: &self.path, index, ordinal: meta.ordinal, value_number };
            let document = self.sink.document(&label)?;
            self.is_empty_input = false;
            self.has_incomplete_document = true;
            document.provenance.add(&batch.origins[meta.origin].file, meta.place);
            if value_number == 0 {
                document.records += 1;
            }
            batch.each_frame(self.spec.position, value..value + 1, |kind, frame| {
                document.writer.write_frame(kind, frame, &mut document.body)?;
                if let Some(source) = &sent_source {
                    source.note_sent(&self.spec, document);
                }
                Ok(())
            })?;

            // A request or a command takes one value. A file takes all the record's values that
            // have its name.
            let is_last_value = value + 1 == values.end;
            if per == Per::Record && (self.naming.is_none() || is_last_value) {
                self.sink.end_delivery()?;
            }
        }
        self.has_incomplete_document = false;
        Ok(())
    }

    /// The fast path, for a run that makes one document.
    fn write_to_one_document(
        &mut self,
        batch: &RecordBatch,
        records: &[RecordMeta],
    ) -> JobResult<()> {
        let position = self.spec.position;
        let Some(first) = records.iter().find(|meta| !batch.values(position, meta).is_empty())
        else {
            return Ok(());
        };
        let index = self.run_index;
        let label =
            DeliveryLabel { path: &self.path, index, ordinal: first.ordinal, value_number: 0 };
        let OpenDocument { writer, body, provenance, records: count } =
            self.sink.document(&label)?;
        self.is_empty_input = false;
        self.has_incomplete_document = true;

        // The records follow each other and none is rejected, so their values do too.
        let mut all_values = batch.values(position, first);
        let file = &batch.origins[first.origin].file;
        for meta in records {
            let values = batch.values(position, meta);
            all_values.end = all_values.end.max(values.end);
            *count += u64::from(!values.is_empty());
            values.for_each(|_| provenance.add(file, meta.place));
        }
        batch.each_frame(position, all_values, |kind, frame| {
            writer.write_frame(kind, frame, body)
        })?;
        self.has_incomplete_document = false;
        Ok(())
    }

    /// An input without records still gives its file, unless the name needs a record's fields.
    fn owes_empty_file(&self) -> bool {
        self.is_empty_input
            && self.spec.per == Per::Run
            && self.naming.as_ref().is_some_and(|naming| !naming.template.has_fields())
    }
}

impl<S: DocumentSink> Target for DocumentTarget<S> {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        let has_number = run.number > 0 && run.kind != RunKind::Ack;
        self.input = run.input.clone();
        self.run_index = if has_number { run.number } else { run.id };
        self.is_bucket_batch = run.kind == RunKind::Batch;
        self.part = if has_number && !self.is_bucket_batch { Some(run.number) } else { None };
        let is_whole_input = run.parent.is_none() || run.kind == RunKind::Route && !run.is_addition;
        self.is_empty_input =
            is_whole_input && run.progress.iter().all(|output| output.delivered == 0);
        self.chunk = None;
        self.has_incomplete_document = false;
        self.values_by_path = ValuesByPath::default();
        self.update_path(self.run_index, &[])?;
        self.sink.begin(run)
    }

    fn write(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        if self.spec.per == Per::Chunk {
            return Ok(records.iter().try_for_each(|meta| self.add_to_chunk(batch, meta))?);
        }
        if self.spec.per == Per::Run && !self.has_path_per_value() && !self.spec.awaits_acks {
            return self.write_to_one_document(batch, records);
        }
        records.iter().try_for_each(|meta| self.write_values(batch, meta))
    }

    fn end_batch(&mut self, header: &BatchHeader) {
        if let Some(chunk) = &mut self.chunk {
            chunk.document.end_batch(Some(header));
        }
    }

    fn end_chunk(&mut self, range: ChunkRange) -> JobResult<()> {
        let Some(chunk) = self.chunk.take() else { return Ok(()) };
        if chunk.origins.is_empty() {
            return Ok(());
        }
        let index = if self.is_bucket_batch { self.run_index } else { range.index };
        self.update_path(index, chunk.name_fields.as_deref().unwrap_or_default())?;
        let label = DeliveryLabel {
            path: &self.path,
            index,
            ordinal: chunk.first_ordinal,
            value_number: 0,
        };
        let document = self.sink.document(&label)?;
        self.has_incomplete_document = true;
        chunk.write_to(&self.spec, range, document)?;
        self.sink.end_delivery()?;
        self.has_incomplete_document = false;
        Ok(())
    }

    fn prepare(&mut self, scope_end: ScopeEnd) -> JobResult<()> {
        if self.has_incomplete_document {
            return Err(JobError::IncompleteDocument);
        }
        self.has_incomplete_document = true;
        if scope_end == ScopeEnd::EndOfSoundInput && self.owes_empty_file() {
            let index = self.run_index;
            let label = DeliveryLabel { path: &self.path, index, ordinal: 0, value_number: 0 };
            self.sink.document(&label)?;
            self.is_empty_input = false;
        }
        self.sink.prepare()?;
        self.spec.stored_types.save(&self.spec.context.journal)?;
        self.has_incomplete_document = false;
        // A spool does not report a failure of the swap file when it is written to.
        Ok(self.spec.context.swap_space().check()?)
    }

    fn take_entries(&mut self) -> PendingEntries {
        self.sink.take_entries()
    }

    fn commit(&mut self) -> JobResult<()> {
        let result = self.sink.commit();
        if result.is_err() {
            self.has_incomplete_document = true;
        }
        result
    }

    fn finish_scope(&mut self) {
        self.sink.finish_scope();
    }

    fn end(&mut self, _outcome: Outcome) -> JobResult<()> {
        self.chunk = None;
        self.sink.end()
    }
}
