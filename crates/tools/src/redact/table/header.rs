//! The lines of delimited text that are no rows of data: titles, headers and damaged rows.
//!
//! A reader takes any first row for the header. Here it stays only if something shows that it is one.

use recordmill_core::Span;
use recordmill_definitions::table::CellSyntax;
use recordmill_parsers::ReadRules;

use super::cells_of;
use crate::redact::kept::KeptKind;
use crate::redact::names::{is_common_name, is_key_name, may_be_name};
use crate::redact::redactor::Redactor;

/// How many rows of data the header is compared with.
pub const SAMPLED_ROWS: usize = 50;
/// A header whose quoted cells hold line breaks has no more lines than this.
const MAX_HEADER_LINES: usize = 50;
/// The name under which `--keep` takes the header.
const HEADER_NAME: &str = "header";
/// These words stand in for a missing number, so they do not show that a row is a header.
const PLACEHOLDERS: [&[u8]; 10] =
    [b"", b"missing", b"na", b"nan", b"nil", b"none", b"null", b"pending", b"tbd", b"unknown"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// The user says that it is a header.
    Stated,
    Likely,
    Doubtful,
}

pub struct Header {
    /// The letters and digits of each column's name.
    columns: Vec<Vec<u8>>,
    trust: Option<Trust>,
}

impl Header {
    pub fn new(columns: &[String], rules: &ReadRules) -> Self {
        let trust = (rules.settings.input.header == Some(true)).then_some(Trust::Stated);
        Self { columns: columns.iter().map(|name| folded(name.as_bytes())).collect(), trust }
    }

    /// `rows` are the first rows of data near the gap.
    pub fn redact_gap(
        &mut self,
        mut gap: &mut [u8],
        syntax: CellSyntax,
        rows: &[&[u8]],
        redactor: &mut Redactor,
    ) {
        while !gap.trim_ascii().is_empty() {
            let header = self.header_at_start(gap, syntax);
            let line_len =
                gap.iter().position(|byte| b"\r\n".contains(byte)).map_or(gap.len(), |end| end + 1);
            let line;
            (line, gap) = gap.split_at_mut(header.as_ref().map_or(line_len, |(len, _)| *len));
            match header {
                Some((_, cells)) => self.redact_header(line, &cells, syntax, rows, redactor),
                None if names_delimiter(line) => {}
                None => redactor.replacer.replace_words(line),
            }
        }
    }

    /// The length and the cells of the row that `text` begins with, if that has only names of columns.
    fn header_at_start(&self, text: &[u8], syntax: CellSyntax) -> Option<(usize, Vec<Span>)> {
        let quote = syntax.dialect()?.quote;
        let line_ends = memchr::memchr2_iter(b'\r', b'\n', text).chain([text.len()]);
        let is_outside_quotes =
            |&end: &usize| text[..end].iter().filter(|&&byte| Some(byte) == quote).count() % 2 == 0;
        let len = line_ends.take(MAX_HEADER_LINES).find(is_outside_quotes)?;
        let cells = cells_of(&text[..len], syntax);
        let mut names = cells
            .iter()
            .map(|cell| folded(&text[cell.clone()]))
            .filter(|name| !name.is_empty())
            .peekable();
        names.peek()?;
        let is_header = names.all(|name| self.columns.contains(&name));
        is_header.then_some((len, cells))
    }

    fn redact_header(
        &mut self,
        row: &mut [u8],
        cells: &[Span],
        syntax: CellSyntax,
        rows: &[&[u8]],
        redactor: &mut Redactor,
    ) {
        let trust = *self.trust.get_or_insert_with(|| {
            let names: Vec<&[u8]> =
                cells.iter().map(|cell| row[cell.clone()].trim_ascii()).collect();
            if redactor.keeps(HEADER_NAME) { Trust::Stated } else { judge(&names, rows, syntax) }
        });
        for cell in cells {
            let name = &mut row[cell.clone()];
            if name.trim_ascii().is_empty() {
                continue;
            }
            if trust == Trust::Stated || trust == Trust::Likely && may_be_name(name) {
                redactor.kept.note(KeptKind::Name, name.trim_ascii());
            } else if !redactor.keeps(&*name) {
                redactor.has_doubtful_header = true;
                redactor.replacer.replace(name);
            }
        }
    }
}

/// A header has the usual words, or has several words above columns of numbers and dates.
fn judge(names: &[&[u8]], rows: &[&[u8]], syntax: CellSyntax) -> Trust {
    if holds_a_record(names, rows, syntax) {
        return Trust::Doubtful;
    }
    let has_digit = |text: &[u8]| text.iter().any(u8::is_ascii_digit);
    let is_number = |text: &[u8]| has_digit(text) && !text.iter().any(u8::is_ascii_alphabetic);
    let number_columns = columns_of(is_number, names.len(), rows, syntax);
    let digit_columns = columns_of(has_digit, names.len(), rows, syntax);

    let mut common_names = 0;
    // A word above a column of numbers suggests a header, and digits above digits suggest data.
    let mut words_above_numbers = 0;
    let mut data_like_names = 0;
    for (column, name) in names.iter().enumerate() {
        if PLACEHOLDERS.contains(&&*folded(name)) {
            continue;
        }
        let is_common = is_common_name(name);
        common_names += usize::from(is_common);
        if has_digit(name) && !is_common {
            data_like_names += usize::from(digit_columns[column]);
        } else if is_key_name(name) {
            words_above_numbers += usize::from(number_columns[column]);
        }
    }
    let words_needed =
        if data_like_names == 0 && common_names > 0 { 1 } else { 2 + 2 * data_like_names };
    let is_mostly_common = 2 * common_names > names.len();
    if words_above_numbers >= words_needed || is_mostly_common {
        Trust::Likely
    } else {
        Trust::Doubtful
    }
}

/// Whether the row begins with the code of a kind of record, or has run into the row after it.
fn holds_a_record(names: &[&[u8]], rows: &[&[u8]], syntax: CellSyntax) -> bool {
    let mut widest = 0;
    for row in rows {
        let cells = cells_of(row, syntax);
        let first_cell = cells.first().map(|cell| row[cell.clone()].trim_ascii());
        if first_cell.is_some_and(|cell| !cell.is_empty()) && first_cell == names.first().copied() {
            return true;
        }
        widest = widest.max(cells.len());
    }
    // The last name and the first value then make one cell.
    widest > 1 && names.len() == 2 * widest - 1 && !is_common_name(names[widest - 1])
}

/// For each of the first `count` columns, whether most of its filled cells pass the test.
fn columns_of(
    test: impl Fn(&[u8]) -> bool,
    count: usize,
    rows: &[&[u8]],
    syntax: CellSyntax,
) -> Vec<bool> {
    // For each column, the cells that pass minus the filled cells that fail.
    let mut leads = vec![0; count];
    for row in rows {
        for (lead, cell) in leads.iter_mut().zip(cells_of(row, syntax)) {
            let text = row[cell].trim_ascii();
            if test(text) {
                *lead += 1;
            } else if !text.is_empty() {
                *lead -= 1;
            }
        }
    }
    leads.into_iter().map(|lead| lead > 0).collect()
}

/// Whether it is a line such as `sep=;`.
fn names_delimiter(line: &[u8]) -> bool {
    folded(line) == b"sep" && line.contains(&b'=')
}

/// The letters and digits of a name, in lower case.
fn folded(name: &[u8]) -> Vec<u8> {
    let lowercase = String::from_utf8_lossy(name).to_lowercase();
    lowercase.replace(|character: char| !character.is_alphanumeric(), "").into()
}
