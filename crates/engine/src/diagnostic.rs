//! A fault in an input, as users see it.

use std::fmt;
use std::ops::Range;

use recordmill_core::Code;
use serde::Serialize;

/// How serious a fault is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The record is written.
    Warning,
    /// A record is rejected, or the input is not whole.
    Error,
}

/// One fault. Its `Display` form is that of a compiler's error, in several lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How serious it is, as the profile's levels have it.
    pub severity: Severity,
    /// A stable name, such as `edifact.unt-count`.
    pub code: &'static str,
    /// What was found. The wording is not stable.
    pub message: String,
    /// What to do about it.
    pub help: &'static str,
    /// The input's name.
    pub file: String,
    /// The place in the input, from 0, after any decompression.
    pub byte: u64,
    /// The line, from 1.
    pub line: u64,
    /// The segment's tag, or the node's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment: Option<String>,
    /// The segment's place in its message, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u64>,
    /// The element's or field's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// The input around the place, without control characters.
    pub excerpt: String,
    /// How many characters of the excerpt stand before the place.
    #[serde(skip)]
    pub(crate) underline_start: usize,
    /// How many characters are underlined.
    #[serde(skip)]
    pub(crate) underline_len: usize,
    /// Which input it is in, from 0.
    #[serde(skip)]
    #[doc(hidden)]
    pub input: u64,
    /// The bytes of the value that is wrong, where its parser has named them.
    #[serde(skip)]
    #[doc(hidden)]
    pub value_bytes: Option<Range<u64>>,
}

impl Diagnostic {
    /// A diagnostic at the start of the input with this name and number.
    pub(crate) fn new(
        severity: Severity,
        code: Code,
        message: String,
        file: &str,
        input: u64,
    ) -> Self {
        Self {
            severity,
            code: code.name(),
            message,
            help: code.help(),
            file: file.into(),
            byte: 0,
            line: 1,
            segment: None,
            position: None,
            element: None,
            excerpt: String::new(),
            underline_start: 0,
            underline_len: 1,
            input,
            value_bytes: None,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.to_string();
        let margin = " ".repeat(line.len());
        writeln!(f, "{}[{}]: {}", self.severity, self.code, printable(&self.message))?;
        write!(f, "{margin}--> {}:{line}, byte {}", printable(&self.file), self.byte)?;
        if let Some(segment) = &self.segment {
            write!(f, ", {}", printable(segment))?;
        }
        if let Some(position) = self.position {
            write!(f, " (segment {position})")?;
        }
        if let Some(element) = &self.element {
            write!(f, ", {}", printable(element))?;
        }
        if !self.excerpt.is_empty() {
            let room = self.excerpt.chars().count().saturating_sub(self.underline_start);
            let indent = " ".repeat(self.underline_start);
            let underline = "^".repeat(self.underline_len.min(room).max(1));
            write!(f, "\n{line} | {}", self.excerpt)?;
            write!(f, "\n{margin} | {indent}{underline}")?;
        }
        write!(f, "\n{margin} = help: {}", self.help)
    }
}

/// The text with a visible sign in place of each character that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    /// Unicode has a picture of each ASCII control character, in the same order, from here on.
    const CONTROL_PICTURES: u32 = 0x2400;
    let visible = |character: char| match character {
        '\0'..' ' => char::from_u32(CONTROL_PICTURES + u32::from(character))
            .unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(visible).collect()
}
