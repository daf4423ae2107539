//! Stops an input that expands past `limits.decompression_ratio`.

use std::io::{self, Read};

use super::document::ByteStream;
use super::input_error::InputError;
use super::progress::{ByteCounter, CountingReader};

/// Up to this expanded size, any ratio is harmless.
const HARMLESS_SIZE: u64 = 32 << 20;

/// How far all layers of one input may expand together.
#[derive(Clone)]
pub(super) struct ExpansionLimit {
    ratio: u64,
    /// The compressed bytes read of all inputs, and their number when this input was opened.
    progress: ByteCounter,
    progress_at_start: u64,
    expanded: ByteCounter,
}

impl ExpansionLimit {
    /// The limit for the input that is opened next.
    pub fn new(ratio: u64, progress: &ByteCounter) -> Self {
        Self {
            ratio,
            progress: progress.clone(),
            progress_at_start: progress.get(),
            expanded: ByteCounter::default(),
        }
    }

    /// Wraps the stream of one layer, so that it fails once the limit is passed.
    pub fn guard(&self, expanded: impl Read + Send + 'static) -> ByteStream {
        Box::new(GuardedReader { inner: self.expanded.count(expanded), limit: self.clone() })
    }
}

struct GuardedReader<R> {
    inner: CountingReader<R>,
    limit: ExpansionLimit,
}

impl<R: Read> Read for GuardedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let limit = &self.limit;
        let expanded = limit.expanded.get();
        let compressed = limit.progress.get() - limit.progress_at_start;
        check_ratio(expanded, compressed, limit.ratio)?;
        self.inner.read(buffer)
    }
}

pub(super) fn check_ratio(expanded: u64, compressed: u64, ratio: u64) -> Result<(), InputError> {
    if expanded > compressed.saturating_mul(ratio).max(HARMLESS_SIZE) {
        return Err(InputError::ExpandsTooFar { ratio });
    }
    Ok(())
}
