//! `recordmill completions` and `man`: generate shell completions and man pages from the arguments.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use recordmill_tools::WriteError;

use super::arguments::Arguments;
use super::destination::Destination;
use super::exit::{CommandResult, ExitStatus};

pub fn completions(shell: Shell) -> CommandResult {
    // The generator panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "recordmill", &mut script);
    Destination::stdout().write_with(|out| out.write_all(&script))?;
    Ok(ExitStatus::Success)
}

/// Writes a page for each subcommand into `folder`, or else prints the main page.
pub fn man(folder: Option<&Path>) -> CommandResult {
    if let Some(folder) = folder {
        let write_error = |source| WriteError::new(folder, source);
        fs::create_dir_all(folder).map_err(write_error)?;
        clap_mangen::generate_to(Arguments::command(), folder).map_err(write_error)?;
    } else {
        Destination::stdout().write_with(|out| Man::new(Arguments::command()).render(out))?;
    }
    Ok(ExitStatus::Success)
}
