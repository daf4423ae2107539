//! The report of a run: what was read, what was rejected, and why.

use std::collections::BTreeMap;

use recordmill_core::{Counts, Format, Partners};
use serde::Serialize;

use crate::diagnostic::Diagnostic;

/// The figures and faults of a run. It serialises to the JSON that `--report` writes.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The inputs' type, if they have one and it is the same.
    pub format: Option<Format>,
    /// Records that were delivered.
    pub records: u64,
    /// Records that were not delivered, because of an error.
    pub rejected: u64,
    /// The numbers of envelopes and segments, for EDIFACT and X12.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// Whether some input was not read to its end.
    pub incomplete: bool,
    /// All errors, kept in `diagnostics` or not.
    pub errors: u64,
    /// All warnings, kept in `diagnostics` or not.
    pub warnings: u64,
    /// The number of faults of each code.
    pub codes: BTreeMap<&'static str, u64>,
    /// The first 100 faults of each code, or for validation the first 20,000 of all, in the order of the input.
    pub diagnostics: Vec<Diagnostic>,
    /// Messages or IDocs by type, or lines by node.
    pub types: BTreeMap<String, u64>,
    /// What the record rule put in no record, by name.
    pub left_out: BTreeMap<String, u64>,
    /// Lines that were skipped, by reason.
    pub skipped: BTreeMap<String, u64>,
    /// Bytes of records that went to disk, before compression.
    pub swapped_bytes: u64,
    /// The first 10,000 inputs. Each file in a zip is one.
    pub inputs: Vec<InputReport>,
}

impl Report {
    /// Whether every record was delivered. Warnings are allowed.
    pub fn succeeded(&self) -> bool {
        self.errors == 0 && self.rejected == 0 && !self.incomplete
    }
}

/// What reading has found out about one input.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct InputReport {
    /// Its name, as in diagnostics.
    pub file: String,
    /// Its type. It is absent if the input is empty or of no known type.
    pub format: Option<Format>,
    /// The bundled profile whose layout was detected, such as `nacha`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<&'static str>,
    /// The bundled profile that fits it, whether or not it was read by that.
    #[doc(hidden)]
    #[serde(skip)]
    pub fitting_profile: Option<&'static str>,
    /// The character set that it was read in; for EDI, that of the first interchange.
    pub encoding: Option<&'static str>,
    /// Bytes read, after any decompression.
    pub bytes: u64,
    /// Records made of it, without the rejected ones.
    pub records: u64,
    /// Records of it that were rejected.
    pub rejected: u64,
    /// The first delimiters that it uses, by role.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub delimiters: BTreeMap<String, String>,
    /// A table's header.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The first 20 pairs of sender and recipient.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partners: Vec<Partners>,
    /// For JSON and XML read without `each`: the values of `each` that suit its start, likeliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suggested_each: Vec<String>,
}
