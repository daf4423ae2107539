//! Reads the value of a SEF entry from left to right.

use super::SefError;
use super::sections::Entry;

pub(super) struct Scanner<'a> {
    pub line: usize,
    pub rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn new(entry: &'a Entry) -> Self {
        Self { line: entry.line, rest: &entry.value }
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// Passes the next character if it is one of `signs`, and returns it.
    pub fn take_any(&mut self, signs: &str) -> Option<char> {
        let sign = self.peek().filter(|sign| signs.contains(*sign))?;
        self.rest = &self.rest[sign.len_utf8()..];
        Some(sign)
    }

    /// Passes `sign` if it comes next, and says whether it did.
    pub fn skip(&mut self, sign: &str) -> bool {
        self.take_any(sign).is_some()
    }

    pub fn expect(&mut self, sign: &'static str) -> Result<(), SefError> {
        if self.skip(sign) { Ok(()) } else { Err(self.expected(sign)) }
    }

    pub fn take_while(&mut self, is_taken: fn(char) -> bool) -> &'a str {
        let len = self.rest.find(|sign| !is_taken(sign)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    pub fn word(&mut self) -> &'a str {
        self.take_while(|sign| sign.is_ascii_alphanumeric())
    }

    /// A number that is too large gives the largest.
    pub fn number(&mut self) -> Option<u32> {
        let digits = self.take_while(|sign| sign.is_ascii_digit());
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
    }

    /// The number after `sign`, if that comes next.
    pub fn number_after(&mut self, sign: &str) -> Option<u32> {
        if self.skip(sign) { self.number() } else { None }
    }

    /// A repeat count. `>1` has no bound, and gives the largest.
    pub fn count(&mut self) -> Option<u32> {
        match self.number_after(">") {
            Some(_) => Some(u32::MAX),
            None => self.number(),
        }
    }

    pub fn expected(&self, expected: &'static str) -> SefError {
        SefError::expected(self.line, expected, self.rest)
    }
}
