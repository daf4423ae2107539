//! One block of the swap file.
//!
//! | Bytes | Holds, little-endian |
//! |---|---|
//! | 8 | The offset of the next block of the same spool. The only part that is ever rewritten. |
//! | 4 | CRC-32 of this block's offset and the next one's. |
//! | 4 | Length of the text. |
//! | 4 | Length of the payload. |
//! | 4 | CRC-32 of the two lengths and the payload. |
//! | … | The payload: the text as one LZ4 block. |
//!
//! The file never outlives its process, so the format needs no version.

use std::io;

use crate::compress::{bound, compress};

/// The most text that one block holds.
pub(crate) const CAPACITY: usize = 256 << 10;
pub(crate) const LINK_LEN: usize = 12;
pub(crate) const HEADER_LEN: usize = LINK_LEN + 12;
/// Stands for the next block's offset until there is one.
pub(crate) const NO_BLOCK: u64 = u64::MAX;

/// Compresses `text` into `buffer` and returns the block, whose link is still to be filled in.
pub(crate) fn pack<'a>(text: &[u8], buffer: &'a mut Vec<u8>) -> &'a mut [u8] {
    let room = HEADER_LEN + bound(text.len());
    buffer.resize(room.max(buffer.len()), 0);
    let (header, payload) = buffer.split_at_mut(HEADER_LEN);
    let packed = compress(text, payload);
    header[12..16].copy_from_slice(&(text.len() as u32).to_le_bytes());
    header[16..20].copy_from_slice(&(packed as u32).to_le_bytes());
    let sum = checksum(&header[12..20], &payload[..packed]);
    header[20..].copy_from_slice(&sum.to_le_bytes());
    &mut buffer[..HEADER_LEN + packed]
}

/// The bytes that make the block at `offset` point to `next`.
pub(crate) fn link(offset: u64, next: u64) -> [u8; LINK_LEN] {
    let mut bytes = [0; LINK_LEN];
    bytes[..8].copy_from_slice(&next.to_le_bytes());
    let sum = checksum(&offset.to_le_bytes(), &next.to_le_bytes());
    bytes[8..].copy_from_slice(&sum.to_le_bytes());
    bytes
}

/// A header whose link is sound and whose lengths are possible.
pub(crate) struct Header {
    bytes: [u8; HEADER_LEN],
    offset: u64,
}

impl Header {
    pub(crate) fn check(offset: u64, bytes: [u8; HEADER_LEN]) -> io::Result<Self> {
        let header = Self { bytes, offset };
        let sound = bytes[..LINK_LEN] == link(offset, header.next())
            && (1..=CAPACITY).contains(&header.text_len())
            && header.payload_len() <= bound(CAPACITY);
        if sound { Ok(header) } else { Err(damaged(offset)) }
    }

    pub(crate) fn next(&self) -> u64 {
        u64::from(self.word(0)) | u64::from(self.word(4)) << 32
    }

    pub(crate) fn text_len(&self) -> usize {
        self.word(12) as usize
    }

    pub(crate) fn payload_len(&self) -> usize {
        self.word(16) as usize
    }

    pub(crate) fn verify(&self, payload: &[u8]) -> io::Result<()> {
        let sound = checksum(&self.bytes[12..20], payload) == self.word(20);
        if sound { Ok(()) } else { Err(damaged(self.offset)) }
    }

    /// Replaces `text` with the block's.
    pub(crate) fn unpack(&self, payload: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
        self.verify(payload)?;
        text.resize(self.text_len(), 0);
        match lz4_flex::block::decompress_into(payload, text) {
            Ok(len) if len == text.len() => Ok(()),
            _ => Err(damaged(self.offset)),
        }
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|i| self.bytes[at + i]))
    }
}

pub(crate) fn damaged(offset: u64) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the block at byte {offset} is damaged"))
}

fn checksum(first: &[u8], second: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(first);
    hasher.update(second);
    hasher.finalize()
}
