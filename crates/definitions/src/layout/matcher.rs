//! A node's match codes.

use memchr::memmem;
use recordmill_settings::Match;
use regex::bytes::Regex;

enum Test {
    Equals(String),
    Starts(String),
    Ends(String),
    Contains(String),
    Regex(Regex),
}

/// Tests that must all come out as stated.
pub struct Matcher {
    /// The column or character to look at, from 0.
    pub at: usize,
    tests: Vec<(Test, bool)>,
    /// Tests at another place, which must hold too.
    pub and: Option<Box<Matcher>>,
}

impl Matcher {
    pub fn new(written: &Match) -> Result<Self, String> {
        let regex = written.regex.as_deref().map(Regex::new).transpose();
        let tests = [
            (written.equals.clone().map(Test::Equals), true),
            (written.starts.clone().map(Test::Starts), true),
            (written.ends.clone().map(Test::Ends), true),
            (written.contains.clone().map(Test::Contains), true),
            (written.not_equals.clone().map(Test::Equals), false),
            (written.not_starts.clone().map(Test::Starts), false),
            (regex.map_err(|error| error.to_string())?.map(Test::Regex), true),
        ];
        let tests: Vec<_> =
            tests.into_iter().filter_map(|(test, wanted)| Some((test?, wanted))).collect();
        if tests.is_empty() {
            return Err("`match` has no test; give equals, starts, ends, contains, not_equals, not_starts or regex".into());
        }
        let and = written.and.as_deref().map(Self::new).transpose()?.map(Box::new);
        Ok(Self { at: written.at.map_or(0, |at| at.get() as usize - 1), tests, and })
    }

    pub fn equals(at: usize, code: String) -> Self {
        Self { at, tests: vec![(Test::Equals(code), true)], and: None }
    }

    /// The text that it asks for, if there is one.
    pub fn code(&self) -> Option<&str> {
        self.tests.iter().find_map(|test| match test {
            (Test::Equals(code) | Test::Starts(code), true) => Some(code.as_str()),
            _ => None,
        })
    }

    /// Itself, and all that must hold with it.
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |part| part.and.as_deref())
    }

    /// Tests a cell without its padding.
    pub fn fits_cell(&self, cell: &[u8]) -> bool {
        let cell = cell.trim_ascii();
        self.tests.iter().all(|(test, wanted)| {
            *wanted
                == match test {
                    Test::Equals(code) => cell == code.trim_ascii().as_bytes(),
                    other => other.fits(cell),
                }
        })
    }

    /// Tests the rest of a fixed-length line, in which a code has no end but its own.
    #[inline]
    pub fn fits_line(&self, rest: &[u8]) -> bool {
        self.tests.iter().all(|(test, wanted)| test.fits(rest) == *wanted)
    }
}

impl Test {
    #[inline]
    fn fits(&self, text: &[u8]) -> bool {
        match self {
            // What lies past the end of the line is blank.
            Self::Equals(code) | Self::Starts(code) => {
                code.bytes().enumerate().all(|(at, byte)| *text.get(at).unwrap_or(&b' ') == byte)
            }
            Self::Ends(code) => text.trim_ascii_end().ends_with(code.trim_ascii_end().as_bytes()),
            Self::Contains(code) => memmem::find(text, code.as_bytes()).is_some(),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}
