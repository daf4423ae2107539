//! Takes a number apart as it is written, without deciding what its separators mean.

/// A longer number is an identifier.
pub const MAX_DIGITS: usize = 24;
/// The last digit with a sign, from 0 to 9.
const POSITIVE_PUNCHES: &str = "{ABCDEFGHI";
const NEGATIVE_PUNCHES: &str = "}JKLMNOPQR";

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignPlace {
    #[default]
    None,
    Leading,
    Trailing,
    Overpunch,
}

#[derive(Clone, Copy, Default)]
pub struct WrittenNumber {
    /// All its digits as one number.
    pub digits: u128,
    pub is_negative: bool,
    pub sign: SignPlace,
    /// Whether a zero stands before another digit at its start.
    pub has_leading_zero: bool,
    /// Its last point or comma, and how many digits follow that.
    pub last_separator: Option<(char, usize)>,
    /// A separator before the last one, which groups thousands.
    pub grouping: Option<char>,
}

impl WrittenNumber {
    /// `text` has no padding.
    pub fn parse(mut text: &[char]) -> Option<Self> {
        let mut number = Self::default();
        let mut punched = None;
        if let [sign @ ('+' | '-'), rest @ ..] = text {
            number.sign = SignPlace::Leading;
            number.is_negative = *sign == '-';
            text = rest;
        } else if let [rest @ .., sign @ ('+' | '-')] = text {
            number.sign = SignPlace::Trailing;
            number.is_negative = *sign == '-';
            text = rest;
        } else if let [rest @ .., last] = text
            && let Some(digit) = POSITIVE_PUNCHES.find(*last).or(NEGATIVE_PUNCHES.find(*last))
        {
            number.sign = SignPlace::Overpunch;
            number.is_negative = NEGATIVE_PUNCHES.contains(*last);
            text = rest;
            punched = Some(digit as u128);
        }
        if !text.first()?.is_ascii_digit()
            || !text.last()?.is_ascii_digit()
            || text.len() > MAX_DIGITS
        {
            return None;
        }
        number.has_leading_zero = matches!(text, ['0', '0'..='9', ..]);
        for &character in text {
            match (character.to_digit(10), &mut number.last_separator) {
                (Some(digit), separator) => {
                    number.digits = number.digits * 10 + u128::from(digit);
                    if let Some((_, places)) = separator {
                        *places += 1;
                    }
                }
                (None, None) if matches!(character, '.' | ',') => {
                    number.last_separator = Some((character, 0))
                }
                (None, &mut Some((earlier, 3)))
                    if matches!(character, '.' | ',')
                        && number.grouping.is_none_or(|first| first == earlier) =>
                {
                    number.grouping = Some(earlier);
                    number.last_separator = Some((character, 0));
                }
                _ => return None,
            }
        }
        if let Some(digit) = punched {
            number.digits = number.digits * 10 + digit;
        }
        // A separator that stands twice groups thousands, and has three digits after it.
        let is_misgrouped = number
            .last_separator
            .is_some_and(|(last, places)| number.grouping == Some(last) && places != 3);
        let mixes_punch_and_separator = punched.is_some() && number.last_separator.is_some();
        if is_misgrouped || mixes_punch_and_separator { None } else { Some(number) }
    }

    /// How many digits it has after its leading zeros.
    pub fn significant_digits(&self) -> u32 {
        self.digits.checked_ilog10().map_or(0, |log| log + 1)
    }

    /// The decimal mark, if this value alone proves it.
    pub fn decimal_mark(&self) -> Option<char> {
        let (last, places) = self.last_separator?;
        match self.grouping {
            Some(grouping) => Some(if grouping == '.' { ',' } else { '.' }),
            // Thousands have one to three digits before their separator.
            None if places != 3 || !(4..=6).contains(&self.significant_digits()) => Some(last),
            None => None,
        }
    }

    /// Its value in millionths, if it has no finer places.
    pub fn millionths(&self, mark: Option<char>) -> Option<i128> {
        let places = self
            .last_separator
            .filter(|(last, _)| Some(*last) == mark)
            .map_or(0, |(_, places)| places);
        let size = self.digits as i128 * 10i128.pow(6u32.checked_sub(places as u32)?);
        Some(if self.is_negative { -size } else { size })
    }
}

pub fn trim_blanks(mut text: &[char]) -> &[char] {
    while let [' ', rest @ ..] | [rest @ .., ' '] = text {
        text = rest;
    }
    text
}
