//! A fault in an input, as users see it.

use std::fmt;

use serde::Serialize;

/// How much a fault weighs.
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
    /// How much it weighs, as the profile has set that.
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
    /// The input round the place, without control characters.
    pub excerpt: String,
    /// How many characters of the excerpt stand before the place.
    #[serde(skip)]
    #[doc(hidden)]
    pub mark: usize,
    /// How many are underlined.
    #[serde(skip)]
    #[doc(hidden)]
    pub width: usize,
    /// Which input it is in, from 0.
    #[serde(skip)]
    #[doc(hidden)]
    pub input: u64,
}

impl Diagnostic {
    #[doc(hidden)]
    pub fn new(
        severity: Severity,
        code: recordmill_core::Code,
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
            mark: 0,
            width: 1,
            input,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Error { "error" } else { "warning" })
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
            let underline = "^".repeat(
                self.width.min(self.excerpt.chars().count().saturating_sub(self.mark)).max(1),
            );
            write!(
                f,
                "\n{line} | {}\n{margin} | {}{underline}",
                self.excerpt,
                " ".repeat(self.mark)
            )?;
        }
        write!(f, "\n{margin} = help: {}", self.help)
    }
}

/// The text with a visible sign in place of each character that a terminal would act on.
pub fn printable(text: &str) -> String {
    let visible = |character: char| match character {
        '\0'..' ' => char::from_u32(0x2400 + u32::from(character)).unwrap_or('\u{FFFD}'),
        _ if character.is_control() => '\u{FFFD}',
        _ => character,
    };
    text.chars().map(visible).collect()
}
