//! Finds the delimiter of a text, by reading its start with each likely one.

use std::cmp::Reverse;

use csv::{ByteRecord, ReaderBuilder};
use memchr::memmem;
use recordmill_core::{Code, quoted};

use super::outline::{MAX_ROWS, RowOutline, TableOutline};

/// The candidates, in the order in which they win a tie. A comma is the likeliest to be text.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// The `csv` crate takes a delimiter of one byte, so this one stands in for a longer one.
const STAND_IN_DELIMITER: u8 = 0x1F;

/// Whether a table's first row, below any titles, names its columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstRow {
    Header,
    Data,
}

/// What the start of a text shows about its delimiter.
pub struct SniffedDelimiter {
    pub delimiter: char,
    /// Another delimiter that fits as well.
    rival: Option<char>,
    /// Whether a blank follows the delimiter as a rule, as where people type a table.
    pub blank_follows: bool,
    /// The number of rows above the header.
    pub title_rows: usize,
}

/// A diagnostic about how the delimiter was chosen.
pub struct DelimiterNotice {
    pub code: Code,
    pub message: String,
}

impl SniffedDelimiter {
    pub fn notices(&self) -> Vec<DelimiterNotice> {
        let chosen = quoted(self.delimiter.to_string());
        let mut notices = Vec::new();
        if let Some(rival) = self.rival {
            let rival = quoted(rival.to_string());
            let message =
                format!("both {chosen} and {rival} could be the delimiter; {chosen} is taken");
            notices.push(DelimiterNotice { code: Code::CsvAmbiguousDelimiter, message });
        }
        if self.blank_follows {
            let message =
                format!("blanks follow each {chosen}, and are taken as part of the delimiter");
            notices.push(DelimiterNotice { code: Code::CsvSpaced, message });
        }
        notices
    }
}

/// How a text reads with one delimiter.
pub struct DelimiterTrial {
    pub delimiter: u8,
    pub outline: TableOutline,
    blank_follows: bool,
    /// Another delimiter that fits as well. Only [`DelimiterTrial::best`] sets it.
    rival: Option<u8>,
}

impl DelimiterTrial {
    /// Tries each candidate. A text that none divides is a table of one column.
    pub fn best(text: &[u8], quote: Option<u8>, first_row: FirstRow) -> Self {
        let present = DELIMITERS.into_iter().filter(|delimiter| text.contains(delimiter));
        let mut trials: Vec<_> =
            present.map(|delimiter| Self::allowing_blanks(text, delimiter, quote)).collect();
        trials.retain(Self::is_plausible);
        let best_score = trials.iter().map(Self::score).max();
        trials.retain(|trial| Some(trial.score()) == best_score && trial.outline.divided_rows > 0);
        if trials.len() > 1 && has_only_decimal_commas(text) {
            trials.retain(|trial| trial.delimiter != b',');
        }
        // A candidate that stands only inside the quoted cells of another is text.
        let precedes_quote = |trial: &Self| {
            quote.is_some_and(|quote| memmem::find(text, &[trial.delimiter, quote]).is_some())
        };
        if trials.iter().any(precedes_quote) {
            trials.retain(precedes_quote);
        }
        // One name over numbers such as 1,50 heads one column, so the comma must not split them.
        if first_row == FirstRow::Header
            && trials.iter().any(Self::is_one_name_over_comma_pairs)
            && has_only_amounts_below_header(text)
        {
            return Self::new(text, b';', quote);
        }
        trials.sort_by_key(|trial| Reverse(trial.outline.width));
        let mut trials = trials.into_iter();
        let mut best = trials.next().unwrap_or_else(|| Self::new(text, b',', quote));
        best.rival = trials.next().map(|rival| rival.delimiter);
        best
    }

    /// If blanks follow the delimiter, reads the text again without them, because a quote after
    /// such a blank opens a cell too.
    fn allowing_blanks(text: &[u8], delimiter: u8, quote: Option<u8>) -> Self {
        let strict = Self::new(text, delimiter, quote);
        if !strict.blank_follows {
            return strict;
        }
        let bare = char::from(delimiter).to_string();
        let text = String::from_utf8_lossy(text).replace(&format!("{bare} "), &bare);
        Self { blank_follows: true, ..Self::new(text.as_bytes(), delimiter, quote) }
    }

    fn new(text: &[u8], delimiter: u8, quote: Option<u8>) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .quoting(quote.is_some())
            .quote(quote.unwrap_or(b'"'))
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        let mut spacing = Spacing::default();
        let mut rows = Vec::new();
        for row in reader.into_byte_records().flatten() {
            spacing.add(&row);
            let texts = row.iter().map(<[u8]>::trim_ascii);
            let cells = texts.map(|text| if text.is_empty() { None } else { Some(text) });
            RowOutline::add_to(&mut rows, cells);
            if rows.len() == MAX_ROWS {
                break;
            }
        }
        let outline = TableOutline::new(rows);
        Self { delimiter, outline, blank_follows: spacing.is_the_rule(), rival: None }
    }

    /// A candidate that divides few rows, and not the first, is text in a table of one column.
    fn is_plausible(&self) -> bool {
        let TableOutline { rows, divided_rows, .. } = &self.outline;
        2 * divided_rows >= rows.len() || rows[0].cells > 1
    }

    fn score(&self) -> usize {
        self.outline.divided_rows + self.outline.regular_rows
    }

    fn is_one_name_over_comma_pairs(&self) -> bool {
        let has_one_name = self.outline.rows.first().is_some_and(|header| header.cells == 1);
        self.delimiter == b',' && has_one_name && self.outline.width == 2
    }
}

/// Counts how often a blank follows the delimiter.
#[derive(Default)]
struct Spacing {
    /// The cells that follow a delimiter and are not empty.
    cells: usize,
    cells_without_blank: usize,
    /// Whether all of them begin with a blank in the first row that has any.
    holds_in_first_row: Option<bool>,
}

impl Spacing {
    fn add(&mut self, row: &ByteRecord) {
        for cell in row.iter().skip(1).filter(|cell| !cell.is_empty()) {
            self.cells += 1;
            if !cell.starts_with(b" ") {
                self.cells_without_blank += 1;
            }
        }
        if self.cells > 0 && self.holds_in_first_row.is_none() {
            self.holds_in_first_row = Some(self.cells_without_blank == 0);
        }
    }

    /// After the first row, fewer than one cell in twenty may lack the blank.
    fn is_the_rule(&self) -> bool {
        self.holds_in_first_row == Some(true) && self.cells > 20 * self.cells_without_blank
    }
}

/// Finds the delimiter, unless the user or the file has `chosen` one, and counts the title rows.
pub fn sniff(
    text: &[u8],
    chosen: Option<char>,
    quote: Option<u8>,
    first_row: FirstRow,
) -> SniffedDelimiter {
    let Some(delimiter) = chosen else {
        let best = DelimiterTrial::best(text, quote, first_row);
        return SniffedDelimiter {
            delimiter: best.delimiter.into(),
            rival: best.rival.map(char::from),
            blank_follows: best.blank_follows,
            title_rows: best.outline.title_rows(),
        };
    };
    let trial = if delimiter.is_ascii() {
        DelimiterTrial::new(text, delimiter as u8, quote)
    } else {
        let stand_in = char::from(STAND_IN_DELIMITER).to_string();
        let text = String::from_utf8_lossy(text).replace(delimiter, &stand_in);
        DelimiterTrial::new(text.as_bytes(), STAND_IN_DELIMITER, quote)
    };
    let title_rows = trial.outline.title_rows();
    SniffedDelimiter { delimiter, rival: None, blank_follows: false, title_rows }
}

/// The delimiter that the text's first line names, if that is a line such as `sep=;`. Excel
/// writes such lines, and may quote them or pad them with delimiters.
pub fn named_delimiter(text: &[u8]) -> Option<char> {
    let line = text.split(|&byte| byte == b'\n' || byte == b'\r').next()?;
    let unquoted = str::from_utf8(line).ok()?.trim_start_matches('"');
    let (key, value) = unquoted.split_at_checked("sep=".len())?;
    if !key.eq_ignore_ascii_case("sep=") {
        return None;
    }
    let mut characters = value.chars();
    let delimiter = characters.next()?;
    let is_usable = !delimiter.is_alphanumeric() && delimiter != '"';
    let rest_is_padding = characters.all(|padding| [delimiter, '"', ' '].contains(&padding));
    if is_usable && rest_is_padding { Some(delimiter) } else { None }
}

fn has_only_amounts_below_header(text: &[u8]) -> bool {
    let mut below = text.trim_ascii_start().iter().skip_while(|byte| !b"\r\n".contains(byte));
    below.all(|byte| byte.is_ascii_digit() || b",.-+ \r\n".contains(byte))
        && has_only_decimal_commas(text)
}

/// Whether each comma stands between two digits.
pub fn has_only_decimal_commas(text: &[u8]) -> bool {
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    memchr::memchr_iter(b',', text).all(|at| at > 0 && is_digit(at - 1) && is_digit(at + 1))
}
