//! Finds where a number's text comes from, since that decides whether `1.234` groups thousands.
//!
//! Text that is a part of the record, of a look-up table or of the mapping's code shows that by its
//! address. Text that the mapping has put together anew is a copy, and so is found by its digits.

use std::collections::{HashMap, HashSet};

use recordmill_core::decimal::DecimalMarks;
use recordmill_value::budget;

use crate::jq::eval::Context;

/// So many looked-up rows may wait until their numbers are indexed.
const MAX_UNREAD_ROWS: usize = 64;

/// JSON that a text may come from, with the marks of its file.
#[derive(Clone, Copy)]
pub struct TextSource<'a> {
    pub json: &'a str,
    pub marks: DecimalMarks,
}

impl TextSource<'_> {
    /// What stands before `text`, if that is a part of this very JSON.
    fn before(&self, text: &str) -> Option<&str> {
        let offset = self.json.as_bytes().element_offset(text.as_bytes().first()?)?;
        self.json.get(..offset)
    }
}

/// An index of the numbers such as `1.234` in one record, and in the rows that it has looked up.
/// Most records never need it, so sources are read only on demand.
#[derive(Default)]
pub struct AmbiguousNumbers<'a> {
    has_record: bool,
    unread: Vec<TextSource<'a>>,
    /// For each number's digits, the distinct marks of the places where it stands.
    marks_by_digits: HashMap<&'a str, Vec<DecimalMarks>>,
    /// The address of the point in each that is a number of JSON's own, and no string.
    json_points: HashSet<*const u8>,
}

impl<'a> AmbiguousNumbers<'a> {
    pub(super) fn add_source(&mut self, source: TextSource<'a>) {
        if self.unread.len() >= MAX_UNREAD_ROWS {
            self.read_sources();
        }
        self.unread.push(source);
    }

    fn read_sources(&mut self) {
        while let Some(source) = self.unread.pop() {
            budget::spend_on_bytes(source.json.len());
            self.read(source);
        }
    }

    fn read(&mut self, TextSource { json, marks }: TextSource<'a>) {
        let mut is_in_string = false;
        let mut bytes = json.bytes().enumerate();
        while let Some((at, byte)) = bytes.next() {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => is_in_string = !is_in_string,
                b'.' | b',' if is_in_string => self.add_number(json, at, marks),
                b'.' => {
                    self.add_number(json, at, marks.with_decimal_point());
                    self.json_points.insert(json[at..].as_ptr());
                }
                _ => {}
            }
        }
    }

    fn add_number(&mut self, json: &'a str, separator_at: usize, marks: DecimalMarks) {
        let Some(digits) = digits_around(json, separator_at) else { return };
        let known = self.marks_by_digits.entry(digits).or_default();
        if !known.contains(&marks) {
            known.push(marks);
        }
    }

    fn marks_of_digits(&self, digits: &str) -> &[DecimalMarks] {
        self.marks_by_digits.get(digits).map_or(&[], Vec::as_slice)
    }
}

/// The number around a separator, without leading zeros, if just three digits follow that.
fn digits_around(text: &str, separator_at: usize) -> Option<&str> {
    let is_digit = |character: char| character.is_ascii_digit();
    let before = &text[..separator_at];
    let after = &text[separator_at + 1..];
    let start = before.trim_end_matches(is_digit).len();
    let places = after.len() - after.trim_start_matches(is_digit).len();
    let number = &text[start..separator_at + 1 + places];
    (places == 3).then(|| number.trim_start_matches('0'))
}

impl Context<'_> {
    /// The marks by which to read a number such as `1.234`. They are unknown if it may come from two
    /// places that give different numbers.
    pub fn marks_of(&self, text: &str) -> DecimalMarks {
        let input_marks = self.input.marks;
        let code_marks = input_marks.with_decimal_point();
        let Some(separator_at) = text.find(['.', ',']) else { return input_marks };
        let has_point = text[separator_at..].starts_with('.');
        if has_point && code_marks == input_marks && self.program.tables.is_empty() {
            return input_marks;
        }
        if self.program.plan.is_literal(text) {
            return code_marks;
        }

        let record = TextSource { json: self.input.json(), marks: input_marks };
        let tables = self.program.tables.values().map(|table| table.source());
        let home = tables.chain([record]).find(|source| source.before(text).is_some());
        // Most such text begins a string, and needs no index.
        if let Some(source) = home
            && source.before(text).is_some_and(|before| before.ends_with('"'))
        {
            return source.marks;
        }

        let mut numbers = self.ambiguous_numbers.borrow_mut();
        let numbers = numbers.get_or_insert_default();
        if !numbers.has_record {
            numbers.has_record = true;
            numbers.add_source(record);
            numbers
                .add_source(TextSource { json: self.input.envelope.unwrap_or_default(), ..record });
        }
        numbers.read_sources();

        if numbers.json_points.contains(&text[separator_at..].as_ptr()) {
            return code_marks;
        }
        if let Some(source) = home {
            return source.marks;
        }

        let digits = digits_around(text, separator_at).unwrap_or_default();
        let mut candidates = numbers.marks_of_digits(digits).to_vec();
        // The mapping may itself have turned a decimal comma into a point.
        if has_point && !numbers.marks_of_digits(&digits.replace('.', ",")).is_empty() {
            candidates.push(code_marks);
        }
        // What stands nowhere was computed, and neither `tostring` nor `dec_text` groups thousands.
        let Some(&first) = candidates.first() else { return DecimalMarks::EITHER };
        let number = first.parse(text.as_bytes());
        let all_agree = candidates.iter().all(|marks| marks.parse(text.as_bytes()) == number);
        if all_agree { first } else { DecimalMarks::UNKNOWN }
    }
}
