//! Tells from the start of a text whether it is a table, and how that is written.

use std::collections::BTreeMap;

use recordmill_core::{Code, Format, quoted};

use crate::Sample;

/// In the order in which they win a tie: a comma is the likeliest to be text.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const ROWS: usize = 200;
const MOST_TITLES: usize = 20;

pub struct Sniffed {
    pub delimiter: char,
    /// Another that fits as well.
    rival: Option<char>,
    /// Whether a blank follows it as a rule, as where people type a table.
    pub spaced: bool,
    /// Rows above the header.
    pub titles: usize,
}

impl Sniffed {
    pub fn remarks(&self) -> Vec<(Code, String)> {
        let chosen = quoted(self.delimiter.to_string());
        let tie = self.rival.map(|rival| {
            let message = format!(
                "both {chosen} and {} could be the delimiter; {chosen} is taken",
                quoted(rival.to_string())
            );
            (Code::CsvAmbiguousDelimiter, message)
        });
        let spaced = self.spaced.then(|| {
            (
                Code::CsvSpaced,
                format!("blanks follow each {chosen}, and are taken as part of the delimiter"),
            )
        });
        tie.into_iter().chain(spaced).collect()
    }
}

/// How the sample reads with one delimiter.
struct Reading {
    delimiter: u8,
    /// For each row that is not empty: its number of cells, which of them are filled first, and
    /// whether it is just a label and its value, such as `Date:` and a date.
    rows: Vec<(usize, Vec<usize>, bool)>,
    divided: usize,
    spaced: bool,
    /// The commonest width above 1, and its number of rows.
    width: usize,
    regular: usize,
}

impl Reading {
    /// A quote after the blank that follows a delimiter opens a cell too.
    fn allowing_blanks(text: &[u8], delimiter: u8, quote: Option<u8>) -> Self {
        let strict = Self::new(text, delimiter, quote);
        if !strict.spaced {
            return strict;
        }
        let delimiter_text = char::from(delimiter).to_string();
        let text =
            String::from_utf8_lossy(text).replace(&format!("{delimiter_text} "), &delimiter_text);
        Self { spaced: true, ..Self::new(text.as_bytes(), delimiter, quote) }
    }

    fn new(text: &[u8], delimiter: u8, quote: Option<u8>) -> Self {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).quoting(quote.is_some()).quote(quote.unwrap_or(b'"'));
        let reader = reader.has_headers(false).flexible(true).from_reader(text);
        let (mut after_delimiter, mut unspaced, mut first_spaced) = (0, 0, None);
        let shape = |row: csv::ByteRecord| {
            for cell in row.iter().skip(1).filter(|cell| !cell.is_empty()) {
                after_delimiter += 1;
                unspaced += usize::from(cell[0] != b' ');
            }
            if after_delimiter > 0 {
                first_spaced.get_or_insert(unspaced == 0);
            }
            let filled = row.iter().enumerate().filter(|(_, cell)| !cell.trim_ascii().is_empty());
            let filled: Vec<_> = filled.map(|(index, _)| index).take(3).collect();
            let is_labelled =
                matches!(filled[..], [label, _] if row[label].trim_ascii().ends_with(b":"));
            (row.len(), filled, is_labelled)
        };
        let rows = reader.into_byte_records().flatten().map(shape);
        let rows: Vec<_> = rows.filter(|row| !row.1.is_empty()).take(ROWS).collect();
        let mut widths = BTreeMap::<usize, usize>::new();
        rows.iter().filter(|row| row.0 > 1).for_each(|row| *widths.entry(row.0).or_default() += 1);
        let divided = widths.values().sum();
        let (width, regular) = widths.into_iter().max_by_key(|&(_, rows)| rows).unwrap_or((1, 0));
        Self {
            delimiter,
            rows,
            spaced: first_spaced == Some(true) && after_delimiter > 20 * unspaced,
            divided,
            width,
            regular,
        }
    }

    fn fit(&self) -> usize {
        self.divided + self.regular
    }

    fn titles(&self) -> usize {
        // The lone name in `,value` is that of a column beside an index.
        let is_title = |(width, filled, is_labelled): &&(usize, Vec<usize>, bool)| {
            filled.len() == 1 && (*width, filled[0]) != (2, 1) || *is_labelled && self.width > 2
        };
        let titles = self.rows.iter().take_while(is_title).count();
        let below = self.rows.len() - titles;
        let table_follows = 2 * self.rows[titles..].iter().filter(|row| row.0 > 1).count() > below;
        if table_follows && titles <= MOST_TITLES.min(below + 2) { titles } else { 0 }
    }
}

/// The delimiter that a first line such as `sep=;` names, and the line's length.
pub fn named_delimiter(text: &[u8]) -> Option<(char, usize)> {
    let line = text.split(|&byte| byte == b'\n' || byte == b'\r').next()?;
    let unquoted = str::from_utf8(line).ok()?.trim_start_matches('"');
    let mut rest = unquoted
        .get(..4)
        .filter(|key| key.eq_ignore_ascii_case("sep="))
        .and(unquoted.get(4..))?
        .chars();
    let delimiter = rest.next().filter(|sign| !sign.is_alphanumeric() && *sign != '"')?;
    rest.all(|padding| padding == delimiter || padding == '"' || padding == ' ')
        .then_some((delimiter, line.len()))
}

pub fn sniff(text: &[u8], chosen: Option<char>, quote: Option<u8>, header: bool) -> Sniffed {
    if let Some(delimiter) = chosen {
        // The reference reader takes one byte, so a longer delimiter gets a stand-in.
        let titles = match u8::try_from(delimiter).ok().filter(u8::is_ascii) {
            Some(byte) => Reading::new(text, byte, quote).titles(),
            None => {
                let text = String::from_utf8_lossy(text).replace(delimiter, "\x1F");
                Reading::new(text.as_bytes(), 0x1F, quote).titles()
            }
        };
        return Sniffed { delimiter, rival: None, spaced: false, titles };
    }
    let (best, rival) = best_reading(text, quote, header);
    Sniffed {
        delimiter: best.delimiter.into(),
        rival: rival.map(char::from),
        spaced: best.spaced,
        titles: best.titles(),
    }
}

fn best_reading(text: &[u8], quote: Option<u8>, header: bool) -> (Reading, Option<u8>) {
    let present = DELIMITERS.into_iter().filter(|delimiter| text.contains(delimiter));
    let mut readings: Vec<_> =
        present.map(|delimiter| Reading::allowing_blanks(text, delimiter, quote)).collect();
    // A sign that divides few rows, and not the first, is text in a table of one column.
    readings.retain(|one| 2 * one.divided >= one.rows.len() || one.rows[0].0 > 1);
    let best_fit = readings.iter().map(Reading::fit).max();
    readings.retain(|reading| Some(reading.fit()) == best_fit && reading.divided > 0);
    if readings.len() > 1 && only_decimal_commas(text) {
        readings.retain(|reading| reading.delimiter != b',');
    }
    // A sign that stands only inside the quoted cells of another is text.
    let opens_quote = |reading: &Reading| {
        quote.is_some_and(|quote| memchr::memmem::find(text, &[reading.delimiter, quote]).is_some())
    };
    if readings.iter().any(opens_quote) {
        readings.retain(opens_quote);
    }
    // One name over numbers such as 1,50 heads one column.
    let amounts = |one: &Reading| one.delimiter == b',' && one.rows[0].0 == 1 && one.width == 2;
    if header && readings.iter().any(amounts) && only_amounts_below(text) {
        return (Reading::new(text, b';', quote), None);
    }
    readings.sort_by_key(|reading| std::cmp::Reverse(reading.width));
    let rival = readings.get(1).map(|rival| rival.delimiter);
    (readings.into_iter().next().unwrap_or_else(|| Reading::new(text, b',', quote)), rival)
}

fn only_amounts_below(text: &[u8]) -> bool {
    let mut below = text.trim_ascii_start().iter().skip_while(|byte| !b"\r\n".contains(byte));
    below.all(|byte| byte.is_ascii_digit() || b",.-+ \r\n".contains(byte))
        && only_decimal_commas(text)
}

fn only_decimal_commas(text: &[u8]) -> bool {
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    memchr::memchr_iter(b',', text).all(|at| is_digit(at.wrapping_sub(1)) && is_digit(at + 1))
}

/// Whether the sample is delimited, of fixed length, or neither.
pub fn looks_like(sample: &Sample<'_>) -> Option<Format> {
    let text = sample.whole_lines();
    if named_delimiter(text).is_some() || sample.has_extension(&["csv", "tsv", "tab", "psv"]) {
        return Some(Format::Csv);
    }
    let lines: Vec<_> = sample.lines().take(ROWS).collect();
    let share = |test: &dyn Fn(&[u8]) -> bool| {
        lines.iter().filter(|line| test(line)).count() * 100 / lines.len().max(1)
    };
    let characters = |line: &[u8]| line.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
    let even = lines.len() > 1 && share(&|line| characters(line) == characters(lines[0])) >= 90;
    let padded = share(&|line| line.trim_ascii_start().windows(2).any(|pair| pair == b"  "));
    let zero_filled = share(&|line| line.windows(8).any(|run| run.iter().all(u8::is_ascii_digit)));

    let (best, _) = best_reading(text, Some(b'"'), true);
    let body = best.rows.len() - best.titles();
    let delimiters = || memchr::memchr_iter(best.delimiter, text);
    let ends_phrase = |&at: &usize| text.get(at + 1).is_none_or(u8::is_ascii_whitespace);
    let as_in_prose = best.delimiter != b'\t'
        && 10 * delimiters().filter(ends_phrase).count() >= 9 * delimiters().count();
    let sentences =
        share(&|line| line.ends_with(b".") || line.ends_with(b"!") || line.ends_with(b"?"));
    let delimited = match as_in_prose {
        true => body > 1 && 10 * best.regular >= 9 * body && sentences < 50,
        false => 2 * best.regular > body || 10 * best.divided >= 7 * body.max(1),
    };
    let worded = share(&|line| line.trim_ascii().contains(&b' ') && !line.starts_with(b"\""));
    let commas_are_text =
        if as_in_prose { padded >= 90 } else { worded >= 90 && only_decimal_commas(text) };
    let has_digit = |line: &[u8]| line.iter().any(u8::is_ascii_digit);
    let short = share(&|line| line.len() < 10 || line.starts_with(b"\"")) >= 90;
    let headed = lines.first().is_some_and(|first| !has_digit(first)) && share(&has_digit) >= 50;
    let one_column =
        lines.len() > 1 && worded * lines.len() <= 100.max(10 * lines.len()) && sentences < 50;
    if delimited && !(even && best.delimiter == b',' && commas_are_text)
        || one_column && (short || headed)
    {
        Some(Format::Csv)
    } else if even && sentences < 50
        || padded >= 50 && sentences < 20
        || zero_filled >= 50 && best.divided == 0
    {
        Some(Format::Fixed)
    } else {
        one_column.then_some(Format::Csv)
    }
}
