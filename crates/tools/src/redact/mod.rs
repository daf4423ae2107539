//! Makes a copy of a file that has its faults, and none of its data.
//!
//! 1. `document` unpacks the file, and `checker` finds its faults.
//! 2. If that is asked for, `shrink` cuts it down to one of them.
//! 3. `reading` chooses a `FileType`, which finds the values. The [`Redactor`] replaces each with
//!    one of the same length, so every offset stays the same.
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

/// How many keys are tried, since a replacement may remove or cause a fault by chance.
const MAX_ATTEMPTS: usize = 8;
/// A larger file gets only one key for each [`AmountPolicy`].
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
    if let Some(wanted) = &options.shrink {
        wanted.check_code()?;
    }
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
        let original = checker.check(|| file.input())?;
        totals = Some(TotalsCheck { checker, original });
    }
    let job = RedactJob { file, findings, checker, totals, reading, keep: &options.keep, space };
    Ok(Redaction { shrunk, ..job.best_attempt()? })
}

/// Checks the totals by [`Reading::bundled_profile`], where the user's profile does not know them.
struct TotalsCheck {
    checker: Checker,
    original: Findings,
}

/// What all attempts at one file share.
struct RedactJob<'a> {
    file: StoredFile,
    findings: Findings,
    checker: Checker,
    totals: Option<TotalsCheck>,
    reading: Reading,
    keep: &'a [String],
    space: Arc<SwapSpace>,
}

impl RedactJob<'_> {
    /// The attempt whose faults differ least from the original's.
    fn best_attempt(&self) -> Result<Redaction, RedactError> {
        let attempts = if self.file.len()? <= MAX_RETRIED_LEN { MAX_ATTEMPTS } else { 1 };
        let mut best = self.attempt(AmountPolicy::Replace)?;
        for _ in 1..attempts {
            if best.has_same_faults() {
                break;
            }
            best = closer(best, self.attempt(AmountPolicy::Replace)?);
        }
        // Keeping the amounts gives data away, so it is tried only while a total differs.
        for _ in 0..attempts {
            if !best.differences.iter().any(Difference::is_about_total) {
                break;
            }
            best = closer(best, self.attempt(AmountPolicy::Keep)?);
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
        if let Some(TotalsCheck { checker, original }) = &self.totals {
            let of_bundled = original.differences(&checker.check(|| result.input())?);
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
            unmatched_keep_names: draft.unmatched_keep_names,
            shrunk: None,
        })
    }
}

/// The redaction with fewer differences from the original. The earlier one wins a tie.
fn closer(earlier: Redaction, later: Redaction) -> Redaction {
    if later.differences.len() < earlier.differences.len() { later } else { earlier }
}
