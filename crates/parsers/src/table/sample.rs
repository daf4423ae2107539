//! What the start of a delimited or fixed-length text shows about how all of it is written.

use recordmill_core::{Charset, Span, Window};
use recordmill_definitions::table::escape::{
    EscapeEvidence, has_backslash_before_quote, mask_escapes,
};
use recordmill_definitions::table::{
    BACKSLASH, CellSplitter, CellSyntax, CsvDialect, CsvSplitter, Escapes, RowEnd, RowFinder,
};
use recordmill_settings::Input;

use super::header::{TableHeader, column_names};
use super::sniff::{FirstRow, SniffedDelimiter, named_delimiter, sniff};
use super::trailing::{RowShape, TrailingRule};
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

/// The first lines of a table, from below the lines that are skipped.
pub struct TableSample {
    pub text: Vec<u8>,
    /// Whether the text is all of the input.
    pub is_whole: bool,
    pub first_row: FirstRow,
    /// The number of rows above the header. [`TableSample::find_dialect`] sets it.
    pub title_rows: usize,
}

#[derive(Default)]
pub struct SampleRows {
    /// The header's names. There are none if the table has no header.
    pub names: Vec<String>,
    /// The rows of data that are well-formed and not blank.
    pub data: Vec<Span>,
}

impl TableSample {
    /// Finds the delimiter, unless that is `chosen`, and how quotes are escaped.
    pub fn find_dialect(
        &mut self,
        input: &Input,
        chosen: Option<char>,
    ) -> (CsvDialect, SniffedDelimiter) {
        let quote = match input.quote {
            Some(setting) => setting.0.map(|quote| quote as u8),
            None => Some(b'"'),
        };
        let is_escaping_on = input.escape.is_some_and(|setting| setting.0.is_some());
        let is_escaping_off = input.escape.is_some_and(|setting| setting.0.is_none());
        let text = self.text.clone();
        let quote_byte = match quote {
            Some(quote) if quote != BACKSLASH && !is_escaping_off => quote,
            _ => return self.sniff(&text, chosen, quote, Escapes::None),
        };
        if is_escaping_on || has_backslash_before_quote(&text, quote_byte) {
            let masked = mask_escapes(&text, quote_byte);
            let (dialect, sniffed) = self.sniff(&masked, chosen, quote, Escapes::Backslash);
            if is_escaping_on || self.shows_escapes(dialect) {
                return (dialect, sniffed);
            }
        }
        self.sniff(&text, chosen, quote, Escapes::Undecided)
    }

    fn sniff(
        &mut self,
        mut text: &[u8],
        chosen: Option<char>,
        quote: Option<u8>,
        escapes: Escapes,
    ) -> (CsvDialect, SniffedDelimiter) {
        if !self.is_whole
            && let Some(last_break) = memchr::memrchr2(b'\n', b'\r', text)
        {
            text = &text[..last_break];
        }
        let sniffed = sniff(text, chosen, quote, self.first_row);
        self.title_rows = match self.first_row {
            FirstRow::Header => sniffed.title_rows,
            FirstRow::Data => 0,
        };
        let mut dialect = CsvDialect::new(sniffed.delimiter, quote);
        dialect.skips_blanks = sniffed.blank_follows;
        dialect.escapes = escapes;
        (dialect, sniffed)
    }

    fn shows_escapes(&self, dialect: CsvDialect) -> bool {
        let mut columns = 0;
        if self.first_row == FirstRow::Header
            && let Some(header) = self.filled_rows(Some(dialect)).get(self.title_rows)
        {
            columns = CsvSplitter::new(&self.text, dialect).count(header.clone());
        }
        EscapeEvidence { text: &self.text, is_last: self.is_whole, dialect, columns }
            .shows_escapes()
    }

    pub fn find_trailing_rule(&self, dialect: CsvDialect, max_columns: usize) -> TrailingRule {
        let rows = self.rows(Some(dialect), max_columns);
        let mut splitter = CsvSplitter::new(&self.text, dialect);
        let mut shapes = Vec::with_capacity(rows.data.len());
        for row in &rows.data {
            let trailing = dialect.find_trailing_delimiters(&self.text[row.clone()], usize::MAX);
            let cells = splitter.count(row.clone());
            shapes.push(RowShape { cells, trailing_delimiters: trailing.count });
        }
        // A last row that is shorter and has no line end may be cut off, so it shows nothing.
        if let [.., previous, last] = shapes[..]
            && last.cells < previous.cells
            && rows.data.last().is_some_and(|row| row.end == self.text.len())
        {
            shapes.pop();
        }
        match self.first_row {
            FirstRow::Header => TrailingRule::under_header(&rows.names, &shapes),
            FirstRow::Data => TrailingRule::without_header(&shapes),
        }
    }

    /// Separates the header from the data. Fixed-length text has no `dialect`, and no header.
    pub fn rows(&self, dialect: Option<CsvDialect>, max_columns: usize) -> SampleRows {
        let rows = self.filled_rows(dialect);
        let (Some(dialect), FirstRow::Header) = (dialect, self.first_row) else {
            return SampleRows { names: Vec::new(), data: rows };
        };
        let mut rows = rows.into_iter().skip(self.title_rows);
        let Some(header_row) = rows.next() else { return SampleRows::default() };
        let mut splitter = CellSplitter::new(&self.text, CellSyntax::Delimited(dialect));
        let names = column_names(&mut splitter, header_row.clone(), max_columns);
        let header = TableHeader::new(&self.text[header_row], &names);
        let is_data = |row: &Span| {
            header.repeat_in(&mut splitter, row).is_none()
                && named_delimiter(&self.text[row.clone()]).is_none()
        };
        SampleRows { names, data: rows.filter(is_data).collect() }
    }

    /// The rows that are well-formed and not blank.
    fn filled_rows(&self, dialect: Option<CsvDialect>) -> Vec<Span> {
        let text = &self.text[..];
        let window = Window { bytes: text, last: self.is_whole, charset: Charset::Utf8 };
        let mut finder = RowFinder::new(window, dialect, usize::MAX);
        let mut splitter =
            dialect.map(|dialect| CellSplitter::new(text, CellSyntax::Delimited(dialect)));
        let mut rows = Vec::new();
        let mut at = 0;
        while at < text.len() {
            if text[at..].starts_with(BYTE_ORDER_MARK) {
                at += BYTE_ORDER_MARK.len();
                continue;
            }
            match finder.end(at) {
                RowEnd::At(end) => {
                    let is_blank = is_blank_line(&text[at..end])
                        || splitter.as_mut().is_some_and(|splitter| splitter.is_blank(at..end));
                    if !is_blank {
                        rows.push(at..end);
                    }
                    at = end + 1;
                }
                RowEnd::Unclosed { end, .. } => at = end + 1,
                RowEnd::BeyondWindow => break,
            }
        }
        rows
    }
}

pub fn is_blank_line(line: &[u8]) -> bool {
    line.iter().all(|&byte| byte.is_ascii_whitespace() || byte == DOS_END_MARK || byte == 0)
}
