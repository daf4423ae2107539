//! `recordmill init`: writes a starter profile for a sample file.

use recordmill_tools::starter::StarterSample;

use super::arguments::InitArgs;
use super::destination::Destination;
use super::exit::{CommandResult, ExitStatus, RunError, UsageError};
use super::reading::ReadSession;
use super::terminal::ProgressDisplay;

/// Succeeds even if the sample has faults, which the profile then lists.
pub fn run(args: &InitArgs) -> CommandResult {
    if let Some(path) = &args.output
        && path.is_file()
    {
        return Err(UsageError::OutputExists(path.clone()).into());
    }
    let profile = args.reading.load_profile()?;
    let mut session = ReadSession::start(&args.reading, &profile, ProgressDisplay::Auto)?;
    let sample = StarterSample::read(&mut session.reader)?;
    let report = session.finish_ok()?;
    let toml = sample.draft_profile(&profile, &report).map_err(RunError::Starter)?;

    let mut destination = Destination::file_or_stdout(args.output.as_deref(), &args.reading)?;
    destination.write_text(&toml)?;
    destination.commit()?;
    Ok(ExitStatus::Success)
}
