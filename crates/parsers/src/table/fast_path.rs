//! Writes ordinary rows. It declines any other row, and leaves that to the splitter, which alone
//! reports faults.
//!
//! A row is ordinary if it has the header's number of cells, has no control character in them, and
//! has quotes only around a cell or doubled inside those. One scan lists the special bytes of a
//! stretch of input. Walking that list has branches that follow the pattern of the rows, which the
//! processor can predict.

use recordmill_core::byte_block::prefix_parity;
use recordmill_core::scan::{ExtraBytes, MatchList};
use recordmill_core::{
    Draft, JsonBuffer, JsonLiteral, PaddedUnit, Span, Steps, equal_in_block, to_escape,
};
use recordmill_definitions::table::{CsvDialect, Escapes};

/// After this many consecutive rows have been declined, the rest of the batch is not tried.
const MAX_DECLINED_ROWS: usize = 12;

pub struct FastPath<'a> {
    input: &'a [u8],
    padded_input: &'a [u8],
    delimiter: u8,
    quote: Option<u8>,
    /// Whether a backslash is text wherever it stands, but before a quote.
    has_plain_backslashes: bool,
    /// The JSON before each column's value. A column that is not read has none.
    keys: Vec<Option<JsonLiteral>>,
    hits: Box<MatchList>,
    /// The index of the first hit that has not been passed.
    next_hit: usize,
    declined_rows: usize,
}

impl<'a> FastPath<'a> {
    /// Gives `None` for a dialect that has no ordinary rows.
    pub fn new(
        steps: &Steps<'a>,
        dialect: CsvDialect,
        keys: Vec<Option<JsonLiteral>>,
    ) -> Option<Self> {
        let &[delimiter] = dialect.delimiter() else { return None };
        let is_padded = dialect.skips_blanks || dialect.trailing_delimiters > 0;
        if is_padded || matches!(delimiter, b'"' | b'\\') || keys.is_empty() {
            return None;
        }
        Some(Self {
            input: steps.input,
            padded_input: steps.padded_input,
            delimiter,
            quote: dialect.quote,
            has_plain_backslashes: dialect.escapes != Escapes::Backslash,
            keys,
            hits: Box::default(),
            next_hit: 0,
            declined_rows: 0,
        })
    }

    /// Writes a row as an object. Gives `None`, and writes nothing, if it declines. Rows must come
    /// in the order of the input.
    #[inline(always)]
    pub fn write(&mut self, row: &Span, out: &mut JsonBuffer) -> Option<()> {
        if self.declined_rows >= MAX_DECLINED_ROWS {
            return None;
        }
        self.declined_rows += 1;
        self.seek(row)?;

        // Offsets count from the start of the stretch, as those of the hits do.
        let text = PaddedUnit::new(self.padded_input, self.hits.start..row.end)?;
        let mut draft = out.draft();
        let mut next_hit = self.next_hit;
        let mut start = row.start - self.hits.start;
        for key in &self.keys {
            if start > text.len {
                return None;
            }
            let mut end = self.hits.get(next_hit);
            if text.byte(end) == self.delimiter || end == text.len {
                if let Some(key) = key {
                    draft.literal(key);
                    draft.copy(text, start..end);
                }
            } else {
                let cell_position = draft.position();
                if let Some(key) = key {
                    draft.literal(key);
                }
                next_hit = match self.write_short_quoted_cell(text, start, &mut draft) {
                    Some(hits) => next_hit + hits,
                    None => self.write_special_cell(text, start, next_hit, &mut draft)?,
                };
                end = self.hits.get(next_hit);
                if key.is_none() {
                    draft.set_position(cell_position);
                }
            }
            start = end + 1;
            next_hit += 1;
        }
        if start != text.len + 1 {
            return None;
        }
        self.next_hit = next_hit - 1;
        self.declined_rows = 0;
        draft.bytes(b"\"}");
        draft.commit()
    }

    /// Writes a cell in double quotes that fits one block and holds no backslash, without a branch
    /// for each of its hits. Returns how many hits it has.
    #[inline(always)]
    fn write_short_quoted_cell(
        &self,
        text: PaddedUnit<'_>,
        start: usize,
        draft: &mut Draft<'_>,
    ) -> Option<usize> {
        if self.quote != Some(b'"') || text.byte(start) != b'"' {
            return None;
        }
        let block = text.block(start + 1);
        let quotes = u64::from(equal_in_block(block, b'"'));
        // Every other quote either closes the cell, or is the first of a doubled one.
        let odd_quotes = quotes & prefix_parity(quotes);
        let closing = odd_quotes & !(quotes >> 1);
        let len = (closing | 1 << 31).trailing_zeros() as usize;
        let in_cell = !(u64::MAX << len);
        let end = start + len + 2;
        let is_ordinary = len < 31
            && u64::from(to_escape(block)) & !quotes & in_cell == 0
            && (end == text.len || end < text.len && text.byte(end) == self.delimiter);
        if !is_ordinary {
            return None;
        }
        // A doubled quote is as long as an escaped one, so only its first byte changes.
        let position = draft.position();
        draft.first_bytes(block, len);
        let mut doubled = odd_quotes & in_cell;
        loop {
            // If no quote is left, this writes past the cell, where it does no harm.
            let offset = (doubled | 1 << 32).trailing_zeros() as usize;
            draft.room()[position as u16 as usize + offset] = b'\\';
            doubled &= doubled.wrapping_sub(1);
            if doubled == 0 {
                break;
            }
        }
        let inner_hits = (quotes | u64::from(equal_in_block(block, self.delimiter))) & in_cell;
        Some(inner_hits.count_ones() as usize + 2)
    }

    /// Writes the cell at `start`, which has quotes or backslashes. `text` ends with its row.
    /// Returns the index of the hit that ends the cell.
    #[inline(always)]
    fn write_special_cell(
        &self,
        text: PaddedUnit<'_>,
        mut start: usize,
        mut next_hit: usize,
        draft: &mut Draft<'_>,
    ) -> Option<usize> {
        let is_quote_at = |at: usize| at < text.len && Some(text.byte(at)) == self.quote;
        let ends_cell_at = |at: usize| at == text.len || text.byte(at) == self.delimiter;
        let is_quoted = is_quote_at(start);
        if is_quoted {
            start += 1;
            next_hit += 1;
        }
        loop {
            let at = self.hits.get(next_hit);
            if !is_quoted && ends_cell_at(at) {
                draft.copy(text, start..at);
                return Some(next_hit);
            }
            let byte = *text.text().get(at)?;
            next_hit += 1;
            // A delimiter inside quotes is text, unless it is one that JSON must escape.
            if byte == self.delimiter && byte >= b' ' {
                continue;
            }
            draft.copy(text, start..at);
            if is_quoted && is_quote_at(at) && ends_cell_at(at + 1) {
                return Some(next_hit);
            } else if is_quoted && byte == b'"' && is_quote_at(at) && is_quote_at(at + 1) {
                next_hit += 1;
                start = at + 2;
            } else if byte == b'\\' && self.has_plain_backslashes && !is_quote_at(at + 1) {
                start = at + 1;
            } else {
                return None;
            }
            draft.bytes(&[b'\\', byte]);
        }
    }

    /// Moves to the first hit of the row. Gives `None` if no stretch can hold the row.
    #[inline(always)]
    fn seek(&mut self, row: &Span) -> Option<()> {
        if row.end > self.hits.start + self.hits.len {
            if row.len() >= MatchList::STRETCH {
                return None;
            }
            self.load_stretch(row.start);
        }
        while self.hits.start + self.hits.get(self.next_hit) < row.start {
            self.next_hit += 1;
        }
        Some(())
    }

    #[inline(never)]
    fn load_stretch(&mut self, start: usize) {
        let special = [self.delimiter, self.quote.unwrap_or(b'"'), b'"', b'\\'];
        self.hits.scan(self.input, start, special, ExtraBytes::CONTROLS);
        self.next_hit = 0;
    }
}
