//! Text of any length, which is read from its start.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{io, mem};

use crate::block::CAPACITY;
use crate::disk::Chain;
use crate::helpers::Pending;
use crate::{SpoolReader, SwapSpace, lock};

/// Shorter text is cheaper to copy, or to pack, than to hand on.
const SMALL: usize = CAPACITY / 8;

/// Text that grows at its end: first the part on disk, then the part in memory.
///
/// Adding cannot fail, which keeps parsers free of I/O errors. A spool that lost text refuses to
/// be read, and [`SwapSpace::check`] tells of it at once.
pub struct Spool {
    space: Arc<SwapSpace>,
    swapped: Option<Box<Mutex<Swapped>>>,
    /// Each holds at most one block, and none is empty.
    chunks: Vec<Vec<u8>>,
    /// Bytes in `chunks`, all reserved in the space.
    reserved: usize,
}

#[derive(Default)]
struct Swapped {
    chain: Option<Chain>,
    /// Blocks that follow the chain once they are written.
    pending: VecDeque<Pending<Chain>>,
    broken: bool,
}

impl Spool {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self { space: space.clone(), swapped: None, chunks: Vec::new(), reserved: 0 }
    }

    pub fn space(&self) -> &Arc<SwapSpace> {
        &self.space
    }

    /// The whole text, if it lies in one piece of memory.
    pub fn as_slice(&self) -> Option<&[u8]> {
        match self.chunks.as_slice() {
            [only] if self.swapped.is_none() => Some(only),
            _ => None,
        }
    }

    pub fn push(&mut self, mut text: &[u8]) {
        while !text.is_empty() {
            let room = self.chunks.last().map_or(0, |last| CAPACITY - last.len());
            let piece;
            (piece, text) = text.split_at(text.len().min(if room > 0 { room } else { CAPACITY }));
            if !self.space.reserve(piece.len(), self.swapped.is_some()) {
                self.swap_out();
                let written = self.space.write(piece);
                self.with_swapped(|swapped, space| swapped.add(written, space));
                continue;
            }
            self.reserved += piece.len();
            if room == 0 {
                let is_long =
                    self.reserved >= CAPACITY || self.swapped.is_some() && piece.len() >= SMALL;
                self.chunks.push(if is_long { self.space.buffer() } else { Vec::new() });
            }
            if let Some(last) = self.chunks.last_mut() {
                let wanted = (last.len() + piece.len()).next_power_of_two();
                last.reserve_exact(if wanted > last.capacity() { wanted - last.len() } else { 0 });
                last.extend_from_slice(piece);
            }
            // Once swapping has begun, holding more than a block would only starve other spools.
            if self.swapped.is_some() && self.reserved >= CAPACITY {
                self.swap_out();
            }
        }
    }

    /// Moves all of `other` to the end. What it has on disk stays where it is.
    pub fn append(&mut self, mut other: Spool) {
        debug_assert!(Arc::ptr_eq(&self.space, &other.space));
        if let Some(rest) = other.chain().transpose() {
            self.swap_out();
            self.with_swapped(|swapped, space| swapped.add(rest, space));
        }
        for chunk in mem::take(&mut other.chunks) {
            other.reserved -= chunk.len();
            if chunk.len() < SMALL || self.swapped.is_some() {
                self.space.release(chunk.len());
                self.push(&chunk);
            } else {
                self.reserved += chunk.len();
                self.chunks.push(chunk);
            }
        }
    }

    /// Checks all that is on disk against its checksums.
    pub fn verify(&self) -> io::Result<()> {
        let (Some(mut chain), mut payload) = (self.chain()?, Vec::new()) else { return Ok(()) };
        while chain.len > 0 {
            self.space
                .noting(chain.pop(&mut payload).and_then(|header| header.verify(&payload)))?;
        }
        Ok(())
    }

    /// Reads the text from its start.
    pub fn pieces(&self) -> SpoolReader<'_> {
        SpoolReader::new(&self.space, self.chain(), &self.chunks)
    }

    /// The part on disk, once it is all there.
    fn chain(&self) -> io::Result<Option<Chain>> {
        let Some(mut swapped) = self.swapped.as_deref().map(lock) else { return Ok(None) };
        swapped.settle(0, &self.space);
        if swapped.broken {
            self.space.check()?;
        }
        Ok(swapped.chain.clone())
    }

    /// Moves what is in memory to disk.
    fn swap_out(&mut self) {
        for chunk in mem::take(&mut self.chunks) {
            self.with_swapped(|swapped, space| {
                if chunk.len() < SMALL {
                    return swapped.add(space.write(&chunk), space);
                }
                let own = space.clone();
                swapped.pending.push_back(space.helpers.run(move || {
                    let written = own.write(&chunk);
                    own.recycle(chunk);
                    written
                }));
                swapped.settle(space.helpers.depth(), space);
            });
        }
        self.space.release(mem::take(&mut self.reserved));
    }

    fn with_swapped(&mut self, change: impl FnOnce(&mut Swapped, &Arc<SwapSpace>)) {
        change(&mut lock(self.swapped.get_or_insert_default()), &self.space);
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.space.release(self.reserved);
    }
}

impl Swapped {
    fn add(&mut self, rest: io::Result<Chain>, space: &SwapSpace) {
        self.settle(0, space);
        self.join(rest, space);
    }

    /// Waits until no more than `left` blocks are pending.
    fn settle(&mut self, left: usize, space: &SwapSpace) {
        for _ in left..self.pending.len() {
            if let Some(pending) = self.pending.pop_front() {
                self.join(pending.wait(), space);
            }
        }
    }

    fn join(&mut self, rest: io::Result<Chain>, space: &SwapSpace) {
        let joined = rest.and_then(|rest| match &mut self.chain {
            Some(chain) => chain.join(rest),
            None => {
                self.chain = Some(rest);
                Ok(())
            }
        });
        self.broken |= space.noting(joined).is_err();
    }
}
