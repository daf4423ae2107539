//! An LZ4 encoder for record text. `lz4_flex` decodes it.
//!
//! A general encoder looks for a match at every byte of a value. In JSON, what repeats begins at a
//! quote, so this one looks only there, and first at the place that follows from its last match:
//! after a value that differs, the same keys usually go on. That makes it twice as fast.

const TABLE_BITS: u32 = 12;
const SHORTEST_MATCH: usize = 4;
const FARTHEST_MATCH: usize = 65_535;
/// The format wants the last bytes as literals, and the loop reads and writes whole words.
const MARGIN: usize = 32;

/// The most that `len` bytes can become.
pub(crate) const fn bound(len: usize) -> usize {
    len + len / 255 + 2 * MARGIN
}

/// Returns how much of `out`, which has room for the [`bound`], has been filled.
pub(crate) fn compress(text: &[u8], out: &mut [u8]) -> usize {
    let mut table = [0u32; 1 << TABLE_BITS];
    let (mut anchor, mut at, mut earlier, mut written) = (0, 1, 0, 0);
    let end = text.len().saturating_sub(MARGIN);
    while at < end {
        let here = word(text, at);
        let slot =
            &mut table[(here.wrapping_mul(0x9E37_79B1_85EB_CA87) >> (64 - TABLE_BITS)) as usize];
        let latest = std::mem::replace(slot, at as u32) as usize;
        if word(text, earlier) != here || !(1..=FARTHEST_MATCH).contains(&at.wrapping_sub(earlier))
        {
            earlier = latest;
            if word(text, earlier) != here || at - earlier > FARTHEST_MATCH {
                at += 1 + up_to_quote(text, at + 1);
                continue;
            }
        }
        let mut len = 8;
        while at + len < end {
            let difference = pair(text, earlier + len) ^ pair(text, at + len);
            len += difference.trailing_zeros() as usize / 8;
            if difference != 0 {
                break;
            }
        }
        written = sequence(text, anchor..at, len - SHORTEST_MATCH, out, written);
        out[written..written + 2].copy_from_slice(&((at - earlier) as u16).to_le_bytes());
        written = length(len - SHORTEST_MATCH, out, written + 2);
        anchor = at + len;
        earlier += len + up_to_quote(text, earlier + len);
        at = if anchor < end { anchor + up_to_quote(text, anchor) } else { end };
    }
    sequence(text, anchor..text.len(), 0, out, written)
}

/// Writes a sequence's token and literals.
#[inline(always)]
fn sequence(
    text: &[u8],
    literals: std::ops::Range<usize>,
    matched: usize,
    out: &mut [u8],
    at: usize,
) -> usize {
    let len = literals.len();
    out[at] = (len.min(15) << 4 | matched.min(15)) as u8;
    let at = length(len, out, at + 1);
    match text[literals.start..].first_chunk::<MARGIN>() {
        Some(wide) if len <= MARGIN => out[at..at + MARGIN].copy_from_slice(wide),
        _ => out[at..at + len].copy_from_slice(&text[literals]),
    }
    at + len
}

/// Writes what of a length does not fit its token.
#[inline(always)]
fn length(len: usize, out: &mut [u8], mut at: usize) -> usize {
    let mut rest = len.saturating_sub(15);
    while rest >= 255 {
        (out[at], at, rest) = (255, at + 1, rest - 255);
    }
    out[at] = rest as u8;
    at + usize::from(len >= 15)
}

/// How far the next quote is, or 16 if it is farther.
#[inline(always)]
fn up_to_quote(text: &[u8], at: usize) -> usize {
    const ONES: u128 = u128::MAX / 255;
    let others = pair(text, at) ^ (ONES * b'"' as u128);
    (others.wrapping_sub(ONES) & !others & ONES << 7).trailing_zeros() as usize / 8
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> u64 {
    text[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

#[inline(always)]
fn pair(text: &[u8], at: usize) -> u128 {
    text[at..].first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes))
}
