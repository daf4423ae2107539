//! A short text inside a longer one, which is looked at and copied 32 bytes at a time.

use wide::u8x32;

/// What follows its `len` bytes is there only to be read and ignored.
#[derive(Clone, Copy)]
pub struct PaddedSlice<'a> {
    rest: &'a [u8],
    len: usize,
}

impl<'a> PaddedSlice<'a> {
    #[inline(always)]
    pub fn new(rest: &'a [u8], len: usize) -> Self {
        Self { rest, len }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.rest[..self.len]
    }

    #[inline(always)]
    pub fn copy_to(self, out: &mut Vec<u8>) {
        match self.rest.first_chunk::<32>() {
            Some(wide) if self.len <= 32 => {
                let end = out.len() + self.len;
                out.extend_from_slice(wide);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Whether it has a control character, or one of `signs`.
    #[inline(always)]
    pub fn has<const N: usize>(self, signs: [u8; N]) -> bool {
        self.any(|block| {
            signs.iter().fold(within(block, 0, 0x1F), |hits, &sign| hits | equal(block, sign))
        })
    }

    /// Whether it has only ASCII letters, digits and underscores.
    #[inline(always)]
    pub fn is_identifier(self) -> bool {
        !self.any(|block| {
            !(within(block | u8x32::splat(0x20), b'a', b'z')
                | within(block, b'0', b'9')
                | equal(block, b'_'))
        })
    }

    #[inline(always)]
    fn any(self, hits: impl Fn(u8x32) -> u8x32) -> bool {
        let first = |block: [u8; 32], len: usize| {
            u64::from(hits(block.into()).to_bitmask()) & ((1 << len) - 1) != 0
        };
        match self.rest.first_chunk() {
            Some(&block) if self.len <= 32 => first(block, self.len),
            _ => self.bytes().chunks(32).any(|piece| {
                let mut block = [0; 32];
                block[..piece.len()].copy_from_slice(piece);
                first(block, piece.len())
            }),
        }
    }
}

impl<'a> From<&'a [u8]> for PaddedSlice<'a> {
    #[inline(always)]
    fn from(text: &'a [u8]) -> Self {
        Self::new(text, text.len())
    }
}

#[inline(always)]
pub(crate) fn equal(block: u8x32, byte: u8) -> u8x32 {
    block.simd_eq(u8x32::splat(byte))
}

#[inline(always)]
fn within(block: u8x32, first: u8, last: u8) -> u8x32 {
    let above = block - u8x32::splat(first);
    above.min(u8x32::splat(last - first)).simd_eq(above)
}

/// A bit for each byte that a JSON string cannot hold as it is.
#[inline(always)]
pub fn to_escape(block: &[u8; 32]) -> u32 {
    let block = u8x32::from(*block);
    (within(block, 0, 0x1F) | equal(block, b'"') | equal(block, b'\\')).to_bitmask()
}

/// A bit for each blank.
#[inline(always)]
pub fn blanks(block: &[u8; 32]) -> u32 {
    equal((*block).into(), b' ').to_bitmask()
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
            let (word, mut copy) = (PaddedSlice::new(text.as_bytes(), len.min(text.len())), Vec::new());
            word.copy_to(&mut copy);
            prop_assert_eq!(&copy, word.bytes());
            prop_assert_eq!(word.has(*b"<q"), copy.iter().any(|&byte| byte < b' ' || b"<q".contains(&byte)));
            prop_assert_eq!(word.is_identifier(), copy.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'));
        }
    }
}
