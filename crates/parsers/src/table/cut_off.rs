//! Tells whether a last line without a line end has been cut off.
//!
//! Many files leave out trailing blanks or cells, so a short line proves nothing alone. It is cut
//! off if the lines at the start of the input are all written in full.

use recordmill_core::Span;

use recordmill_definitions::table::cells::{Cells, CsvDialect};
use recordmill_definitions::table::width::WidthUnit;

/// What a line's length is counted in.
#[derive(Clone, Copy)]
pub enum Ruler {
    Cells(CsvDialect),
    Widths(WidthUnit),
}

pub struct Line<'a> {
    /// The node of the layout that takes it, or 0 without a layout.
    pub node: usize,
    /// The length that its header or node gives it, or 0 if there is none.
    pub full_length: usize,
    pub length: usize,
    /// Its first cell or character, which may name its kind.
    code: &'a [u8],
    is_padded: bool,
}

impl Ruler {
    pub fn measure(self, input: &[u8], span: Span) -> Line<'_> {
        let text = &input[span];
        let (length, code) = match self {
            Self::Cells(dialect) => {
                let mut cells = Cells::new(text, dialect.with_trailing(0));
                let mut first = 0..0;
                cells.split(0..text.len(), |cell| {
                    first = cell.span;
                    false
                });
                (cells.count(0..text.len()), &text[first])
            }
            Self::Widths(measure) => (measure.width_of(text), &text[..text.len().min(1)]),
        };
        Line { node: 0, full_length: 0, length, code, is_padded: text.ends_with(b" ") }
    }
}

impl Line<'_> {
    /// The length that this last line should have, if it is shorter. `trailing` is the number of
    /// delimiters that end each row.
    pub fn cut_from(&self, others: &[Line<'_>], trailing: usize) -> Option<usize> {
        let spare = others.iter().map(|other| other.length.checked_sub(other.full_length)).min();
        let expected = match spare.flatten() {
            Some(spare) if self.full_length > 0 => self.full_length + spare.min(trailing),
            _ => self.usual_length(others)?,
        };
        (self.length < expected).then_some(expected)
    }

    /// The length that all other lines of its kind share.
    fn usual_length(&self, others: &[Line<'_>]) -> Option<usize> {
        let alike: Vec<_> = others.iter().filter(|other| other.node == self.node).collect();
        let [first, _, ..] = alike[..] else { return None };
        if alike.iter().any(|other| other.length != first.length) {
            return None;
        }
        if self.full_length > 0 {
            // Lines that stop short of their node are in full only if they keep their padding.
            let is_padded = alike.iter().any(|other| other.is_padded);
            return is_padded.then_some(first.length.min(self.full_length));
        }
        let is_trailer = self.code.first().is_some_and(u8::is_ascii_alphabetic)
            && alike.iter().all(|other| other.code == first.code)
            && !first.code.starts_with(self.code);
        (!is_trailer).then_some(first.length)
    }
}
