//! Tests and copies short text 32 bytes at a time.
//!
//! Most keys and values are shorter than that. Reading a whole block and ignoring the excess is
//! much cheaper than a loop over their bytes, or a call to `memcpy`.

use wide::{u8x16, u8x32};

/// A text together with whatever follows it in its buffer. That padding is read, but never affects
/// a result.
#[derive(Clone, Copy)]
pub struct PaddedSlice<'a> {
    padded: &'a [u8],
    len: usize,
}

impl<'a> PaddedSlice<'a> {
    /// The first `len` bytes of `padded`.
    #[inline(always)]
    pub fn new(padded: &'a [u8], len: usize) -> Self {
        Self { padded, len }
    }

    /// `text` with what follows it in `buffer`, if it is a part of that.
    #[inline(always)]
    pub fn within(buffer: &'a [u8], text: &'a [u8]) -> Self {
        let offset = text.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());
        let padded = buffer.get(offset..).filter(|rest| rest.len() >= text.len());
        Self::new(padded.unwrap_or(text), text.len())
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    /// The 32 bytes from the text's start, if the text fits in them and has enough padding.
    #[inline(always)]
    pub fn block(self) -> Option<&'a [u8; 32]> {
        self.padded.first_chunk().filter(|_| self.len <= 32)
    }

    /// Appends the text to `out`.
    #[inline(always)]
    pub fn copy_to(self, out: &mut Vec<u8>) {
        match self.padded.first_chunk::<32>() {
            Some(block) if self.len <= 32 => {
                let end = out.len() + self.len;
                out.extend_from_slice(block);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Whether the text has a control character, or one of `bytes`.
    #[inline(always)]
    pub fn has<const N: usize>(self, bytes: [u8; N]) -> bool {
        self.any(|block| {
            let mut hits = in_range(block, 0, 0x1F);
            for byte in bytes {
                hits |= equal(block, byte);
            }
            hits
        })
    }

    /// The offset of the first of `bytes` in a block, or 32.
    #[inline(always)]
    pub fn find_in_block<const N: usize>(block: &[u8; 32], bytes: [u8; N]) -> usize {
        let block = u8x32::from(*block);
        let mut hits = u8x32::splat(0);
        for byte in bytes {
            hits |= equal(block, byte);
        }
        hits.to_bitmask().trailing_zeros() as usize
    }

    /// How often the text has `byte`. It is for a text of a few blocks.
    #[inline(always)]
    pub fn count(self, byte: u8) -> usize {
        let (blocks, _) = self.padded.as_chunks::<64>();
        let Some(blocks) = blocks.get(..self.len.div_ceil(64)) else {
            return self.bytes().iter().filter(|&&other| other == byte).count();
        };
        let mut count = 0;
        for (index, block) in blocks.iter().enumerate() {
            let past_end = (64 * (index + 1)).saturating_sub(self.len);
            let mut hits = WideBlock::new(block).any_of([byte]) & u64::MAX >> past_end;
            // There are few hits, and baseline x86-64 has no instruction to count bits.
            while hits != 0 {
                hits &= hits - 1;
                count += 1;
            }
        }
        count
    }

    /// Whether the text has only ASCII letters, digits and underscores.
    #[inline(always)]
    pub fn is_identifier(self) -> bool {
        !self.any(|block| {
            let lower_case = block | u8x32::splat(0x20);
            !(in_range(lower_case, b'a', b'z') | in_range(block, b'0', b'9') | equal(block, b'_'))
        })
    }

    /// Whether the text is printable ASCII that can stand in a JSON string as it is.
    #[inline(always)]
    pub fn is_plain_ascii(self) -> bool {
        !self.any(|block| !in_range(block, b' ', b'~') | equal(block, b'"') | equal(block, b'\\'))
    }

    /// Whether `find_hits` marks any byte of the text.
    #[inline(always)]
    fn any(self, find_hits: impl Fn(u8x32) -> u8x32) -> bool {
        let has_hit = |block: [u8; 32], len: usize| {
            let hits = u64::from(find_hits(block.into()).to_bitmask());
            hits & ((1 << len) - 1) != 0
        };
        if let Some(&block) = self.block() {
            return has_hit(block, self.len);
        }
        let (blocks, tail) = self.bytes().as_chunks::<32>();
        if blocks.iter().any(|&block| has_hit(block, 32)) {
            return true;
        }
        // The last block may overlap the one before it.
        if let Some(&last) = self.bytes().last_chunk() {
            return has_hit(last, 32);
        }
        let mut block = [0; 32];
        block[..tail.len()].copy_from_slice(tail);
        has_hit(block, tail.len())
    }
}

impl<'a> From<&'a [u8]> for PaddedSlice<'a> {
    #[inline(always)]
    fn from(text: &'a [u8]) -> Self {
        Self::new(text, text.len())
    }
}

/// Finds the first of some bytes that are not known before run time.
#[derive(Clone)]
pub struct ByteFinder<const N: usize>([u8x16; N]);

impl<const N: usize> ByteFinder<N> {
    pub fn new(bytes: [u8; N]) -> Self {
        Self(bytes.map(u8x16::splat))
    }

    /// The offset of the first hit, or 32.
    #[inline(always)]
    pub fn find(&self, block: &[u8; 32]) -> usize {
        // Most hits are in the block's first half.
        let (halves, _) = block.as_chunks::<16>();
        match self.find_in_half(halves[0].into(), u8x16::splat(0)) {
            16 => 16 + self.find_in_half(halves[1].into(), u8x16::splat(0)),
            offset => offset,
        }
    }

    /// Whether the block's first `len` bytes have a hit or a control character.
    #[inline(always)]
    pub fn has_hit_or_control(&self, block: &[u8; 32], len: usize) -> bool {
        let find_in = |half: [u8; 16]| {
            let half = u8x16::from(half);
            self.find_in_half(half, half.min(u8x16::splat(0x1F)).simd_eq(half))
        };
        let (halves, _) = block.as_chunks::<16>();
        match find_in(halves[0]) {
            offset if offset >= len => false,
            16 => 16 + find_in(halves[1]) < len,
            _ => true,
        }
    }

    /// The offset of the first byte that is a hit, or is marked in `hits` already, or 16.
    #[inline(always)]
    fn find_in_half(&self, half: u8x16, mut hits: u8x16) -> usize {
        for byte in self.0 {
            hits |= byte.simd_eq(half);
        }
        (hits.to_bitmask() | 1 << 16).trailing_zeros() as usize
    }
}

/// Whether two blocks agree in their first `len` bytes, which must be at most 32.
#[inline(always)]
pub fn same_start(a: &[u8; 32], b: &[u8; 32], len: usize) -> bool {
    u8x32::from(*a).simd_eq(u8x32::from(*b)).to_bitmask().trailing_ones() as usize >= len
}

/// Lends `write` a block at the end of `out`, and keeps as many bytes of it as that returns.
#[inline(always)]
pub fn append_block<const N: usize>(out: &mut Vec<u8>, write: impl FnOnce(&mut [u8; N]) -> usize) {
    let start = out.len();
    out.extend_from_slice(&[0; N]);
    if let Some(block) = out.last_chunk_mut() {
        let len = write(block);
        out.truncate(start + len);
    }
}

/// Compares short texts, such as keys and tags, for which a call to `memcmp` would be most of the cost.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    // The first and the last bytes may overlap, and together cover the text.
    match a.len() {
        0 => true,
        1 => a[0] == b[0],
        2..=3 => have_same_ends::<2>(a, b),
        4..=8 => have_same_ends::<4>(a, b),
        9..=16 => have_same_ends::<8>(a, b),
        17..=32 => have_same_ends::<16>(a, b),
        _ => a == b,
    }
}

#[inline(always)]
fn have_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
    (a.first_chunk::<N>() == b.first_chunk::<N>()) & (a.last_chunk::<N>() == b.last_chunk::<N>())
}

/// Marks each byte of `block` that is `byte`.
#[inline(always)]
pub(crate) fn equal(block: u8x32, byte: u8) -> u8x32 {
    block.simd_eq(u8x32::splat(byte))
}

/// Marks each byte from `first` to `last`. Lower bytes wrap around, so one comparison is enough.
#[inline(always)]
fn in_range(block: u8x32, first: u8, last: u8) -> u8x32 {
    let distance = block - u8x32::splat(first);
    distance.min(u8x32::splat(last - first)).simd_eq(distance)
}

/// How many of the block's first bytes may stand in an XML name. All beyond ASCII may.
#[inline(always)]
pub fn name_len_in_block(block: &[u8; 32]) -> usize {
    let block = u8x32::from(*block);
    let letters = in_range(block | u8x32::splat(0x20), b'a', b'z');
    let signs_and_digits = in_range(block, b'-', b':') & !equal(block, b'/') | equal(block, b'_');
    // A byte beyond ASCII has its top bit set already.
    (letters | signs_and_digits | block).to_bitmask().trailing_ones() as usize
}

/// A bit for each byte that ends XML text, or that keeps it from standing in a JSON string as it is.
#[inline(always)]
pub fn xml_text_stops(block: &[u8; 32]) -> u32 {
    let bytes = u8x32::from(*block);
    to_escape(block) | (equal(bytes, b'<') | equal(bytes, b'&')).to_bitmask()
}

/// A bit for each byte that a JSON string must escape.
#[inline(always)]
pub fn to_escape(block: &[u8; 32]) -> u32 {
    let block = u8x32::from(*block);
    (in_range(block, 0, 0x1F) | equal(block, b'"') | equal(block, b'\\')).to_bitmask()
}

/// A bit for each quote and each backslash.
#[inline(always)]
pub fn string_stops_in_block(block: &[u8; 32]) -> u32 {
    let block = u8x32::from(*block);
    (equal(block, b'"') | equal(block, b'\\')).to_bitmask()
}

/// A bit for each quote, and a bit for each backslash.
#[inline(always)]
pub(crate) fn string_stops(window: &[u8; 64]) -> (u64, u64) {
    let block = WideBlock::new(window);
    (block.any_of(*b"\""), block.any_of(*b"\\"))
}

/// Gives masks with one bit for each of 64 bytes, where choosing wider vectors would cost too much.
#[derive(Clone, Copy)]
struct WideBlock([u8x32; 2]);

impl WideBlock {
    #[inline(always)]
    fn new(bytes: &[u8; 64]) -> Self {
        let (halves, _) = bytes.as_chunks::<32>();
        Self([halves[0].into(), halves[1].into()])
    }

    #[inline(always)]
    fn any_of<const N: usize>(self, bytes: [u8; N]) -> u64 {
        let mut hits = [u8x32::splat(0); 2];
        for byte in bytes {
            hits[0] |= equal(self.0[0], byte);
            hits[1] |= equal(self.0[1], byte);
        }
        mask_of(hits)
    }
}

#[inline(always)]
fn mask_of([low, high]: [u8x32; 2]) -> u64 {
    u64::from(low.to_bitmask()) | u64::from(high.to_bitmask()) << 32
}

/// Whether the block is all ASCII, without a control character.
#[inline(always)]
pub fn is_printable(block: &[u8; 32]) -> bool {
    in_range((*block).into(), b' ', b'~').to_bitmask() == u32::MAX
}

/// A bit for each blank.
#[inline(always)]
pub fn blanks(block: &[u8; 32]) -> u32 {
    equal_in_block(block, b' ')
}

/// A bit for each byte that is `byte`.
#[inline(always)]
pub fn equal_in_block(block: &[u8; 32], byte: u8) -> u32 {
    equal((*block).into(), byte).to_bitmask()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_plain_loops(text in "[a-z_A-Z0-9]{0,40}[\\x00-\\x7fé]{0,40}", len in 0..80usize) {
            let slice = PaddedSlice::new(text.as_bytes(), len.min(text.len()));
            let mut copy = Vec::new();
            slice.copy_to(&mut copy);
            prop_assert_eq!(&copy, slice.bytes());

            let has_hit = copy.iter().any(|&byte| byte < b' ' || b"<q".contains(&byte));
            prop_assert_eq!(slice.has(*b"<q"), has_hit);

            if let Some(block) = slice.block() {
                let finder = ByteFinder::new(*b"<q");
                prop_assert_eq!(finder.has_hit_or_control(block, copy.len()), has_hit);
            }

            prop_assert_eq!(slice.count(b'a'), copy.iter().filter(|&&byte| byte == b'a').count());

            let is_identifier = copy.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
            prop_assert_eq!(slice.is_identifier(), is_identifier);

            let is_plain = copy.iter().all(|byte| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte));
            prop_assert_eq!(slice.is_plain_ascii(), is_plain);
        }
    }
}
