//! Bytes of any length: a range of a file, with short texts before and after it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::rc::Rc;

const BUFFER_LEN: usize = 256 << 10;

#[derive(Clone, Default)]
pub struct Content {
    head: Vec<u8>,
    file: Option<Rc<File>>,
    range: Range<u64>,
    tail: Vec<u8>,
}

impl Content {
    pub fn of_file(file: File) -> io::Result<Self> {
        Ok(Self { range: 0..file.metadata()?.len(), file: Some(file.into()), ..Self::default() })
    }

    pub fn of_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self { head: bytes.into(), ..Self::default() }
    }

    pub fn size(&self) -> u64 {
        self.head.len() as u64 + (self.range.end - self.range.start) + self.tail.len() as u64
    }

    pub(crate) fn between(mut self, before: &[u8], after: &[u8]) -> Self {
        self.head.splice(..0, before.iter().copied());
        self.tail.extend_from_slice(after);
        self
    }

    /// A range of the content. The part of the range that lies beyond its end is left out.
    pub(crate) fn slice(&self, wanted: Range<u64>) -> Self {
        let within = |offset: u64, len: u64| {
            let start = wanted.start.saturating_sub(offset).min(len);
            start..wanted.end.saturating_sub(offset).clamp(start, len)
        };
        let cut = |bytes: &[u8], offset| {
            let Range { start, end } = within(offset, bytes.len() as u64);
            bytes[start as usize..end as usize].to_vec()
        };
        let head_len = self.head.len() as u64;
        let file_len = self.range.end - self.range.start;
        let Range { start, end } = within(head_len, file_len);
        Self {
            head: cut(&self.head, 0),
            file: self.file.clone(),
            range: self.range.start + start..self.range.start + end,
            tail: cut(&self.tail, head_len + file_len),
        }
    }

    pub fn reader(&self) -> BufReader<impl Read + use<>> {
        let middle = RangeReader { file: self.file.clone(), range: self.range.clone() };
        let all =
            Cursor::new(self.head.clone()).chain(middle).chain(Cursor::new(self.tail.clone()));
        BufReader::with_capacity(self.size().clamp(1, BUFFER_LEN as u64) as usize, all)
    }

    /// At most the first `max_len` bytes.
    pub fn start(&self, max_len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.slice(0..max_len).reader().read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

struct RangeReader {
    file: Option<Rc<File>>,
    range: Range<u64>,
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.range.is_empty() {
            return Ok(0);
        }
        let Some(mut file) = self.file.as_deref() else { return Ok(0) };
        // Other readers share the file's position.
        file.seek(SeekFrom::Start(self.range.start))?;
        let len = file.take(self.range.end - self.range.start).read(buffer)?;
        self.range.start += len as u64;
        Ok(len)
    }
}
