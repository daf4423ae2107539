//! Text of any length, which is read at any place.
//!
//! All blocks hold the same amount of text, so a place gives its block. The blocks' offsets in the
//! file go to disk as well, a page at a time, which leaves 8 bytes in memory for each 256 MiB.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::disk::Disk;
use crate::{SwapSpace, lock};

const BLOCK: usize = 64 << 10;
const PAGE: usize = 4096;

pub struct TextLog {
    space: Arc<SwapSpace>,
    /// Bytes of text in a block, and blocks in a page.
    sizes: (usize, usize),
    /// The first blocks, for as long as the budget lasts.
    held: Vec<Vec<u8>>,
    disk: Option<Arc<Disk>>,
    /// The offsets of the full pages, and those of the blocks after them.
    pages: Vec<u64>,
    offsets: Vec<u64>,
    tail: Vec<u8>,
    len: u64,
    /// The block and the page that were read last.
    cache: Mutex<[Cached; 2]>,
}

#[derive(Default)]
struct Cached {
    offset: Option<u64>,
    text: Vec<u8>,
}

impl TextLog {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self::with_sizes(space, BLOCK, PAGE)
    }

    /// Small sizes let a test reach all levels.
    pub fn with_sizes(space: &Arc<SwapSpace>, block: usize, page: usize) -> Self {
        Self {
            space: space.clone(),
            sizes: (block.clamp(1, BLOCK), page.clamp(1, PAGE)),
            held: Vec::new(),
            disk: None,
            pages: Vec::new(),
            offsets: Vec::new(),
            tail: Vec::new(),
            len: 0,
            cache: Mutex::default(),
        }
    }

    pub fn space(&self) -> &Arc<SwapSpace> {
        &self.space
    }

    /// Where the next text will stand.
    pub fn end(&self) -> u64 {
        self.len
    }

    /// After a failure a part of `text` may have been added, and all before it can still be read.
    pub fn push(&mut self, mut text: &[u8]) -> io::Result<()> {
        while !text.is_empty() {
            if self.tail.len() == self.sizes.0 {
                self.seal()?;
            }
            let piece;
            (piece, text) = text.split_at(text.len().min(self.sizes.0 - self.tail.len()));
            self.tail.reserve_exact(self.sizes.0 - self.tail.len());
            self.tail.extend_from_slice(piece);
            self.len += piece.len() as u64;
        }
        Ok(())
    }

    pub fn read(&self, range: Range<u64>) -> LogReader<'_> {
        LogReader { log: self, start: range.start, end: range.end }
    }

    fn seal(&mut self) -> io::Result<()> {
        if self.disk.is_none() && self.space.reserve(self.tail.len(), false) {
            self.held.push(std::mem::take(&mut self.tail));
            return Ok(());
        }
        if self.offsets.len() == self.sizes.1 {
            let page: Vec<_> =
                self.offsets.iter().flat_map(|offset| offset.to_le_bytes()).collect();
            self.pages.push(self.space.write(&page)?.first);
            self.offsets.clear();
        }
        let chain = self.space.write(&self.tail)?;
        self.offsets.push(chain.first);
        self.disk = Some(chain.disk);
        self.tail.clear();
        Ok(())
    }

    /// Fills `buffer` from `at` on, up to the end of that block.
    fn read_at(&self, at: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (block, page) = self.sizes;
        let (index, within) = ((at / block as u64) as usize, (at % block as u64) as usize);
        let mut copy = |text: &[u8]| text.get(within..).unwrap_or_default().read(buffer);
        let Some(index) = index.checked_sub(self.held.len()) else {
            return copy(&self.held[index]);
        };
        let Some(disk) =
            self.disk.as_ref().filter(|_| index < self.pages.len() * page + self.offsets.len())
        else {
            return copy(&self.tail);
        };
        let [cached_block, cached_page] = &mut *lock(&self.cache);
        let offset = match self.pages.get(index / page) {
            Some(&offset) => {
                let entry = cached_page.load(disk, offset)?.as_chunks().0.get(index % page);
                u64::from_le_bytes(*entry.ok_or_else(|| crate::block::damaged(offset))?)
            }
            None => self.offsets[index % page],
        };
        copy(cached_block.load(disk, offset)?)
    }
}

impl Drop for TextLog {
    fn drop(&mut self) {
        self.space.release(self.held.len() * self.sizes.0);
    }
}

impl Cached {
    fn load(&mut self, disk: &Disk, offset: u64) -> io::Result<&[u8]> {
        if self.offset != Some(offset) {
            let mut payload = Vec::new();
            self.offset = None;
            disk.read(offset, &mut payload)?.unpack(&payload, &mut self.text)?;
            self.offset = Some(offset);
        }
        Ok(&self.text)
    }
}

/// A reader of a part of a [`TextLog`].
#[derive(Clone, Copy)]
pub struct LogReader<'a> {
    pub log: &'a TextLog,
    start: u64,
    end: u64,
}

impl LogReader<'_> {
    /// How many bytes are still to be read.
    pub fn left(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

impl Read for LogReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left().min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let len = self.log.read_at(self.start, &mut buffer[..wanted])?;
        self.start += len as u64;
        if len == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(len) }
    }
}
