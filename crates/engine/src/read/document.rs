//! One document of an input: a plain file, a file in a zip, a sheet, or a query's rows.

use std::io::{self, BufReader, Cursor, Read};

use recordmill_core::column::TypeHint;
use recordmill_core::{Code, Format, NameCounts};
use recordmill_definitions::table::typed::{RowTextReader, RowTextWriter};
use recordmill_parsers::Sample;

use super::pipe::spawn_writer;
use super::random_access::RandomAccess;

pub(super) type ByteStream = Box<dyn Read + Send>;

/// A document's first bytes, from which its type is detected, and the stream of the rest.
#[derive(Default)]
pub(super) struct InputDocument {
    pub head: Vec<u8>,
    /// Absent if the head is the whole document.
    pub rest: Option<ByteStream>,
    /// The type that the bytes were converted from, if they are not the input's own.
    pub converted_from: Option<Format>,
    /// The faults that were found while the document was opened.
    pub warnings: Vec<(Code, String)>,
    /// The parts of the input that are in no document, such as other sheets.
    pub left_out: NameCounts,
    /// What a database declares of its columns, if the bytes are a query's rows.
    pub query_columns: Vec<(String, TypeHint)>,
    /// Whether the bytes are those of the input itself, so that an offset in them can be found again.
    pub is_plain: bool,
    /// The same bytes, if they can be read at any place.
    pub random_access: Option<RandomAccess>,
    /// Whether the caller has decoded it to UTF-8.
    pub is_decoded: bool,
}

/// A document's name in diagnostics, and the document if it can be opened.
pub(super) struct NamedDocument {
    pub name: String,
    pub document: io::Result<InputDocument>,
}

impl InputDocument {
    /// Reads a head of up to `len` bytes. A failure is put off until the bytes before it have been
    /// read again, so that the records in them are not lost.
    pub fn peek(mut stream: ByteStream, len: usize) -> Self {
        let mut head = Vec::with_capacity(len);
        let rest: Option<ByteStream> = match stream.by_ref().take(len as u64).read_to_end(&mut head)
        {
            Ok(read) if read < len => None,
            Ok(_) => Some(stream),
            Err(error) => Some(Box::new(FailingReader(Some(error)))),
        };
        Self { head, rest, ..Self::default() }
    }

    /// A document whose bytes were made from an input of the type `from`.
    pub fn converted(from: Format, stream: impl Read + Send + 'static) -> Self {
        Self { converted_from: Some(from), ..Self::peek(Box::new(stream), Sample::SIZE) }
    }

    /// Lets forks read the document from `input`, unless the document was unpacked or converted.
    pub fn with_random_access(self, input: Option<RandomAccess>) -> Self {
        Self { random_access: input.filter(|_| self.is_plain), ..self }
    }

    /// Whether the bytes are typed rows, and so no text.
    pub fn has_typed_rows(&self) -> bool {
        matches!(self.converted_from, Some(Format::Excel | Format::Database))
    }

    /// The bytes that the document's offsets count. For typed rows, that is their text form.
    pub fn into_text(self) -> io::Result<ByteStream> {
        if !self.has_typed_rows() {
            return Ok(self.into_stream(0));
        }
        let mut rows = self.into_stream(0);
        let text = spawn_writer(move |out| {
            io::copy(&mut rows, &mut RowTextWriter::new(out))?;
            Ok(())
        })?;
        Ok(Box::new(text))
    }

    /// All its bytes, from the offset `start` in the head.
    pub fn into_stream(self, start: usize) -> ByteStream {
        let mut head = Cursor::new(self.head);
        head.set_position(start as u64);
        match self.rest {
            Some(rest) => Box::new(head.chain(rest)),
            None => Box::new(head),
        }
    }
}

/// The typed rows of a file in which a job has stored a query's rows, from its current position.
pub(super) fn stored_rows(file: impl Read + Send + 'static) -> ByteStream {
    Box::new(RowTextReader::new(BufReader::with_capacity(1 << 16, file)))
}

/// Fails every read, the first with the error that it holds.
struct FailingReader(Option<io::Error>);

impl Read for FailingReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::Other.into()))
    }
}
