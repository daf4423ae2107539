//! Finds the decimal mark of EDIFACT's numbers, so that the UNA can declare it.
//!
//! Values are never rewritten. Up to syntax version 3 an interchange has one mark for all its
//! numbers. Version 4 allows both, whatever the UNA says.

use recordmill_definitions::edi::ElementPosition;

use super::position::{position_of, refuse_element};
use super::syntax::SegmentSyntax;
use crate::error::Refusal;
use crate::segments::Fields;

/// The offset of the decimal mark in a UNA.
pub(super) const MARK_OFFSET_IN_UNA: usize = 5;

/// Stands for two bytes to look for where there are none. No record text has a zero byte.
pub(super) const NO_MARKS: [u8; 2] = [0; 2];

/// How firmly a record's decimal mark binds the UNA.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MarkDemand {
    /// The UNA must declare it.
    Binding,
    /// It stands in an element that may hold text too, so it counts only if no other does.
    Hint,
    /// The syntax version allows both marks.
    Free,
}

/// What a record's numbers show of their decimal mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MarkUsage {
    pub mark: Option<u8>,
    pub demand: MarkDemand,
}

impl MarkUsage {
    pub fn to_frame(self) -> [u8; 2] {
        [self.mark.unwrap_or(0), self.demand as u8]
    }

    pub fn from_frame(frame: &[u8]) -> Self {
        let mark = frame.first().copied().filter(|&mark| mark != 0);
        let demand = match frame.get(1) {
            Some(&demand) if demand == MarkDemand::Binding as u8 => MarkDemand::Binding,
            Some(&demand) if demand == MarkDemand::Free as u8 => MarkDemand::Free,
            _ => MarkDemand::Hint,
        };
        Self { mark, demand }
    }

    /// The marks for which [`Self::add_segment`] must see a segment with this tag. The search takes
    /// two bytes, so a single mark is given twice.
    #[inline]
    pub fn marks_that_matter(self, tag: &[u8]) -> [u8; 2] {
        match (self.mark, self.demand) {
            _ if numeric_components(tag).is_none() => NO_MARKS,
            (Some(_), MarkDemand::Free) => NO_MARKS,
            (Some(b'.'), MarkDemand::Binding) => *b",,",
            (Some(_), MarkDemand::Binding) => *b"..",
            _ => *b".,",
        }
    }

    /// Takes in the numbers of one segment, and refuses a mark that the UNA cannot declare.
    #[inline]
    pub fn add_segment(
        &mut self,
        tag: &[u8],
        fields: Fields<'_>,
        syntax: &SegmentSyntax,
    ) -> Result<(), Refusal> {
        let Some(numeric) = numeric_components(tag) else { return Ok(()) };
        for (key, value) in fields.iter() {
            let Some(mark) = mark_of(value) else { continue };
            let Some(position) = position_of(tag, key) else { continue };
            if !numeric.has(position) {
                continue;
            }
            if self.demand == MarkDemand::Free || numeric.demand == MarkDemand::Hint {
                if self.mark.is_none() && !syntax.is_special(mark) {
                    self.mark = Some(mark);
                }
                continue;
            }
            if syntax.is_special(mark) {
                let problem = "has a decimal mark that is a delimiter too; change write.delimiters";
                return Err(refuse_element(tag, position, value, problem));
            }
            if self.demand == MarkDemand::Binding && self.mark != Some(mark) {
                let problem = format!(
                    "has a decimal {}, unlike an earlier number, and the UNA declares only one mark; \
                     write all numbers alike, for example with `dec` or `dec_text`",
                    mark_name(mark)
                );
                return Err(refuse_element(tag, position, value, &problem));
            }
            *self = Self { mark: Some(mark), demand: MarkDemand::Binding };
        }
        Ok(())
    }
}

pub(super) fn mark_name(mark: u8) -> &'static str {
    if mark == b',' { "comma" } else { "point" }
}

/// The decimal mark of `value`, if it is a number that has one.
pub(super) fn mark_of(value: &[u8]) -> Option<u8> {
    let value = value.trim_ascii();
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let mut non_digits = unsigned.iter().filter(|byte| !byte.is_ascii_digit());
    let mark = *non_digits.next()?;
    let is_number =
        matches!(mark, b'.' | b',') && unsigned.len() > 1 && non_digits.next().is_none();
    is_number.then_some(mark)
}

/// Where a segment has numbers.
pub(super) struct NumericComponents {
    /// Each is an element and a component, counted from 1.
    positions: &'static [(usize, usize)],
    demand: MarkDemand,
}

impl NumericComponents {
    #[inline]
    pub fn has(&self, position: ElementPosition) -> bool {
        self.positions.contains(&(position.element, position.component + 1))
    }
}

/// The components that hold amounts, quantities, measures and rates in the UN directories. Line
/// numbers are left out, since partners number sub-lines as `1.1`.
#[inline(always)]
pub(super) fn numeric_components(tag: &[u8]) -> Option<NumericComponents> {
    let binding = |positions| Some(NumericComponents { positions, demand: MarkDemand::Binding });
    let hint = |positions| Some(NumericComponents { positions, demand: MarkDemand::Hint });
    match tag {
        b"CNT" | b"MOA" | b"PCD" | b"QTY" => binding(&[(1, 2)]),
        b"EQN" | b"PAC" | b"QVA" | b"QVR" => binding(&[(1, 1)]),
        b"API" | b"APR" | b"SGP" | b"STA" | b"TMP" => binding(&[(2, 1)]),
        b"DGS" | b"DRD" | b"GPO" => binding(&[(4, 1)]),
        b"CUX" => binding(&[(1, 4), (2, 4), (3, 1)]),
        b"DIM" => binding(&[(2, 2), (2, 3), (2, 4), (2, 5)]),
        b"DMS" => binding(&[(3, 1)]),
        b"GID" => binding(&[(2, 1), (3, 1), (4, 1), (5, 1), (6, 1)]),
        b"MEA" => binding(&[(3, 2), (3, 3), (3, 4)]),
        b"PAT" => binding(&[(3, 4)]),
        b"PRI" => binding(&[(1, 2), (1, 5)]),
        b"PSD" => binding(&[(3, 2)]),
        b"PYT" => binding(&[(6, 1)]),
        b"RNG" => binding(&[(2, 2), (2, 3)]),
        b"RTE" => binding(&[(1, 2), (1, 3)]),
        b"SPS" => binding(&[(1, 2), (2, 1), (3, 2), (4, 2), (5, 2), (6, 2), (7, 2)]),
        // The directories give these the type of text.
        b"IND" => hint(&[(2, 1)]),
        b"RSL" => hint(&[(3, 1), (4, 1)]),
        b"TAX" => hint(&[(4, 1), (5, 4)]),
        _ => None,
    }
}
