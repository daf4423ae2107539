//! `recordmill completions` and `man`.

use std::path::Path;

use clap::CommandFactory;

use super::arguments::Arguments;
use super::destination::Destination;
use super::run::Failure;

pub fn completions(shell: clap_complete::Shell) -> Result<bool, Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "recordmill", &mut script);
    Destination::stdout().write_with(|out| out.write_all(&script)).map(|()| true)
}

pub fn man(folder: Option<&Path>) -> Result<bool, Failure> {
    let Some(folder) = folder else {
        return Destination::stdout()
            .write_with(|out| clap_mangen::Man::new(Arguments::command()).render(out))
            .map(|()| true);
    };
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder));
    written.map(|()| true).map_err(|error| Failure::writing(folder, &error))
}
