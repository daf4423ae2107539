//! The `recordmill` command. Not part of the stable API.
//!
//! This folder only reads arguments and prints. `arguments` declares the command line, and each
//! subcommand has a module that calls the crate which does its work. Records and results go to
//! standard output, and all else to standard error.

mod ack;
mod acks;
mod arguments;
mod check;
mod convert;
mod convert_tables;
mod counters;
mod destination;
mod exit;
mod formats;
mod init;
mod inspect;
mod jobs;
mod journal;
#[cfg(feature = "as2")]
mod keygen;
mod manual;
mod output_file;
mod reading;
mod redact;
mod schema;
mod show;
mod split;
mod terminal;
mod test;
mod trace;
mod validate;
mod view;

use std::ffi::OsString;

use clap::Parser;

use arguments::{Arguments, Subcommands};
use exit::{CommandResult, ExitStatus};

/// Runs the command, and returns its exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    #[cfg(unix)]
    survive_file_size_limit();

    let status = match run(Arguments::parse_from(arguments).command) {
        Ok(status) => status,
        Err(error) if error.is_closed_pipe() => ExitStatus::Success,
        Err(error) => {
            terminal::print_error(&error);
            error.exit_status()
        }
    };
    status as u8
}

fn run(command: Subcommands) -> CommandResult {
    match command {
        Subcommands::Convert(args) => convert::run(&args),
        Subcommands::Inspect(args) => inspect::run(&args),
        Subcommands::Split(args) => split::run(&args),
        Subcommands::Validate(args) => validate::run(&args),
        Subcommands::Ack(args) => ack::run(&args),
        Subcommands::Show(args) => show::run(&args),
        Subcommands::View(args) => view::run(&args),
        Subcommands::Schema(command) => schema::run(&command),
        Subcommands::Run(args) => jobs::run(&args),
        Subcommands::Check(args) => check::run(&args),
        #[cfg(feature = "as2")]
        Subcommands::Keygen(args) => keygen::run(&args),
        Subcommands::Status(args) => journal::status(&args),
        Subcommands::Replay(args) => jobs::replay(&args),
        Subcommands::Dismiss(args) => journal::dismiss(args),
        Subcommands::Trace(args) => trace::run(args),
        Subcommands::Acks(args) => acks::run(&args),
        Subcommands::Counters(args) => counters::run(&args),
        Subcommands::Prune(args) => journal::prune(&args),
        Subcommands::Test(args) => test::run(&args),
        Subcommands::Init(args) => init::run(&args),
        Subcommands::Redact(args) => redact::run(args),
        Subcommands::Formats { name } => formats::run(name.as_deref()),
        Subcommands::Completions { shell } => manual::completions(shell),
        Subcommands::Man { out_dir } => manual::man(out_dir.as_deref()),
    }
}

/// Catches SIGXFSZ, so that a file past the system's size limit gives an error that can be
/// reported. By default the signal ends the process without a word.
#[cfg(unix)]
fn survive_file_size_limit() {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    let unread_flag = Arc::new(AtomicBool::new(false));
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, unread_flag);
}
