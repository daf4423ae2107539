//! Makes a copy of a file that has its faults, and none of its data.
//!
//! 1. `document` unpacks the file, and `checker` finds its faults.
//! 2. If that is asked for, `shrink` cuts it down to one of them.
//! 3. A `FileType`, which `reading` has chosen, finds the values, and has the [`Redactor`] replace each at its length. So
//!    every offset stays the same.
//! 4. `checker` reads the result. If its faults differ, step 3 is tried again with another key.

mod amounts;
mod checker;
mod document;
mod edi;
mod error;
mod file_type;
mod idoc;
mod json;
mod kept;
mod names;
mod outcome;
mod reading;
mod redactor;
mod replace;
mod shrink;
mod table;
mod windows;
mod written_number;
mod xml;

use std::io::{Seek, Write};
use std::sync::Arc;

use recordmill_engine::{Input, Profile, validation};
use recordmill_store::SwapSpace;

use self::checker::{Checker, Difference, Findings};
use self::document::{StoredFile, Transcoding};
pub use self::error::RedactError;
pub use self::outcome::Redaction;
use self::outcome::Shrunk;
use self::reading::Reading;
use self::redactor::{AmountPolicy, Redactor};
use self::shrink::Shrinker;
pub use self::shrink::WantedFault;

/// A replacement may mend or make a fault by chance. So a small file gets so many keys.
const MAX_ATTEMPTS: usize = 8;
const MAX_RETRIED_LEN: u64 = 4 << 20;

#[derive(Default)]
pub struct RedactOptions {
    /// The elements, segments, fields, columns and keys whose values stay.
    pub keep: Vec<String>,
    pub shrink: Option<WantedFault>,
}

/// `profile` says how the file is read, and so which faults it has.
pub fn redact(
    input: Input,
    profile: &Profile,
    options: &RedactOptions,
) -> Result<Redaction, RedactError> {
    options.shrink.as_ref().map(WantedFault::check_code).transpose()?;
    let checker = Checker::new(profile)?;
    let rules = Arc::new(validation::strict(profile).rules()?);
    let space = profile.swap_space();
    let mut file = StoredFile::of(input, &rules, &space)?;
    let mut findings = checker.check(|| file.input())?;
    let mut reading = Reading::of(&file, &findings, profile, &rules, &space)?;

    let mut shrunk = None;
    if let Some(wanted) = &options.shrink {
        let Reading { file_type, transcoding, .. } = &reading;
        let shrinker = Shrinker {
            file: &file,
            findings: &findings,
            file_type: &**file_type,
            transcoding: *transcoding,
            checker: &checker,
        };
        let (bytes, code) = shrinker.shrink(wanted)?;
        shrunk = Some(Shrunk { code, len_before: file.len()?, len_after: bytes.len() as u64 });
        file.file = space.private_file()?;
        file.file.write_all(&bytes)?;
        findings = checker.check(|| file.input())?;
        reading = Reading::of(&file, &findings, profile, &rules, &space)?;
    }

    let mut totals = None;
    if let Some(bundled) = &reading.bundled_profile {
        let checker = Checker::new(bundled)?;
        totals = Some((checker.check(|| file.input())?, checker));
    }
    let job = RedactJob { file, findings, checker, totals, reading, keep: &options.keep, space };
    Ok(Redaction { shrunk, ..job.best_attempt()? })
}

struct RedactJob<'a> {
    file: StoredFile,
    findings: Findings,
    checker: Checker,
    /// What [`Reading::bundled_profile`] finds.
    totals: Option<(Findings, Checker)>,
    reading: Reading,
    keep: &'a [String],
    space: Arc<SwapSpace>,
}

impl RedactJob<'_> {
    fn best_attempt(&self) -> Result<Redaction, RedactError> {
        let attempts = if self.file.len()? <= MAX_RETRIED_LEN { MAX_ATTEMPTS } else { 1 };
        let mut best = self.attempt(AmountPolicy::Replace)?;
        for (policy, attempts) in
            [(AmountPolicy::Replace, attempts - 1), (AmountPolicy::Keep, attempts)]
        {
            for _ in 0..attempts {
                let may_help = |difference: &Difference| {
                    policy == AmountPolicy::Replace || difference.is_about_total()
                };
                if !best.differences.iter().any(may_help) {
                    break;
                }
                let next = self.attempt(policy)?;
                if next.differences.len() < best.differences.len() {
                    best = next;
                }
            }
        }
        Ok(best)
    }

    fn attempt(&self, policy: AmountPolicy) -> Result<Redaction, RedactError> {
        let Reading { file_type, transcoding, charset, .. } = &self.reading;
        let mut redactor = Redactor::new(
            *charset,
            self.file.len()?,
            self.keep,
            policy,
            self.space.private_file()?,
        )?;
        file_type.redact(&mut transcoding.text(&self.file)?, &mut redactor)?;
        let draft = redactor.finish()?;
        let mut result = StoredFile { name: self.file.name.clone(), file: draft.file };
        if let Transcoding::From(_) = transcoding {
            let mut encoded = self.space.private_file()?;
            transcoding.encode(&mut result.reader()?, &mut encoded)?;
            result.file = encoded;
        }

        let findings = self.checker.check(|| result.input())?;
        let mut differences = self.findings.differences(&findings);
        if let Some((before, checker)) = &self.totals {
            let of_bundled = before.differences(&checker.check(|| result.input())?);
            differences.extend(of_bundled.into_iter().filter(Difference::is_about_total));
        }
        result.file.rewind()?;
        Ok(Redaction {
            file: result.file,
            fault_count: self.findings.counts.values().sum(),
            report: findings.report,
            differences,
            kept: draft.kept,
            has_doubtful_header: draft.has_doubtful_header,
            unmet_names: draft.unmet_names,
            shrunk: None,
        })
    }
}
