//! Reads a spool, unpacking a few blocks ahead.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::mem;

use crate::SwapSpace;
use crate::disk::Chain;
use crate::helpers::Pending;

#[derive(Default)]
struct Buffers {
    payload: Vec<u8>,
    text: Vec<u8>,
}

/// A reader of a [`Spool`](crate::Spool). Each block is verified before any of it is handed out.
pub struct SpoolReader<'a> {
    space: &'a SwapSpace,
    /// Once set, the space has the reason.
    failed: bool,
    unread: Option<Chain>,
    pending: VecDeque<Pending<Buffers>>,
    /// Grows with each block, so that reading only the start costs little.
    ahead: usize,
    current: Buffers,
    /// How much of the current block has been consumed.
    taken: usize,
    chunks: std::slice::Iter<'a, Vec<u8>>,
    /// The rest of the current chunk.
    held: &'a [u8],
}

impl<'a> SpoolReader<'a> {
    pub(crate) fn new(
        space: &'a SwapSpace,
        chain: io::Result<Option<Chain>>,
        chunks: &'a [Vec<u8>],
    ) -> Self {
        Self {
            space,
            failed: chain.is_err(),
            unread: chain.unwrap_or(None),
            pending: VecDeque::new(),
            ahead: 0,
            current: Buffers::default(),
            taken: 0,
            chunks: chunks.iter(),
            held: &[],
        }
    }

    /// Makes the next block the current one, if there is one.
    fn advance(&mut self) -> io::Result<()> {
        let mut spare = Some(mem::take(&mut self.current));
        (self.taken, self.ahead) = (0, self.space.helpers.depth().min(self.ahead + 1));
        while let Some(chain) =
            self.unread.as_mut().filter(|chain| chain.len > 0 && self.pending.len() < self.ahead)
        {
            let mut buffers = spare.take().unwrap_or_default();
            let header = chain.pop(&mut buffers.payload)?;
            let unpack =
                move || header.unpack(&buffers.payload, &mut buffers.text).map(|()| buffers);
            if chain.len == 0 && self.pending.is_empty() {
                self.current = unpack()?;
                return Ok(());
            }
            self.pending.push_back(self.space.helpers.run(unpack));
        }
        self.current =
            self.pending.pop_front().map_or_else(|| Ok(Buffers::default()), Pending::wait)?;
        Ok(())
    }
}

impl BufRead for SpoolReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.taken == self.current.text.len() && !self.failed {
            let advanced = self.advance();
            self.failed = self.space.noting(advanced).is_err();
        }
        if self.failed {
            self.space.check()?;
        }
        if self.taken < self.current.text.len() {
            return Ok(&self.current.text[self.taken..]);
        }
        if self.held.is_empty() {
            self.held = self.chunks.next().map_or(&[], Vec::as_slice);
        }
        Ok(self.held)
    }

    fn consume(&mut self, amount: usize) {
        if self.taken < self.current.text.len() {
            self.taken += amount;
        } else {
            self.held = &self.held[amount..];
        }
    }
}

impl Read for SpoolReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
