//! Gives the numbers of a fixed-length line the blank columns beside them.
//!
//! A sample seldom has the largest amount, or a negative one. Without that room, a later file would
//! lose such an amount's first digits or its sign to the neighbouring field.

use std::ops::Range;

use super::field_types::parse_numbers;
use super::{NodeDraft, SampleLine};

/// What a field's values show of the room that later ones may need.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NumberKind {
    None,
    /// It has a decimal mark, and so gets a type. Text that runs into it is then reported.
    Decimal,
    /// It has a decimal mark and leading zeros, so only its sign needs room.
    ZeroFilledDecimal,
    /// It has only digits, with blanks before some. It may be a code.
    RightAligned,
}

impl NodeDraft {
    pub(super) fn make_room_for_numbers(&mut self, lines: &[SampleLine]) {
        let kinds: Vec<_> =
            self.fields.iter().map(|field| self.number_kind(lines, &field.columns)).collect();
        for index in 1..self.fields.len() {
            let [left, right] = [&self.fields[index - 1], &self.fields[index]];
            if left.is_code || right.is_code {
                continue;
            }
            let is_blank = |column: &usize| self.values(lines, &(*column..column + 1)).is_empty();
            let left_blanks = left.columns.clone().rev().take_while(is_blank).count();
            let right_blanks = right.columns.clone().take_while(is_blank).count();
            let blanks = left_blanks + right_blanks;
            let is_after_decimal =
                matches!(kinds[index - 1], NumberKind::Decimal | NumberKind::ZeroFilledDecimal);
            // One blank after a decimal is for its sign, unless the next number needs just that one.
            let for_sign = usize::from(
                is_after_decimal && blanks > usize::from(kinds[index] != NumberKind::None),
            );
            let wanted = match kinds[index] {
                NumberKind::None => right_blanks,
                NumberKind::Decimal => blanks,
                NumberKind::ZeroFilledDecimal => right_blanks.max(1),
                NumberKind::RightAligned => right_blanks + left_blanks.div_ceil(2),
            };
            let boundary = right.columns.start + right_blanks - wanted.min(blanks - for_sign);
            self.fields[index - 1].columns.end = boundary;
            self.fields[index].columns.start = boundary;
        }
        self.fields.retain(|field| !field.columns.is_empty());
    }

    fn number_kind(&self, lines: &[SampleLine], columns: &Range<usize>) -> NumberKind {
        let numbers = parse_numbers(&self.values(lines, columns)).unwrap_or_default();
        let has_mark = numbers.iter().any(|number| number.last_separator.is_some());
        let has_zeros = numbers.iter().any(|number| number.has_leading_zero);
        let is_indented =
            |&index: &usize| matches!(lines[index].written(columns), [' ', .., '0'..='9']);
        match (has_mark, has_zeros) {
            (true, true) => NumberKind::ZeroFilledDecimal,
            (true, false) => NumberKind::Decimal,
            (false, false) if !numbers.is_empty() && self.lines.iter().any(is_indented) => {
                NumberKind::RightAligned
            }
            (false, _) => NumberKind::None,
        }
    }
}
