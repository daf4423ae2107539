//! A document that is being written, and the contract of the places that documents go to.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_settings::{Form, Per};
use recordmill_store::Spool;
use recordmill_writers::{Document, DocumentStart, Writer};

use super::kept_types::StoredTypes;
use crate::context::JobContext;
use crate::disk::start_write_back;
use crate::error::JobResult;
use crate::journal::{PendingEntries, Provenance, Run};

const BUFFER_BYTES: usize = 512 << 10;
const MAX_SPOOLED_BYTES: u64 = 4 << 20;

/// Where documents go. The calls come in the order that `Target` describes.
pub trait DocumentSink {
    fn begin(&mut self, run: &Run) -> JobResult<()>;

    /// Gives the open document of this delivery, or opens one. An error leaves all else as it was.
    fn document(&mut self, label: &DeliveryLabel<'_>) -> JobResult<&mut OpenDocument>;

    /// Ends the delivery of one record or chunk.
    fn end_delivery(&mut self) -> JobResult<()>;

    /// Ends all open documents, as far as that can still be undone.
    fn prepare(&mut self) -> JobResult<()>;

    fn take_entries(&mut self) -> PendingEntries;

    fn commit(&mut self) -> JobResult<()> {
        Ok(())
    }

    fn finish_scope(&mut self) {}

    fn end(&mut self) -> JobResult<()>;
}

/// How one output writes its documents.
#[derive(Clone)]
pub struct DocumentSpec {
    pub context: Rc<JobContext>,
    /// The output's position among those of its run, which is also that of its encoded values.
    pub position: usize,
    pub writer: Arc<dyn Writer>,
    pub form: Form,
    pub per: Per,
    /// Whether a document is one value, with no list round it.
    pub is_single_value: bool,
    /// Whether a chunk is written as one value that holds its records, batches and failures.
    pub has_chunk_documents: bool,
    /// Whether it writes EDI whose acknowledgements the journal is to wait for.
    pub awaits_acks: bool,
    pub stored_types: StoredTypes,
}

impl DocumentSpec {
    /// How a document starts that will never be added to.
    pub fn document_start(&self) -> DocumentStart<'static> {
        if self.is_single_value { DocumentStart::Single } else { DocumentStart::New }
    }
}

/// Says which delivery a value belongs to.
pub struct DeliveryLabel<'a> {
    /// The file's path. It is empty for other outputs.
    pub path: &'a str,
    /// The number of the delivery's record, chunk or run.
    pub index: u64,
    /// The ordinal of the record that would open the delivery.
    pub ordinal: u64,
    /// Which of that record's values would open it, from 0.
    pub value_number: usize,
}

/// A document that takes values.
pub struct OpenDocument {
    pub writer: Box<dyn Document>,
    pub body: DocumentBody,
    pub provenance: Provenance,
    pub records: u64,
}

impl OpenDocument {
    pub fn new(mut writer: Box<dyn Document>, provenance: Provenance, spec: &DocumentSpec) -> Self {
        if spec.awaits_acks {
            writer.list_sent(&spec.context.settings().journal.keys);
        }
        let body = DocumentBody {
            buffer: Vec::new(),
            max_buffered: BUFFER_BYTES,
            len: 0,
            spool: Spool::new(spec.context.swap_space()),
            file: None,
            overflow: None,
        };
        Self { writer, body, provenance, records: 0 }
    }
}

/// The place in a file where a body begins.
pub struct FilePosition {
    pub path: PathBuf,
    pub offset: u64,
}

/// A document's text, on its way into `file` or else into `spool`.
pub struct DocumentBody {
    buffer: Vec<u8>,
    pub max_buffered: usize,
    /// How many bytes were written, those in the buffer included.
    pub len: u64,
    pub spool: Spool,
    pub file: Option<FilePosition>,
    /// The file that a body moves to from `spool` once it is large.
    pub overflow: Option<PathBuf>,
}

impl DocumentBody {
    fn move_to_file(&mut self, path: PathBuf) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let start = self.file.insert(FilePosition { path, offset: 0 });
        io::copy(&mut self.spool.pieces(), &mut File::create(&start.path)?)?;
        self.spool = Spool::new(self.spool.space());
        Ok(())
    }

    /// The file is not held open, since a run may write to thousands.
    fn write_buffer_to(&self, start: &FilePosition) -> io::Result<()> {
        let buffered = self.buffer.len() as u64;
        let offset = start.offset + self.len - buffered;
        let mut file = OpenOptions::new().write(true).open(&start.path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(&self.buffer)?;
        if self.buffer.len() >= BUFFER_BYTES {
            start_write_back(&file, offset..offset + buffered);
        }
        Ok(())
    }
}

impl Write for DocumentBody {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        self.len += bytes.len() as u64;
        if self.buffer.len() >= self.max_buffered {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(path) = self.overflow.take_if(|_| self.len > MAX_SPOOLED_BYTES) {
            self.move_to_file(path)?;
        }
        match &self.file {
            Some(start) => self.write_buffer_to(start)?,
            None => self.spool.push(&self.buffer),
        }
        self.buffer.clear();
        Ok(())
    }
}
