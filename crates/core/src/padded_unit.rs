//! A unit of input that a fast path can read without bounds checks.

use crate::Span;
use crate::json::BLOCK_LEN;

/// A unit's text, and whatever follows it in its batch. Offsets count from the unit's start.
///
/// A read past the unit's end gives any bytes at all. So a fast path must end each of its loops by
/// [`Self::len`], and must not commit what it has made of such bytes.
#[derive(Clone, Copy)]
pub struct PaddedUnit<'a> {
    padded: &'a [u8; PaddedUnit::PADDED_LEN],
    pub len: usize,
}

impl<'a> PaddedUnit<'a> {
    /// Any 16-bit offset has a block after it. A batch has this much padding after its input.
    pub const PADDED_LEN: usize = (1 << 16) + BLOCK_LEN;

    /// Gives `None` if the unit is too long, or too little follows its start.
    #[inline(always)]
    pub fn new(padded_input: &'a [u8], span: Span) -> Option<Self> {
        let len = u16::try_from(span.len()).ok()?;
        Some(Self { padded: padded_input.get(span.start..)?.first_chunk()?, len: len.into() })
    }

    #[inline(always)]
    pub fn text(self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    #[inline(always)]
    pub fn byte(self, at: usize) -> u8 {
        self.padded[at as u16 as usize]
    }

    #[inline(always)]
    pub fn bytes<const N: usize>(self, at: usize) -> &'a [u8; N] {
        const { assert!(N <= BLOCK_LEN) };
        let (chunks, _) = self.padded[at as u16 as usize..].as_chunks();
        &chunks[0]
    }

    #[inline(always)]
    pub fn block(self, at: usize) -> &'a [u8; BLOCK_LEN] {
        self.bytes(at)
    }
}
