//! What the start of a delimited text shows about how all of it is written.

use recordmill_core::{Charset, Span, Window};
use recordmill_settings::Input;

use super::header::{Header, names_in};
use super::sniff::{Sniffed, sniff};
use super::trailing::{RowShape, Trailing};
use recordmill_definitions::table::cells::{Cells, CsvDialect};
use recordmill_definitions::table::escape;
use recordmill_definitions::table::escape::{BACKSLASH, EscapeEvidence, Escapes};
use recordmill_definitions::table::rows::{RowEnd, Rows};

/// The first lines of a table, from below the lines that are skipped.
pub struct Start {
    pub text: Vec<u8>,
    /// Whether that is all of the input.
    pub is_whole: bool,
    pub has_header: bool,
    /// Rows above the header.
    pub titles: usize,
}

impl Start {
    /// Finds the delimiter, unless that is `chosen`, and how quotes are escaped.
    pub fn dialect(&mut self, input: &Input, chosen: Option<char>) -> (CsvDialect, Sniffed) {
        let quote = input.quote.map_or(Some(b'"'), |quote| quote.0.map(|sign| sign as u8));
        let stated = input.escape.map(|escape| escape.0.is_some());
        let Some(sign) = quote.filter(|&quote| quote != BACKSLASH && stated != Some(false)) else {
            return self.sniff(&self.text.clone(), chosen, quote, Escapes::None);
        };
        if stated == Some(true) || escape::has_backslash_before_quote(&self.text, sign) {
            let masked = escape::masked(&self.text, sign);
            let (dialect, sniffed) = self.sniff(&masked, chosen, quote, Escapes::Backslash);
            if stated == Some(true) || self.shows_escapes(dialect) {
                return (dialect, sniffed);
            }
        }
        self.sniff(&self.text.clone(), chosen, quote, Escapes::Undecided)
    }

    fn sniff(
        &mut self,
        text: &[u8],
        chosen: Option<char>,
        quote: Option<u8>,
        escapes: Escapes,
    ) -> (CsvDialect, Sniffed) {
        let last_break = memchr::memrchr2(b'\n', b'\r', text).filter(|_| !self.is_whole);
        let text = &text[..last_break.unwrap_or(text.len())];
        let sniffed = sniff(text, chosen, quote, self.has_header);
        self.titles = if self.has_header { sniffed.titles } else { 0 };
        let dialect = CsvDialect::new(sniffed.delimiter, quote).spaced(sniffed.spaced);
        (dialect.with_escapes(escapes), sniffed)
    }

    fn shows_escapes(&self, dialect: CsvDialect) -> bool {
        let header = self.rows(Some(dialect)).into_iter().nth(self.titles);
        let columns = match header {
            Some(row) if self.has_header => Cells::new(&self.text, dialect).count(row),
            _ => 0,
        };
        EscapeEvidence { text: &self.text, is_last: self.is_whole, dialect, columns }
            .shows_escapes()
    }

    pub fn trailing(&self, dialect: CsvDialect, most_columns: usize) -> Trailing {
        let mut cells = Cells::new(&self.text, dialect);
        let (names, rows) = self.header_and_data(Some(dialect), most_columns);
        let mut shapes: Vec<_> =
            rows.iter().map(|row| RowShape::of(&mut cells, row.clone())).collect();
        // A last row that is shorter and has no line end may be cut off, so it shows nothing.
        if let [.., before, last] = shapes[..]
            && last.cells < before.cells
            && rows.last().is_some_and(|row| row.end == self.text.len())
        {
            shapes.pop();
        }
        if self.has_header {
            Trailing::under(&names, &shapes)
        } else {
            Trailing::without_header(&shapes)
        }
    }

    /// The header's names, and the rows of data.
    pub fn header_and_data(
        &self,
        dialect: Option<CsvDialect>,
        most_columns: usize,
    ) -> (Vec<String>, Vec<Span>) {
        let rows = self.rows(dialect);
        let Some(dialect) = dialect.filter(|_| self.has_header) else { return (Vec::new(), rows) };
        let mut rows = rows.into_iter().skip(self.titles);
        let Some(first) = rows.next() else { return Default::default() };
        let mut cells = Cells::new(&self.text, dialect);
        let names = names_in(&mut cells, first.clone(), most_columns);
        let header = Header::new(&self.text[first], &names);
        let is_data = |row: &Span| {
            !header.is_repeated_by(&mut cells, row) && !is_delimiter_line(&self.text[row.clone()])
        };
        (names, rows.filter(is_data).collect())
    }

    /// The rows that are well-formed and not empty.
    fn rows(&self, dialect: Option<CsvDialect>) -> Vec<Span> {
        let text = &self.text[..];
        let window = Window { bytes: text, last: self.is_whole, charset: Charset::Utf8 };
        let mut ends = Rows::new(window, dialect, usize::MAX);
        let mut cells = dialect.map(|dialect| Cells::new(text, dialect));
        let mut rows = Vec::new();
        let mut at = 0;
        while at < text.len() {
            if text[at..].starts_with(crate::BYTE_ORDER_MARK) {
                at += crate::BYTE_ORDER_MARK.len();
                continue;
            }
            let end = match ends.end(at) {
                RowEnd::At(end) => end,
                RowEnd::Unclosed { end, .. } => {
                    at = end + 1;
                    continue;
                }
                RowEnd::BeyondWindow => break,
            };
            let is_empty = is_blank(&text[at..end])
                || cells.as_mut().is_some_and(|cells| cells.is_empty(at..end));
            if !is_empty {
                rows.push(at..end);
            }
            at = end + 1;
        }
        rows
    }
}

pub const END_OF_FILE: u8 = 0x1A;

pub fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|&byte| byte.is_ascii_whitespace() || byte == END_OF_FILE || byte == 0)
}

/// Whether it is a line such as `sep=;`.
pub fn is_delimiter_line(line: &[u8]) -> bool {
    super::sniff::named_delimiter(line).is_some()
}
