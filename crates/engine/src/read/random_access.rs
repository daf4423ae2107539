//! The bytes of a plain input, which several threads can read at once, each at its own place.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::batch::grow_buffer;

#[derive(Clone)]
pub(super) enum RandomAccess {
    #[cfg(unix)]
    File {
        file: Arc<File>,
        len: u64,
    },
    Bytes(Arc<Vec<u8>>),
}

impl RandomAccess {
    /// Outside Unix, a read at an offset would move the position that the file's handles share.
    #[cfg(not(unix))]
    pub fn of_file(_: &File) -> Option<Self> {
        None
    }

    #[cfg(unix)]
    pub fn of_file(file: &File) -> Option<Self> {
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(Self::File { file: file.try_clone().ok()?.into(), len: metadata.len() })
    }

    /// The length that the input had when it was opened.
    pub fn len(&self) -> u64 {
        match self {
            #[cfg(unix)]
            Self::File { len, .. } => *len,
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }

    pub fn reader_at(&self, offset: u64) -> PositionedReader {
        PositionedReader { source: self.clone(), offset }
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            #[cfg(unix)]
            Self::File { file, .. } => std::os::unix::fs::FileExt::read_at(&**file, buffer, offset),
            Self::Bytes(bytes) => bytes.get(offset as usize..).unwrap_or_default().read(buffer),
        }
    }

    /// Reads on until `buffer` holds the input up to the offset `end`, or else up to the input's end.
    pub fn read_up_to(
        &self,
        end: u64,
        held: &mut HeldBytes,
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let len = self.len().min(end).saturating_sub(held.start) as usize;
        if len > held.len {
            grow_buffer(buffer, len);
            self.reader_at(held.start + held.len as u64).read_exact(&mut buffer[held.len..len])?;
            held.len = len;
        }
        Ok(())
    }
}

/// The part of the input that stands at the start of a buffer.
pub(super) struct HeldBytes {
    pub start: u64,
    pub len: usize,
}

impl HeldBytes {
    pub fn at(start: u64) -> Self {
        Self { start, len: 0 }
    }
}

pub(super) struct PositionedReader {
    source: RandomAccess,
    offset: u64,
}

impl Read for PositionedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read_at(buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}
