//! `recordmill validate`: checks the inputs strictly, and prints every fault.

use std::io::Write;

use recordmill_core::counted;
use recordmill_engine::{Report, validation};

use super::arguments::ValidateArgs;
use super::destination::{print_json, print_text};
use super::exit::{CommandResult, ExitStatus};
use super::reading::ReadSession;
use super::terminal::{ProgressDisplay, fault_counts, styled_diagnostic};

/// Succeeds if nothing at all is wrong.
pub fn run(args: &ValidateArgs) -> CommandResult {
    let profile = validation::strict(&args.reading.load_profile()?);
    let display = if args.json { ProgressDisplay::Auto } else { ProgressDisplay::Hidden };
    let mut session = ReadSession::start(&args.reading, &profile, display)?;
    if !args.json {
        session.reader.on_diagnostic(|diagnostic| {
            // If standard output is broken, printing the verdict fails too, and reports it.
            let _ = writeln!(anstream::stdout(), "{}", styled_diagnostic(diagnostic));
        });
    }
    let outcome = validation::check(&mut session.reader);
    let report = session.finish(outcome)?;
    if args.json {
        print_json(&report)?;
    } else {
        print_text(&verdict(&report))?;
    }
    Ok(ExitStatus::success_if(report.succeeded()))
}

fn verdict(report: &Report) -> String {
    let records = counted(report.records + report.rejected, "record");
    if report.succeeded() {
        format!("{records} checked; valid\n")
    } else {
        format!("{records} checked; not valid: {}\n", fault_counts(report))
    }
}
