//! Tells the fast path which values a mapping reads, so that it can leave out the others.
//!
//! Tags are hashed, so a value that is not read may pass as wanted. It is then written needlessly,
//! which does no harm. A wanted value is never left out.

use recordmill_core::projection::KeySet;
use recordmill_definitions::edi::ElementPosition;

use super::fast_path::PLACES;

/// These segments are always decoded whole. They name a message's schema, or link its levels.
const WHOLE_SEGMENTS: [&str; 7] = ["UNB", "UNG", "UNH", "GS", "ST", "HL", "CPS"];
const WHOLE_SEGMENT_BIT: u16 = 1;

/// Each tag that has wanted values has a bit. A value is wanted if its place has its tag's bit.
pub struct WantedValues {
    bits_by_tag: [u16; 256],
    bits_by_place: [u16; PLACES],
}

impl WantedValues {
    pub const NONE: Self = Self { bits_by_tag: [0; _], bits_by_place: [0; _] };

    /// Makes the values with these keys the wanted ones. Returns `false`, and changes nothing, if
    /// all values are wanted.
    pub fn set(&mut self, keys: &KeySet) -> bool {
        let KeySet::Only(keys) = keys else { return false };
        self.bits_by_tag.fill(0);
        self.bits_by_place.fill(WHOLE_SEGMENT_BIT);
        for tag in WHOLE_SEGMENTS {
            self.bits_by_tag[slot_of(pack(tag.as_bytes()))] = WHOLE_SEGMENT_BIT;
        }
        let mut next_bits = (1..u16::BITS).map(|bit| 1 << bit).cycle();
        // A tag may end in a digit, so a key such as `N101` is tried with both lengths of tag.
        for (key, tag_len) in keys.iter().flat_map(|key| [(key, 2), (key, 3)]) {
            let Some((tag, suffix)) = key.as_bytes().split_at_checked(tag_len) else { continue };
            let Some(position) = ElementPosition::parse(suffix) else { continue };
            let tag_bits = &mut self.bits_by_tag[slot_of(pack(tag))];
            if *tag_bits == 0 {
                *tag_bits = next_bits.next().unwrap_or(WHOLE_SEGMENT_BIT);
            }
            let place = position.element.saturating_mul(16).saturating_add(position.component);
            if let Some(place_bits) = self.bits_by_place.get_mut(place) {
                *place_bits |= *tag_bits;
            }
        }
        true
    }

    /// `tag` has its letters in its low bytes, and anything after them.
    #[inline(always)]
    pub fn bits_of_tag(&self, tag: u32, len: usize) -> u16 {
        self.bits_by_tag[slot_of(tag & (u32::MAX >> (8 * (4 - len))))]
    }

    #[inline(always)]
    pub fn has(&self, tag_bits: u16, place: usize) -> bool {
        self.bits_by_place[place % PLACES] & tag_bits != 0
    }
}

fn pack(tag: &[u8]) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|at| tag.get(at).copied().unwrap_or(0)))
}

#[inline(always)]
fn slot_of(tag: u32) -> usize {
    (tag.wrapping_mul(0x9E37_79B1) >> 24) as usize
}
