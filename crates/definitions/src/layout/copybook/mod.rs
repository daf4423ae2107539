//! Turns a COBOL copybook into a layout, in which each 01 level is a node.
//!
//! The text is cut into sentences (`sentences`). Those that describe records (`program`) become
//! entries (`entry`), and the entries of each record become a tree of items (`builder`).

mod builder;
mod edited;
mod entry;
mod error;
mod keys;
mod picture;
mod program;
mod sentences;

use recordmill_core::did_you_mean;
use recordmill_settings::Input;

use super::model::Layout;
use builder::RecordBuilder;
use entry::{Entry, normalize_name};
pub use error::CopybookError;
use program::Program;

pub struct Copybook {
    entries: Vec<Entry>,
    /// Whether it says DECIMAL-POINT IS COMMA.
    has_decimal_comma: bool,
}

impl Copybook {
    /// Reads a copybook, or the records in a whole program.
    pub fn parse(text: &str) -> Result<Self, CopybookError> {
        let mut program = Program::default();
        let mut entries = Vec::new();
        for sentence in sentences::split(text) {
            if let Some(words) = program.entry_in(&sentence.words) {
                entries.extend(Entry::parse(sentence.line, words)?);
            }
        }
        if entries.is_empty() {
            return Err(CopybookError::NoRecord);
        }
        if program.has_currency_text {
            return Err(CopybookError::CurrencyText);
        }
        Ok(Self { entries, has_decimal_comma: program.has_decimal_comma })
    }

    pub fn layout(&self, input: &Input) -> Result<Layout, CopybookError> {
        self.check_when_names(input)?;
        let mark = if self.has_decimal_comma {
            edited::mark_by_clause(input.decimal_mark)?
        } else {
            edited::mark_by_pictures(&self.entries, input.decimal_mark)?
        };
        let mut nodes = Vec::new();
        for entries in self.entries.chunk_by(|_, entry| entry.level > 1) {
            nodes.push(RecordBuilder::new(input, mark).build(entries)?);
        }
        // Only the last record may do without a condition, since it takes all that is left.
        if let Some(node) = nodes.iter().rev().skip(1).find(|node| node.matchers.is_empty()) {
            return Err(CopybookError::SeveralRecords { record: node.name.clone() });
        }
        Ok(Layout::from_nodes(nodes))
    }

    fn check_when_names(&self, input: &Input) -> Result<(), CopybookError> {
        let known = || self.entries.iter().map(|entry| entry.name.as_str());
        for name in input.when.keys() {
            let name = normalize_name(name);
            if !known().any(|known| known == name) {
                let hint = did_you_mean(&name, known());
                return Err(CopybookError::UnknownWhenItem { name, hint });
            }
        }
        Ok(())
    }
}
