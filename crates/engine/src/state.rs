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

/// The folder that the settings name, or else `recordmill` in the user's data folder.
pub fn folder(settings: &Settings) -> PathBuf {
    if let Some(folder) = &settings.state {
        return folder.text.clone().into();
    }
    match choose_native_strategy() {
        Ok(user_folders) => user_folders.data_dir().join("recordmill"),
        Err(_) => ".recordmill".into(),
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
pub(crate) struct StoredCounters {
    #[cfg_attr(not(feature = "database"), expect(dead_code, reason = "nothing is stored"))]
    folder: PathBuf,
    /// Opened for the first number, so that a run which needs none makes no folder.
    #[cfg(feature = "database")]
    connection: Mutex<Option<Connection>>,
}

impl StoredCounters {
    pub fn new(settings: &Settings) -> Self {
        Self {
            folder: folder(settings),
            #[cfg(feature = "database")]
            connection: Mutex::default(),
        }
    }
}

impl ControlNumberSource for StoredCounters {
    #[cfg(feature = "database")]
    fn next(&self, name: &str) -> io::Result<u64> {
        const MIGRATIONS: [&str; 1] =
            ["CREATE TABLE counters (name TEXT PRIMARY KEY, latest INTEGER NOT NULL)"];
        let mut cached = self.connection.lock().map_err(|_| io::ErrorKind::Other)?;
        let connection = match &mut *cached {
            Some(connection) => connection,
            empty => empty.insert(open(&self.folder, "counters.db", &MIGRATIONS)?),
        };
        increment(connection, name)
            .map_err(|source| StateError::Count { folder: self.folder.clone(), source }.into())
    }

    #[cfg(not(feature = "database"))]
    fn next(&self, _: &str) -> io::Result<u64> {
        Err(StateError::FeatureOff.into())
    }
}

#[cfg(feature = "database")]
fn increment(connection: &mut Connection, name: &str) -> rusqlite::Result<u64> {
    const INCREMENT: &str = "INSERT INTO counters VALUES (?1, 1) \
        ON CONFLICT (name) DO UPDATE SET latest = latest + 1 RETURNING latest";
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let number = transaction.query_row(INCREMENT, [name], |row| row.get(0))?;
    transaction.commit()?;
    Ok(number)
}
