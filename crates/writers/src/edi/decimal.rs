//! Finds the decimal mark of EDIFACT's numbers, so that the UNA can declare it.
//!
//! Values are never rewritten. Up to syntax version 3 an interchange has one mark for all its
//! numbers. Version 4 allows both, whatever the UNA says.

use recordmill_definitions::edi::ElementPosition;

use super::syntax::{Syntax, flaw, position_of};
use crate::Refusal;
use crate::tree::Fields;

/// The place of the decimal mark in a UNA.
pub const PLACE_IN_UNA: usize = 5;

/// How much a record's decimal mark asks of the UNA.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    /// The UNA must declare it.
    Binding,
    /// It stands in an element that may hold text too, so it counts only if no other does.
    Hint,
    /// The syntax version allows both marks.
    Free,
}

/// What a record tells the document of its numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub mark: Option<u8>,
    pub demand: Demand,
}

impl Usage {
    pub fn to_frame(self) -> [u8; 2] {
        [self.mark.unwrap_or(0), self.demand as u8]
    }

    pub fn from_frame(frame: &[u8]) -> Self {
        let mark = frame.first().copied().filter(|&mark| mark != 0);
        let demand = match frame.get(1) {
            Some(&demand) if demand == Demand::Binding as u8 => Demand::Binding,
            Some(&demand) if demand == Demand::Free as u8 => Demand::Free,
            _ => Demand::Hint,
        };
        Self { mark, demand }
    }

    /// Takes in the numbers of one segment, and refuses a mark that the UNA cannot declare.
    #[inline]
    pub fn add(&mut self, tag: &[u8], fields: Fields<'_>, syntax: &Syntax) -> Result<(), Refusal> {
        let Some((places, demand)) = numeric_places(tag) else { return Ok(()) };
        for (name, value) in fields.iter() {
            let Some(mark) = mark_of(value) else { continue };
            let Some(position) = position_of(tag, name) else { continue };
            let ElementPosition { element, component, .. } = position;
            if !places.contains(&(element, component + 1)) {
                continue;
            }
            if self.demand == Demand::Free || demand == Demand::Hint {
                if self.mark.is_none() && !syntax.is_delimiter(mark) {
                    self.mark = Some(mark);
                }
                continue;
            }
            if syntax.is_delimiter(mark) {
                let what = "has a decimal mark that is a delimiter too; change write.delimiters";
                return Err(flaw(tag, position, value, what));
            }
            if self.demand == Demand::Binding && self.mark != Some(mark) {
                let what = format!(
                    "has a decimal {}, unlike an earlier number, and the UNA declares only one mark; \
                     write all numbers alike, for example with `dec` or `dec_text`",
                    name_of(mark)
                );
                return Err(flaw(tag, position, value, &what));
            }
            *self = Self { mark: Some(mark), demand: Demand::Binding };
        }
        Ok(())
    }
}

pub fn name_of(mark: u8) -> &'static str {
    if mark == b',' { "comma" } else { "point" }
}

/// The mark of a value that is a number with one.
fn mark_of(value: &[u8]) -> Option<u8> {
    let value = value.trim_ascii();
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let mut others = unsigned.iter().filter(|byte| !byte.is_ascii_digit());
    let mark = *others.next()?;
    let is_number = matches!(mark, b'.' | b',') && unsigned.len() > 1 && others.next().is_none();
    is_number.then_some(mark)
}

/// The elements and components that hold amounts, quantities, measures and rates in the UN
/// directories. Line numbers are left out, since partners number sub-lines as `1.1`.
fn numeric_places(tag: &[u8]) -> Option<(&'static [(usize, usize)], Demand)> {
    let places: &[_] = match tag {
        b"CNT" | b"MOA" | b"PCD" | b"QTY" => &[(1, 2)],
        b"EQN" | b"PAC" | b"QVA" | b"QVR" => &[(1, 1)],
        b"API" | b"APR" | b"SGP" | b"STA" | b"TMP" => &[(2, 1)],
        b"DGS" | b"DRD" | b"GPO" => &[(4, 1)],
        b"CUX" => &[(1, 4), (2, 4), (3, 1)],
        b"DIM" => &[(2, 2), (2, 3), (2, 4), (2, 5)],
        b"DMS" => &[(3, 1)],
        b"GID" => &[(2, 1), (3, 1), (4, 1), (5, 1), (6, 1)],
        b"MEA" => &[(3, 2), (3, 3), (3, 4)],
        b"PAT" => &[(3, 4)],
        b"PRI" => &[(1, 2), (1, 5)],
        b"PSD" => &[(3, 2)],
        b"PYT" => &[(6, 1)],
        b"RNG" => &[(2, 2), (2, 3)],
        b"RTE" => &[(1, 2), (1, 3)],
        b"SPS" => &[(1, 2), (2, 1), (3, 2), (4, 2), (5, 2), (6, 2), (7, 2)],
        // The directories give these the type of text.
        b"IND" => return Some((&[(2, 1)], Demand::Hint)),
        b"RSL" => return Some((&[(3, 1), (4, 1)], Demand::Hint)),
        b"TAX" => return Some((&[(4, 1), (5, 4)], Demand::Hint)),
        _ => return None,
    };
    Some((places, Demand::Binding))
}
