//! The viewer: a page that shows a file's records beside its raw text, and the server behind it.
//!
//! Internal to `recordmill`, with no stable API.

mod choices;
mod detail;
mod links;
mod preview;
mod record_cache;
mod routes;
mod search;
mod source;
mod tree;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use choices::Choices;
use record_cache::Viewing;
use recordmill_engine::Profile;
use source::Source;

pub type Attempt<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub struct Viewer {
    profile: Profile,
    viewing: Mutex<Option<Arc<Viewing>>>,
}

impl Viewer {
    /// Begins to read `file`, if one is named. `-` is the standard input.
    pub fn new(profile: Profile, file: Option<&Path>) -> Attempt<Self> {
        profile.rules()?;
        let viewer = Self { profile, viewing: Mutex::default() };
        match file {
            Some(path) if path.as_os_str() == "-" => {
                viewer.open(Source::copy("-", &mut std::io::stdin(), &viewer.profile)?)?
            }
            Some(path) => viewer.open(Source::open(path, &viewer.profile)?)?,
            None => {}
        }
        Ok(viewer)
    }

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
            .filter(|folder| recordmill_jobs::history::JobHistory::exists_in(folder))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The viewer's port on 127.0.0.1.
pub struct Server {
    listener: TcpListener,
    /// Other users of the machine can reach the port too, but do not know this path.
    secret: String,
    pub address: String,
}

impl Server {
    /// The port 0 stands for any that is free.
    pub fn bind(port: u16) -> Attempt<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            format!("cannot listen on port {port}: {cause}; choose another with --port")
        })?;
        let random = || getrandom::u64().map_err(|cause| cause.to_string());
        let secret = format!("{:016x}{:016x}", random()?, random()?);
        let address = format!("http://127.0.0.1:{}/{secret}/", listener.local_addr()?.port());
        Ok(Self { listener, secret, address })
    }

    /// Serves until the process is ended.
    pub fn serve(self, viewer: Viewer) -> Attempt<()> {
        routes::serve(self.listener, &self.secret, viewer)
    }
}
