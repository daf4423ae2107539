//! Loops that are more than a place in a schema: levels, which name their own parent, and detail
//! loops, which hold what a message is about.

use recordmill_core::Format;
use serde::{Deserialize, Serialize};

/// How many levels of one message are remembered where their numbers or their order call for it.
pub const MAX_LEVELS: usize = 500_000;

/// Whether the tag opens a level. Its first element is its number, and its second its parent's.
pub fn is_level(tag: &[u8]) -> bool {
    matches!(tag, b"HL" | b"CPS")
}

/// Whether the tag opens a line item, a claim or a level, and not a header loop such as a party.
pub fn is_detail(format: Format, tag: &[u8]) -> bool {
    match format {
        Format::Edifact => matches!(tag, b"LIN" | b"CPS"),
        Format::X12 => {
            matches!(tag, b"HL" | b"PO1" | b"POC" | b"IT1" | b"LX" | b"CLM" | b"CLP" | b"SVC")
        }
        _ => false,
    }
}

/// A level's number as a key, or 0 if it has none. Leading zeros and padding do not count.
pub fn level_id(number: &[u8]) -> u64 {
    let mut id: u64 = 0;
    for &byte in number.trim_ascii().iter().skip_while(|&&digit| digit == b'0') {
        id = id.wrapping_mul(257).wrapping_add(byte.into());
    }
    id
}

/// The numbers of a message's levels so far. Those that count up from 1 take no memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LevelNumbers {
    /// Every number from 1 up to this has come.
    counted: u64,
    /// These are not saved, because a resumed job passes over the rest of the message.
    #[serde(skip)]
    others: foldhash::HashSet<u64>,
}

impl LevelNumbers {
    pub fn clear(&mut self) {
        self.counted = 0;
        if !self.others.is_empty() {
            self.others = Default::default();
        }
    }

    pub fn insert(&mut self, number: &[u8]) {
        if as_integer(number) == Some(self.counted + 1) {
            self.counted += 1;
        } else if self.others.len() < MAX_LEVELS {
            self.others.insert(level_id(number));
        }
    }

    pub fn contains(&self, number: &[u8]) -> bool {
        as_integer(number).is_some_and(|number| (1..=self.counted).contains(&number))
            || self.others.contains(&level_id(number))
    }
}

fn as_integer(number: &[u8]) -> Option<u64> {
    let digits = number.trim_ascii();
    if !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    str::from_utf8(digits).ok()?.parse().ok()
}
