//! Finds bytes of interest 64 at a time, with the widest vectors that the processor has.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// Words scanned in one go: 2 KiB of input, which is still in the first-level cache when used.
const CHUNK: usize = 32;

/// A range of bytes that is found besides those named one by one.
#[derive(Clone, Copy, Debug)]
pub struct ExtraBytes {
    first: u8,
    count: u8,
}

impl ExtraBytes {
    pub const NOTHING: Self = Self { first: 0, count: 0 };
    pub const CONTROLS: Self = Self { first: 0, count: 0x20 };
    pub const NON_ASCII: Self = Self { first: 0x80, count: 0x80 };
    pub const CONTINUATIONS: Self = Self { first: 0x80, count: 0x40 };
    /// The range wraps round from 0xFF to 0.
    pub const CONTROLS_AND_NON_ASCII: Self = Self { first: 0x80, count: 0xA0 };
}

/// The positions of a set of bytes in an input, scanned as they are asked for.
pub struct Scanner<'a, const N: usize> {
    input: &'a [u8],
    bytes: [u8; N],
    also: ExtraBytes,
    /// One bit a byte, for the input from word `base` on.
    words: [u64; CHUNK],
    base: usize,
}

/// A place among a scanner's hits. It is apart from the scanner so that it can live in registers.
#[derive(Clone, Copy)]
pub struct Cursor {
    index: usize,
    bits: u64,
}

impl<'a, const N: usize> Scanner<'a, N> {
    pub fn new(input: &'a [u8], bytes: [u8; N], also: ExtraBytes) -> Self {
        Self { input, bytes, also, words: [0; CHUNK], base: usize::MAX / 2 }
    }

    /// The hits among bytes `64 * index` and the 63 after it, lowest bit first.
    #[inline(always)]
    pub fn word(&mut self, index: usize) -> u64 {
        match self.words.get(index.wrapping_sub(self.base)) {
            Some(&word) => word,
            None => self.scan(index),
        }
    }

    /// The hits among the 64 bytes from `at` on.
    #[inline(always)]
    pub fn bits(&mut self, at: usize) -> u64 {
        let index = at / 64;
        if index.wrapping_sub(self.base) >= CHUNK - 1 {
            self.scan(index);
        }
        let pair = u128::from(self.word(index)) | u128::from(self.word(index + 1)) << 64;
        (pair >> (at % 64)) as u64
    }

    #[inline(always)]
    pub fn seek(&mut self, from: usize) -> Cursor {
        Cursor { index: from / 64, bits: self.word(from / 64) & (u64::MAX << (from % 64)) }
    }

    /// The next hit, or the input's length.
    #[inline(always)]
    pub fn next(&mut self, cursor: &mut Cursor) -> usize {
        while cursor.bits == 0 {
            cursor.index += 1;
            if cursor.index * 64 >= self.input.len() {
                return self.input.len();
            }
            cursor.bits = self.word(cursor.index);
        }
        let at = cursor.index * 64 + cursor.bits.trailing_zeros() as usize;
        cursor.bits &= cursor.bits - 1;
        at
    }

    /// The first hit from `from` on, or the input's length.
    #[inline(always)]
    pub fn find(&mut self, from: usize) -> usize {
        let mut cursor = self.seek(from);
        self.next(&mut cursor)
    }

    /// Whether there is a hit from `from` up to `to`.
    #[inline(always)]
    pub fn any(&mut self, from: usize, to: usize) -> bool {
        let Cursor { mut index, mut bits } = self.seek(from);
        while index < to / 64 {
            if bits != 0 {
                return true;
            }
            index += 1;
            bits = self.word(index);
        }
        bits & !(u64::MAX << (to % 64)) != 0
    }

    #[inline(never)]
    fn scan(&mut self, index: usize) -> u64 {
        self.base = index;
        let input = self.input.get(index * 64..).unwrap_or_default();
        classify(Level::new(), input, self.bytes, self.also, &mut self.words);
        self.words[0]
    }
}

/// The places of a set of bytes in one stretch of an input, as a list. Going through a list has no
/// branch that depends on where they stand, so a parser's own branches follow the input's pattern
/// and can be foreseen.
pub struct MatchList {
    pub start: usize,
    pub len: usize,
    /// From the stretch's start. After the last comes `len`.
    places: [u16; 2 * Self::STRETCH],
}

impl Default for MatchList {
    fn default() -> Self {
        Self { start: 0, len: 0, places: [0; 2 * Self::STRETCH] }
    }
}

impl MatchList {
    pub const STRETCH: usize = 4096;

    /// `STEP` is how many hits 64 bytes seldom exceed.
    pub fn scan<const N: usize, const STEP: usize>(
        &mut self,
        input: &[u8],
        start: usize,
        bytes: [u8; N],
        also: ExtraBytes,
    ) {
        let stretch = &input[start..input.len().min(start + Self::STRETCH)];
        (self.start, self.len) = (start, stretch.len());
        dispatch!(Level::new(), simd => list::<_, N, STEP>(simd, stretch, bytes, also, &mut self.places));
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> usize {
        self.places[index % (2 * Self::STRETCH)].into()
    }
}

#[inline(always)]
fn list<S: Simd, const N: usize, const STEP: usize>(
    simd: S,
    stretch: &[u8],
    bytes: [u8; N],
    also: ExtraBytes,
    places: &mut [u16; 2 * MatchList::STRETCH],
) {
    let ((blocks, tail), mut padded, mut count) = (stretch.as_chunks::<64>(), [0; 64], 0);
    padded[..tail.len()].copy_from_slice(tail);
    for index in 0..=blocks.len() {
        let mut bits = match blocks.get(index) {
            Some(block) => hits(simd, block, bytes, also),
            None => hits(simd, &padded, bytes, also) & !(u64::MAX << tail.len()),
        };
        let mut next = count;
        count += bits.count_ones() as usize;
        // It writes past the last hit, since that is cheaper than a branch for each.
        loop {
            for place in &mut places[next % MatchList::STRETCH..][..STEP] {
                *place = (index * 64) as u16 + bits.trailing_zeros() as u16;
                bits &= bits.wrapping_sub(1);
            }
            next += STEP;
            if next >= count {
                break;
            }
        }
        if count == MatchList::STRETCH {
            break;
        }
    }
    places[count] = stretch.len() as u16;
}

pub fn count(input: &[u8], byte: u8) -> u64 {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, blocks: &[[u8; 64]], byte: u8) -> u64 {
        let mut count = 0;
        for block in blocks {
            count += u64::from(hits(simd, block, [byte], ExtraBytes::NOTHING).count_ones());
        }
        count
    }
    let (blocks, tail) = input.as_chunks();
    dispatch!(Level::new(), simd => kernel(simd, blocks, byte))
        + tail.iter().filter(|&&own| own == byte).count() as u64
}

fn classify<const N: usize>(
    level: Level,
    input: &[u8],
    bytes: [u8; N],
    also: ExtraBytes,
    words: &mut [u64; CHUNK],
) {
    dispatch!(level, simd => kernel(simd, input, bytes, also, words));
}

#[inline(always)]
fn kernel<S: Simd, const N: usize>(
    simd: S,
    input: &[u8],
    bytes: [u8; N],
    also: ExtraBytes,
    words: &mut [u64; CHUNK],
) {
    let (blocks, tail) = input.as_chunks::<64>();
    for (word, block) in words.iter_mut().zip(blocks) {
        *word = hits(simd, block, bytes, also);
    }
    if let Some([last, rest @ ..]) = words.get_mut(blocks.len()..) {
        let mut padded = [0; 64];
        padded[..tail.len()].copy_from_slice(tail);
        *last = hits(simd, &padded, bytes, also) & !(u64::MAX << tail.len());
        rest.fill(0);
    }
}

#[inline(always)]
fn hits<S: Simd, const N: usize>(
    simd: S,
    block: &[u8; 64],
    bytes: [u8; N],
    also: ExtraBytes,
) -> u64 {
    let block = u8x64::from_slice(simd, block);
    let mut mask = (block - also.first).simd_lt(u8x64::splat(simd, also.count));
    for byte in bytes {
        mask |= block.simd_eq(u8x64::splat(simd, byte));
    }
    mask.to_bitmask()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_stretch_may_be_all_hits() {
        let mut list = MatchList::default();
        list.scan::<1, 16>(&[b'+'; 5000], 0, *b"+", ExtraBytes::NOTHING);
        assert!((0..=MatchList::STRETCH).all(|index| list.get(index) == index));
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

            #[test]
            fn finds_what_a_plain_loop_finds(
                input in prop::collection::vec(any::<u8>(), 0..5000),
                bytes: [u8; 3],
                range in 0..4usize,
                from in 0..5000usize,
                len in 0..200usize,
            ) {
                let also = [ExtraBytes::NOTHING, ExtraBytes::CONTROLS, ExtraBytes::NON_ASCII, ExtraBytes::CONTROLS_AND_NON_ASCII][range];
                let hit = |at: &usize| input.get(*at).is_some_and(|&b| {
                    bytes.contains(&b) || (range & 1 == 1 && b < 0x20) || (range & 2 == 2 && b >= 0x80)
                });
                let mut scanner = Scanner::new(&input, bytes, also);
                let mut cursor = scanner.seek(from);
                for expected in (from..input.len()).filter(hit).chain([input.len(); 2]) {
                    prop_assert_eq!(scanner.next(&mut cursor), expected);
                }
                prop_assert_eq!(scanner.any(from, from + len), (from..from + len).any(|at| hit(&at)));
                let bits: u64 = (0..64).filter(|i| hit(&(from + i))).map(|i| 1 << i).sum();
                prop_assert_eq!(scanner.bits(from), bits);

                prop_assert_eq!(count(&input, bytes[0]), input.iter().filter(|&&byte| byte == bytes[0]).count() as u64);
    let (mut list, start) = (MatchList::default(), from.min(input.len()));
    list.scan::<3, 4>(&input, start, bytes, also);
    for (index, expected) in (start..start + list.len).filter(hit).chain([start + list.len]).enumerate() {
        prop_assert_eq!(start + list.get(index), expected);
    }

    let mut narrow = [0; CHUNK];
                classify(Level::baseline(), &input, bytes, also, &mut narrow);
                prop_assert_eq!(narrow, std::array::from_fn(|index| scanner.word(index)));
            }
        }
}
