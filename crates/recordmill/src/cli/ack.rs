//! `recordmill ack`: writes the acknowledgements that answer EDI files.

use std::io::{BufWriter, Write};

use recordmill_core::Format;
use recordmill_core::counted;
use recordmill_engine::{Error, Report};
use recordmill_partners::ack::acknowledge;

use super::arguments::AckArgs;
use super::destination::Destination;
use super::exit::{CommandResult, ExitStatus, RunError};
use super::reading::{inputs, save_report};
use super::terminal::eprint_line;

/// Succeeds if everything that needs an answer has one, even if that answer is a rejection.
pub fn run(args: &AckArgs) -> CommandResult {
    let mut profile = args.reading.load_profile()?;
    if let Some(kind) = args.kind {
        profile.settings.ack.kind = Some(kind.into());
    }
    let mut destination = Destination::file_or_stdout(args.output.as_deref(), &args.reading)?;
    let mut out = BufWriter::new(destination.writer());
    let (answered, report) = acknowledge(inputs(&args.reading, &profile)?, &profile, &mut out)?;
    out.flush().map_err(Error::output)?;
    drop(out);
    if answered.interchanges > 0 {
        destination.commit()?;
    }

    save_report(&args.reading, &report)?;
    require_edi(&report)?;
    let has_unreadable_header = report.codes.keys().any(|code| code.ends_with(".bad-header"));
    if answered.unanswerable > 0 || has_unreadable_header {
        return Err(RunError::Unanswerable.into());
    }
    if answered.interchanges == 0 {
        eprint_line("note: the input holds only acknowledgements, which are never answered");
    } else if report.errors + report.warnings > 0 {
        let faults = counted(report.errors + report.warnings, "fault");
        eprint_line(&format!("note: the input has {faults}; `recordmill validate` shows them"));
    }
    Ok(ExitStatus::Success)
}

/// Fails for the first input that is neither EDIFACT nor X12.
fn require_edi(report: &Report) -> Result<(), RunError> {
    for input in &report.inputs {
        if matches!(input.format, Some(Format::Edifact | Format::X12)) {
            continue;
        }
        let explanation = match report.diagnostics.iter().find(|fault| fault.file == input.file) {
            Some(fault) => format!(": {}", fault.message),
            None => String::new(),
        };
        return Err(RunError::NotEdi { file: input.file.clone(), explanation });
    }
    Ok(())
}
