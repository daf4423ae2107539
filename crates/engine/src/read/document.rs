//! One document of an input: a plain file, a file in a zip, a sheet, or a query's rows.

use std::io::{self, Cursor, Read};

use recordmill_core::{Code, Format, NameCounts};
use recordmill_parsers::Sample;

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
    /// Whether the bytes are those of the input itself, so that an offset in them can be found again.
    pub is_plain: bool,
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

/// Fails every read, the first with the error that it holds.
struct FailingReader(Option<io::Error>);

impl Read for FailingReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::Other.into()))
    }
}
