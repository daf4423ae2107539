//! Tells whether a last line without a line end has been cut off.
//!
//! Many files leave out trailing blanks or cells, so a short line proves nothing alone. It is cut
//! off if the lines at the start of the input are all written in full.

use recordmill_definitions::table::{CsvDialect, CsvSplitter, WidthUnit};

/// What a line's length is counted in.
#[derive(Clone, Copy)]
pub enum LengthUnit {
    Cells(CsvDialect),
    Widths(WidthUnit),
}

pub struct MeasuredLine<'a> {
    /// The node of the layout that takes the line, or 0 without a layout.
    pub node: usize,
    /// The length that the header or the node gives the line, or 0 if there is neither.
    pub full_length: usize,
    pub length: usize,
    /// The line's first cell or character, which may be its record type.
    type_code: &'a [u8],
    ends_in_blank: bool,
}

impl<'a> MeasuredLine<'a> {
    pub fn new(text: &'a [u8], unit: LengthUnit) -> Self {
        let length;
        let mut type_code = &text[..text.len().min(1)];
        match unit {
            LengthUnit::Cells(mut dialect) => {
                // A line may be cut off just before its trailing delimiters, so they count here.
                dialect.trailing_delimiters = 0;
                let mut splitter = CsvSplitter::new(text, dialect);
                splitter.split(0..text.len(), |first_cell| {
                    type_code = &text[first_cell.span];
                    false
                });
                length = splitter.count(0..text.len());
            }
            LengthUnit::Widths(unit) => length = unit.width_of(text),
        }
        Self { node: 0, full_length: 0, length, type_code, ends_in_blank: text.ends_with(b" ") }
    }

    /// The length that this last line should have, judging by whole lines of the same input.
    /// `trailing_delimiters` is the number of delimiters that end each row.
    pub fn expected_length(&self, others: &[Self], trailing_delimiters: usize) -> Option<usize> {
        // `None` is the least value, so one line that is short of its full length gives `None`.
        let surpluses = others.iter().map(|other| other.length.checked_sub(other.full_length));
        match surpluses.min().flatten() {
            Some(surplus) if self.full_length > 0 => {
                Some(self.full_length + surplus.min(trailing_delimiters))
            }
            _ => self.common_length(others),
        }
    }

    /// The length that all other lines of this line's node share, if there are at least two.
    fn common_length(&self, others: &[Self]) -> Option<usize> {
        let peers: Vec<_> = others.iter().filter(|other| other.node == self.node).collect();
        let [first, _, ..] = peers[..] else { return None };
        if peers.iter().any(|peer| peer.length != first.length) {
            return None;
        }
        if self.full_length > 0 {
            // Lines that stop short of their node are in full only if they keep their padding.
            let keeps_padding = peers.iter().any(|peer| peer.ends_in_blank);
            return if keeps_padding { Some(first.length.min(self.full_length)) } else { None };
        }
        // A line with a record type of its own is a trailer, which may well be shorter.
        let is_trailer = self.type_code.first().is_some_and(u8::is_ascii_alphabetic)
            && peers.iter().all(|peer| peer.type_code == first.type_code)
            && !first.type_code.starts_with(self.type_code);
        if is_trailer { None } else { Some(first.length) }
    }
}
