//! Cuts a file down to the least that shows one fault.
//!
//! A large file is first narrowed to the surroundings of the fault. Then parts are dropped on trial,
//! the outermost first, and halves before single ones.

mod narrow;

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use recordmill_core::{Code, Level, did_you_mean};
use recordmill_engine::{Diagnostic, Input};

use self::narrow::Narrowing;
use super::checker::{Checker, Findings};
use super::document::{StoredFile, Transcoding};
use super::error::RedactError;
use super::file_type::{FileType, PartStart};

/// About how many bytes narrowing keeps around the fault: at first, and if that loses the fault.
const NARROW_MARGIN: u64 = 4 << 10;
const WIDE_MARGIN: u64 = 256 << 10;
/// If narrowing loses the fault, a file up to this size is tried whole.
const MAX_WHOLE_LEN: u64 = 32 << 20;
/// How many bytes all trials together may read.
const TRIAL_BUDGET: usize = 1 << 30;
/// A trial of fewer bytes counts as this many, since starting a reader takes time too.
const MIN_TRIAL_COST: usize = 200 << 10;

/// The fault that a file is shrunk to.
#[derive(Clone)]
pub enum WantedFault {
    /// The first error, or else the first warning.
    First,
    /// The first with this code, from this byte on.
    Code { code: String, from_byte: u64 },
}

impl WantedFault {
    pub(super) fn check_code(&self) -> Result<(), RedactError> {
        let Self::Code { code, .. } = self else { return Ok(()) };
        let names = || Code::ALL.iter().map(|code| code.name());
        if names().any(|name| name == code) {
            return Ok(());
        }
        Err(RedactError::UnknownCode {
            code: code.clone(),
            suggestion: did_you_mean(code, names()),
        })
    }

    fn find<'a>(
        &self,
        findings: &'a Findings,
        file_name: &str,
    ) -> Result<&'a Diagnostic, RedactError> {
        let is_error = |fault: &&Diagnostic| {
            Code::ALL
                .iter()
                .any(|code| code.name() == fault.code && code.default_level() == Level::Error)
        };
        let mut faults = findings.faults.iter();
        let (found, wanted) = match self {
            Self::First => (faults.find(is_error).or(findings.faults.first()), "fault"),
            Self::Code { code, from_byte } => {
                let mut of_code = faults.filter(|fault| fault.code == code);
                let from_there = of_code.clone().find(|fault| fault.byte >= *from_byte);
                (from_there.or(of_code.next()), code.as_str())
            }
        };
        found.ok_or_else(|| {
            let codes: Vec<_> = findings.counts.keys().copied().collect();
            let others = if codes.is_empty() {
                String::new()
            } else {
                format!(", only {}", codes.join(", "))
            };
            RedactError::NoSuchFault { name: file_name.into(), wanted: wanted.into(), others }
        })
    }
}

/// What makes two faults the same, wherever they stand. Figures are left out, since counts change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FaultIdentity {
    code: &'static str,
    segment: Option<String>,
    element: Option<String>,
    words: String,
}

impl FaultIdentity {
    fn of(fault: &Diagnostic) -> Self {
        // The letter s goes too, since a count decides the plural.
        let words = fault
            .message
            .replace(|character: char| !character.is_alphabetic() || character == 's', "");
        Self {
            code: fault.code,
            segment: fault.segment.clone(),
            element: fault.element.clone(),
            words,
        }
    }
}

/// A text that shows the fault, with how often it has each of its faults.
struct Example {
    text: Vec<u8>,
    faults: BTreeMap<FaultIdentity, usize>,
}

pub(super) struct Shrinker<'a> {
    pub file: &'a StoredFile,
    pub findings: &'a Findings,
    pub file_type: &'a dyn FileType,
    pub transcoding: Transcoding,
    pub checker: &'a Checker,
}

impl Shrinker<'_> {
    /// Returns the bytes of the new file, and the code of its fault.
    pub fn shrink(&self, wanted: &WantedFault) -> Result<(Vec<u8>, &'static str), RedactError> {
        let fault = wanted.find(self.findings, &self.file.name)?;
        let identity = FaultIdentity::of(fault);
        let mut example = self.narrow(fault, &identity)?;
        let mut budget = TRIAL_BUDGET;
        // Dropping one part may free another, so this goes on until nothing more can be dropped.
        loop {
            let len_before = example.text.len();
            let deepest =
                self.outline(&example.text)?.iter().map(|part| part.depth).max().unwrap_or(0);
            for depth in 0..=deepest {
                self.drop_parts(&mut example, depth, &identity, &mut budget)?;
            }
            if example.text.len() == len_before {
                return Ok((self.encode(&example.text)?, fault.code));
            }
        }
    }

    fn narrow(&self, fault: &Diagnostic, identity: &FaultIdentity) -> Result<Example, RedactError> {
        let file_len = self.file.len()?;
        let text = || self.transcoding.text(self.file);
        let text_len = self.transcoding.text_offset(self.file, file_len)?;
        let at =
            self.transcoding.text_offset(self.file, fault.byte)?.min(text_len.saturating_sub(1));
        // What a part lacks is often reported at the start of the next.
        for (at, margin) in
            [(at, NARROW_MARGIN), (at.saturating_sub(1), NARROW_MARGIN), (at, WIDE_MARGIN)]
        {
            let mut narrowing = Narrowing::new(at, margin);
            self.file_type.outline(&mut text()?, &mut |part| narrowing.take(part))?;
            let dropped = narrowing.finish(text_len);
            let kept_len =
                text_len - dropped.iter().map(|range| range.end - range.start).sum::<u64>();
            if kept_len <= MAX_WHOLE_LEN
                && let Some(example) =
                    self.try_text(self.file_type.cut(&mut text()?, &dropped)?, identity)?
                && example.faults.keys().all(|fault| self.findings.counts.contains_key(fault.code))
            {
                return Ok(example);
            }
        }
        let mut whole = Vec::new();
        if file_len <= MAX_WHOLE_LEN {
            text()?.read_to_end(&mut whole)?;
        }
        self.try_text(whole, identity)?.ok_or(RedactError::NeedsWholeFile(fault.code))
    }

    /// Drops what it can of the parts at one depth. No other fault may arise from that.
    fn drop_parts(
        &self,
        example: &mut Example,
        depth: usize,
        identity: &FaultIdentity,
        budget: &mut usize,
    ) -> Result<(), RedactError> {
        if *budget == 0 {
            return Ok(());
        }
        let mut parts = self.removable_parts(&example.text, depth)?;
        let mut count = parts.len();
        while count > 0 {
            let mut first = 0;
            while first < parts.len() && *budget > 0 {
                *budget = budget.saturating_sub(example.text.len().max(MIN_TRIAL_COST));
                let dropped = &parts[first..parts.len().min(first + count)];
                let text = self.file_type.cut(&mut &example.text[..], dropped)?;
                let is_better = |smaller: &Example| {
                    let has_no_new_fault = smaller
                        .faults
                        .iter()
                        .all(|(fault, count)| Some(count) <= example.faults.get(fault));
                    has_no_new_fault && smaller.text.len() < example.text.len()
                };
                if let Some(smaller) = self.try_text(text, identity)?.filter(is_better) {
                    *example = smaller;
                    parts = self.removable_parts(&example.text, depth)?;
                } else {
                    first += count;
                }
            }
            count = if count == 1 { 0 } else { count.min(parts.len()).div_ceil(2) };
        }
        Ok(())
    }

    fn outline(&self, mut text: &[u8]) -> Result<Vec<PartStart>, RedactError> {
        let mut parts = Vec::new();
        self.file_type.outline(&mut text, &mut |part| parts.push(part))?;
        Ok(parts)
    }

    fn removable_parts(&self, text: &[u8], depth: usize) -> Result<Vec<Range<u64>>, RedactError> {
        let mut starts = self.outline(text)?;
        starts.retain(|part| part.depth <= depth);
        let ends = starts.iter().skip(1).map(|next| next.at).chain([text.len() as u64]);
        let parts =
            starts.iter().zip(ends).filter(|(part, _)| part.depth == depth && part.is_removable);
        Ok(parts.map(|(part, end)| part.at..end).collect())
    }

    /// Returns the text as an example, if it is read as the file is, and has the fault.
    fn try_text(
        &self,
        text: Vec<u8>,
        identity: &FaultIdentity,
    ) -> Result<Option<Example>, RedactError> {
        let bytes = self.encode(&text)?;
        let findings = match self.checker.check(|| Ok(Input::bytes(&self.file.name, bytes.clone())))
        {
            Ok(findings) => findings,
            // The profile does not fit what is left.
            Err(RedactError::Engine(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let type_of = |findings: &Findings| {
            findings.report.inputs.first().map(|input| (input.format, input.profile))
        };
        let mut faults = BTreeMap::new();
        for fault in &findings.faults {
            *faults.entry(FaultIdentity::of(fault)).or_default() += 1;
        }
        let is_example =
            faults.contains_key(identity) && type_of(&findings) == type_of(self.findings);
        Ok(is_example.then_some(Example { text, faults }))
    }

    fn encode(&self, mut text: &[u8]) -> Result<Vec<u8>, RedactError> {
        let mut bytes = Vec::new();
        self.transcoding.encode(&mut text, &mut bytes)?;
        Ok(bytes)
    }
}
