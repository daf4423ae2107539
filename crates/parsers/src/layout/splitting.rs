//! Token splitting: a new record starts once the open one has enough lines.

use regex::bytes::Regex;

use crate::ReadRules;

#[derive(Clone)]
pub struct TokenSplitting {
    /// How many lines a record has at least.
    every: u64,
    /// If it is set, only a line that fits it may start a record.
    until: Option<Regex>,
    /// How many lines the open record has.
    pub lines: u64,
}

impl TokenSplitting {
    /// Returns `None` if the settings ask for no token splitting.
    pub fn new(rules: &ReadRules) -> Option<Self> {
        let every = rules.settings.records.chunk_size()?;
        Some(Self { every, until: rules.until.clone(), lines: 0 })
    }

    /// Counts the line, in the record that it starts or goes on with.
    pub fn starts_record(&mut self, line: &[u8]) -> bool {
        let starts = self.lines >= self.every
            && self.until.as_ref().is_none_or(|until| until.is_match(line));
        self.lines = if starts { 1 } else { self.lines + 1 };
        starts
    }
}
