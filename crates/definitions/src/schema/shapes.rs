//! Checks a short segment by its *shape*: the places of its separators and decimal marks.
//!
//! The shape fixes which values there are and how long each is, and so settles most checks. A
//! partner's segments have few shapes, so a caller can remember the [`ShapeRules`] of each. Masks
//! have one bit for each byte of the segment, lowest bit first.
//!
//! These checks only ever accept. What they do not accept goes to the full check.

use super::segment::{DataType, FieldSchema, SegmentSchema};
use super::values::ValueSyntax;
use crate::edi::ElementPosition;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SegmentShape {
    /// The element separators, and the terminator as the highest bit.
    pub element_ends: u64,
    pub component_ends: u64,
    pub decimal_marks: u64,
}

/// What the bytes of a segment with a certain shape must be, for it to fit its definition.
#[derive(Clone, Copy, Default)]
pub struct ShapeRules {
    /// These may be any text. Other values must be printable ASCII without release characters.
    pub any_text: u64,
    pub digits: u64,
    /// The first byte of each value that needs a check of its own, such as a code or a date.
    pub checked_values: u64,
}

impl SegmentShape {
    /// The position of the value that begins at `start`, and its end.
    #[inline(always)]
    fn value_at(&self, start: usize) -> (ElementPosition, usize) {
        let before = !(u64::MAX << start);
        let earlier_elements = self.element_ends & before;
        let element_start = u64::BITS - earlier_elements.leading_zeros();
        let position = ElementPosition {
            element: earlier_elements.count_ones() as usize,
            component: ((self.component_ends & before) >> element_start).count_ones() as usize,
            repetition: 0,
        };
        let end = ((self.element_ends | self.component_ends) & !before).trailing_zeros();
        (position, end as usize)
    }

    /// Whether the values that begin at the bits of `starts` fit their places in `segment`.
    #[inline(always)]
    pub fn accepts_values(
        &self,
        mut starts: u64,
        segment: &[u8],
        definition: &SegmentSchema,
        syntax: &ValueSyntax<'_>,
    ) -> bool {
        while starts != 0 {
            let start = starts.trailing_zeros() as usize;
            let (ElementPosition { element, component, .. }, end) = self.value_at(start);
            let value = &segment[start..end];
            if !definition.accepts_value(element, component, value, syntax, segment) {
                return false;
            }
            starts &= starts - 1;
        }
        true
    }
}

impl SegmentSchema {
    /// Gives `None` if a segment of this shape lacks something, or is odd in another way.
    pub fn rules_for(&self, shape: &SegmentShape) -> Option<ShapeRules> {
        let mut rules = ShapeRules::default();
        let mut filled_elements = 0u128;
        let mut filled_components = 0u64;
        let (_, mut end) = shape.value_at(0);
        if end != self.tag.len() || shape.component_ends >> end & 1 == 1 {
            return None;
        }
        let terminator = shape.element_ends.checked_ilog2()? as usize;
        while end < terminator {
            let start = end + 1;
            let position;
            (position, end) = shape.value_at(start);
            if end > start {
                filled_elements |= 1 << position.element;
                filled_components |= 1 << position.component;
                let bytes = (u64::MAX << start) & !(u64::MAX << end);
                self.add_value_rules(position, bytes, shape, &mut rules);
            }
            if shape.element_ends >> end & 1 == 1 {
                let required = self.element(position.element).map_or(0, |element| element.required);
                if filled_components != 0 && required & !filled_components != 0 {
                    return None;
                }
                filled_components = 0;
            }
        }
        self.accepts_elements(filled_elements).then_some(rules)
    }

    /// Adds the rules for the value that has the bits of `bytes`.
    fn add_value_rules(
        &self,
        position: ElementPosition,
        bytes: u64,
        shape: &SegmentShape,
        rules: &mut ShapeRules,
    ) {
        let len = bytes.count_ones();
        let check = self.fast_checks.get(16 * position.element + position.component);
        if position.component < 16 && check.is_some_and(|check| len <= check.max_len.into()) {
            rules.any_text |= bytes;
            return;
        }
        let field = self.simple_field(position).filter(|field| !field.unused);
        let digits = bytes & !shape.decimal_marks;
        let marks = len - digits.count_ones();
        match field {
            Some(field @ FieldSchema { codes: None, data_type, .. }) => match data_type {
                DataType::Any if has_length(field, len) => {}
                DataType::Integer if marks == 0 && has_length(field, len) => rules.digits |= digits,
                DataType::Number if marks <= 1 && has_length(field, len - marks) => {
                    rules.digits |= digits
                }
                _ => rules.checked_values |= lowest_bit(bytes),
            },
            _ => rules.checked_values |= lowest_bit(bytes),
        }
    }
}

fn has_length(field: &FieldSchema, len: u32) -> bool {
    (field.min.max(1)..=field.max).contains(&(len as usize))
}

fn lowest_bit(bits: u64) -> u64 {
    bits & bits.wrapping_neg()
}
