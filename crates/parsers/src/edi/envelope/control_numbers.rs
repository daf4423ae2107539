//! Remembers the control numbers in an envelope, to find one that repeats.
//!
//! Numbers that count up are kept as one run, so a million of them take no room.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// Beyond this many runs, new ones are not remembered.
const MAX_RUNS: usize = 500_000;
/// This many digits always fit a `u64`.
const MAX_DIGITS: usize = 18;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ControlNumber {
    /// A hash of the scope, and of the text before the final digits.
    series: u64,
    /// The value of the final digits.
    number: u64,
}

impl ControlNumber {
    fn new(scope: &[u8], reference: &[u8]) -> Self {
        let digit_count = reference
            .iter()
            .rev()
            .take(MAX_DIGITS)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (prefix, digits) = reference.split_at(reference.len() - digit_count);
        let series = FixedState::default().hash_one((scope, prefix, digits.is_empty()));
        let number = digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
        Self { series, number }
    }
}

#[derive(Default)]
pub struct ControlNumbers {
    /// The last number of each run, by the run's start.
    runs: BTreeMap<ControlNumber, u64>,
}

impl ControlNumbers {
    pub fn clear(&mut self) {
        self.runs.clear();
    }

    /// Whether none of the `later` numbers is here already, and all will be remembered.
    pub fn can_extend(&self, later: &Self) -> bool {
        let is_new = |(start, &last): (&ControlNumber, &u64)| {
            let series_start = ControlNumber { number: 0, ..*start };
            let nearest = self
                .runs
                .range(series_start..=ControlNumber { number: last, ..*start })
                .next_back();
            nearest.is_none_or(|(_, &nearest_last)| nearest_last < start.number)
        };
        self.runs.len() + later.runs.len() < MAX_RUNS && later.runs.iter().all(is_new)
    }

    /// Adds the `later` numbers, for which [`Self::can_extend`] must hold.
    pub fn extend(&mut self, later: &Self) {
        for (&start, &last) in &later.runs {
            let series_start = ControlNumber { number: 0, ..start };
            match self.runs.range_mut(series_start..=start).next_back() {
                Some((_, earlier_last)) if *earlier_last + 1 == start.number => {
                    *earlier_last = last
                }
                _ => {
                    self.runs.insert(start, last);
                }
            }
        }
    }

    /// Adds `reference`, and says whether it is new. References of different scopes may be equal.
    pub fn insert(&mut self, scope: &[u8], reference: &[u8]) -> bool {
        let new = ControlNumber::new(scope, reference);
        let series_start = ControlNumber { number: 0, ..new };
        if let Some((_, last)) = self.runs.range_mut(series_start..=new).next_back() {
            if new.number <= *last {
                return false;
            }
            if new.number == *last + 1 {
                *last = new.number;
                return true;
            }
        }
        if self.runs.len() < MAX_RUNS {
            self.runs.insert(new, new.number);
        }
        true
    }
}
