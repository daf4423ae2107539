//! `recordmill ack`: writes the acknowledgements that answer EDI files.

use std::io::{BufWriter, Write};

use recordmill_core::counted;
use recordmill_engine::Error;
use recordmill_partners::ack::{acknowledge, require_answers};

use super::arguments::AckArgs;
use super::destination::Destination;
use super::exit::{CommandResult, ExitStatus, RunError};
use super::reading::{inputs, save_report};
use super::terminal::eprint_line;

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
    require_answers(&answered, &report).map_err(RunError::from)?;
    if answered.interchanges == 0 {
        eprint_line("note: the input holds only acknowledgements, which are never answered");
    } else if report.errors + report.warnings > 0 {
        let faults = counted(report.errors + report.warnings, "fault");
        eprint_line(&format!("note: the input has {faults}; `recordmill validate` shows them"));
    }
    Ok(ExitStatus::Success)
}
