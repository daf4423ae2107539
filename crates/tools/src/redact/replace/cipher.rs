//! A secret order of all strings of digits, in which each place has its own base.
//!
//! A value is replaced by the next one in that order. So no value stays as it is, and no two get
//! the same replacement.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

const ROUNDS: u8 = 6;
/// A hash is renewed once less than this is left of it, so that the shifts stay evenly spread.
const MIN_REST: u64 = 1 << 24;

#[derive(Clone, Copy)]
pub struct Digit {
    pub value: u32,
    pub base: u32,
}

/// A Feistel network under a key that exists only in memory.
pub struct Cipher(SipHasher13);

#[derive(Clone, Copy)]
enum Direction {
    Encrypt,
    Decrypt,
}

impl Cipher {
    pub fn with_random_key() -> Result<Self, getrandom::Error> {
        Ok(Self(SipHasher13::new_with_keys(getrandom::u64()?, getrandom::u64()?)))
    }

    /// A number that depends on the key, and on nothing else but these two.
    pub fn hash(&self, first: u64, second: u64) -> u64 {
        let mut hasher = self.0;
        hasher.write_u64(first);
        hasher.write_u64(second);
        hasher.finish()
    }

    pub fn encrypt(&self, digits: &mut [Digit]) {
        for round in 0..ROUNDS {
            self.shift_half(digits, round, Direction::Encrypt);
        }
    }

    pub fn decrypt(&self, digits: &mut [Digit]) {
        for round in (0..ROUNDS).rev() {
            self.shift_half(digits, round, Direction::Decrypt);
        }
    }

    /// Shifts each digit of one half by an amount that the other half decides.
    fn shift_half(&self, digits: &mut [Digit], round: u8, direction: Direction) {
        let len = digits.len() as u64;
        let (front, back) = digits.split_at_mut(digits.len() / 2);
        let (changed, fixed) = if round.is_multiple_of(2) { (front, back) } else { (back, front) };
        let mut hasher = self.0;
        hasher.write_u64(len << 8 | u64::from(round));
        for digit in fixed {
            hasher.write_u16(digit.value as u16);
        }
        let mut shifts = 0;
        for digit in changed {
            if shifts < MIN_REST {
                hasher.write_u8(round);
                shifts = hasher.finish();
            }
            let shift = (shifts % u64::from(digit.base)) as u32;
            shifts /= u64::from(digit.base);
            let sum = match direction {
                Direction::Encrypt => digit.value + shift,
                Direction::Decrypt => digit.value + digit.base - shift,
            };
            digit.value = if sum < digit.base { sum } else { sum - digit.base };
        }
    }
}

/// Adds one. The greatest string is followed by the least.
pub fn increment(digits: &mut [Digit]) {
    for digit in digits {
        digit.value += 1;
        if digit.value < digit.base {
            return;
        }
        digit.value = 0;
    }
}
