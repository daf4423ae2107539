//! The state folder, and how its SQLite databases are opened.

use std::path::PathBuf;
#[cfg(feature = "database")]
use std::{fs::DirBuilder, io, path::Path, time::Duration};

use etcetera::BaseStrategy;
use etcetera::base_strategy::choose_native_strategy;
use recordmill_settings::Settings;
#[cfg(feature = "database")]
use rusqlite::{Connection, TransactionBehavior};

/// The state folder that a profile's file has beside it, unless it names another.
pub const LOCAL_FOLDER: &str = ".recordmill";

/// The folder that the settings name, or else the one beside their file, or else the user's.
pub fn folder(settings: &Settings) -> PathBuf {
    match (&settings.state, &settings.file) {
        (Some(folder), _) => folder.text.clone().into(),
        (None, Some(_)) => {
            settings.job_folder.as_ref().unwrap_or(&settings.folder).join(LOCAL_FOLDER)
        }
        (None, None) => user_folder(),
    }
}

/// `recordmill` in the user's data folder.
pub(crate) fn user_folder() -> PathBuf {
    match choose_native_strategy() {
        Ok(user_folders) => user_folders.data_dir().join("recordmill"),
        Err(_) => LOCAL_FOLDER.into(),
    }
}

#[cfg(feature = "database")]
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {source}", path.display())]
struct StateError {
    path: PathBuf,
    source: OpenError,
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
    connect(folder, &path, migrations)
        .map_err(|source| io::Error::other(StateError { path, source }))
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
