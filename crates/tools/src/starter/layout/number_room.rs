//! Gives the numbers of a fixed-length line some of the blank columns beside them.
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

impl NumberKind {
    /// How many blank columns it should begin with. More would go at the cost of longer texts before it.
    fn wanted_columns(self) -> usize {
        match self {
            Self::None => 0,
            Self::ZeroFilledDecimal => 1,
            Self::RightAligned => 2,
            Self::Decimal => 4,
        }
    }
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
            let taken_from_left =
                left_blanks.min(kinds[index].wanted_columns().saturating_sub(right_blanks));
            let mut boundary = right.columns.start - taken_from_left;
            // A decimal's sign may stand after it. But where a number follows, that may need the column.
            let is_decimal =
                matches!(kinds[index - 1], NumberKind::Decimal | NumberKind::ZeroFilledDecimal);
            if is_decimal && kinds[index] != NumberKind::None {
                boundary = right.columns.start - left_blanks;
            } else if is_decimal && left_blanks == 0 && right_blanks > 0 {
                boundary += 1;
            }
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
