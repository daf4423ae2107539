//! `recordmill convert`: writes the records of the inputs in another form.

use std::io::{self, IsTerminal};

use recordmill_engine::Reader;
use recordmill_engine::read::ReadEffort;

use super::arguments::ConvertArgs;
use super::convert_tables::TableOutput;
use super::destination::{Destination, check_apart_from_report};
use super::exit::{CommandError, CommandResult, ExitStatus, UsageError};
use super::reading::ReadSession;
use super::terminal::{ProgressDisplay, eprint_line, print_summary};

/// Succeeds if every record was delivered.
pub fn run(args: &ConvertArgs) -> CommandResult {
    let reading_profile = args.reading.load_profile()?;
    let table_output = TableOutput::choose(args, &reading_profile)?;
    let profile = match table_output {
        Some(output) => reading_profile.to(output.form()),
        None => args.apply_to(reading_profile)?,
    };
    let form = profile.settings.write.to.unwrap_or_default();
    let writes_to_terminal = args.output.is_none() && io::stdout().is_terminal();
    if writes_to_terminal && !form.can_grow() {
        return Err(UsageError::BinaryToTerminal(form).into());
    }
    check_apart_from_report(args.output.as_deref(), &args.reading)?;

    let display = if writes_to_terminal { ProgressDisplay::Hidden } else { ProgressDisplay::Auto };
    let mut session = ReadSession::start(&args.reading, &profile, display)?;
    session.print_diagnostics();
    let outcome = match table_output {
        Some(output) => output.write(&mut session.reader, args),
        None => {
            let destination = Destination::file_or_stdout(args.output.as_deref(), &args.reading)?;
            write_records(&mut session.reader, destination)
        }
    };
    if args.serial_time {
        let ReadEffort { serial_time, forked_bytes, .. } = session.reader.stream().effort();
        eprint_line(&format!(
            "{:.4} s were serial; forks have framed {forked_bytes} bytes",
            serial_time.as_secs_f64()
        ));
    }
    let report = session.finish(outcome)?;
    print_summary(&report);
    Ok(ExitStatus::success_if(report.succeeded()))
}

fn write_records(reader: &mut Reader, mut destination: Destination) -> Result<(), CommandError> {
    reader.write_to(destination.writer())?;
    if is_worth_keeping(reader) {
        destination.commit()?;
    }
    Ok(())
}

/// An input that could not be read at all must not replace an earlier result with nothing.
pub fn is_worth_keeping(reader: &Reader) -> bool {
    let report = reader.report();
    report.records > 0 || !report.incomplete
}
