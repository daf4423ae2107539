//! The state folder: its SQLite databases, and the control numbers in one of them.

use std::io;
use std::path::PathBuf;
#[cfg(feature = "database")]
use std::{fs::DirBuilder, path::Path, sync::Mutex, time::Duration};

use etcetera::BaseStrategy;
use etcetera::base_strategy::choose_native_strategy;
use recordmill_settings::Settings;
use recordmill_writers::ControlNumberSource;
#[cfg(feature = "database")]
use rusqlite::{Connection, TransactionBehavior};

/// The state folder that a profile's file has beside it, unless it names another.
pub const LOCAL_FOLDER: &str = ".recordmill";

/// The folder that the settings name, or else the one beside their file, or else the user's.
pub fn folder(settings: &Settings) -> PathBuf {
    match (&settings.state, &settings.file) {
        (Some(folder), _) => folder.text.clone().into(),
        (None, Some(_)) => settings.folder.join(LOCAL_FOLDER),
        (None, None) => user_folder(),
    }
}

/// `recordmill` in the user's data folder.
fn user_folder() -> PathBuf {
    match choose_native_strategy() {
        Ok(user_folders) => user_folders.data_dir().join("recordmill"),
        Err(_) => LOCAL_FOLDER.into(),
    }
}

#[derive(Debug, thiserror::Error)]
enum StateError {
    #[cfg(feature = "database")]
    #[error("cannot use {}: {source}", path.display())]
    Open { path: PathBuf, source: OpenError },
    #[cfg(feature = "database")]
    #[error("cannot get a control number from {}: {source}", folder.display())]
    Count { folder: PathBuf, source: rusqlite::Error },
    #[cfg(feature = "database")]
    #[error(
        "{0}; your profiles share their control numbers there, unless one names its own `state`"
    )]
    Shared(#[source] io::Error),
    #[cfg(not(feature = "database"))]
    #[error("control numbers need the feature `database`")]
    FeatureOff,
}

impl From<StateError> for io::Error {
    fn from(error: StateError) -> Self {
        Self::other(error)
    }
}

#[cfg(feature = "database")]
#[derive(Debug, thiserror::Error)]
enum OpenError {
    #[error(transparent)]
    Folder(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(
        "its format is version {found}, from a newer release than this one, which knows {known}; upgrade recordmill"
    )]
    NewerFormat { found: usize, known: usize },
}

/// Opens one of the folder's databases, and makes the folder if need be.
///
/// `migrations[n]` is the SQL that leads from version `n` of the database's format to the next.
#[cfg(feature = "database")]
pub fn open(folder: &Path, name: &str, migrations: &[&str]) -> io::Result<Connection> {
    let path = folder.join(name);
    connect(folder, &path, migrations).map_err(|source| StateError::Open { path, source }.into())
}

#[cfg(feature = "database")]
fn connect(folder: &Path, path: &Path, migrations: &[&str]) -> Result<Connection, OpenError> {
    let mut builder = DirBuilder::new();
    // Only its owner may enter the folder, since it holds partners' data.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;

    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    if format_version(&connection)? != migrations.len() {
        migrate(&mut connection, migrations)?;
    }
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    Ok(connection)
}

#[cfg(feature = "database")]
fn format_version(connection: &Connection) -> rusqlite::Result<usize> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(version as usize)
}

#[cfg(feature = "database")]
fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<(), OpenError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // The version is read again under the lock, since another process may have migrated meanwhile.
    let found = format_version(&transaction)?;
    let known = migrations.len();
    for migration in migrations.get(found..).ok_or(OpenError::NewerFormat { found, known })? {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", known as u32)?;
    Ok(transaction.commit()?)
}

/// Hands out control numbers. Each is on disk before it is given out, so neither a crash nor a
/// second process repeats it.
#[cfg_attr(not(feature = "database"), expect(dead_code, reason = "nothing is stored"))]
pub(crate) struct StoredCounters {
    own: CounterFile,
    /// The counters of all the user's profiles. A profile's own still follow them, so that its
    /// folder can move to another user or machine.
    shared: Option<CounterFile>,
}

#[cfg_attr(not(feature = "database"), expect(dead_code, reason = "nothing is stored"))]
struct CounterFile {
    folder: PathBuf,
    /// Opened for the first number, so that a run which needs none makes no folder.
    #[cfg(feature = "database")]
    connection: Mutex<Option<Connection>>,
}

impl StoredCounters {
    pub fn new(settings: &Settings) -> Self {
        let is_shared = settings.state.is_none() && settings.file.is_some();
        let shared = if is_shared { Some(CounterFile::new(user_folder())) } else { None };
        Self { own: CounterFile::new(folder(settings)), shared }
    }
}

impl ControlNumberSource for StoredCounters {
    #[cfg(feature = "database")]
    fn next(&self, name: &str) -> io::Result<u64> {
        let Some(shared) = &self.shared else { return self.own.run(INCREMENT, name, 1) };
        let own_latest = self.own.run(RAISE, name, 0)?;
        let number = shared.run(INCREMENT, name, own_latest + 1).map_err(StateError::Shared)?;
        self.own.run(RAISE, name, number)?;
        Ok(number)
    }

    #[cfg(not(feature = "database"))]
    fn next(&self, _: &str) -> io::Result<u64> {
        Err(StateError::FeatureOff.into())
    }
}

/// Takes the counter's next number that is at least `?2`.
#[cfg(feature = "database")]
const INCREMENT: &str = "INSERT INTO counters VALUES (?1, ?2) \
    ON CONFLICT (name) DO UPDATE SET latest = max(latest + 1, ?2) RETURNING latest";
/// Brings the counter up to at least `?2`.
#[cfg(feature = "database")]
const RAISE: &str = "INSERT INTO counters VALUES (?1, ?2) \
    ON CONFLICT (name) DO UPDATE SET latest = max(latest, ?2) RETURNING latest";

impl CounterFile {
    fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            #[cfg(feature = "database")]
            connection: Mutex::default(),
        }
    }

    /// Commits a statement on the counter `name`, and returns the counter's value.
    #[cfg(feature = "database")]
    fn run(&self, statement: &str, name: &str, number: u64) -> io::Result<u64> {
        const MIGRATIONS: [&str; 1] =
            ["CREATE TABLE counters (name TEXT PRIMARY KEY, latest INTEGER NOT NULL)"];
        let mut cached = self.connection.lock().map_err(|_| io::ErrorKind::Other)?;
        let connection = match &mut *cached {
            Some(connection) => connection,
            empty => empty.insert(open(&self.folder, "counters.db", &MIGRATIONS)?),
        };
        let mut commit = || {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let latest = transaction.query_row(statement, (name, number), |row| row.get(0))?;
            transaction.commit().map(|()| latest)
        };
        commit().map_err(|source| StateError::Count { folder: self.folder.clone(), source }.into())
    }
}
