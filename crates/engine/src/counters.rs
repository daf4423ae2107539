//! The control numbers in `counters.db`.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use recordmill_settings::Settings;
use recordmill_writers::ControlNumberSource;
use rusqlite::{Connection, TransactionBehavior};
use serde::Serialize;

use crate::state;

const FILE_NAME: &str = "counters.db";
const MIGRATIONS: [&str; 1] =
    ["CREATE TABLE counters (name TEXT PRIMARY KEY, latest INTEGER NOT NULL)"];

/// Takes the counter's next number that is at least `?2`.
const INCREMENT: &str = "INSERT INTO counters VALUES (?1, ?2) \
    ON CONFLICT (name) DO UPDATE SET latest = max(latest + 1, ?2) RETURNING latest";
/// Brings the counter up to at least `?2`.
const RAISE: &str = "INSERT INTO counters VALUES (?1, ?2) \
    ON CONFLICT (name) DO UPDATE SET latest = max(latest, ?2) RETURNING latest";
const REPLACE: &str = "REPLACE INTO counters VALUES (?1, ?2) RETURNING latest";

#[derive(Debug, thiserror::Error)]
enum CounterError {
    #[error("cannot get a control number from {}: {source}", folder.display())]
    Count { folder: PathBuf, source: rusqlite::Error },
    #[error(
        "{0}; your profiles share their control numbers there, unless one names its own `state`"
    )]
    Shared(#[source] io::Error),
    #[error(
        "the counter stands at {0}, and a partner may refuse numbers that come again; to go back all the same, add --force"
    )]
    WouldRepeat(u64),
}

impl From<CounterError> for io::Error {
    fn from(error: CounterError) -> Self {
        Self::other(error)
    }
}

/// The numbering of one kind of envelope from one sender to one receiver.
#[derive(Serialize)]
pub struct Counter {
    /// ISA, GS, UNB or UNG.
    pub envelope: String,
    pub sender: String,
    pub receiver: String,
    /// The number that was given out last.
    pub latest: u64,
}

impl Counter {
    fn parse(name: &str, latest: u64) -> Self {
        let mut parts = name.splitn(3, '\t').map(String::from);
        let mut next_part = || parts.next().unwrap_or_default();
        Self { envelope: next_part(), sender: next_part(), receiver: next_part(), latest }
    }

    /// The name under which a writer asks for its numbers.
    fn name(&self) -> String {
        [&*self.envelope, &self.sender, &self.receiver].join("\t")
    }
}

/// Whether a counter may be set to a number below its present one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lowering {
    Refused,
    Allowed,
}

/// Hands out control numbers. Each is on disk before it is given out, so neither a crash nor a
/// second process repeats it.
pub struct StoredCounters {
    own: CounterFile,
    /// The counters of all the user's profiles. A profile's own still follow them, so that its
    /// folder can move to another user or machine.
    shared: Option<CounterFile>,
}

impl StoredCounters {
    pub fn new(settings: &Settings) -> Self {
        let is_shared = settings.state.is_none() && settings.file.is_some();
        let shared = if is_shared { Some(CounterFile::new(state::user_folder())) } else { None };
        Self { own: CounterFile::new(state::folder(settings)), shared }
    }

    fn files(&self) -> impl Iterator<Item = &CounterFile> {
        self.shared.iter().chain([&self.own])
    }

    fn latest_by_name(&self) -> io::Result<BTreeMap<String, u64>> {
        let mut highest = BTreeMap::new();
        for file in self.files() {
            for (name, latest) in file.rows()? {
                let known = highest.entry(name).or_default();
                *known = latest.max(*known);
            }
        }
        Ok(highest)
    }

    pub fn list(&self) -> io::Result<Vec<Counter>> {
        let counters = self.latest_by_name()?;
        Ok(counters.iter().map(|(name, &latest)| Counter::parse(name, latest)).collect())
    }

    pub fn set(&self, counter: &Counter, lowering: Lowering) -> io::Result<()> {
        let name = counter.name();
        let present = self.latest_by_name()?.remove(&name).unwrap_or_default();
        if counter.latest < present && lowering == Lowering::Refused {
            return Err(CounterError::WouldRepeat(present).into());
        }
        // A running job may have drawn a number since the check.
        let statement = if lowering == Lowering::Allowed { REPLACE } else { RAISE };
        for file in self.files() {
            file.run(statement, &name, counter.latest)?;
        }
        Ok(())
    }
}

impl ControlNumberSource for StoredCounters {
    fn next(&self, name: &str) -> io::Result<u64> {
        let Some(shared) = &self.shared else { return self.own.run(INCREMENT, name, 1) };
        let own_latest = self.own.run(RAISE, name, 0)?;
        let number = shared.run(INCREMENT, name, own_latest + 1).map_err(CounterError::Shared)?;
        self.own.run(RAISE, name, number)?;
        Ok(number)
    }
}

struct CounterFile {
    folder: PathBuf,
    /// Opened for the first number, so that a run which needs none makes no folder.
    connection: Mutex<Option<Connection>>,
}

impl CounterFile {
    fn new(folder: PathBuf) -> Self {
        Self { folder, connection: Mutex::default() }
    }

    fn rows(&self) -> io::Result<Vec<(String, u64)>> {
        if !self.folder.join(FILE_NAME).exists() {
            return Ok(Vec::new());
        }
        self.with_connection(|connection| {
            let mut query = connection.prepare("SELECT name, latest FROM counters")?;
            query.query_map([], |row| row.try_into())?.collect()
        })
    }

    /// Commits a statement on the counter `name`, and returns the counter's value.
    fn run(&self, statement: &str, name: &str, number: u64) -> io::Result<u64> {
        self.with_connection(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let latest = transaction.query_row(statement, (name, number), |row| row.get(0))?;
            transaction.commit().map(|()| latest)
        })
    }

    fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        let mut cached = self.connection.lock().map_err(|_| io::ErrorKind::Other)?;
        let connection = match &mut *cached {
            Some(connection) => connection,
            empty => empty.insert(state::open(&self.folder, FILE_NAME, &MIGRATIONS)?),
        };
        work(connection)
            .map_err(|source| CounterError::Count { folder: self.folder.clone(), source }.into())
    }
}
