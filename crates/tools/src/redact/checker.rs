//! Finds the faults of a file, so that those of two files can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::{fmt, io};

use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Diagnostic, ErrorKind, Input, Profile, Reader, Report, validation};
use tempfile::TempDir;

use super::error::RedactError;

/// Reads as `validate` does, and as `convert` does if the profile maps or writes.
pub struct Checker {
    validation: Arc<CompiledProfile>,
    conversion: Option<Arc<CompiledProfile>>,
    /// A conversion takes its control numbers from this folder, so it uses up none of a partner's.
    _state: TempDir,
}

pub struct Findings {
    /// The report of the validation, without the conversion.
    pub report: Report,
    /// The first faults of each code, in the order of the file.
    pub faults: Vec<Diagnostic>,
    pub counts: BTreeMap<&'static str, u64>,
}

impl Checker {
    pub fn new(profile: &Profile) -> Result<Self, RedactError> {
        let state = tempfile::tempdir()?;
        let settings = &profile.settings;
        let converts = settings.map.is_set()
            || settings.write.to.is_some()
            || !settings.records.table.is_empty();
        let compile = |profile: &Profile| CompiledProfile::for_conversion(profile).map(Arc::new);
        let mut conversion = None;
        if converts {
            conversion = Some(compile(&profile.clone().state(state.path()))?);
        }
        let validation = compile(&validation::strict(profile))?;
        Ok(Self { validation, conversion, _state: state })
    }

    pub fn check(&self, open: impl Fn() -> io::Result<Input>) -> Result<Findings, RedactError> {
        let mut reader = Reader::from_compiled(vec![open()?], &self.validation);
        validation::check(&mut reader)?;
        let report = reader.report();
        let mut faults = report.diagnostics.clone();
        let mut counts = report.codes.clone();
        if let Some(conversion) = &self.conversion {
            let mut reader = Reader::from_compiled(vec![open()?], conversion);
            // A document that cannot be finished has shown the faults of its records all the same.
            match reader.write_to(io::sink()) {
                Err(error) if error.kind() == ErrorKind::Profile => return Err(error.into()),
                Ok(()) | Err(_) => {}
            }
            let Report { diagnostics, codes, .. } = reader.report();
            faults.extend(diagnostics.into_iter().filter(|fault| !counts.contains_key(fault.code)));
            for (code, count) in codes {
                counts.entry(code).or_insert(count);
            }
            faults.sort_by_key(|fault| fault.byte);
        }
        Ok(Findings { report, faults, counts })
    }
}

/// A way in which the faults of the result are not those of the original.
pub enum Difference {
    Lost {
        code: &'static str,
        line: u64,
    },
    New {
        code: &'static str,
        line: u64,
    },
    /// The faults that the reports list agree, but those beyond them differ in number.
    Count {
        code: &'static str,
        before: u64,
        after: u64,
    },
    Records {
        before: u64,
        after: u64,
    },
}

impl Difference {
    pub fn is_about_total(&self) -> bool {
        match self {
            Self::Lost { code, .. } | Self::New { code, .. } | Self::Count { code, .. } => {
                code.starts_with("total.")
                    || code.starts_with("balance.")
                    || *code == "layout.total"
            }
            Self::Records { .. } => false,
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost { code, line } => write!(f, "{code} in line {line} is gone"),
            Self::New { code, line } => write!(f, "{code} in line {line} is new"),
            Self::Count { code, before, after } => {
                write!(f, "the count of {code} is {after}, and was {before}")
            }
            Self::Records { before, after } => {
                write!(f, "the count of records is {after}, and was {before}")
            }
        }
    }
}

impl Findings {
    pub fn differences(&self, result: &Self) -> Vec<Difference> {
        let places = |findings: &Self| -> BTreeSet<_> {
            findings.faults.iter().map(|fault| (fault.byte, fault.code, fault.line)).collect()
        };
        let before = places(self);
        let after = places(result);
        let mut differences = Vec::new();
        differences.extend(
            before.difference(&after).map(|&(_, code, line)| Difference::Lost { code, line }),
        );
        differences.extend(
            after.difference(&before).map(|&(_, code, line)| Difference::New { code, line }),
        );
        if !differences.is_empty() {
            return differences;
        }
        let codes: BTreeSet<&'static str> =
            self.counts.keys().chain(result.counts.keys()).copied().collect();
        for code in codes {
            let before = self.counts.get(code).copied().unwrap_or(0);
            let after = result.counts.get(code).copied().unwrap_or(0);
            if before != after {
                differences.push(Difference::Count { code, before, after });
            }
        }
        let before = self.report.records + self.report.rejected;
        let after = result.report.records + result.report.rejected;
        if before != after {
            differences.push(Difference::Records { before, after });
        }
        differences
    }
}
