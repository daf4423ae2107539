//! Finds where a line, or a row with quoted line breaks, ends.

use recordmill_core::Window;
use recordmill_core::scan::{Also, Scanner};

use super::cells::Dialect;

pub enum RowEnd {
    At(usize),
    /// The quote at `quote` is never closed, so the row ends with the line that it stands in.
    Unclosed {
        quote: usize,
        end: usize,
    },
    BeyondWindow,
}

pub struct Rows<'a> {
    window: Window<'a>,
    dialect: Option<Dialect>,
    scanner: Scanner<'a, 3>,
    longest: usize,
}

impl<'a> Rows<'a> {
    pub fn new(window: Window<'a>, dialect: Option<Dialect>, longest: usize) -> Self {
        let quote = dialect.and_then(|dialect| dialect.quote).unwrap_or(b'\n');
        Self {
            window,
            dialect,
            longest,
            scanner: Scanner::new(window.bytes, [b'\n', b'\r', quote], Also::NOTHING),
        }
    }

    #[inline(always)]
    pub fn end(&mut self, start: usize) -> RowEnd {
        let input = self.window.bytes;
        let mut cursor = self.scanner.seek(start);
        loop {
            let hit = self.scanner.next(&mut cursor);
            let (quote, dialect) = match (input.get(hit), &self.dialect) {
                (None, _) if !self.window.last => return RowEnd::BeyondWindow,
                (None | Some(b'\n' | b'\r'), _) | (_, None) => return RowEnd::At(hit),
                (Some(&quote), Some(dialect)) => (quote, dialect),
            };
            let opens_cell = match dialect.delimiter() {
                _ if hit == start => true,
                delimiter if dialect.spaced => {
                    let blanks = input[start..hit].iter().rev().take_while(|&&byte| byte == b' ');
                    input[start..hit - blanks.count()].ends_with(delimiter)
                }
                [delimiter] => input[hit - 1] == *delimiter,
                delimiter => input[start..hit].ends_with(delimiter),
            };
            if !opens_cell {
                continue;
            }
            let mut first_break = None;
            let closes = loop {
                let at = self.scanner.next(&mut cursor);
                match input.get(at) {
                    _ if at - start > self.longest => return RowEnd::BeyondWindow,
                    None if !self.window.last => return RowEnd::BeyondWindow,
                    None => break false,
                    Some(&byte) if byte != quote => _ = first_break.get_or_insert(at),
                    _ if input.get(at + 1) == Some(&quote) => _ = self.scanner.next(&mut cursor),
                    // Text after a quote on a later line shows that this one opens another cell.
                    _ => {
                        break first_break.is_none()
                            || dialect.end_after_quote(input, at + 1).is_some();
                    }
                }
            };
            if !closes {
                return RowEnd::Unclosed { quote: hit, end: first_break.unwrap_or(input.len()) };
            }
        }
    }
}
