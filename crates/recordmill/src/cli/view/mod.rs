//! `recordmill view`.

mod choices;
mod detail;
mod links;
mod preview;
mod routes;
mod search;
mod shelf;
mod source;
mod tree;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clap::Args;

use super::arguments::Flags;
use super::destination::Destination;
use super::run::Failure;
use crate::Profile;
use choices::Choices;
use shelf::Viewing;
use source::Source;

type Attempt<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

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

struct Viewer {
    profile: Profile,
    viewing: Mutex<Option<Arc<Viewing>>>,
}

impl Viewer {
    fn viewing(&self) -> Attempt<Arc<Viewing>> {
        Ok(lock(&self.viewing).clone().ok_or("no file is open")?)
    }

    fn open(&self, source: Source) -> Attempt<()> {
        self.read(Choices::suggested(&self.profile, &source)?, source)
    }

    /// If the choices do not fit, what is open stays open.
    fn read(&self, choices: Choices, source: Source) -> Attempt<()> {
        let viewing = Viewing::begin(source, choices, &self.profile)?;
        *lock(&self.viewing) = Some(viewing);
        Ok(())
    }

    /// The state folder, if one was named and has a journal.
    fn journal(&self) -> Option<PathBuf> {
        self.profile
            .settings
            .state
            .as_ref()
            .map(|state| PathBuf::from(&state.text))
            .filter(|folder| crate::job::account::Account::is_in(folder))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves until the process is ended.
pub fn run(view: &View) -> Result<bool, Failure> {
    let profile = view
        .flags
        .over(view.profile.as_deref().map_or_else(|| Ok(Profile::new()), Profile::named)?)?;
    profile.rules()?;
    let viewer = Viewer { profile, viewing: Mutex::default() };
    let failed = |cause: Box<dyn std::error::Error + Send + Sync>| {
        cause
            .downcast::<crate::Error>()
            .map_or_else(|cause| Failure::Run(cause.to_string()), |error| (*error).into())
    };
    if let Some(path) = &view.file {
        let source = if path.as_os_str() == "-" {
            Source::copy("-", &mut std::io::stdin(), &viewer.profile)
        } else {
            Source::open(path, &viewer.profile)
        };
        source.and_then(|source| viewer.open(source)).map_err(failed)?;
    }
    let port = view.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
        Failure::Run(format!("cannot listen on port {port}: {cause}; choose another with --port"))
    })?;
    // Other users of the machine can reach the port too, but do not know the path.
    let secret = || Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?));
    let secret = secret().map_err(|cause: getrandom::Error| Failure::Run(cause.to_string()))?;
    let port = listener.local_addr().map_err(|cause| failed(cause.into()))?.port();
    let address = format!("http://127.0.0.1:{port}/{secret}/");
    Destination::stdout().write_with(|out| writeln!(out, "{address}"))?;
    if view.no_open || open::that_detached(&address).is_err() {
        super::terminal::say("Open this address in a browser.");
    }
    super::terminal::say("Ctrl-C ends the viewer.");
    routes::serve(listener, &secret, viewer).map_err(failed).map(|()| true)
}
