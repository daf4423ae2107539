//! Frames, which carry encoded values from an encoder to its document.
//!
//! A frame is one byte for its [`FrameKind`], its content's length in four bytes (little-endian),
//! and the content. Frames follow each other in a buffer or a spool. They never outlive the
//! process, so their layout is free to change.

use std::io::{self, BufRead};

use recordmill_store::Spool;

const HEADER_LEN: usize = 5;
/// From this many bytes on, a frame is split and a buffer moves to its spool.
const SPILL_LEN: usize = 64 << 10;

/// What a frame holds. Each writer names its own kinds, which only its documents understand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameKind(u8);

impl FrameKind {
    /// In JSON, text and XML: the first or only part of a value.
    pub const VALUE_START: Self = Self(0);
    /// In JSON, text and XML: a further part of a long value.
    pub const CONTINUATION: Self = Self(1);

    /// The number must be unique among the kinds that share a stream of frames.
    pub const fn new(number: u8) -> Self {
        Self(number)
    }

    pub(crate) const fn number(self) -> u8 {
        self.0
    }
}

/// The frames that an encoder has made. At most one frame is open at a time, and it is the last.
#[derive(Default)]
pub struct Frames {
    /// The frames in memory. An encoder adds to the open frame by appending here.
    pub bytes: Vec<u8>,
    /// Set for a single value that may not fit in memory. It holds the frames before `bytes`.
    pub spool: Option<Spool>,
    /// Says what the written value lacks, if it is incomplete.
    pub warning: Option<String>,
    /// Where the open frame begins in `bytes`.
    open_frame: usize,
    /// How often `bytes` has moved to the spool.
    spills: u64,
}

/// Finds a frame of the present value again, for [`Frames::amend`].
#[derive(Clone, Copy)]
pub(crate) struct AmendableFrame {
    content_start: usize,
    spills: u64,
}

impl Frames {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Begins a frame. Its length is filled in by [`close`](Self::close).
    #[inline]
    pub(crate) fn open(&mut self, kind: FrameKind) {
        self.open_frame = self.bytes.len();
        self.bytes.extend_from_slice(&[kind.0, 0, 0, 0, 0]);
    }

    #[inline]
    pub(crate) fn close(&mut self) {
        let content_start = self.open_frame + HEADER_LEN;
        let len = (self.bytes.len() - content_start) as u32;
        self.bytes[self.open_frame + 1..content_start].copy_from_slice(&len.to_le_bytes());
        if self.spool.is_some() && self.bytes.len() >= SPILL_LEN {
            self.spill();
        }
    }

    /// Adds a whole frame.
    #[inline]
    pub fn push(&mut self, kind: FrameKind, content: &[u8]) {
        self.open(kind);
        self.bytes.extend_from_slice(content);
        self.close();
    }

    /// What the open frame holds so far.
    #[inline]
    pub(crate) fn content(&self) -> &[u8] {
        &self.bytes[self.open_frame + HEADER_LEN..]
    }

    /// Whether the open frame should be closed soon. Only closed frames can move to the spool.
    #[inline(always)]
    pub(crate) fn is_frame_long(&self) -> bool {
        self.content().len() >= SPILL_LEN
    }

    /// Goes on in a new frame of `kind`, if the open one is long.
    #[inline(always)]
    pub(crate) fn split_if_long(&mut self, kind: FrameKind) {
        if self.is_frame_long() {
            self.close();
            self.open(kind);
        }
    }

    /// Adds a whole frame, whose content [`amend`](Self::amend) may replace later.
    pub(crate) fn push_amendable(&mut self, kind: FrameKind, content: &[u8]) -> AmendableFrame {
        let content_start = self.bytes.len() + HEADER_LEN;
        let frame = AmendableFrame { content_start, spills: self.spills };
        self.push(kind, content);
        frame
    }

    /// Replaces a frame's content by as many bytes. Returns `false`, and changes nothing, if the
    /// frame has moved to the spool.
    pub(crate) fn amend(&mut self, frame: AmendableFrame, content: &[u8]) -> bool {
        if frame.spills != self.spills {
            return false;
        }
        self.bytes[frame.content_start..][..content.len()].copy_from_slice(content);
        true
    }

    /// Moves all frames to the spool, if there is one.
    pub fn spill(&mut self) {
        if let Some(spool) = &mut self.spool {
            spool.push(&self.bytes);
            self.bytes.clear();
            self.spills += 1;
        }
    }

    /// Drops a refused value, whose frames began at `len`. A spool holds only that one value, so
    /// it is emptied.
    pub fn rewind(&mut self, len: usize) {
        self.bytes.truncate(len);
        self.warning = None;
        if let Some(spool) = &mut self.spool {
            *spool = Spool::new(spool.space());
        }
    }
}

/// Adds a whole frame to a spool, from which [`each_frame`] reads it back.
pub fn push_frame(spool: &mut Spool, kind: FrameKind, content: &[u8]) {
    let [a, b, c, d] = (content.len() as u32).to_le_bytes();
    spool.push(&[kind.0, a, b, c, d]);
    spool.push(content);
}

/// Calls `visit` with the kind and content of each frame, and stops at its first error.
#[inline]
pub fn each_frame(
    mut frames: impl BufRead,
    mut visit: impl FnMut(FrameKind, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    loop {
        let buffered = frames.fill_buf()?;
        if buffered.is_empty() {
            return Ok(());
        }
        if let Some((&header, rest)) = buffered.split_first_chunk()
            && let Some(content) = rest.get(..content_len(header))
        {
            visit(FrameKind(header[0]), content)?;
            frames.consume(HEADER_LEN + content_len(header));
        } else {
            // The frame straddles two of the reader's buffers, so it has to be copied.
            let mut header = [0; HEADER_LEN];
            frames.read_exact(&mut header)?;
            let mut content = vec![0; content_len(header)];
            frames.read_exact(&mut content)?;
            visit(FrameKind(header[0]), &content)?;
        }
    }
}

#[inline]
fn content_len([_, len @ ..]: [u8; HEADER_LEN]) -> usize {
    u32::from_le_bytes(len) as usize
}
