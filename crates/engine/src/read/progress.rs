//! Counts the bytes that are read, on whichever thread reads them.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A count of bytes. Its clones share it.
#[derive(Clone, Default)]
pub(super) struct ByteCounter(Arc<AtomicU64>);

impl ByteCounter {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    /// Returns a reader that adds to this count.
    pub fn count<R>(&self, inner: R) -> CountingReader<R> {
        CountingReader { inner, counter: self.clone() }
    }
}

pub(super) struct CountingReader<R> {
    inner: R,
    counter: ByteCounter,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(buffer)?;
        self.counter.0.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

impl<R: Seek> Seek for CountingReader<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
