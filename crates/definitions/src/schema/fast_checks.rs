//! Checks that are worked out from a segment's definition once, for the parser's fast path.
//!
//! They only ever accept. What they do not accept goes to the full check, which alone raises faults.

use super::segment::{DataType, FastCheck, FieldSchema, SegmentSchema};
use crate::edi::ElementPosition;

/// Each element has this many entries in [`SegmentSchema::fast_checks`], one for each component.
const COMPONENTS: usize = 16;
/// How many elements beyond its known ones an open segment has entries for.
const OPEN_ELEMENTS: usize = 11;

impl FastCheck {
    /// The check for a position that has no entry.
    pub const ACCEPTS_NOTHING: Self =
        Self { max_len: 0, is_required: false, needs_later_component: false };

    /// The checks of a segment, from its tag, which counts as element 0, to its last element.
    pub(super) fn all(segment: &SegmentSchema) -> Vec<Self> {
        let last_element = segment.elements.len() + if segment.is_open { OPEN_ELEMENTS } else { 0 };
        let mut checks = Vec::with_capacity((last_element + 1) * COMPONENTS);
        for element in 0..=last_element {
            for component in 0..COMPONENTS {
                checks.push(Self::new(
                    segment,
                    ElementPosition { element, component, repetition: 0 },
                ));
            }
        }
        checks
    }

    fn new(segment: &SegmentSchema, position: ElementPosition) -> Self {
        let element = segment.element(position.element);
        let is_unused = element.is_some_and(|element| element.whole.unused);
        let max_len = match segment.field(position) {
            Some(field) if !is_unused && is_free_text(field) => field.max,
            None if !is_unused && segment.is_open => usize::MAX,
            _ => 0,
        };
        // Bit 0 is this component, and the higher bits are those after it.
        let required = element.map_or(0, |element| element.required >> position.component);
        Self {
            max_len: max_len.try_into().unwrap_or(u16::MAX),
            is_required: required & 1 == 1,
            needs_later_component: required > 1,
        }
    }
}

/// Whether the field takes any text that is not too long.
fn is_free_text(field: &FieldSchema) -> bool {
    field.data_type == DataType::Any
        && field.min <= 1
        && !field.unused
        && field.codes.is_none()
        && field.pattern.is_none()
        && field.dated_by.is_none()
}
