//! `recordmill split`: cuts files into smaller files of their own type.

use recordmill_tools::split::{SplitOptions, Splitter};

use super::arguments::SplitArgs;
use super::exit::{CommandResult, ExitStatus};
use super::reading::ReadSession;
use super::terminal::{ProgressDisplay, print_summary};

/// Succeeds if every record is in a part.
pub fn run(args: &SplitArgs) -> CommandResult {
    let options = SplitOptions {
        folder: args.out_dir.clone(),
        chunk_size: args.chunk_size,
        root: args.root.clone(),
    };
    let splitter = Splitter::new(args.reading.load_profile()?, options)?;
    let mut session = ReadSession::start(&args.reading, splitter.profile(), ProgressDisplay::Auto)?;
    session.print_diagnostics();
    let outcome = splitter.write_parts(&mut session.reader);
    let report = session.finish(outcome)?;
    print_summary(&report);
    Ok(ExitStatus::success_if(report.succeeded()))
}
