//! Finds where an object or array ends, by its brackets alone.
//!
//! This is the framer's hot loop. It takes 64 bytes at a time, as masks with one bit for each byte,
//! and visits only brackets and line feeds. Nothing else is checked here.

use std::mem;

use recordmill_core::scan::{ExtraBytes, Scanner};

pub enum ContainerEnd {
    /// The offset after the closing bracket.
    At(usize),
    /// The input ends first.
    BeyondInput,
    /// Brackets or quotes do not pair, or nest too deep to follow, so it must be read with care.
    Doubtful,
}

pub struct BracketScanner<'a> {
    input: &'a [u8],
    quotes: Scanner<'a, 1>,
    backslashes: Scanner<'a, 1>,
    /// Finds line feeds too, since one in a string shows that a quote is missing.
    brackets: Scanner<'a, 5>,
}

impl<'a> BracketScanner<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self {
            input,
            quotes: Scanner::new(input, *b"\"", ExtraBytes::NOTHING),
            backslashes: Scanner::new(input, *b"\\", ExtraBytes::NOTHING),
            brackets: Scanner::new(input, *b"{}[]\n", ExtraBytes::NOTHING),
        }
    }

    /// Follows the container that opens at `start`, for at most `max_len` bytes.
    pub fn find_end(&mut self, start: usize, max_len: usize) -> ContainerEnd {
        // A stack with one bit for each open container, set for an object. The highest set bit
        // marks its bottom.
        let mut open = 1u64;
        let mut in_string = 0u64;
        let mut escapes_first = false;
        // In the first word, the bytes before `start` do not count.
        let mut wanted = u64::MAX << (start % 64);
        for index in start / 64..self.input.len().min(start + max_len).div_ceil(64) {
            let escaped = escaped(self.backslashes.word(index) & wanted, &mut escapes_first);
            in_string ^= prefix_parity(self.quotes.word(index) & wanted & !escaped);
            let mut brackets = self.brackets.word(index) & wanted;
            while brackets != 0 {
                let bit = brackets.trailing_zeros();
                brackets &= brackets - 1;
                let at = index * 64 + bit as usize;
                match (self.input[at], in_string >> bit & 1 == 1) {
                    _ if at >= start + max_len => return ContainerEnd::Doubtful,
                    (b'\n', true) => return ContainerEnd::Doubtful,
                    (b'\n', false) | (_, true) => {}
                    (b'{' | b'[', _) if open >> 63 == 1 => return ContainerEnd::Doubtful,
                    (byte @ (b'{' | b'['), _) => open = open << 1 | u64::from(byte == b'{'),
                    (byte, _) if open & 1 != u64::from(byte == b'}') => {
                        return ContainerEnd::Doubtful;
                    }
                    _ if open >> 1 == 1 => return ContainerEnd::At(at + 1),
                    _ => open >>= 1,
                }
            }
            // A string that is open at the end of this word fills the next up to its first quote.
            in_string = (in_string as i64 >> 63) as u64;
            wanted = u64::MAX;
        }
        if self.input.len() >= start + max_len {
            ContainerEnd::Doubtful
        } else {
            ContainerEnd::BeyondInput
        }
    }
}

/// The mask of the bytes that a backslash escapes. `carry` says whether the first byte of the next
/// word is one.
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

/// Each bit becomes the parity of itself and all below it. For quotes, that is the mask of what
/// stands in a string.
#[inline(always)]
fn prefix_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
