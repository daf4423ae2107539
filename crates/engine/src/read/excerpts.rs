//! Gives the original bytes of records, from a second reading of their input.

use std::io::{self, Read};
use std::ops::Range;

use super::container::InputDocuments;
use super::document::ByteStream;

/// Reads excerpts in the order of the input, so that all of them cost one pass, even in an archive.
pub struct ForwardExcerpts {
    documents: InputDocuments,
    /// The open document's number and bytes.
    document: Option<(u64, ByteStream)>,
    /// The latest excerpt, which ends where the stream stands.
    latest: Vec<u8>,
    latest_start: u64,
}

impl ForwardExcerpts {
    pub fn new(documents: InputDocuments) -> Self {
        Self { documents, document: None, latest: Vec::new(), latest_start: 0 }
    }

    /// Goes on in the middle of the first document. `rest` has its bytes from `offset` on.
    pub fn resume(&mut self, offset: u64, rest: impl Read + Send + 'static) {
        self.document = Some((0, Box::new(rest)));
        self.latest_start = offset;
    }

    /// The bytes in `range` of a document. A range that begins before the latest one gives none.
    pub fn read(&mut self, document: u64, range: Range<u64>) -> io::Result<&[u8]> {
        let unopened = self.document.as_ref().map_or(0, |(number, _)| number + 1);
        if document >= unopened {
            self.document = Some((document, self.documents.open(document - unopened)?));
            self.latest.clear();
            self.latest_start = 0;
        }
        let is_ahead = range.start >= self.latest_start;
        let Some((_, stream)) =
            self.document.as_mut().filter(|open| open.0 == document && is_ahead)
        else {
            return Ok(b"");
        };
        let passed = range.start - self.latest_start;
        let dropped = self.latest.drain(..self.latest.len().min(passed as usize)).len();
        io::copy(&mut stream.take(passed - dropped as u64), &mut io::sink())?;
        self.latest_start = range.start;

        let len = range.end.saturating_sub(range.start);
        stream.take(len.saturating_sub(self.latest.len() as u64)).read_to_end(&mut self.latest)?;
        Ok(&self.latest[..self.latest.len().min(len as usize)])
    }
}
