//! Tells from the start of a text whether it is a delimited table, a fixed-length one, or prose.

use recordmill_core::Format;

use super::outline::MAX_ROWS;
use super::sniff::{DelimiterTrial, FirstRow, has_only_decimal_commas, named_delimiter};
use crate::sample::Sample;

/// What the first lines look like. Each share is a percentage of the lines.
struct LineStatistics {
    lines: usize,
    /// The share that is as long as the first line.
    equally_long: usize,
    /// The share with two blanks in a row after its first text.
    padded: usize,
    /// The share with eight digits in a row.
    zero_filled: usize,
    /// The share that ends as a sentence does.
    sentences: usize,
    /// The share with several words and no opening quote.
    several_words: usize,
    /// The share that is under ten bytes long, or begins with a quote.
    short_or_quoted: usize,
    /// Whether the first line has no digit, but at least half of all lines have one.
    has_name_over_numbers: bool,
}

impl LineStatistics {
    fn new(lines: &[&[u8]]) -> Self {
        let share = |test: &dyn Fn(&[u8]) -> bool| {
            lines.iter().filter(|line| test(line)).count() * 100 / lines.len().max(1)
        };
        let characters = |line: &[u8]| line.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
        let has_digit = |line: &[u8]| line.iter().any(u8::is_ascii_digit);
        let first_length = lines.first().map_or(0, |first| characters(first));
        let first_lacks_digits = lines.first().is_some_and(|first| !has_digit(first));
        Self {
            lines: lines.len(),
            equally_long: share(&|line| characters(line) == first_length),
            padded: share(&|line| line.trim_ascii_start().windows(2).any(|pair| pair == b"  ")),
            zero_filled: share(&|line| {
                line.windows(8).any(|run| run.iter().all(u8::is_ascii_digit))
            }),
            sentences: share(&|line| matches!(line, [.., b'.' | b'!' | b'?'])),
            several_words: share(&|line| {
                line.trim_ascii().contains(&b' ') && !line.starts_with(b"\"")
            }),
            short_or_quoted: share(&|line| line.len() < 10 || line.starts_with(b"\"")),
            has_name_over_numbers: first_lacks_digits && share(&has_digit) >= 50,
        }
    }

    fn have_one_length(&self) -> bool {
        self.lines > 1 && self.equally_long >= 90
    }

    /// Whether the lines could be the values of one column: at most one of them, or one in ten,
    /// has several words.
    fn may_be_one_column(&self) -> bool {
        let has_few_phrases = self.several_words * self.lines <= 100 || self.several_words <= 10;
        self.lines > 1 && has_few_phrases && self.sentences < 50
    }
}

/// Whether the sample is delimited, of fixed length, or neither.
pub fn looks_like(sample: &Sample<'_>) -> Option<Format> {
    let text = sample.whole_lines();
    if named_delimiter(text).is_some() || sample.has_extension(&["csv", "tsv", "tab", "psv"]) {
        return Some(Format::Csv);
    }
    let lines: Vec<_> = sample.lines().take(MAX_ROWS).collect();
    let lines = LineStatistics::new(&lines);
    let trial = DelimiterTrial::best(text, Some(b'"'), FirstRow::Header);

    let is_clearly_one_column =
        lines.may_be_one_column() && (lines.short_or_quoted >= 90 || lines.has_name_over_numbers);
    if is_delimited(text, &trial, &lines) || is_clearly_one_column {
        Some(Format::Csv)
    } else if is_fixed_length(&trial, &lines) {
        Some(Format::Fixed)
    } else if lines.may_be_one_column() {
        Some(Format::Csv)
    } else {
        None
    }
}

fn is_delimited(text: &[u8], trial: &DelimiterTrial, lines: &LineStatistics) -> bool {
    let outline = &trial.outline;
    let table_rows = outline.rows.len() - outline.title_rows();
    let fits_rows;
    let delimiters_are_text;
    if is_spaced_as_punctuation(text, trial.delimiter) {
        // Prose has such delimiters too, so the rows must be very regular.
        let is_regular = 10 * outline.regular_rows >= 9 * table_rows;
        fits_rows = table_rows > 1 && is_regular && lines.sentences < 50;
        delimiters_are_text = lines.padded >= 90;
    } else {
        let is_mostly_divided = 10 * outline.divided_rows >= 7 * table_rows.max(1);
        fits_rows = 2 * outline.regular_rows > table_rows || is_mostly_divided;
        delimiters_are_text = lines.several_words >= 90 && has_only_decimal_commas(text);
    }
    let is_fixed_with_commas =
        lines.have_one_length() && trial.delimiter == b',' && delimiters_are_text;
    fits_rows && !is_fixed_with_commas
}

/// Whether white space follows the delimiter at least nine times in ten.
fn is_spaced_as_punctuation(text: &[u8], delimiter: u8) -> bool {
    let places = || memchr::memchr_iter(delimiter, text);
    let ends_phrase = |&at: &usize| text.get(at + 1).is_none_or(u8::is_ascii_whitespace);
    delimiter != b'\t' && 10 * places().filter(ends_phrase).count() >= 9 * places().count()
}

fn is_fixed_length(trial: &DelimiterTrial, lines: &LineStatistics) -> bool {
    (lines.have_one_length() && lines.sentences < 50)
        || (lines.padded >= 50 && lines.sentences < 20)
        || (lines.zero_filled >= 50 && trial.outline.divided_rows == 0)
}
