//! Loops that are more than a place in a schema.
//!
//! A level, opened by HL or CPS, names its own parent. A detail loop holds what a message is about,
//! such as a line item.

use recordmill_core::Format;
use serde::{Deserialize, Serialize};

/// Where `--each` names a loop, the framer gives each segment that opens one this key. Cutting the
/// message into its loops takes the key out again.
pub const NAMED_LOOP_KEY: &[u8] = b"#";

/// The framer gives this key to a level that has yet to be moved under its parent. Moving it takes
/// the key out again.
pub const DETACHED_KEY: &[u8] = b"^";

/// How many levels of one message are remembered, where their numbers or their order call for it.
pub const MAX_LEVELS: usize = 500_000;

/// Whether the tag opens a level. Its first element is its number, and its second its parent's.
pub fn is_level(tag: &[u8]) -> bool {
    matches!(tag, b"HL" | b"CPS")
}

/// Whether the tag opens a line item, a claim or a level, and not a header loop such as a party.
pub fn is_detail(format: Format, tag: &[u8]) -> bool {
    match tag {
        b"LIN" | b"CPS" => format == Format::Edifact,
        b"HL" | b"PO1" | b"POC" | b"IT1" | b"LX" | b"CLM" | b"CLP" | b"SVC" => {
            format == Format::X12
        }
        _ => false,
    }
}

/// A level's number as a key, or 0 if it has none. Leading zeros and padding do not count.
#[inline]
pub fn level_id(number: &[u8]) -> u64 {
    let mut id: u64 = 0;
    for &byte in number.trim_ascii().iter().skip_while(|&&digit| digit == b'0') {
        id = id.wrapping_mul(257).wrapping_add(byte.into());
    }
    id
}

/// The numbers of a message's levels so far. Those that count up from 1 take no memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct LevelNumbers {
    /// Every number from 1 up to this has come.
    counted: u64,
    /// These are not saved, because a resumed job passes over the rest of the message.
    #[serde(skip)]
    others: foldhash::HashSet<u64>,
    /// The numbers that have come more than once.
    #[serde(skip)]
    repeated: foldhash::HashSet<u64>,
}

impl LevelNumbers {
    pub fn clear(&mut self) {
        self.counted = 0;
        // A new set gives back the memory of a large message.
        if !self.others.is_empty() || !self.repeated.is_empty() {
            *self = Self::default();
        }
    }

    pub fn insert(&mut self, number: &[u8]) {
        if self.contains(number) && self.repeated.len() < MAX_LEVELS {
            self.repeated.insert(level_id(number));
        }
        if as_integer(number) == Some(self.counted + 1) {
            self.counted += 1;
        } else if self.others.len() < MAX_LEVELS {
            self.others.insert(level_id(number));
        }
    }

    /// Whether all numbers so far have counted up from 1, and this is the next.
    #[inline]
    pub fn is_next(&self, number: &[u8]) -> bool {
        as_integer(number) == Some(self.counted + 1)
            && self.others.is_empty()
            && self.repeated.is_empty()
    }

    /// Adds the number for which [`Self::is_next`] holds.
    #[inline]
    pub fn insert_next(&mut self) {
        self.counted += 1;
    }

    pub fn is_repeated(&self, number: &[u8]) -> bool {
        let id = level_id(number);
        id != 0 && self.repeated.contains(&id)
    }

    pub fn contains(&self, number: &[u8]) -> bool {
        as_integer(number).is_some_and(|number| (1..=self.counted).contains(&number))
            || self.others.contains(&level_id(number))
    }
}

#[inline]
fn as_integer(number: &[u8]) -> Option<u64> {
    let digits = number.trim_ascii();
    let mut value: u64 = 0;
    for &digit in digits {
        let digit = char::from(digit).to_digit(10)?;
        value = value.checked_mul(10)?.checked_add(digit.into())?;
    }
    (!digits.is_empty()).then_some(value)
}
