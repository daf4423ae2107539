//! What passes from an encoder to its document: a kind, a length and that many bytes, over and over.

use std::io::{self, BufRead};

use recordmill_store::Spool;

const HEAD: usize = 5;
const SPILLED: usize = 64 << 10;

#[derive(Default)]
pub struct Frames {
    /// An encoder adds to the open frame here.
    pub bytes: Vec<u8>,
    /// Set for a value that may not fit in memory. It holds what came before `bytes`.
    pub spool: Option<Spool>,
    /// What the written value lacks.
    pub remark: Option<String>,
    open: usize,
    /// How often `bytes` has moved to the spool.
    spills: u64,
}

/// Where a frame of the present value has its content.
#[derive(Clone, Copy)]
pub(crate) struct Amendable {
    start: usize,
    spills: u64,
}

impl Frames {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn open(&mut self, kind: u8) {
        self.open = self.bytes.len();
        self.bytes.extend_from_slice(&[kind, 0, 0, 0, 0]);
    }

    #[inline]
    pub fn close(&mut self) {
        let len = (self.bytes.len() - self.open - HEAD) as u32;
        self.bytes[self.open + 1..self.open + HEAD].copy_from_slice(&len.to_le_bytes());
        if self.spool.is_some() && self.bytes.len() >= SPILLED {
            self.spill();
        }
    }

    #[inline]
    pub fn frame(&mut self, kind: u8, bytes: &[u8]) {
        self.open(kind);
        self.bytes.extend_from_slice(bytes);
        self.close();
    }

    /// What the open frame holds.
    #[inline]
    pub(crate) fn content(&self) -> &[u8] {
        &self.bytes[self.open + HEAD..]
    }

    /// Goes on in a frame of `kind` if the open one is long.
    #[inline(always)]
    pub(crate) fn pause(&mut self, kind: u8) {
        if self.content().len() >= SPILLED {
            self.close();
            self.open(kind);
        }
    }

    /// Adds a frame, and returns what lets [`Frames::amend`] change its content.
    pub(crate) fn amendable_frame(&mut self, kind: u8, bytes: &[u8]) -> Amendable {
        let frame = Amendable { start: self.bytes.len() + HEAD, spills: self.spills };
        self.frame(kind, bytes);
        frame
    }

    /// Replaces a frame's content by as many bytes, unless it has moved to the spool. Says whether it did.
    pub(crate) fn amend(&mut self, frame: Amendable, bytes: &[u8]) -> bool {
        let is_at_hand = frame.spills == self.spills;
        if is_at_hand {
            self.bytes[frame.start..][..bytes.len()].copy_from_slice(bytes);
        }
        is_at_hand
    }

    /// Moves all frames to the spool, if there is one.
    pub fn spill(&mut self) {
        if let Some(spool) = &mut self.spool {
            spool.push(&self.bytes);
            self.bytes.clear();
            self.spills += 1;
        }
    }

    /// A spool holds only one value.
    pub fn rewind(&mut self, len: usize) {
        self.bytes.truncate(len);
        self.remark = None;
        self.spool = self.spool.take().map(|spool| Spool::new(spool.space()));
    }
}

pub fn push_frame(spool: &mut Spool, kind: u8, bytes: &[u8]) {
    let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
    spool.push(&[kind, a, b, c, d]);
    spool.push(bytes);
}

#[inline]
pub fn each_frame(
    mut frames: impl BufRead,
    mut take: impl FnMut(u8, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let len = |[_, len @ ..]: [u8; HEAD]| u32::from_le_bytes(len) as usize;
    loop {
        let at_hand = frames.fill_buf()?;
        if at_hand.is_empty() {
            return Ok(());
        }
        if let Some((head, frame)) = at_hand
            .split_first_chunk()
            .and_then(|(head, rest)| Some((*head, rest.get(..len(*head))?)))
        {
            take(head[0], frame)?;
            frames.consume(HEAD + len(head));
        } else {
            let mut head = [0; HEAD];
            frames.read_exact(&mut head)?;
            let mut frame = vec![0; len(head)];
            frames.read_exact(&mut frame)?;
            take(head[0], &frame)?;
        }
    }
}
