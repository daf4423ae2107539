//! Why a jq mapping cannot be compiled, or fails on a record.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;

/// A place in a mapping's code.
#[derive(Debug)]
pub struct CodePlace {
    mapping_name: String,
    /// Both count from 1.
    line_number: usize,
    column: usize,
    line: String,
}

impl CodePlace {
    /// The place of the byte `offset` of `code`.
    pub(super) fn new(mapping_name: &str, code: &str, offset: usize) -> Self {
        // A mistake at the very end is shown after the last token, not on an empty line.
        let before = &code[..code.floor_char_boundary(offset.min(code.trim_end().len()))];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Self {
            mapping_name: mapping_name.into(),
            line_number: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            line: code[line_start..].lines().next().unwrap_or_default().into(),
        }
    }
}

impl fmt::Display for CodePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}, column {}", self.mapping_name, self.line_number, self.column)
    }
}

/// A mistake in a mapping's code. Its message shows the line, with a caret under the place.
#[derive(Debug, thiserror::Error)]
pub struct CompileError {
    pub(super) place: CodePlace,
    pub(super) message: String,
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CodePlace { line_number, column, line, .. } = &self.place;
        let margin = " ".repeat(line_number.to_string().len());
        writeln!(f, "{}: {}", self.place, self.message)?;
        writeln!(f, "  {line_number} | {line}")?;
        write!(f, "  {margin} | {}^", " ".repeat(column - 1))
    }
}

/// Why a mapping fails on a record. The message follows "the mapping fails on record 1:".
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The mapping, or a function that it calls, has raised an error.
    #[error("{message} ({place}{})", .fields.iter().map(|field| format!("; {field}")).collect::<String>())]
    Raised {
        message: String,
        place: Box<CodePlace>,
        /// Says of each field of the input that is likely to be the cause what it holds.
        fields: Vec<String>,
    },
    #[error(
        "it has not ended after {0:?}; look for a loop that never ends, or raise limits.mapping_time"
    )]
    OutOfTime(Duration),
    #[error(
        "it needs more than {} of memory; make records smaller with --each, or raise limits.mapping_memory",
        ByteSize(*.0 as u64)
    )]
    OutOfMemory(usize),
    #[error("it recurses or nests too deeply; use `reduce` or `foreach`")]
    TooDeep,
    #[error("it was stopped")]
    Stopped,
}
