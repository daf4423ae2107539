//! A node's match codes, which decide whether it takes a line.

use std::iter;

use memchr::memmem;
use regex::bytes::Regex;

pub(super) enum TextPattern {
    Equals(String),
    Starts(String),
    Ends(String),
    Contains(String),
    Regex(Regex),
}

pub(super) struct TextTest {
    pub pattern: TextPattern,
    /// Whether the text must fail to fit the pattern.
    pub is_negated: bool,
}

/// Tests at one place of a line, which must all hold.
pub struct Matcher {
    /// The column or character to look at, from 0.
    pub at: usize,
    pub(super) tests: Vec<TextTest>,
    /// Tests at another place, which must hold too.
    pub(super) and: Option<Box<Matcher>>,
}

impl Matcher {
    pub(super) fn equals(at: usize, code: String) -> Self {
        let test = TextTest { pattern: TextPattern::Equals(code), is_negated: false };
        Self { at, tests: vec![test], and: None }
    }

    /// The text that it asks for, if there is one. A writer puts that into the line.
    pub fn code(&self) -> Option<&str> {
        self.tests.iter().find_map(|test| match &test.pattern {
            TextPattern::Equals(code) | TextPattern::Starts(code) if !test.is_negated => {
                Some(code.as_str())
            }
            _ => None,
        })
    }

    /// The matcher itself, and all that must hold with it.
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |part| part.and.as_deref())
    }

    /// Tests a cell without its padding.
    pub(super) fn fits_cell(&self, cell: &[u8]) -> bool {
        let cell = cell.trim_ascii();
        self.tests.iter().all(|test| {
            let fits = match &test.pattern {
                TextPattern::Equals(code) => cell == code.trim_ascii().as_bytes(),
                other => other.fits(cell),
            };
            fits != test.is_negated
        })
    }

    /// Tests the rest of a fixed-length line. No delimiter ends a code there, so `equals` means
    /// the same as `starts`.
    #[inline]
    pub(super) fn fits_line(&self, rest: &[u8]) -> bool {
        self.tests.iter().all(|test| test.pattern.fits(rest) != test.is_negated)
    }
}

impl TextPattern {
    #[inline]
    fn fits(&self, text: &[u8]) -> bool {
        match self {
            // What lies past the end of the line counts as blank.
            Self::Equals(code) | Self::Starts(code) => {
                code.bytes().enumerate().all(|(at, byte)| *text.get(at).unwrap_or(&b' ') == byte)
            }
            Self::Ends(code) => text.trim_ascii_end().ends_with(code.trim_ascii_end().as_bytes()),
            Self::Contains(code) => memmem::find(text, code.as_bytes()).is_some(),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}
