//! `recordmill view`.

use std::path::PathBuf;

use clap::Args;
use recordmill_engine::{Error, Profile};
use recordmill_viewer::{Server, Viewer};

use super::arguments::Flags;
use super::destination::Destination;
use super::run::Failure;
use super::terminal;

#[derive(Args)]
pub struct View {
    /// The input; - is standard input [default: chosen in the page]
    file: Option<PathBuf>,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// A profile in TOML, or the name of a bundled one. Flags override it
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// Serves until the process is ended.
pub fn run(view: &View) -> Result<bool, Failure> {
    let named = view.profile.as_deref().map_or_else(|| Ok(Profile::new()), Profile::named)?;
    let profile = view.flags.over(named)?;
    let failed = |cause: Box<dyn std::error::Error + Send + Sync>| match cause.downcast::<Error>() {
        Ok(error) => Failure::from(*error),
        Err(cause) => Failure::Run(cause.to_string()),
    };
    let viewer = Viewer::new(profile, view.file.as_deref()).map_err(failed)?;
    let server = Server::bind(view.port.unwrap_or(0)).map_err(failed)?;
    Destination::stdout().write_with(|out| writeln!(out, "{}", server.address))?;
    if view.no_open || open::that_detached(&server.address).is_err() {
        terminal::say("Open this address in a browser.");
    }
    terminal::say("Ctrl-C ends the viewer.");
    server.serve(viewer).map_err(failed)?;
    Ok(true)
}
