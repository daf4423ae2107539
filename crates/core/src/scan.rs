//! Finds bytes of interest 64 at a time, with the widest vectors that the processor has.
//!
//! A *hit* is a byte that is searched for. A *word* is a `u64` with one bit for each of 64 input
//! bytes, lowest bit first, which is set for each hit. [`Scanner`] gives hits on demand, and
//! [`MatchList`] lists all hits of a stretch of input at once.

use fearless_simd::prelude::*;
use fearless_simd::{Level as SimdLevel, dispatch, u8x64, u16x8};

/// These words cover 2 KiB of input, which is still in the first-level cache when it is parsed.
const WORDS_PER_SCAN: usize = 32;

/// A range of bytes that are hits, besides those that are named one by one.
#[derive(Clone, Copy, Debug)]
pub struct ExtraBytes {
    first: u8,
    count: u8,
}

impl ExtraBytes {
    pub const NOTHING: Self = Self { first: 0, count: 0 };
    pub const CONTROLS: Self = Self { first: 0, count: 0x20 };
    pub const NON_ASCII: Self = Self { first: 0x80, count: 0x80 };
    /// The bytes of a UTF-8 character after its first.
    pub const CONTINUATIONS: Self = Self { first: 0x80, count: 0x40 };
    /// This range wraps around from 0xFF to 0.
    pub const CONTROLS_AND_NON_ASCII: Self = Self { first: 0x80, count: 0xA0 };
}

/// The positions of a set of bytes in an input, which is scanned as they are asked for.
pub struct Scanner<'a, const N: usize> {
    input: &'a [u8],
    bytes: [u8; N],
    extra: ExtraBytes,
    /// The words of the latest scan, of which the first has the index `first_word`.
    words: [u64; WORDS_PER_SCAN],
    first_word: usize,
}

/// A place among a scanner's hits. It is kept apart from the scanner so that it can live in
/// registers.
#[derive(Clone, Copy)]
pub struct ScanCursor {
    word_index: usize,
    /// The hits of that word that have not been returned yet.
    bits: u64,
}

impl<'a, const N: usize> Scanner<'a, N> {
    pub fn new(input: &'a [u8], bytes: [u8; N], extra: ExtraBytes) -> Self {
        // No input reaches this far, so the first request starts a scan.
        let first_word = usize::MAX / 2;
        Self { input, bytes, extra, words: [0; WORDS_PER_SCAN], first_word }
    }

    /// The hits among the 64 bytes from `64 * index` on.
    #[inline(always)]
    pub fn word(&mut self, index: usize) -> u64 {
        match self.words.get(index.wrapping_sub(self.first_word)) {
            Some(&word) => word,
            None => self.scan_from(index),
        }
    }

    /// The hits among the 64 bytes from `at` on.
    #[inline(always)]
    pub fn bits(&mut self, at: usize) -> u64 {
        let index = at / 64;
        // Both words must come from one scan, or calls near its end would scan back and forth.
        if index.wrapping_sub(self.first_word) >= WORDS_PER_SCAN - 1 {
            self.scan_from(index);
        }
        let pair = u128::from(self.word(index)) | u128::from(self.word(index + 1)) << 64;
        (pair >> (at % 64)) as u64
    }

    /// A cursor before the first hit from `from` on.
    #[inline(always)]
    pub fn seek(&mut self, from: usize) -> ScanCursor {
        let word_index = from / 64;
        ScanCursor { word_index, bits: self.word(word_index) & (u64::MAX << (from % 64)) }
    }

    /// The next hit, or the input's length if there is none.
    #[inline(always)]
    pub fn next(&mut self, cursor: &mut ScanCursor) -> usize {
        while cursor.bits == 0 {
            cursor.word_index += 1;
            if cursor.word_index * 64 >= self.input.len() {
                return self.input.len();
            }
            cursor.bits = self.word(cursor.word_index);
        }
        let at = cursor.word_index * 64 + cursor.bits.trailing_zeros() as usize;
        cursor.bits &= cursor.bits - 1;
        at
    }

    /// The first hit from `from` on, or the input's length if there is none.
    #[inline(always)]
    pub fn find(&mut self, from: usize) -> usize {
        let mut cursor = self.seek(from);
        self.next(&mut cursor)
    }

    /// Whether there is a hit in `from..to`.
    #[inline(always)]
    pub fn any(&mut self, from: usize, to: usize) -> bool {
        let ScanCursor { mut word_index, mut bits } = self.seek(from);
        while word_index < to / 64 {
            if bits != 0 {
                return true;
            }
            word_index += 1;
            bits = self.word(word_index);
        }
        bits & !(u64::MAX << (to % 64)) != 0
    }

    /// Fills `words` from the word `index` on, and returns that word.
    #[inline(never)]
    fn scan_from(&mut self, index: usize) -> u64 {
        self.first_word = index;
        let input = self.input.get(index * 64..).unwrap_or_default();
        fill_words(SimdLevel::new(), input, self.bytes, self.extra, &mut self.words);
        self.words[0]
    }
}

/// The hits in one stretch of an input, as a list of offsets.
///
/// Walking a list has no branch that depends on where the hits are. A parser's own branches then
/// follow the pattern of its input, and the processor can predict them.
pub struct MatchList {
    /// Where the stretch lies in the input.
    pub start: usize,
    pub len: usize,
    /// Offsets from the stretch's start. After the last hit comes `len`. The second half is room
    /// for writes past the last hit.
    offsets: [u16; 2 * Self::STRETCH],
}

impl Default for MatchList {
    fn default() -> Self {
        Self { start: 0, len: 0, offsets: [0; 2 * Self::STRETCH] }
    }
}

impl MatchList {
    /// The most input that one list covers.
    pub const STRETCH: usize = 4096;

    /// Lists the hits from `start` on.
    pub fn scan<const N: usize>(
        &mut self,
        input: &[u8],
        start: usize,
        bytes: [u8; N],
        extra: ExtraBytes,
    ) {
        let stretch = &input[start..input.len().min(start + Self::STRETCH)];
        self.start = start;
        self.len = stretch.len();
        let offsets = &mut self.offsets;
        dispatch!(SimdLevel::new(), simd => list_hits(simd, stretch, bytes, extra, offsets));
    }

    /// The offset of a hit from the stretch's start.
    #[inline(always)]
    pub fn get(&self, index: usize) -> usize {
        // The remainder spares the bounds check.
        self.offsets[index % (2 * Self::STRETCH)].into()
    }
}

/// For each byte, the places of its set bits.
static BIT_PLACES: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut bits = byte;
        let mut count = 0;
        while bits != 0 {
            table[byte][count] = bits.trailing_zeros() as u16;
            bits &= bits - 1;
            count += 1;
        }
        byte += 1;
    }
    table
};

#[inline(always)]
fn list_hits<S: Simd, const N: usize>(
    simd: S,
    stretch: &[u8],
    bytes: [u8; N],
    extra: ExtraBytes,
    offsets: &mut [u16; 2 * MatchList::STRETCH],
) {
    let (blocks, tail) = stretch.as_chunks::<64>();
    let mut padded_tail = [0; 64];
    padded_tail[..tail.len()].copy_from_slice(tail);
    let mut count = 0;
    let mut start = u16x8::splat(simd, 0);
    for index in 0..stretch.len().div_ceil(64) {
        let word = match blocks.get(index) {
            Some(block) => find_hits(simd, block, bytes, extra),
            None => find_hits(simd, &padded_tail, bytes, extra) & !(u64::MAX << tail.len()),
        };
        // This writes eight offsets for each eight bytes, even past the last hit, since that is
        // cheaper than a branch for each. The next write covers the excess.
        for bits in word.to_le_bytes() {
            let places = u16x8::from_slice(simd, &BIT_PLACES[usize::from(bits)]) + start;
            offsets[count % MatchList::STRETCH..][..8].copy_from_slice(places.as_slice());
            count += bits.count_ones() as usize;
            start += 8;
        }
    }
    offsets[count] = stretch.len() as u16;
}

/// Runs `work` with 32-byte moves and the newer bit instructions, if the processor has them.
///
/// Only what is inlined into `work` gains from that, so the closure needs `#[inline(always)]`.
#[inline(always)]
pub fn with_wide_instructions<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = SimdLevel::new().as_avx2() {
        return avx2.vectorize(work);
    }
    work()
}

/// How many of the first bytes are ASCII.
pub fn ascii_len(input: &[u8]) -> usize {
    // The standard library tests a long stretch with vectors, but finds a byte only one by one.
    let whole = input.chunks(512).take_while(|stretch| stretch.is_ascii());
    let start: usize = whole.map(<[u8]>::len).sum();
    start + input[start..].iter().take_while(|byte| byte.is_ascii()).count()
}

/// How often `byte` occurs in `input`.
pub fn count(input: &[u8], byte: u8) -> u64 {
    let (blocks, tail) = input.as_chunks();
    let in_blocks = dispatch!(SimdLevel::new(), simd => count_in_blocks(simd, blocks, byte));
    let in_tail = tail.iter().filter(|&&other| other == byte).count();
    in_blocks + in_tail as u64
}

#[inline(always)]
fn count_in_blocks<S: Simd>(simd: S, blocks: &[[u8; 64]], byte: u8) -> u64 {
    let mut count = 0;
    for block in blocks {
        count += u64::from(find_hits(simd, block, [byte], ExtraBytes::NOTHING).count_ones());
    }
    count
}

/// Fills `words` from the start of `input`. Past its end there are no hits.
fn fill_words<const N: usize>(
    level: SimdLevel,
    input: &[u8],
    bytes: [u8; N],
    extra: ExtraBytes,
    words: &mut [u64; WORDS_PER_SCAN],
) {
    dispatch!(level, simd => fill_words_with(simd, input, bytes, extra, words));
}

#[inline(always)]
fn fill_words_with<S: Simd, const N: usize>(
    simd: S,
    input: &[u8],
    bytes: [u8; N],
    extra: ExtraBytes,
    words: &mut [u64; WORDS_PER_SCAN],
) {
    let (blocks, tail) = input.as_chunks::<64>();
    for (word, block) in words.iter_mut().zip(blocks) {
        *word = find_hits(simd, block, bytes, extra);
    }
    if let Some([tail_word, unused @ ..]) = words.get_mut(blocks.len()..) {
        let mut padded_tail = [0; 64];
        padded_tail[..tail.len()].copy_from_slice(tail);
        *tail_word = find_hits(simd, &padded_tail, bytes, extra) & !(u64::MAX << tail.len());
        unused.fill(0);
    }
}

/// The word of one block.
#[inline(always)]
fn find_hits<S: Simd, const N: usize>(
    simd: S,
    block: &[u8; 64],
    bytes: [u8; N],
    extra: ExtraBytes,
) -> u64 {
    let block = u8x64::from_slice(simd, block);
    let mut mask = (block - extra.first).simd_lt(u8x64::splat(simd, extra.count));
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
        list.scan(&[b'+'; 5000], 0, *b"+", ExtraBytes::NOTHING);
        assert!((0..=MatchList::STRETCH).all(|index| list.get(index) == index));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn finds_what_a_plain_loop_finds(
            input in prop::collection::vec(any::<u8>(), 0..5000),
            bytes: [u8; 3],
            finds_controls: bool,
            finds_non_ascii: bool,
            from in 0..5000usize,
            len in 0..200usize,
        ) {
            let extra = match (finds_controls, finds_non_ascii) {
                (false, false) => ExtraBytes::NOTHING,
                (true, false) => ExtraBytes::CONTROLS,
                (false, true) => ExtraBytes::NON_ASCII,
                (true, true) => ExtraBytes::CONTROLS_AND_NON_ASCII,
            };
            let is_hit = |at: &usize| input.get(*at).is_some_and(|&byte| {
                bytes.contains(&byte)
                    || (finds_controls && byte < 0x20)
                    || (finds_non_ascii && byte >= 0x80)
            });

            let mut scanner = Scanner::new(&input, bytes, extra);
            let mut cursor = scanner.seek(from);
            for expected in (from..input.len()).filter(is_hit).chain([input.len(); 2]) {
                prop_assert_eq!(scanner.next(&mut cursor), expected);
            }
            prop_assert_eq!(scanner.any(from, from + len), (from..from + len).any(|at| is_hit(&at)));
            let bits: u64 = (0..64).filter(|bit| is_hit(&(from + bit))).map(|bit| 1 << bit).sum();
            prop_assert_eq!(scanner.bits(from), bits);

            let occurrences = input.iter().filter(|&&byte| byte == bytes[0]).count();
            prop_assert_eq!(count(&input, bytes[0]), occurrences as u64);

            prop_assert_eq!(ascii_len(&[&vec![b'a'; from][..], "é".as_bytes(), &input].concat()), from);

            let start = from.min(input.len());
            let mut list = MatchList::default();
            list.scan(&input, start, bytes, extra);
            let end = start + list.len;
            for (index, expected) in (start..end).filter(is_hit).chain([end]).enumerate() {
                prop_assert_eq!(start + list.get(index), expected);
            }

            // The narrowest vectors must agree with the widest.
            let mut narrow = [0; WORDS_PER_SCAN];
            fill_words(SimdLevel::baseline(), &input, bytes, extra, &mut narrow);
            prop_assert_eq!(narrow, std::array::from_fn(|index| scanner.word(index)));
        }
    }
}
