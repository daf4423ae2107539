//! What the fast way through a segment needs of its definition.

use super::values::{ValueSyntax, judge, rare_flaw};
use super::{DataType, ElementPosition, FieldSchema, SegmentSchema};

/// What can be told of a value by its length and the delimiter after it.
#[derive(Clone, Copy)]
pub struct FastCheck {
    /// Any value up to this length fits.
    pub max_len: u16,
    pub is_required: bool,
    /// Whether a later component is required.
    pub needs_later_component: bool,
}

impl FastCheck {
    pub const ACCEPTS_NOTHING: Self =
        Self { max_len: 0, is_required: false, needs_later_component: false };

    pub(super) fn all(segment: &SegmentSchema) -> Vec<Self> {
        let glance = |place: usize| {
            let (position, element) = (
                ElementPosition { element: place / 16, component: place % 16, repetition: 0 },
                segment.elements.get((place / 16).wrapping_sub(1)),
            );
            let is_free = |field: &FieldSchema| {
                field.kind == DataType::Any
                    && field.min <= 1
                    && !field.unused
                    && field.codes.is_none()
                    && field.pattern.is_none()
                    && field.dated_by.is_none()
            };
            let max_len = match segment.field(position) {
                _ if element.is_some_and(|element| element.whole.unused) => 0,
                Some(field) if is_free(field) => field.max,
                None if segment.is_open => usize::MAX,
                _ => 0,
            };
            let required = element.map_or(0, |element| element.required >> position.component);
            Self {
                max_len: max_len.try_into().unwrap_or(u16::MAX),
                is_required: required & 1 == 1,
                needs_later_component: required > 1,
            }
        };
        (0..16 * (segment.elements.len() + if segment.is_open { 12 } else { 1 }))
            .map(glance)
            .collect()
    }
}

impl SegmentSchema {
    /// Whether the value fits its place. `text` begins with the segment.
    #[inline(never)]
    pub fn accepts_value(
        &self,
        element: usize,
        component: usize,
        value: &[u8],
        &ValueSyntax { syntax, charset, is_x12 }: &ValueSyntax<'_>,
        text: &[u8],
    ) -> bool {
        let place = ElementPosition { element, component, repetition: 0 };
        match self.field(place) {
            Some(field)
                if field.dated_by.is_none()
                    && field.pattern.is_none()
                    && !self.elements[element - 1].whole.unused =>
            {
                judge(
                    field,
                    value,
                    field.kind == DataType::Any && value.is_ascii(),
                    charset,
                    is_x12,
                )
            }
            _ => rare_flaw(syntax, text, self, place, value, charset, is_x12, &mut Vec::new()),
        }
        .is_none()
    }

    /// Whether those elements may stand together that have a bit in `filled`.
    #[inline(always)]
    pub fn accepts_elements(&self, filled: u128) -> bool {
        self.required & !filled == 0 && self.rules.iter().all(|rule| rule.breach(filled).is_none())
    }
}
