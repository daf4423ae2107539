//! The fast path for dates that are all numbers of fixed widths, such as `YYYYMMDD` or `DD.MM.YYYY`.
//!
//! It takes only text that is spelled just as its pattern says. The general reader gets the rest.

use jiff::civil::{Date, Time};

use crate::json::JsonBuffer;

/// The directives that it knows, each with its place in [`ISO_TEMPLATE`] and its width.
const FIELDS: [(u8, usize, usize); 6] =
    [(b'Y', 1, 4), (b'm', 6, 2), (b'd', 9, 2), (b'H', 12, 2), (b'M', 15, 2), (b'S', 18, 2)];
const ISO_TEMPLATE: [u8; 21] = *b"\"0000-00-00T00:00:00\"";
/// Where the template's date ends.
const DATE_END: usize = 11;

/// What one byte of a date must be.
#[derive(Clone, Copy)]
enum Slot {
    Literal(u8),
    /// A digit, which goes to this place of the template.
    Digit(usize),
}

#[derive(Clone)]
pub(super) struct DigitPattern {
    slots: Vec<Slot>,
    has_time: bool,
}

impl DigitPattern {
    pub fn new(directives: &str) -> Option<Self> {
        let mut slots = Vec::new();
        let mut seen = Vec::new();
        let mut bytes = directives.bytes();
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                slots.push(Slot::Literal(byte));
                continue;
            }
            let letter = bytes.next()?;
            let &(_, start, width) = FIELDS.iter().find(|(known, ..)| *known == letter)?;
            slots.extend((start..start + width).map(Slot::Digit));
            seen.push(letter);
        }
        seen.sort_unstable();
        let has_time = match &seen[..] {
            b"Ydm" => false,
            b"HMYdm" | b"HMSYdm" => true,
            _ => return None,
        };
        Some(Self { slots, has_time })
    }

    /// Adds the date to `out` as an ISO 8601 string.
    #[inline]
    pub fn write(&self, text: &[u8], out: &mut JsonBuffer) -> Option<()> {
        if text.len() != self.slots.len() {
            return None;
        }
        let mut iso = ISO_TEMPLATE;
        for (&slot, &byte) in self.slots.iter().zip(text) {
            match slot {
                Slot::Digit(place) if byte.is_ascii_digit() => iso[place] = byte,
                Slot::Literal(expected) if byte == expected => {}
                _ => return None,
            }
        }
        let pair = |at: usize| (10 * (iso[at] - b'0') + (iso[at + 1] - b'0')) as i8;
        let year = 100 * i16::from(pair(1)) + i16::from(pair(3));
        Date::new(year, pair(6), pair(9)).ok().filter(|_| year >= 1000)?;
        if self.has_time {
            Time::new(pair(12), pair(15), pair(18), 0).ok()?;
            out.raw(&iso);
        } else {
            iso[DATE_END] = b'"';
            out.first_bytes(&iso, DATE_END + 1);
        }
        Some(())
    }
}
