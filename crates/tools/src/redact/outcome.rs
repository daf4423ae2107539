//! What a redaction gives, and how it is told to the user.

use std::fmt;
use std::fs::File;

use recordmill_core::counted;
use recordmill_engine::Report;

use super::checker::Difference;
use super::kept::KeptValues;
use crate::escape_controls;

const MAX_SHOWN_DIFFERENCES: usize = 10;

/// Its `Display` form says what is unchanged, and whether the faults are.
pub struct Redaction {
    /// The new file, at its start. It has no name, and is gone when it is closed.
    pub file: File,
    /// The report of the new file's validation.
    pub report: Report,
    pub(super) fault_count: u64,
    pub(super) differences: Vec<Difference>,
    pub(super) kept: KeptValues,
    pub(super) has_doubtful_header: bool,
    pub(super) unmatched_keep_names: Vec<String>,
    pub(super) shrunk: Option<Shrunk>,
}

pub(super) struct Shrunk {
    pub code: &'static str,
    pub len_before: u64,
    pub len_after: u64,
}

impl Redaction {
    pub fn has_same_faults(&self) -> bool {
        self.differences.is_empty()
    }
}

impl fmt::Display for Redaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Shrunk { code, len_before, len_after }) = self.shrunk {
            writeln!(
                f,
                "{len_after} of {} are left, and show {code}.",
                counted(len_before, "byte")
            )?;
        }
        if !self.kept.is_empty() {
            write!(f, "These are unchanged; check that they give nothing away:\n{}", self.kept)?;
        }
        if self.has_doubtful_header {
            writeln!(
                f,
                "The first row may be data, so it is replaced, or part of it; `--keep header` keeps it."
            )?;
        }
        for name in &self.unmatched_keep_names {
            writeln!(f, "--keep names `{}`, which the file does not have.", escape_controls(name))?;
        }
        if self.has_same_faults() {
            return match self.fault_count {
                0 => write!(f, "The result has no fault, like the original."),
                1 => write!(f, "The result has the same fault at the same place."),
                count => write!(f, "The result has the same {count} faults at the same places."),
            };
        }
        writeln!(f, "The result does not have the same faults:")?;
        for difference in self.differences.iter().take(MAX_SHOWN_DIFFERENCES) {
            writeln!(f, "  {difference}")?;
        }
        if self.differences.len() > MAX_SHOWN_DIFFERENCES {
            writeln!(f, "  and {} more", self.differences.len() - MAX_SHOWN_DIFFERENCES)?;
        }
        write!(f, "If they depend on a value that is no secret, name its field with --keep.")
    }
}
