//! Classifies 64 bytes at once, with the widest vectors that the processor has.
//!
//! A loop that uses a [`ByteBlock`] is generic over [`Simd`], is marked `#[inline(always)]`, and is
//! called as `dispatch!(SimdLevel::new(), simd => the_loop(simd, …))`.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;
pub use fearless_simd::{Level as SimdLevel, Simd, dispatch};

/// Gives masks with one bit for each of its bytes, lowest bit first.
#[derive(Clone, Copy)]
pub struct ByteBlock<S: Simd> {
    simd: S,
    bytes: u8x64<S>,
}

impl<S: Simd> ByteBlock<S> {
    #[inline(always)]
    pub fn new(simd: S, bytes: &[u8; 64]) -> Self {
        Self { simd, bytes: u8x64::from_slice(simd, bytes) }
    }

    /// `bytes` must not be empty.
    #[inline(always)]
    pub fn any_of<const N: usize>(self, bytes: [u8; N]) -> u64 {
        let mut hits = self.bytes.simd_eq(u8x64::splat(self.simd, bytes[0]));
        for &byte in &bytes[1..] {
            hits |= self.bytes.simd_eq(u8x64::splat(self.simd, byte));
        }
        hits.to_bitmask()
    }

    /// Lower bytes wrap around, so one comparison is enough.
    #[inline(always)]
    pub fn in_range(self, first: u8, last: u8) -> u64 {
        (self.bytes - first).simd_le(u8x64::splat(self.simd, last - first)).to_bitmask()
    }
}

/// Each bit becomes the parity of itself and all below it. For quotes, that marks each opening
/// quote and the text up to its closing one.
#[inline(always)]
pub fn prefix_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
