//! Why a jq mapping cannot be compiled, or fails on a record.

use std::fmt;

/// A mistake in a mapping's code. Its message shows the line, with a caret under the place.
#[derive(Debug, thiserror::Error)]
pub struct CompileError {
    mapping_name: String,
    /// Counted from 1.
    line_number: usize,
    /// How many characters of the line stand before the mistake.
    indent: usize,
    line: String,
    message: String,
}

impl CompileError {
    /// The error for a mistake at the byte `offset` of `code`.
    pub(super) fn new(mapping_name: &str, code: &str, offset: usize, message: String) -> Self {
        // A mistake at the very end is shown after the last token, not on an empty line.
        let before = &code[..offset.min(code.trim_end().len())];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Self {
            mapping_name: mapping_name.into(),
            line_number: before.matches('\n').count() + 1,
            indent: before[line_start..].chars().count(),
            line: code[line_start..].lines().next().unwrap_or_default().into(),
            message,
        }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mapping_name, line_number, indent, line, message } = self;
        let margin = " ".repeat(line_number.to_string().len());
        writeln!(f, "{mapping_name}, line {line_number}, column {}: {message}", indent + 1)?;
        writeln!(f, "  {line_number} | {line}")?;
        write!(f, "  {margin} | {}^", " ".repeat(*indent))
    }
}

/// Why a mapping fails on a record. The message follows "the mapping fails on record 1:".
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The mapping, or a function that it calls, raised an error with this text.
    #[error("{0}")]
    Raised(String),
    #[error("it halts with an error")]
    Halted,
    #[error("it recurses too deeply; use `reduce` or `foreach`")]
    TooMuchRecursion,
    #[error("jaq has broken off")]
    Panicked,
    #[error("what it yields for this record is past limits.value_size")]
    OutputTooLong,
    #[error("what it yields is nested past limits.depth")]
    OutputTooDeep,
    #[error("it yields {0}, which is no number; is something divided by zero?")]
    NotFinite(f64),
    #[error("`{0}` is no number")]
    MalformedNumber(String),
}
