//! An LZ4 encoder for record text. `lz4_flex` decodes its output.
//!
//! An LZ4 block is a list of *sequences*. Each has a token byte with two lengths, some literal
//! bytes, and the distance back to a match that is copied from earlier text.
//!
//! A general encoder looks for a match at every byte. In JSON, what repeats begins at a quote, so
//! this one looks only there. It first tries the place that follows its last match, because the
//! same keys usually go on after a value that differs. That makes it twice as fast.

use std::mem;
use std::ops::Range;

use wide::u8x16;

const TABLE_BITS: u32 = 12;
const HASH_MULTIPLIER: u64 = 0x9E37_79B1_85EB_CA87;
/// The format stores a match's length less this.
const MIN_MATCH_LEN: usize = 4;
const MAX_DISTANCE: usize = 65_535;
/// The largest length that half a token holds. From this length on, extra bytes follow.
const MAX_TOKEN_LEN: usize = 15;
/// No match begins this near the end. The format wants the last bytes as literals, and the loop
/// reads and writes whole words.
const MARGIN: usize = 32;

/// The most that `len` bytes can become.
pub(crate) const fn max_compressed_len(len: usize) -> usize {
    len + len / 255 + 2 * MARGIN
}

/// Compresses `text` and returns the compressed length. `out` must have room for
/// [`max_compressed_len`] bytes.
pub(crate) fn compress(text: &[u8], out: &mut [u8]) -> usize {
    // For each hash of eight bytes, where such bytes were last seen.
    let mut table = [0u32; 1 << TABLE_BITS];
    let mut literals_start = 0;
    let mut at = 1;
    // The earlier place that the text at `at` is compared with.
    let mut candidate = 0;
    let mut written = 0;
    let end = text.len().saturating_sub(MARGIN);
    while at < end {
        let here = load_u64(text, at);
        let hash = (here.wrapping_mul(HASH_MULTIPLIER) >> (64 - TABLE_BITS)) as usize;
        let last_seen = mem::replace(&mut table[hash], at as u32) as usize;
        let is_predicted = load_u64(text, candidate) == here
            && (1..=MAX_DISTANCE).contains(&at.wrapping_sub(candidate));
        if !is_predicted {
            candidate = last_seen;
            if load_u64(text, candidate) != here || at - candidate > MAX_DISTANCE {
                at += 1 + distance_to_quote(text, at + 1);
                continue;
            }
        }

        // Eight bytes match. Extend the match sixteen bytes at a time.
        let mut len = 8;
        while at + len < end {
            let same = load_block(text, candidate + len).simd_eq(load_block(text, at + len));
            let same_len = same.to_bitmask().trailing_ones() as usize;
            len += same_len;
            if same_len < 16 {
                break;
            }
        }

        written = write_literals(text, literals_start..at, len - MIN_MATCH_LEN, out, written);
        let distance = (at - candidate) as u16;
        out[written..written + 2].copy_from_slice(&distance.to_le_bytes());
        written = write_extra_length(len - MIN_MATCH_LEN, out, written + 2);

        // Skip the value that differs, both here and in the earlier text.
        literals_start = at + len;
        candidate += len + distance_to_quote(text, candidate + len);
        at = if literals_start < end {
            literals_start + distance_to_quote(text, literals_start)
        } else {
            end
        };
    }
    write_literals(text, literals_start..text.len(), 0, out, written)
}

/// Writes a sequence's token and literals at `at`, and returns where they end.
#[inline(always)]
fn write_literals(
    text: &[u8],
    literals: Range<usize>,
    stored_match_len: usize,
    out: &mut [u8],
    at: usize,
) -> usize {
    let len = literals.len();
    out[at] = (len.min(MAX_TOKEN_LEN) << 4 | stored_match_len.min(MAX_TOKEN_LEN)) as u8;
    let at = write_extra_length(len, out, at + 1);
    // A copy of fixed size is cheaper than `memcpy`. What follows overwrites the excess.
    match text[literals.start..].first_chunk::<MARGIN>() {
        Some(wide) if len <= MARGIN => out[at..at + MARGIN].copy_from_slice(wide),
        _ => out[at..at + len].copy_from_slice(&text[literals]),
    }
    at + len
}

/// Writes the part of a length that does not fit its token, and returns where that ends.
#[inline(always)]
fn write_extra_length(len: usize, out: &mut [u8], mut at: usize) -> usize {
    let mut rest = len.saturating_sub(MAX_TOKEN_LEN);
    while rest >= 255 {
        out[at] = 255;
        at += 1;
        rest -= 255;
    }
    // To save a branch, the last byte is always written, but only counted where it is needed.
    out[at] = rest as u8;
    at + usize::from(len >= MAX_TOKEN_LEN)
}

/// How far the next quote is from `at`, or 16 if it is farther.
#[inline(always)]
fn distance_to_quote(text: &[u8], at: usize) -> usize {
    let quotes = load_block(text, at).simd_eq(u8x16::splat(b'"'));
    (quotes.to_bitmask() | 1 << 16).trailing_zeros() as usize
}

/// The eight bytes at `at`, or 0 if the text ends within them.
#[inline(always)]
fn load_u64(text: &[u8], at: usize) -> u64 {
    text[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// The sixteen bytes at `at`, or zeros if the text ends within them.
#[inline(always)]
fn load_block(text: &[u8], at: usize) -> u8x16 {
    text[at..].first_chunk().map_or(u8x16::splat(0), |&bytes| bytes.into())
}
