//! The control numbers that an envelope has held. Those that count up take no room.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const MOST_RUNS: usize = 500_000;

/// Runs of numbers, each from its first to its last.
#[derive(Default)]
pub struct References(BTreeMap<(u64, u64), u64>);

impl References {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Says whether it is new. `scope` parts those that may be equal.
    pub fn insert(&mut self, scope: &[u8], reference: &[u8]) -> bool {
        let digits =
            reference.iter().rev().take(18).take_while(|byte| byte.is_ascii_digit()).count();
        let (prefix, digits) = reference.split_at(reference.len() - digits);
        let mut hasher = DefaultHasher::new();
        (scope, prefix, digits.is_empty()).hash(&mut hasher);
        let (series, number) = (
            hasher.finish(),
            digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')),
        );
        let has_room = self.0.len() < MOST_RUNS;
        match self.0.range_mut((series, 0)..=(series, number)).next_back() {
            Some((_, last)) if number <= *last => return false,
            Some((_, last)) if number == *last + 1 => *last = number,
            _ if has_room => _ = self.0.insert((series, number), number),
            _ => {}
        }
        true
    }
}
