//! Finds where a number's text comes from, since that decides whether `1.234` groups thousands.
//!
//! Text that is a part of the record or of a look-up table shows that by its address. Text that the
//! mapping has put together anew is a copy, so its digits are searched for in the same places.

use recordmill_core::Span;
use recordmill_core::decimal::DecimalMarks;
use recordmill_value::budget;

use crate::jq::eval::Context;

/// Of a record's look-ups, only so many of the latest are searched.
const MAX_LOOKED_UP_ROWS: usize = 64;

/// JSON that a text may come from, with the marks of its file.
#[derive(Clone, Copy)]
pub struct TextSource<'a> {
    pub json: &'a str,
    pub marks: DecimalMarks,
}

impl TextSource<'_> {
    /// The marks of `text`, if that is a part of this very JSON.
    fn marks_by_address(self, text: &str) -> Option<DecimalMarks> {
        let offset = self.json.as_bytes().element_offset(text.as_bytes().first()?)?;
        if self.json[..offset].ends_with('"') {
            return Some(self.marks);
        }
        budget::spend_on_bytes(offset);
        let (_, marks) = self.pieces().find(|(span, _)| span.contains(&offset))?;
        Some(marks)
    }

    /// The marks of each place in which `digits` stand.
    fn marks_by_content(self, digits: &str) -> impl Iterator<Item = DecimalMarks> {
        budget::spend_on_bytes(self.json.len());
        let pieces = self.json.contains(digits).then(|| self.pieces()).into_iter().flatten();
        pieces
            .filter(move |(span, _)| self.json[span.clone()].contains(digits))
            .map(|(_, marks)| marks)
    }

    /// Cuts the JSON into its strings and what stands between them. There, in a number of JSON's own,
    /// a point is always the decimal mark.
    fn pieces(self) -> impl Iterator<Item = (Span, DecimalMarks)> {
        let bytes = self.json.as_bytes();
        let mut start = 0;
        let mut is_string = false;
        std::iter::from_fn(move || {
            if start >= bytes.len() {
                return None;
            }
            let mut end = start;
            while end < bytes.len() && bytes[end] != b'"' {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            let span = start..end.min(bytes.len());
            let marks = if is_string { self.marks } else { self.marks.with_decimal_point() };
            start = end + 1;
            is_string = !is_string;
            Some((span, marks))
        })
    }
}

impl<'a> Context<'a> {
    /// Remembers a table's row, so that text which is made from its cells is read by its marks.
    pub(super) fn note_looked_up(&self, row: TextSource<'a>) {
        let mut rows = self.looked_up.borrow_mut();
        if rows.len() == MAX_LOOKED_UP_ROWS {
            rows.pop_front();
        }
        rows.push_back(row);
    }

    /// The marks by which to read `text`. They are unknown if it may come from two places that
    /// give different numbers. In the mapping's own text, a point is the decimal mark.
    pub fn marks_of(&self, text: &str) -> DecimalMarks {
        let input_marks = self.input.marks;
        let own_marks = input_marks.with_decimal_point();
        if own_marks == input_marks && self.program.tables.is_empty() {
            return own_marks;
        }
        let record = TextSource { json: self.input.json(), marks: input_marks };
        if let Some(marks) = record.marks_by_address(text) {
            return marks;
        }
        if let Some(row) = self.program.tables.values().find_map(|table| table.row_around(text)) {
            return row.marks_by_address(text).unwrap_or(row.marks);
        }
        if self.program.has_literal(text) {
            return own_marks;
        }

        let envelope = TextSource { json: self.input.envelope.unwrap_or_default(), ..record };
        let digits = text.trim_matches(|character: char| !character.is_ascii_digit());
        let with_comma = digits.replace('.', ",");
        let mut candidates = Vec::new();
        for source in [record, envelope].iter().chain(&*self.looked_up.borrow()) {
            candidates.extend(source.marks_by_content(digits));
            // The mapping may itself have turned a decimal comma into a point.
            if with_comma != digits && source.marks_by_content(&with_comma).next().is_some() {
                candidates.push(own_marks);
            }
        }
        let Some(&first) = candidates.first() else { return own_marks };
        let number = first.parse(text.as_bytes());
        let all_agree = candidates.iter().all(|marks| marks.parse(text.as_bytes()) == number);
        if all_agree { first } else { DecimalMarks::UNKNOWN }
    }
}
