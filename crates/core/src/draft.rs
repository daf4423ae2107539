//! Record text that a fast path writes on trial.
//!
//! A draft has a fixed room, so its writes check no bounds and its length stays in a register. Short
//! text is copied as a whole block, whose excess the next write covers. A draft that is dropped
//! leaves no trace, so a fast path can give up at any point.

use crate::Span;
use crate::json::{BLOCK_LEN, JsonLiteral};
use crate::padded_unit::PaddedUnit;

/// Any 16-bit offset has room for two blocks after it.
pub type DraftRoom = [u8; Draft::MAX_LEN + 1 + 2 * BLOCK_LEN];

/// Text that becomes a part of its [`JsonBuffer`](crate::JsonBuffer) when it is committed.
pub struct Draft<'a> {
    room: &'a mut DraftRoom,
    /// Past [`Self::MAX_LEN`], writes wrap around and the text is lost.
    len: usize,
    buffer_len: &'a mut usize,
}

impl<'a> Draft<'a> {
    pub const MAX_LEN: usize = u16::MAX as usize;

    #[inline(always)]
    pub(crate) fn new(room: &'a mut DraftRoom, buffer_len: &'a mut usize) -> Self {
        Self { room, len: 0, buffer_len }
    }

    /// Adds the text to the buffer. Gives `None`, and adds nothing, if the text was too long.
    #[inline(always)]
    #[must_use]
    pub fn commit(self) -> Option<()> {
        if self.len > Self::MAX_LEN {
            return None;
        }
        *self.buffer_len += self.len;
        Some(())
    }

    /// The offset of the next write.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.len
    }

    /// The whole room, for a loop that keeps its own offsets. It ends with [`Self::set_position`].
    #[inline(always)]
    pub fn room(&mut self) -> &mut DraftRoom {
        self.room
    }

    #[inline(always)]
    pub fn set_position(&mut self, position: usize) {
        self.len = position;
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.bytes(&[byte]);
    }

    #[inline(always)]
    pub fn bytes<const N: usize>(&mut self, bytes: &[u8; N]) {
        self.first_bytes(bytes, N);
    }

    /// Adds the first `len` bytes of `padded`.
    #[inline(always)]
    pub fn first_bytes<const N: usize>(&mut self, padded: &[u8; N], len: usize) {
        const { assert!(N <= 2 * BLOCK_LEN) };
        self.room[self.len as u16 as usize..][..N].copy_from_slice(padded);
        self.len += len;
    }

    #[inline(always)]
    pub fn raw(&mut self, text: &[u8]) {
        if let Some(slot) = self.room.get_mut(self.len..self.len + text.len()) {
            slot.copy_from_slice(text);
        }
        self.len += text.len();
    }

    /// Adds a part of `unit` that needs no escaping.
    #[inline(always)]
    pub fn copy(&mut self, unit: PaddedUnit<'_>, span: Span) {
        let Span { mut start, end } = span;
        while end - start > BLOCK_LEN {
            self.bytes(unit.block(start));
            start += BLOCK_LEN;
        }
        self.first_bytes(unit.block(start), end - start);
    }

    #[inline(always)]
    pub fn literal(&mut self, literal: &JsonLiteral) {
        match literal.as_bytes() {
            short if short.len() <= BLOCK_LEN => self.first_bytes(literal.head(), short.len()),
            long => self.raw(long),
        }
    }

    /// Puts a byte before the text from `position` on.
    #[inline(always)]
    pub fn insert(&mut self, position: usize, byte: u8) {
        if self.len < Self::MAX_LEN {
            self.room.copy_within(position..self.len, position + 1);
            self.room[position] = byte;
        }
        self.len += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::JsonBuffer;

    #[test]
    fn only_a_committed_draft_that_fits_is_kept() {
        let mut buffer = JsonBuffer::default();
        buffer.byte(b'[');
        buffer.draft().bytes(b"dropped");
        for len in [Draft::MAX_LEN, Draft::MAX_LEN + 20, 3 * Draft::MAX_LEN] {
            let mut draft = buffer.draft();
            draft.raw(&vec![b'1'; len]);
            draft.insert(0, b'2');
            assert_eq!(draft.commit(), None);
        }

        let mut draft = buffer.draft();
        draft.first_bytes(b"234", 2);
        draft.insert(1, b',');
        draft.literal(&JsonLiteral::new(b"]"));
        assert_eq!(draft.commit(), Some(()));
        assert_eq!(buffer.as_bytes(), b"[2,3]");
    }
}
