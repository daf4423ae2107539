//! Writes the segments that are no headers or trailers, field by field.

use super::numbering::AddedFields;
use super::payload::{Payload, PayloadPlace, PayloadSlot};
use super::position::{position_at, position_of, require_position};
use super::settings::EdiStandard;
use super::syntax::SegmentSyntax;
use crate::error::Refusal;
use crate::segments::Fields;

const MAX_TAG_LEN: usize = 8;

/// For a segment whose keys are in order and that has no payload or fault. For any
/// other it returns `false`, and the caller drops what was added.
#[inline(always)]
pub(super) fn try_ordinary_segment(
    syntax: &SegmentSyntax,
    tag: &[u8],
    fields: Fields<'_>,
    out: &mut Vec<u8>,
) -> bool {
    let mut is_ordinary = !matches!(tag, b"BIN" | b"BDS");
    let values = fields.padded().map_while(|(key, value)| {
        let position = position_of(tag, key.bytes());
        is_ordinary &= position.is_some();
        Some((position?, value))
    });
    if syntax.begin_segment(tag, values, out).is_err() || !is_ordinary {
        return false;
    }
    syntax.end_segment(out);
    true
}

/// For a segment with keys out of order, a payload or a fault. It alone refuses.
///
/// It adds the segment without its terminator, and returns the payload for the caller to add.
pub(super) fn begin_unusual_segment(
    standard: EdiStandard,
    syntax: &SegmentSyntax,
    tag: &[u8],
    fields: Fields<'_>,
    out: &mut Vec<u8>,
) -> Result<Option<Payload>, Refusal> {
    let slot = PayloadSlot::of(standard, tag);
    let mut values = Vec::new();
    let mut payload = None;
    for (key, value) in fields.iter() {
        if let Some(slot) = slot
            && let Some(bytes) = slot.decode(key, value)?
        {
            payload = Some(bytes);
        } else {
            values.push((require_position(tag, key)?, value));
        }
    }
    let place = slot.map(|slot| slot.place);
    let payload_len = payload.as_ref().map_or(0, Vec::len).to_string();
    if let Some(PayloadPlace::Element(element)) = place {
        let length_element = element - 1;
        values.retain(|(position, _)| position.element < length_element);
        values.push((position_at(length_element, 1), payload_len.as_bytes()));
    }
    values.sort_by_key(|&(position, _)| position);
    let values = values.into_iter().map(|(position, value)| (position, value.into()));
    syntax.begin_segment(tag, values, out)?;
    Ok(place.zip(payload).map(|(place, bytes)| Payload { place, bytes }))
}

/// The text of a segment with further fields. They take the place of any that are empty.
pub(super) fn completed_segment(
    syntax: &SegmentSyntax,
    tag: &[u8],
    fields: Fields<'_>,
    added: &AddedFields,
) -> Result<Vec<u8>, Refusal> {
    let own = fields.iter().filter(|(_, value)| !value.is_empty());
    let mut values = Vec::new();
    for (key, value) in own {
        values.push((require_position(tag, key)?, value));
    }
    for (key, value) in added {
        values.push((require_position(tag, key.as_bytes())?, value));
    }
    values.sort_by_key(|&(position, _)| position);
    let mut text = Vec::new();
    let values = values.into_iter().map(|(position, value)| (position, value.into()));
    syntax.begin_segment(tag, values, &mut text)?;
    syntax.end_segment(&mut text);
    Ok(text)
}

/// Whether a record may have a segment `tag`. The writer makes the UNA itself.
#[inline(always)]
pub(super) fn is_segment_tag(tag: &[u8]) -> bool {
    tag.len() <= MAX_TAG_LEN
        && tag.first().is_some_and(u8::is_ascii_uppercase)
        && tag.iter().all(|byte| byte.is_ascii_uppercase() | byte.is_ascii_digit())
        && tag != b"UNA"
}

/// Whether `tag` is of an interchange's control segments, of a package, or of security segments.
pub(super) fn may_stand_outside_messages(tag: &[u8]) -> bool {
    let is_control = matches!(tag, b"TA1" | b"TA3" | b"ISB" | b"ISE" | b"ISX" | b"UIR");
    let is_package = matches!(tag, b"UNO" | b"UNP");
    let is_security =
        matches!(tag, b"SVA" | [b'U', b'S', _] | [b'S', b'1' | b'3', b'A' | b'E' | b'S']);
    is_control || is_package || is_security
}
