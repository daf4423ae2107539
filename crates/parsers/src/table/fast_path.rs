//! Finds the cells of ordinary rows. It declines any other row, and leaves that to the splitter.
//!
//! A row is ordinary if it has the header's number of cells, and none of them needs an escape or
//! has a quote inside. One scan lists the special bytes of a stretch of input. Walking that list
//! has branches that follow the pattern of the rows, which the processor can predict.

use recordmill_core::Span;
use recordmill_core::scan::{ExtraBytes, MatchList};
use recordmill_definitions::table::CsvDialect;

/// After so many rows in a row have been declined, the rest of the batch is not tried.
const MAX_DECLINED_ROWS: usize = 12;

pub struct FastPath<'a> {
    input: &'a [u8],
    delimiter: u8,
    quote: Option<u8>,
    hits: Box<MatchList>,
    /// The index of the first hit that has not been passed.
    next_hit: usize,
    /// The latest row's cells, without their quotes.
    cells: Vec<Span>,
    declined_rows: usize,
}

impl<'a> FastPath<'a> {
    /// Gives `None` for a dialect that has no ordinary rows.
    pub fn new(input: &'a [u8], dialect: CsvDialect, columns: usize) -> Option<Self> {
        let &[delimiter] = dialect.delimiter() else { return None };
        let is_padded = dialect.skips_blanks || dialect.trailing_delimiters > 0;
        if is_padded || matches!(delimiter, b'"' | b'\\') || columns == 0 {
            return None;
        }
        let cells = vec![0..0; columns];
        Some(Self {
            input,
            delimiter,
            quote: dialect.quote,
            hits: Box::default(),
            next_hit: 0,
            cells,
            declined_rows: 0,
        })
    }

    /// The cells of a row. Rows must come in the order of the input.
    #[inline(always)]
    pub fn split(&mut self, row: &Span) -> Option<&[Span]> {
        if self.declined_rows >= MAX_DECLINED_ROWS {
            return None;
        }
        self.declined_rows += 1;
        if row.end > self.hits.start + self.hits.len {
            if row.len() >= MatchList::STRETCH {
                return None;
            }
            self.load_stretch(row.start);
        }
        let Self { input, delimiter, quote, ref hits, .. } = *self;
        let hit = |index: usize| hits.start + hits.get(index);
        let mut next = self.next_hit;
        while hit(next) < row.start {
            next += 1;
        }
        self.next_hit = next;

        let text = &input[..row.end];
        let mut start = row.start;
        for cell in &mut self.cells {
            if start > text.len() {
                return None;
            }
            let mut end = hit(next);
            *cell = start..end;
            if text.get(end) != Some(&delimiter) {
                if end == start && quote.is_some() && text.get(end).copied() == quote {
                    // A delimiter inside the quotes is text, unless it is one that JSON must escape.
                    next += 1;
                    while text.get(hit(next)) == Some(&delimiter) && delimiter >= b' ' {
                        next += 1;
                    }
                    end = hit(next) + 1;
                    *cell = start + 1..end - 1;
                    next += 1;
                    if text.get(end - 1).copied() != quote {
                        return None;
                    }
                }
                if end != text.len() && text.get(end) != Some(&delimiter) {
                    return None;
                }
            }
            start = end + 1;
            next += 1;
        }
        if start != text.len() + 1 {
            return None;
        }
        self.next_hit = next - 1;
        self.declined_rows = 0;
        Some(&self.cells)
    }

    #[inline(never)]
    fn load_stretch(&mut self, start: usize) {
        let special = [self.delimiter, self.quote.unwrap_or(b'"'), b'"', b'\\'];
        self.hits.scan::<4, 12>(self.input, start, special, ExtraBytes::CONTROLS);
        self.next_hit = 0;
    }
}
