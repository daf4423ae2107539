//! Gives each of a slice's warnings to the rows of its record.
//!
//! One that is in no record, such as a wrong count in a trailer, goes to the row before it. Before
//! the first record, it goes to the first row.

use std::collections::BTreeMap;
use std::mem;
use std::sync::mpsc::{Receiver, channel};

use recordmill::{Reader, Severity};

/// `_reader.py` of the data source cuts a cell into its warnings here.
const SEPARATOR: u8 = 0x1F;
/// A row lists at most so many warnings.
const MAX_PER_ROW: usize = 100;

/// A document's number, and a byte in it.
pub type Position = (u64, u64);

pub struct Warnings {
    found: Receiver<(Position, String)>,
    /// Those that no row has taken yet.
    waiting: BTreeMap<Position, Vec<String>>,
    /// The start of the open row's record, and its warnings. The next row may be of the same record.
    record: Option<Position>,
    of_record: Vec<String>,
    /// What else the open row has.
    of_row: Vec<String>,
}

impl Warnings {
    pub fn listen_to(reader: &mut Reader) -> Self {
        let (sender, found) = channel();
        reader.on_diagnostic(move |fault| {
            if fault.severity == Severity::Warning {
                let text = format!("{}: line {}: {}", fault.code, fault.line, fault.message);
                // The slice may have ended.
                let _ = sender.send(((fault.input, fault.byte), text));
            }
        });
        Self {
            found,
            waiting: BTreeMap::new(),
            record: None,
            of_record: Vec::new(),
            of_row: Vec::new(),
        }
    }

    /// Takes the warnings before `end` that no row has.
    pub fn take_before(&mut self, end: Position) -> Vec<String> {
        for (position, text) in self.found.try_iter() {
            self.waiting.entry(position).or_default().push(text);
        }
        if self.waiting.first_key_value().is_none_or(|(first, _)| *first >= end) {
            return Vec::new();
        }
        let later = self.waiting.split_off(&end);
        let earlier = mem::replace(&mut self.waiting, later);
        earlier.into_values().flatten().take(MAX_PER_ROW).collect()
    }

    /// Opens a row of the record at these bytes of a document.
    pub fn begin_row(&mut self, document: u64, start: u64, end: u64) {
        self.of_row = self.take_before((document, start));
        if self.record != Some((document, start)) {
            self.record = Some((document, start));
            self.of_record.clear();
        }
        let within = self.take_before((document, end.max(start + 1)));
        self.of_record.extend(within);
        self.of_record.truncate(MAX_PER_ROW);
    }

    /// The open row's cell. The next row, if there is one, begins at `next`.
    pub fn end_row(&mut self, next: Position) -> Vec<u8> {
        let after = self.take_before(next);
        let mut cell = Vec::new();
        for text in self.of_row.iter().chain(&self.of_record).chain(&after).take(MAX_PER_ROW) {
            cell.extend(text.bytes().filter(|&byte| byte != SEPARATOR));
            cell.push(SEPARATOR);
        }
        cell.pop();
        cell
    }
}
