//! Finds where an object or array ends, by its brackets alone, 64 bytes at a time.

use recordmill_core::scan::{ExtraBytes, Scanner};

pub enum Extent {
    Ends(usize),
    /// The input ends first.
    Open,
    /// Brackets or quotes do not pair, or nest too deep to follow, so it must be read with care.
    Doubtful,
}

pub struct Extents<'a> {
    input: &'a [u8],
    quotes: Scanner<'a, 1>,
    backslashes: Scanner<'a, 1>,
    /// A line feed in a string shows that a quote is missing.
    marks: Scanner<'a, 5>,
}

impl<'a> Extents<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self {
            input,
            quotes: Scanner::new(input, *b"\"", ExtraBytes::NOTHING),
            backslashes: Scanner::new(input, *b"\\", ExtraBytes::NOTHING),
            marks: Scanner::new(input, *b"{}[]\n", ExtraBytes::NOTHING),
        }
    }

    /// Follows the container that opens at `start`, for at most `longest` bytes.
    pub fn of(&mut self, start: usize, longest: usize) -> Extent {
        // One bit for each open container, set for an object, below a bit that marks the bottom.
        let mut open = 1u64;
        let (mut in_string, mut escapes_first) = (0u64, false);
        let mut wanted = u64::MAX << (start % 64);
        for index in start / 64..self.input.len().min(start + longest).div_ceil(64) {
            let escaped = escaped(self.backslashes.word(index) & wanted, &mut escapes_first);
            in_string ^= prefix_parity(self.quotes.word(index) & wanted & !escaped);
            let mut marks = self.marks.word(index) & wanted;
            while marks != 0 {
                let bit = marks.trailing_zeros();
                marks &= marks - 1;
                let at = index * 64 + bit as usize;
                match (self.input[at], in_string >> bit & 1 == 1) {
                    _ if at >= start + longest => return Extent::Doubtful,
                    (b'\n', true) => return Extent::Doubtful,
                    (b'\n', false) | (_, true) => {}
                    (b'{' | b'[', _) if open >> 63 == 1 => return Extent::Doubtful,
                    (byte @ (b'{' | b'['), _) => open = open << 1 | u64::from(byte == b'{'),
                    (byte, _) if open & 1 != u64::from(byte == b'}') => return Extent::Doubtful,
                    _ if open >> 1 == 1 => return Extent::Ends(at + 1),
                    _ => open >>= 1,
                }
            }
            (in_string, wanted) = ((in_string as i64 >> 63) as u64, u64::MAX);
        }
        if self.input.len() >= start + longest { Extent::Doubtful } else { Extent::Open }
    }
}

/// The bytes that a backslash escapes. `first` carries that over from one word to the next.
#[inline(always)]
fn escaped(backslashes: u64, first: &mut bool) -> u64 {
    let mut escaped = u64::from(std::mem::take(first));
    let mut escaping = backslashes & !escaped;
    while escaping != 0 {
        let lowest = escaping & escaping.wrapping_neg();
        escaped |= lowest << 1;
        *first = lowest >> 63 == 1;
        escaping &= !(lowest | lowest << 1);
    }
    escaped
}

/// Each bit becomes the parity of itself and all below it.
#[inline(always)]
fn prefix_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
