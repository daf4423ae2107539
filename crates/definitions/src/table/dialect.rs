//! The conventions of one delimited text: its delimiter, its quote and its escapes.

pub const BACKSLASH: u8 = b'\\';

/// How a quote inside a cell is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Escapes {
    /// Quotes are doubled, and a backslash is text.
    None,
    /// A backslash escapes a quote or another backslash.
    Backslash,
    /// Rows are read as with `None`, but one that only makes sense with backslashes is rejected.
    Undecided,
}

#[derive(Clone, Copy)]
pub struct CsvDialect {
    /// The delimiter in UTF-8, which takes the first `delimiter_len` bytes.
    delimiter: [u8; 4],
    pub(super) delimiter_len: usize,
    pub quote: Option<u8>,
    /// Whether blanks after a delimiter belong to the delimiter.
    pub skips_blanks: bool,
    pub escapes: Escapes,
    /// How many delimiters at the end of a row add no cell.
    pub trailing_delimiters: usize,
}

/// The delimiters at the end of one row.
pub struct TrailingDelimiters {
    pub count: usize,
    /// The row's length without them.
    pub row_len: usize,
}

impl CsvDialect {
    pub fn new(delimiter: char, quote: Option<u8>) -> Self {
        let mut bytes = [0; 4];
        let delimiter_len = delimiter.encode_utf8(&mut bytes).len();
        Self {
            delimiter: bytes,
            delimiter_len,
            quote,
            skips_blanks: false,
            escapes: Escapes::None,
            trailing_delimiters: 0,
        }
    }

    #[inline(always)]
    pub fn delimiter(&self) -> &[u8] {
        &self.delimiter[..self.delimiter_len]
    }

    /// Finds up to `max_count` delimiters at the end of a row. Blanks may follow each.
    pub fn find_trailing_delimiters(&self, mut row: &[u8], max_count: usize) -> TrailingDelimiters {
        let delimiter = self.delimiter();
        let mut count = 0;
        while count < max_count {
            let blanks = row.iter().rev().take_while(|&&byte| byte == b' ').count();
            let unpadded = &row[..row.len() - blanks];
            // The delimiter itself may be a blank, so the padded row is tried first.
            let Some(rest) = row.strip_suffix(delimiter).or(unpadded.strip_suffix(delimiter))
            else {
                break;
            };
            row = rest;
            count += 1;
        }
        TrailingDelimiters { count, row_len: row.len() }
    }

    #[inline(always)]
    pub fn starts_with_delimiter(&self, text: &[u8]) -> bool {
        text.first() == Some(&self.delimiter[0])
            && (self.delimiter_len == 1 || text.starts_with(self.delimiter()))
    }

    /// Whether the text begins with a backslash that escapes its second byte.
    #[inline(always)]
    pub(super) fn starts_with_escape(&self, text: &[u8]) -> bool {
        self.escapes == Escapes::Backslash
            && matches!(*text, [BACKSLASH, next, ..] if next == BACKSLASH || Some(next) == self.quote)
    }

    /// Whether the quote just before `at` closes its cell: only blanks stand between it and the
    /// next delimiter or the end of the row.
    #[inline(always)]
    pub(super) fn quote_closes_cell(&self, text: &[u8], mut at: usize) -> bool {
        loop {
            match text.get(at) {
                None | Some(b'\r' | b'\n') => return true,
                _ if self.starts_with_delimiter(&text[at..]) => return true,
                Some(b' ') => at += 1,
                _ => return false,
            }
        }
    }
}
