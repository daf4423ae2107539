//! The `recordmill` command.

mod arguments;
mod convert;
mod destination;
mod inspect;
mod run;
mod terminal;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;
use run::Failure;

fn main() -> ExitCode {
    // A file past the size that the system allows is then a full disk, not a silent death.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false)),
    );

    let outcome = match Arguments::parse().command {
        Command::Convert(convert) => convert::run(&convert),
        Command::Inspect(inspect) => inspect::run(&inspect),
    };
    match outcome {
        Ok(true) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(Failure::Run(message)) => terminal::fail(&message, 1),
        Err(Failure::Usage(message)) => terminal::fail(&message, 2),
    }
}
