//! Makes documents of records: one for each run, chunk or record.

use std::io::{self, Seek, Write};
use std::rc::Rc;
use std::sync::Arc;

use recordmill_settings::{Form, Per};
use recordmill_store::Spool;
use recordmill_writers::{Document, DocumentStart, FrameKind, Writer, each_frame, push_frame};

use super::name::Template;
use super::{Record, Target};
use crate::context::JobContext;
use crate::journal::{Run, RunKind};
use crate::pending_entries::{PendingEntries, Trail};
use crate::{JobResult, Outcome};
use recordmill_engine::read::RecordPlace;
use recordmill_engine::transform::{BatchHeader, ChunkDocument, ChunkRange};

#[derive(Clone)]
pub struct Shape {
    pub shop: Rc<JobContext>,
    /// The number of its writer in the mill, which is also that of its lane.
    pub at: usize,
    /// Its place among all outputs.
    pub number: usize,
    pub writer: Arc<dyn Writer>,
    pub form: Form,
    pub per: Per,
    /// Whether a document is one value, with no list round it.
    pub is_single: bool,
    pub has_chunk_documents: bool,
}

impl Shape {
    pub fn start(&self) -> DocumentStart<'static> {
        if self.is_single { DocumentStart::Single } else { DocumentStart::New }
    }
}

/// Text on its way to a file or the store.
pub struct Body {
    pub buffer: Vec<u8>,
    pub most: usize,
    pub len: u64,
    pub spool: Spool,

    /// The file that it goes to, and where in that it begins.
    pub file: Option<(std::path::PathBuf, u64)>,
}

impl Write for Body {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        self.len += bytes.len() as u64;
        if self.buffer.len() >= self.most {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    /// The file is not held open, since a run may write to thousands.
    fn flush(&mut self) -> io::Result<()> {
        match &self.file {
            Some((path, start)) => {
                let (mut file, at) = (
                    std::fs::OpenOptions::new().write(true).open(path)?,
                    start + self.len - self.buffer.len() as u64,
                );
                file.seek(io::SeekFrom::Start(at))?;
                file.write_all(&self.buffer)?;
                // This starts the disk now, so that the commit waits less.
                #[cfg(target_os = "linux")]
                let _ = rustix::fs::fadvise(
                    &file,
                    at,
                    (self.buffer.len() as u64).try_into().ok(),
                    rustix::fs::Advice::DontNeed,
                );
            }
            None => self.spool.push(&self.buffer),
        }
        self.buffer.clear();
        Ok(())
    }
}

pub struct Draft {
    pub document: Box<dyn Document>,
    pub body: Body,
    pub trail: Trail,
    pub records: u64,
}

impl Draft {
    pub fn new(document: Box<dyn Document>, trail: Trail, shape: &Shape) -> Self {
        Self {
            document,
            body: Body {
                buffer: Vec::new(),
                most: 512 << 10,
                len: 0,
                spool: Spool::new(&shape.shop.compiled.space),
                file: None,
            },
            trail,
            records: 0,
        }
    }
}

/// Which delivery a value belongs to.
pub struct Label<'a> {
    pub name: &'a str,
    pub index: u64,
    /// Its first record's ordinal, and which of that record's values it begins with.
    pub first: (u64, usize),
}

/// Where documents go. The calls are those of a [`Target`].
pub trait Sink {
    fn begin(&mut self, run: &Run) -> JobResult<()>;

    /// The open document of this name, or a new one. An error leaves all else as it was.
    fn draft(&mut self, label: &Label<'_>) -> JobResult<&mut Draft>;

    /// Ends the delivery of a record or chunk.
    fn seal(&mut self) -> JobResult<()>;

    fn prepare(&mut self) -> JobResult<()>;

    fn commit(&mut self, outcome: Outcome) -> JobResult<()>;

    fn is_final(&self) -> bool;

    fn accept(&mut self) -> PendingEntries;

    fn end(&mut self, outcome: Outcome) -> JobResult<()>;
}

/// The open chunk, which is delivered only once it is whole.
struct Chunk {
    document: ChunkDocument,
    frames: Spool,
    first: u64,
    fields: Option<Vec<String>>,
    origins: Vec<(Arc<str>, RecordPlace)>,
    records: u64,
}

pub struct Documents<S> {
    shape: Shape,
    /// With the number of the mill's fields.
    template: Option<(Template, usize)>,
    sink: S,
    input: String,
    /// `{index}` where a delivery is no record or chunk, and the name that goes with it.
    index: u64,
    name: String,
    is_batch: bool,
    part: Option<u64>,
    is_empty: bool,
    chunk: Option<Chunk>,
    is_broken: bool,
}

impl<S: Sink> Documents<S> {
    pub fn new(shape: Shape, template: Option<(Template, usize)>, sink: S) -> Self {
        Self {
            shape,
            template,
            sink,
            input: String::new(),
            index: 0,
            name: String::new(),
            is_batch: false,
            part: None,
            is_empty: true,
            chunk: None,
            is_broken: false,
        }
    }

    fn fields<'a>(&self, record: &Record<'a>, value: usize) -> &'a [String] {
        let width = self.template.as_ref().map_or(0, |template| template.1);
        record.work.fields.get(value * width..(value + 1) * width).unwrap_or_default()
    }

    fn rename(&mut self, index: u64, fields: &[String]) {
        if let Some((template, _)) = &self.template {
            // Each part counts its chunks from 1.
            let part = self
                .part
                .filter(|_| self.shape.per == Per::Chunk)
                .map(|part| format!("{part}-"))
                .unwrap_or_default();
            self.name = template.name(&self.input, &format!("{part}{index}"), fields);
        }
    }

    fn hold(&mut self, record: &Record<'_>) -> io::Result<()> {
        let (Record { work, meta, origin, .. }, space) = (record, &self.shape.shop.compiled.space);
        let fields = (!meta.values.is_empty()).then(|| self.fields(record, meta.values.start));
        let new = || Chunk {
            document: ChunkDocument::new(self.shape.form, space),
            frames: Spool::new(space),
            first: meta.ordinal,
            fields: None,
            origins: Vec::new(),
            records: 0,
        };
        let chunk = self.chunk.get_or_insert_with(new);
        if chunk.fields.is_none() {
            chunk.fields = fields.map(Into::into);
        }
        chunk.records += u64::from(!meta.values.is_empty() || meta.is_merged);
        let places =
            if self.shape.has_chunk_documents || meta.is_merged { 1 } else { meta.values.len() };
        chunk.origins.extend(std::iter::repeat_n((origin.file.clone(), meta.place), places));
        if self.shape.has_chunk_documents {
            return chunk.document.add(work, meta, self.shape.at);
        }
        work.each_frame(self.shape.at, meta.values.clone(), |kind, frame| {
            push_frame(&mut chunk.frames, kind, frame);
            Ok(())
        })
    }
}

impl<S: Sink> Target for Documents<S> {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        (self.input, self.index, self.is_batch) = (
            run.input.clone(),
            if run.number > 0 { run.number } else { run.id },
            run.kind == RunKind::Batch,
        );
        (self.is_empty, self.chunk, self.is_broken) =
            (run.progress.iter().all(|mark| mark.kept == 0) && run.parent.is_none(), None, false);
        self.part = Some(run.number).filter(|&number| number > 0 && !self.is_batch);
        self.rename(self.index, &[]);
        self.sink.begin(run)
    }

    #[inline]
    fn take(&mut self, record: &Record<'_>) -> JobResult<()> {
        let (Record { work, meta, origin, .. }, per) = (record, self.shape.per);
        if per == Per::Chunk {
            return Ok(self.hold(record)?);
        }
        let index = if per == Per::Record { meta.index } else { self.index };
        for (number, value) in meta.values.clone().enumerate() {
            if self.template.as_ref().is_some_and(|template| {
                per == Per::Record || template.1 > 0 && template.0.has_fields()
            }) {
                self.rename(index, self.fields(record, value));
            }
            let draft = self.sink.draft(&Label {
                name: &self.name,
                index,
                first: (meta.ordinal, number),
            })?;
            (self.is_empty, self.is_broken) = (false, true);
            draft.trail.add(&origin.file, meta.place);
            draft.records += u64::from(number == 0);
            work.each_frame(self.shape.at, value..value + 1, |kind, frame| {
                draft.document.write_frame(kind, frame, &mut draft.body)
            })?;
            // A request or a command takes one value, and a file all that have its name.
            if per == Per::Record && (self.template.is_none() || value + 1 == meta.values.end) {
                self.sink.seal()?;
            }
        }
        self.is_broken = false;
        Ok(())
    }

    fn end_batch(&mut self, header: &BatchHeader) {
        self.chunk.iter_mut().for_each(|chunk| chunk.document.end_batch(Some(header)));
    }

    fn end_chunk(&mut self, window: ChunkRange) -> JobResult<()> {
        let Some(mut chunk) = self.chunk.take().filter(|chunk| !chunk.origins.is_empty()) else {
            return Ok(());
        };
        let index = if self.is_batch { self.index } else { window.index };
        self.rename(index, chunk.fields.as_deref().unwrap_or_default());
        let Draft { document, body, trail, records } =
            self.sink.draft(&Label { name: &self.name, index, first: (chunk.first, 0) })?;
        self.is_broken = true;
        chunk.origins.iter().for_each(|(file, place)| trail.add(file, *place));
        *records += chunk.records;
        if self.shape.has_chunk_documents {
            document.write_frame(FrameKind::VALUE_START, b"", body)?;
            chunk.document.finish(window, body)?;
        } else {
            each_frame(chunk.frames.pieces(), |kind, frame| {
                document.write_frame(
                    if self.shape.form == Form::Isf { FrameKind::VALUE_START } else { kind },
                    frame,
                    body,
                )
            })?;
        }
        self.sink.seal()?;
        self.is_broken = false;
        Ok(())
    }

    fn prepare(&mut self, is_last: bool) -> JobResult<()> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err("it has broken off inside a record".into());
        }
        // An input without records still gives its file.
        if is_last
            && self.is_empty
            && self.shape.per == Per::Run
            && self.template.as_ref().is_some_and(|template| !template.0.has_fields())
        {
            self.sink.draft(&Label { name: &self.name, index: self.index, first: (0, 0) })?;
            self.is_empty = false;
        }
        self.sink.prepare()?;
        self.is_broken = false;
        Ok(self.shape.shop.compiled.space.check()?)
    }

    fn commit(&mut self, outcome: Outcome) -> JobResult<()> {
        self.sink.commit(outcome).inspect_err(|_| self.is_broken = true)
    }

    fn is_final(&self) -> bool {
        self.sink.is_final()
    }

    fn accept(&mut self) -> PendingEntries {
        self.sink.accept()
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        self.chunk = None;
        self.sink.end(outcome)
    }
}
