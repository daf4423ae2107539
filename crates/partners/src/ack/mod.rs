//! Acknowledgements: X12's TA1, 997 and 999, and EDIFACT's CONTRL.
//!
//! They are made from the very faults that a reading finds. Meanwhile the auditor (`auditor.rs`) files
//! each fault under the innermost open envelope, and logs that. Then `answering.rs` goes through the
//! log. When an envelope closes, `x12.rs` or `contrl.rs` turns it into segments, which gather in the
//! envelope round it. An interchange's answer goes through the ordinary EDI writer (`answer.rs`).

mod answer;
mod answering;
mod auditor;
mod codes;
mod contrl;
mod envelope;
mod fault;
mod location;
mod rejection;
mod segment;
mod x12;

use std::io::Write;
use std::sync::Arc;

use recordmill_core::Format;
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, Input, Profile, Reader, Report};
use recordmill_parsers::{Purpose, ValidationLevel};

pub use self::answering::{AnswerCounts, MessageFate, MessageVerdict, write_answers};
pub use self::auditor::{AuditLog, Auditor};
pub use self::envelope::is_acknowledgement;
pub use self::rejection::rejecting_warnings;

/// Reads the inputs, and writes an interchange for each of theirs that needs an answer.
pub fn acknowledge(
    inputs: Vec<Input>,
    profile: &Profile,
    out: &mut dyn Write,
) -> Result<(AnswerCounts, Report), Error> {
    // The answer depends on the input and its schemas alone, not on how records are cut or rejected.
    let mut profile = profile.clone().reading_only(ValidationLevel::FaultsOnly);
    profile.options.purpose = Purpose::Convert;
    profile.options.errors = rejecting_warnings();
    profile.options.audits = true;
    profile.settings.records = Default::default();
    let compiled = Arc::new(CompiledProfile::new(&profile, &[])?);

    let mut reader = Reader::from_compiled(inputs, &compiled);
    let auditor = Auditor::listen_to(reader.stream(), &compiled.space);
    while reader.stream().next_entry()?.is_some() {}
    let fate = MessageFate {
        verdict: MessageVerdict::AsRead(0),
        answered_by: Some(0),
        is_committed_early: false,
    };
    let mut counts =
        write_answers(&[Some(auditor.finish())], 0, &compiled, &mut |_| Ok(fate), out)?;
    if let Some(error) = counts.damaged_header.take() {
        return Err(error);
    }
    Ok((counts, reader.report()))
}

/// Why an input that should have an answer has none.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// `explanation` is empty, or begins with a colon.
    #[error("{file} is no EDIFACT or X12{explanation}")]
    NotEdi { file: String, explanation: String },
    #[error(
        "some messages stand in no envelope that could be answered; `recordmill validate` tells more"
    )]
    NoEnvelope,
}

/// Succeeds if [`acknowledge`] has answered all that needs it, even if with a rejection.
pub fn require_answers(counts: &AnswerCounts, report: &Report) -> Result<(), Unanswered> {
    for input in &report.inputs {
        if matches!(input.format, Some(Format::Edifact | Format::X12)) {
            continue;
        }
        let explanation = match report.diagnostics.iter().find(|fault| fault.file == input.file) {
            Some(fault) => format!(": {}", fault.message),
            None => String::new(),
        };
        return Err(Unanswered::NotEdi { file: input.file.clone(), explanation });
    }
    let has_unreadable_header = report.codes.keys().any(|code| code.ends_with(".bad-header"));
    if counts.unanswerable > 0 || has_unreadable_header {
        return Err(Unanswered::NoEnvelope);
    }
    Ok(())
}
