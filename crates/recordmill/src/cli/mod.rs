//! The `recordmill` command. Not part of the stable API.

mod ack;
mod arguments;
mod convert;
mod destination;
mod formats;
mod init;
mod inspect;
mod jobs;
mod manual;
mod run;
mod schema;
mod show;
mod split;
mod terminal;
mod test;
mod validate;
mod view;

use std::ffi::OsString;

use arguments::{Arguments, Command};
use clap::Parser;
use run::Failure;

/// Runs the command, and returns its exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    // A file past the size that the system allows is then a full disk, not a silent death.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false)),
    );

    let outcome = match Arguments::parse_from(words).command {
        Command::Formats(formats) => formats::run(&formats),
        Command::Run(run) => jobs::run(&run),
        Command::Status(status) => jobs::status(&status),
        Command::Replay(replay) => jobs::replay(&replay),
        Command::Trace(trace) => jobs::trace(&trace),
        Command::Prune(prune) => jobs::prune(&prune),
        Command::Test(test) => test::run(&test),
        Command::Validate(validate) => validate::run(&validate),
        Command::Ack(ack) => ack::run(&ack),
        Command::Show(show) => show::run(&show),
        Command::Schema(schema) => schema::run(&schema),
        Command::View(view) => view::run(&view),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { out_dir } => manual::man(out_dir.as_deref()),
        Command::Init(init) => init::run(&init),
        Command::Split(split) => split::run(&split),
        Command::Convert(convert) => convert::run(&convert),
        Command::Inspect(inspect) => inspect::run(&inspect),
    };
    match outcome {
        Ok(true) | Err(Failure::ClosedPipe) => 0,
        Ok(false) => 1,
        Err(Failure::Run(message)) => terminal::fail(&message, 1),
        Err(Failure::Usage(message)) => terminal::fail(&message, 2),
    }
}

/// The profile that `convert` would use with these flags.
pub fn profile_of_flags(
    flags: Vec<OsString>,
) -> Result<recordmill_engine::Profile, recordmill_engine::Error> {
    #[derive(Parser)]
    struct Alone {
        #[command(flatten)]
        convert: arguments::Convert,
    }
    let flags = Alone::try_parse_from(["convert".into(), "-".into()].into_iter().chain(flags));
    let first_line = |error: clap::Error| {
        recordmill_engine::Error::profile(
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "),
        )
    };
    convert::profile_of(&flags.map_err(first_line)?.convert)
}
