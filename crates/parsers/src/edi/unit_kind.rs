//! What the framer tells the decoder about a unit, in [`Unit::kind`](recordmill_core::Unit::kind).
//!
//! [`PAYLOAD`], [`CHECK_ONLY`] and [`UNWRITTEN`] are whole values. Any other kind is a set of flags,
//! with a definition's number above them. A unit's own number is its first segment's position in the
//! message, or 0 outside one.

/// Whole segments, with their terminators.
pub const SEGMENTS: u32 = 0;
/// Flag: no comma is written before the first segment.
pub const FIRST: u32 = 1;
/// Flag: the object of the unit's last segment stays open, for a payload or for children.
pub const OPEN: u32 = 2;
/// Raw bytes. The unit's number picks the member's name from [`PAYLOAD_KEYS`].
pub const PAYLOAD: u32 = 4;
/// Whole segments that are checked and not written. Each is a note of the plan, whose kind is the
/// index of its definition.
pub const CHECK_ONLY: u32 = 5;
/// The header or trailer of a message that is only checked. It is decoded for its faults alone.
pub const UNWRITTEN: u32 = 6;

/// For a package's object, and for a payload in the second or third element.
pub const PAYLOAD_KEYS: [&str; 4] = ["data", "", "BIN02", "BDS03"];

/// The bits from here on hold the index of the segment's definition plus one, or 0 for none.
const DEFINITION_SHIFT: u32 = 3;

/// The kind of a segment inside a schema's loops. Without a definition, its next siblings may join it.
#[inline(always)]
pub fn nested_segment(definition: Option<usize>) -> u32 {
    let number = definition.map_or(0, |index| index as u32 + 1);
    FIRST | OPEN | number << DEFINITION_SHIFT
}

/// The definition that [`nested_segment`] has put into `kind`.
#[inline(always)]
pub fn definition(kind: u32) -> Option<usize> {
    ((kind >> DEFINITION_SHIFT) as usize).checked_sub(1)
}
