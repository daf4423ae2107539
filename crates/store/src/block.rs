//! The layout of one block in the swap file.
//!
//! | Bytes | Holds, little-endian |
//! |---|---|
//! | 8 | The offset of the next block of the same spool |
//! | 4 | CRC-32 of this block's offset and the next one's |
//! | 4 | Length of the text |
//! | 4 | Length of the payload |
//! | 4 | CRC-32 of the two lengths and the payload |
//! | … | The payload: the text as one LZ4 block |
//!
//! The first two fields are the block's *link*, the only part that is ever rewritten.
//! The file never outlives its process, so the format needs no version.

use std::io;
use std::ops::Range;

use crate::compress::{compress, max_compressed_len};

/// The most text that one block holds.
pub(crate) const BLOCK_CAPACITY: usize = 256 << 10;
pub(crate) const LINK_LEN: usize = 12;
pub(crate) const HEADER_LEN: usize = LINK_LEN + 12;
/// Stands for the next block's offset until there is a next block.
pub(crate) const NO_BLOCK: u64 = u64::MAX;

const NEXT_OFFSET: Range<usize> = 0..8;
const LINK_CHECKSUM: Range<usize> = 8..12;
const TEXT_LEN: Range<usize> = 12..16;
const PAYLOAD_LEN: Range<usize> = 16..20;
const BOTH_LENGTHS: Range<usize> = 12..20;
const PAYLOAD_CHECKSUM: Range<usize> = 20..24;

/// A block that does not read back as it was written.
#[derive(Debug, thiserror::Error)]
#[error("the block at byte {offset} is damaged")]
struct DamagedBlock {
    offset: u64,
}

/// The error for a damaged block at `offset`.
pub(crate) fn damaged(offset: u64) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, DamagedBlock { offset })
}

/// Compresses `text` into `buffer` and returns the block, whose link is still to be filled in.
pub(crate) fn pack<'a>(text: &[u8], buffer: &'a mut Vec<u8>) -> &'a mut [u8] {
    let max_len = HEADER_LEN + max_compressed_len(text.len());
    if buffer.len() < max_len {
        buffer.resize(max_len, 0);
    }
    let (header, payload) = buffer.split_at_mut(HEADER_LEN);
    let payload_len = compress(text, payload);
    header[TEXT_LEN].copy_from_slice(&(text.len() as u32).to_le_bytes());
    header[PAYLOAD_LEN].copy_from_slice(&(payload_len as u32).to_le_bytes());
    let sum = checksum(&header[BOTH_LENGTHS], &payload[..payload_len]);
    header[PAYLOAD_CHECKSUM].copy_from_slice(&sum.to_le_bytes());
    &mut buffer[..HEADER_LEN + payload_len]
}

/// The bytes that make the block at `offset` point to the block at `next`.
pub(crate) fn link(offset: u64, next: u64) -> [u8; LINK_LEN] {
    let mut bytes = [0; LINK_LEN];
    bytes[NEXT_OFFSET].copy_from_slice(&next.to_le_bytes());
    let sum = checksum(&offset.to_le_bytes(), &next.to_le_bytes());
    bytes[LINK_CHECKSUM].copy_from_slice(&sum.to_le_bytes());
    bytes
}

/// A block's header, whose link matches its checksum and whose lengths are possible.
pub(crate) struct BlockHeader {
    bytes: [u8; HEADER_LEN],
    offset: u64,
}

impl BlockHeader {
    /// Checks the header that was read at `offset`.
    pub(crate) fn parse(offset: u64, bytes: [u8; HEADER_LEN]) -> io::Result<Self> {
        let header = Self { bytes, offset };
        let is_valid = bytes[..LINK_LEN] == link(offset, header.next_offset())
            && (1..=BLOCK_CAPACITY).contains(&header.text_len())
            && header.payload_len() <= max_compressed_len(BLOCK_CAPACITY);
        if is_valid { Ok(header) } else { Err(damaged(offset)) }
    }

    pub(crate) fn next_offset(&self) -> u64 {
        u64::from_le_bytes(self.field(NEXT_OFFSET))
    }

    pub(crate) fn text_len(&self) -> usize {
        u32::from_le_bytes(self.field(TEXT_LEN)) as usize
    }

    pub(crate) fn payload_len(&self) -> usize {
        u32::from_le_bytes(self.field(PAYLOAD_LEN)) as usize
    }

    /// Checks the payload against its checksum.
    pub(crate) fn verify(&self, payload: &[u8]) -> io::Result<()> {
        let expected = u32::from_le_bytes(self.field(PAYLOAD_CHECKSUM));
        let actual = checksum(&self.bytes[BOTH_LENGTHS], payload);
        if actual == expected { Ok(()) } else { Err(damaged(self.offset)) }
    }

    /// Verifies and decompresses the payload. The block's text replaces `text`.
    pub(crate) fn unpack(&self, payload: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
        self.verify(payload)?;
        text.resize(self.text_len(), 0);
        match lz4_flex::block::decompress_into(payload, text) {
            Ok(len) if len == text.len() => Ok(()),
            _ => Err(damaged(self.offset)),
        }
    }

    fn field<const N: usize>(&self, range: Range<usize>) -> [u8; N] {
        let bytes = &self.bytes[range];
        std::array::from_fn(|index| bytes[index])
    }
}

fn checksum(first: &[u8], second: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(first);
    hasher.update(second);
    hasher.finalize()
}
