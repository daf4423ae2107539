//! Finds where an object or array ends, by its brackets alone.
//!
//! This is the framer's hot loop. It takes 64 bytes at a time, as masks with one bit for each byte,
//! and visits only brackets and line feeds. Nothing else is checked here.

use std::mem;

use recordmill_core::byte_block::{ByteBlock, Simd, SimdLevel, dispatch, prefix_parity};

pub enum ContainerEnd {
    /// The offset after the closing bracket.
    At(usize),
    /// The input ends first.
    BeyondInput,
    /// Brackets or quotes do not pair, or nest too deep to follow, so it must be read with care.
    Doubtful,
}

/// Follows the container that opens at `start`, for at most `max_len` bytes.
pub fn find_end(input: &[u8], start: usize, max_len: usize) -> ContainerEnd {
    let text = &input[start..input.len().min(start + max_len)];
    let found = dispatch!(SimdLevel::new(), simd => follow_brackets(simd, text));
    match found {
        ContainerEnd::At(len) => ContainerEnd::At(start + len),
        ContainerEnd::BeyondInput if text.len() < max_len => ContainerEnd::BeyondInput,
        ContainerEnd::BeyondInput | ContainerEnd::Doubtful => ContainerEnd::Doubtful,
    }
}

#[inline(always)]
fn follow_brackets<S: Simd>(simd: S, text: &[u8]) -> ContainerEnd {
    // A stack with one bit for each open container, set for an object. The highest set bit marks
    // its bottom.
    let mut open = 1u64;
    let mut in_string = 0u64;
    let mut escapes_first = false;
    let (blocks, tail) = text.as_chunks::<64>();
    let mut padded_tail = [0; 64];
    for index in 0..=blocks.len() {
        let bytes = match blocks.get(index) {
            Some(bytes) => bytes,
            None => {
                padded_tail[..tail.len()].copy_from_slice(tail);
                &padded_tail
            }
        };
        let block = ByteBlock::new(simd, bytes);
        let escaped = escaped(block.any_of(*b"\\"), &mut escapes_first);
        in_string ^= prefix_parity(block.any_of(*b"\"") & !escaped);
        // A line feed in a string shows that a quote is missing.
        let mut hits = block.any_of(*b"{}[]") & !in_string | block.any_of(*b"\n") & in_string;
        while hits != 0 {
            let offset = hits.trailing_zeros() as usize;
            hits &= hits - 1;
            match bytes[offset] {
                b'\n' => return ContainerEnd::Doubtful,
                b'{' | b'[' if open >> 63 == 1 => return ContainerEnd::Doubtful,
                byte @ (b'{' | b'[') => open = open << 1 | u64::from(byte == b'{'),
                byte if open & 1 != u64::from(byte == b'}') => return ContainerEnd::Doubtful,
                _ if open >> 1 == 1 => return ContainerEnd::At(64 * index + offset + 1),
                _ => open >>= 1,
            }
        }
        // A string that is open at the end of this block fills the next up to its first quote.
        in_string = (in_string as i64 >> 63) as u64;
    }
    ContainerEnd::BeyondInput
}

/// The mask of the bytes that a backslash escapes. `carry` says whether the first byte of the next
/// block is one.
#[inline(always)]
fn escaped(backslashes: u64, carry: &mut bool) -> u64 {
    let mut escaped = u64::from(mem::take(carry));
    let mut escaping = backslashes & !escaped;
    while escaping != 0 {
        let lowest = escaping & escaping.wrapping_neg();
        escaped |= lowest << 1;
        *carry = lowest >> 63 == 1;
        escaping &= !(lowest | lowest << 1);
    }
    escaped
}
