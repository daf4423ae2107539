//! Reckons how many bits the values in some columns take, as text, numbers, dates or a few repeated values.
//!
//! The figures need not be exact. What matters is that each kind of value is cheapest when it is cut
//! whole, and gains nothing by a cut through its middle.

use std::collections::HashMap;
use std::ops::Range;

use super::dates::{self, Date};
use super::numbers::{MAX_DIGITS, SignPlace, WrittenNumber, trim_blanks};

const DIGIT_BITS: f64 = std::f64::consts::LOG2_10;
/// No wider field is taken to repeat a few values.
const MAX_REPEATED_WIDTH: usize = 64;
const DATE_PICTURES: [&str; 5] =
    ["YYYY-MM-DD", "DD.MM.YYYY", "DD/MM/YYYY", "MM/DD/YYYY", "YYYY/MM/DD"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Text,
    Number,
    Date,
    FewValues,
}

/// What the rows of a [`Block`] are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockRows {
    /// Lines as they come, in which a value may repeat.
    Lines,
    /// The distinct values of one field.
    DistinctValues,
}

/// Lines of one width, with running sums that make the bits of any columns quick to find.
pub struct Block<'a> {
    rows: &'a [Vec<char>],
    content: BlockRows,
    /// For each row and each column, of the text before that column: its bits, its hash, and where
    /// it ends without its blanks.
    bits: Vec<Vec<f64>>,
    hashes: Vec<Vec<u64>>,
    ends: Vec<Vec<usize>>,
    blank_columns: Vec<bool>,
}

const HASH_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

impl<'a> Block<'a> {
    pub fn new(rows: &'a [Vec<char>], content: BlockRows) -> Self {
        let letter_bits = letter_bits(rows);
        let width = rows.first().map_or(0, Vec::len);
        let blank_columns =
            (0..width).map(|column| rows.iter().all(|row| row[column] == ' ')).collect();
        let mut block = Self {
            rows,
            content,
            bits: Vec::new(),
            hashes: Vec::new(),
            ends: Vec::new(),
            blank_columns,
        };
        for row in rows {
            let mut bits = vec![0.0];
            let mut hashes = vec![0u64];
            let mut ends = vec![0];
            for (column, &character) in row.iter().enumerate() {
                let own = match character {
                    ' ' => 0.0,
                    '0'..='9' => DIGIT_BITS + 0.1,
                    _ => letter_bits.get(&character.to_ascii_uppercase()).copied().unwrap_or(6.0),
                };
                bits.push(bits[column] + own + transition_bits(&row[..=column]));
                hashes
                    .push(hashes[column].wrapping_mul(HASH_FACTOR).wrapping_add(character as u64));
                ends.push(if character == ' ' { ends[column] } else { column + 1 });
            }
            block.bits.push(bits);
            block.hashes.push(hashes);
            block.ends.push(ends);
        }
        block
    }

    pub fn width(&self) -> usize {
        self.blank_columns.len()
    }

    pub fn is_blank(&self, column: usize) -> bool {
        self.blank_columns[column]
    }

    /// Whether a number with blanks before it may begin here.
    pub fn has_padded_number_at(&self, column: usize) -> bool {
        self.blank_columns[column..].iter().take(MAX_DIGITS).any(|is_blank| !is_blank)
    }

    /// The bits for beginning a field at this column. A cut through words costs more.
    pub fn cut_bits(&self, column: usize) -> f64 {
        let of_row = |row: &Vec<char>| match row.get(column.wrapping_sub(1)..=column) {
            Some(&[before, next]) if before.is_alphabetic() && next.is_lowercase() => 4.0,
            Some(&[before, next]) if before.is_uppercase() && next.is_uppercase() => 1.5,
            Some(&[before, next]) if before.is_ascii_digit() && next.is_ascii_digit() => 0.03,
            _ => 0.0,
        };
        2.5 + 2.0 * (self.rows.len() as f64).log2() + self.rows.iter().map(of_row).sum::<f64>()
    }

    /// The cheapest kind for these columns. `may_repeat` becomes false once no wider field from the
    /// same start can have few values.
    pub fn field_bits(&self, columns: Range<usize>, may_repeat: &mut bool) -> (f64, ValueKind) {
        let all: Vec<usize> = (0..self.rows.len()).collect();
        let mut best = self.plain_bits(&all, &columns);
        if let Some(bits) = self.counter_bits(&columns).filter(|&bits| bits < best.0) {
            best = (bits, ValueKind::Number);
        }
        if self.content == BlockRows::DistinctValues
            || !*may_repeat
            || columns.len() > MAX_REPEATED_WIDTH
        {
            return best;
        }
        let factor = HASH_FACTOR.wrapping_pow(columns.len() as u32);
        let hash = |row: usize| {
            self.hashes[row][columns.end]
                .wrapping_sub(self.hashes[row][columns.start].wrapping_mul(factor))
        };
        let mut hashes: Vec<(u64, usize)> = all.iter().map(|&row| (hash(row), row)).collect();
        hashes.sort_unstable();
        let groups: Vec<_> = hashes.chunk_by(|a, b| a.0 == b.0).collect();
        *may_repeat = 10 * groups.len() <= 8 * all.len();
        if !*may_repeat {
            return best;
        }
        let distinct: Vec<usize> = groups.iter().map(|group| group[0].1).collect();
        let (listed, kind) = self.plain_bits(&distinct, &columns);
        // The list of values has no order, which saves some bits.
        let order: f64 = (1..=groups.len()).map(|count| (count as f64).log2()).sum();
        let bits = listed - order
            + 2.0 * groups.len() as f64
            + choice_bits(groups.iter().map(|group| group.len()));
        if bits < best.0 {
            let is_constant_number = groups.len() == 1 && kind == ValueKind::Number;
            let is_list = kind == ValueKind::Text || is_constant_number;
            best = (bits, if is_list { ValueKind::FewValues } else { kind });
        }
        best
    }

    fn plain_bits(&self, rows: &[usize], columns: &Range<usize>) -> (f64, ValueKind) {
        let others = [
            (self.number_bits(rows, columns), ValueKind::Number),
            (self.date_bits(rows, columns), ValueKind::Date),
        ];
        let mut best = (self.text_bits(rows, columns), ValueKind::Text);
        for (bits, kind) in others {
            if let Some(bits) = bits.filter(|&bits| bits < best.0) {
                best = (bits, kind);
            }
        }
        best
    }

    /// Text stands at the left, and the blanks after it cost only its length.
    fn text_bits(&self, rows: &[usize], columns: &Range<usize>) -> f64 {
        let mut bits = 0.0;
        let mut lengths = Vec::with_capacity(rows.len());
        for &row in rows {
            let end = self.ends[row][columns.end].max(columns.start);
            lengths.push(end - columns.start);
            if end > columns.start {
                let text = &self.rows[row];
                bits += self.bits[row][end]
                    - self.bits[row][columns.start]
                    - transition_bits(&text[..=columns.start]);
                bits += if text[columns.start] == ' ' { 10.0 } else { 0.0 };
            }
        }
        bits + key_bits(lengths, 1.5)
    }

    /// A number stands at the right, and the zeros or blanks before it cost only its length.
    fn number_bits(&self, rows: &[usize], columns: &Range<usize>) -> Option<f64> {
        if columns.len() > MAX_DIGITS {
            return None;
        }
        let mut bits = 0.0;
        let mut shapes = Vec::with_capacity(rows.len());
        let mut endings = Vec::new();
        for &row in rows {
            let written = &self.rows[row][columns.clone()];
            let text = trim_blanks(written);
            if text.is_empty() {
                shapes.push(None);
                continue;
            }
            // One blank may stand in place of a trailing sign.
            if written.ends_with(&[' ', ' ']) || self.is_blank(columns.end - 1) {
                return None;
            }
            let number = WrittenNumber::parse(text)?;
            let digits = number.significant_digits();
            bits += f64::from(digits) * DIGIT_BITS - if digits > 0 { 0.15 } else { 0.0 };
            bits += match number.sign {
                SignPlace::Overpunch
                    if rows.len() < 8 && !matches!(text.last(), Some('{' | '}')) =>
                {
                    8.0
                }
                // A sign before digits that fill their field more likely ends the field before.
                SignPlace::Leading if !number.has_leading_zero && written[0] != ' ' => 0.5,
                SignPlace::Trailing => 0.01,
                _ => 0.0,
            };
            // Many decimal places are more likely the digits of the next field.
            bits += match number.last_separator {
                Some((_, 2)) | None => 0.0,
                Some((_, 5..)) => 1.5,
                Some(_) => 0.1,
            };
            if digits > 2 {
                endings.push(number.digits % 100);
            }
            // A number has zeros or blanks before it, and not both.
            if number.has_leading_zero && written[0] == ' ' && written.get(1) == Some(&' ') {
                bits += 6.0;
            }
            shapes.push(Some((
                digits,
                number.last_separator,
                number.sign,
                number.is_negative,
                written.ends_with(&[' ']),
            )));
        }
        // Amounts often end alike, which must not make their cents a field.
        let ending_count = endings.len() as f64;
        bits += (key_bits(endings, 2.0 * DIGIT_BITS) - ending_count * 2.0 * DIGIT_BITS).min(0.0);
        let blanks = columns.clone().take_while(|&column| self.is_blank(column)).count();
        Some(bits + key_bits(shapes, 2.0) + 0.05 * blanks as f64)
    }

    /// The bits of numbers that count up, or that lie in a narrow range.
    fn counter_bits(&self, columns: &Range<usize>) -> Option<f64> {
        let parse = |row: &Vec<char>| {
            row[columns.clone()].iter().try_fold(0u64, |sum, digit| {
                sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
            })
        };
        let numbers: Vec<u64> =
            self.rows.iter().map(parse).collect::<Option<_>>().filter(|_| self.rows.len() > 3)?;
        let low = *numbers.iter().min()?;
        let high = *numbers.iter().max()?;
        let each = ((high - low) as f64 + 1.0).log2();
        // Zeros after other digits more likely pad the next field.
        let lowest = low.to_string();
        let shared = &lowest[..lowest.len().saturating_sub((each / DIGIT_BITS).ceil() as usize)];
        let zeros = shared.matches('0').count() as f64;
        let first = (lowest.len() as f64) * DIGIT_BITS + each + 2.0 * zeros * zeros;
        let steps =
            numbers.windows(2).filter(|pair| pair[0].checked_add(1) == Some(pair[1])).count();
        let others = numbers.len() - steps;
        Some(first + others as f64 * each + choice_bits([steps, others].into_iter()))
    }

    fn date_bits(&self, rows: &[usize], columns: &Range<usize>) -> Option<f64> {
        let pictures = dates::COMPACT_DATES.iter().chain(&DATE_PICTURES);
        let fitting = pictures.filter(|picture| picture.len() == columns.len());
        fitting
            .filter_map(|picture| self.bits_by_picture(rows, columns, picture))
            .min_by(f64::total_cmp)
    }

    fn bits_by_picture(
        &self,
        rows: &[usize],
        columns: &Range<usize>,
        picture: &str,
    ) -> Option<f64> {
        let values = rows.iter().map(|&row| &self.rows[row][columns.clone()]);
        let set = values.filter(|value| !dates::is_unset(value));
        let read: Vec<Date> =
            set.map(|value| dates::parse(value, picture)).collect::<Option<_>>()?;
        let ordinals = || read.iter().map(|date| date.ordinal());
        let count = read.len() as f64;
        let in_range = count * f64::from(ordinals().max()? - ordinals().min()? + 1).log2();
        let part = |get: fn(&Date) -> u32| key_bits(read.iter().map(get).collect(), 3.0);
        let by_parts = part(|date| date.year) + part(|date| date.month) + part(|date| date.day);
        // Six digits of a few lines are no date unless their years are near.
        let is_recent = read.iter().all(|date| (2000..2040).contains(&date.year));
        let first = if is_recent {
            11.0
        } else if picture.len() > 6 {
            15.0
        } else {
            24.0
        };
        Some(
            first
                + 0.9 * in_range.min(by_parts)
                + choice_bits([read.len(), rows.len() - read.len()].into_iter()),
        )
    }
}

/// The bits of each letter and sign, by how often these rows have it.
fn letter_bits(rows: &[Vec<char>]) -> HashMap<char, f64> {
    let mut counts: HashMap<char, f64> = HashMap::new();
    for character in
        rows.iter().flatten().filter(|character| **character != ' ' && !character.is_ascii_digit())
    {
        *counts.entry(character.to_ascii_uppercase()).or_default() += 1.0;
    }
    let total = counts.values().sum::<f64>() + 26.0;
    counts
        .into_iter()
        .map(|(character, count)| (character, (total / (count + 1.0)).log2()))
        .collect()
}

/// The bits for a change of class at the last character, such as from a letter to a digit.
///
/// The class seldom changes within one value, so a change suggests a cut.
fn transition_bits(text: &[char]) -> f64 {
    match *text {
        [.., ' ', ' ', ' '] => 0.5,
        [.., ' ', ' ', _] => 12.0,
        [.., _, ' '] => 2.0,
        [.., ' ', '0'] => 7.0,
        [.., ' ', _] => 1.0,
        [.., before, last] if before.is_alphabetic() && last.is_ascii_digit() => 6.5,
        [.., before, last] if before.is_ascii_digit() && last.is_alphabetic() => 7.5,
        [.., before, last] if before.is_lowercase() && last.is_uppercase() => 9.0,
        _ => 0.0,
    }
}

/// The bits for saying which group each item is in.
fn choice_bits(counts: impl Iterator<Item = usize> + Clone) -> f64 {
    let total = counts.clone().sum::<usize>() as f64;
    counts
        .filter(|&count| count > 0)
        .map(|count| count as f64 * (total / count as f64).log2())
        .sum()
}

/// The bits for a list of keys, where each different one costs `new_bits` once.
fn key_bits<K: Ord>(mut keys: Vec<K>, new_bits: f64) -> f64 {
    keys.sort_unstable();
    let counts: Vec<usize> = keys.chunk_by(|a, b| a == b).map(<[K]>::len).collect();
    choice_bits(counts.iter().copied()) + new_bits * counts.len() as f64
}
