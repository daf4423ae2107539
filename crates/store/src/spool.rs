//! Text of any length.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};
use std::mem;
use std::sync::Arc;

use crate::Space;
use crate::block::{self, CAPACITY};
use crate::space::Chain;

thread_local! {
    static PACKING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Text that grows at its end: first the part on disk, then the part in memory.
///
/// Adding cannot fail, which keeps parsers free of I/O errors. A spool that lost text refuses to
/// be read, and [`Space::check`] tells of it at once.
pub struct Spool {
    space: Arc<Space>,
    chain: Option<Chain>,
    /// Each holds at most one block.
    chunks: Vec<Vec<u8>>,
    /// Bytes in `chunks`, all reserved in the space.
    reserved: usize,
    broken: bool,
}

impl Spool {
    pub fn new(space: &Arc<Space>) -> Self {
        Self { space: space.clone(), chain: None, chunks: Vec::new(), reserved: 0, broken: false }
    }

    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    pub fn len(&self) -> u64 {
        self.chain.map_or(0, |chain| chain.len) + self.reserved as u64
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The whole text, if it lies in one piece of memory.
    pub fn as_slice(&self) -> Option<&[u8]> {
        match self.chunks.as_slice() {
            [only] if self.chain.is_none() && !self.broken => Some(only),
            _ => None,
        }
    }

    pub fn push(&mut self, text: &[u8]) {
        // Once swapping has begun, holding more than a block would only starve other spools.
        let worth_holding = self.chain.is_none() || self.reserved + text.len() < CAPACITY;
        if worth_holding && self.space.reserve(text.len()) {
            self.hold(text);
        } else {
            self.swap_out();
            text.chunks(CAPACITY).for_each(|piece| self.write(piece));
        }
    }

    /// Moves all of `other` to the end. What it has on disk stays where it is.
    pub fn append(&mut self, mut other: Spool) {
        debug_assert!(Arc::ptr_eq(&self.space, &other.space));
        self.broken |= other.broken;
        if let Some(rest) = other.chain.take() {
            self.swap_out();
            let joined = self.space.join(&mut self.chain, rest);
            self.note(joined);
        }
        for chunk in mem::take(&mut other.chunks) {
            other.reserved -= chunk.len();
            self.space.release(chunk.len());
            self.push(&chunk);
        }
    }

    /// Reads the text from its start.
    pub fn pieces(&self) -> Pieces<'_> {
        Pieces {
            spool: self,
            next_block: self.chain.map_or(0, |chain| chain.first),
            left_on_disk: self.chain.map_or(0, |chain| chain.len),
            chunks: self.chunks.iter(),
            payload: Vec::new(),
            unpacked: Vec::new(),
            taken: 0,
            held: &[],
        }
    }

    /// Moves what is in memory to disk.
    fn swap_out(&mut self) {
        for chunk in mem::take(&mut self.chunks) {
            self.write(&chunk);
        }
        self.space.release(mem::take(&mut self.reserved));
    }

    fn hold(&mut self, mut text: &[u8]) {
        self.reserved += text.len();
        while !text.is_empty() {
            match self.chunks.last_mut() {
                Some(last) if last.len() < CAPACITY => {
                    let (now, later) = text.split_at(text.len().min(CAPACITY - last.len()));
                    last.extend_from_slice(now);
                    text = later;
                }
                Some(_) => self.chunks.push(Vec::with_capacity(CAPACITY)),
                None => self.chunks.push(Vec::new()),
            }
        }
    }

    fn write(&mut self, text: &[u8]) {
        let written = PACKING.with_borrow_mut(|buffer| {
            self.space.write(&mut self.chain, block::pack(text, buffer)?, text.len())
        });
        self.note(written);
    }

    fn note(&mut self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.space.fail(&error);
            self.broken = true;
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.space.release(self.reserved);
        if self.chain.is_some() {
            self.space.forget();
        }
    }
}

/// A reader of a [`Spool`]. Each block is verified before any of it is handed out.
pub struct Pieces<'a> {
    spool: &'a Spool,
    next_block: u64,
    left_on_disk: u64,
    chunks: std::slice::Iter<'a, Vec<u8>>,
    payload: Vec<u8>,
    unpacked: Vec<u8>,
    /// How much of `unpacked` has been consumed.
    taken: usize,
    /// The rest of the current chunk.
    held: &'a [u8],
}

impl Pieces<'_> {
    fn load_block(&mut self) -> io::Result<()> {
        let offset = self.next_block;
        // Nothing of a block that fails may be handed out, even to a caller who asks again.
        self.taken = usize::MAX;
        let header = self.spool.space.read(offset, &mut self.payload)?;
        header.unpack(&self.payload, &mut self.unpacked)?;
        let left = self.left_on_disk.checked_sub(header.text_len() as u64);
        self.left_on_disk = left.ok_or_else(|| block::damaged(offset))?;
        self.next_block = header.next();
        self.taken = 0;
        Ok(())
    }
}

impl BufRead for Pieces<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.spool.broken {
            self.spool.space.check()?;
        }
        if self.taken >= self.unpacked.len() && self.left_on_disk > 0 {
            self.load_block()?;
        }
        if self.taken < self.unpacked.len() {
            return Ok(&self.unpacked[self.taken..]);
        }
        if self.held.is_empty() {
            self.held = self.chunks.next().map_or(&[], Vec::as_slice);
        }
        Ok(self.held)
    }

    fn consume(&mut self, amount: usize) {
        if self.taken < self.unpacked.len() {
            self.taken += amount;
        } else {
            self.held = &self.held[amount..];
        }
    }
}

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
