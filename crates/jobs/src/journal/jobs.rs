//! The table `jobs`: the name by which the journal knows a profile.
//!
//! A profile without a `name` is known by its file's name. If another file of that name shares the
//! journal, the later one is known by its whole path.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use recordmill_settings::Settings;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use crate::error::JobResult;

/// The job's name, unless the settings have neither a name nor a file.
pub(super) fn find_name(
    connection: &Connection,
    folder: &Path,
    settings: &Settings,
) -> JobResult<Option<String>> {
    let (None, Some(file)) = (&settings.name, &settings.file) else {
        return Ok(settings.name.clone());
    };
    let look_up = |query: &str, value: &str| {
        connection.query_row(query, [value], |row| row.get::<_, String>(0)).optional()
    };
    let profile = path_from(folder, file)?;
    if let Some(name) = look_up("SELECT name FROM jobs WHERE profile = ?", &profile)? {
        return Ok(Some(name));
    }
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    match look_up("SELECT profile FROM jobs WHERE name = ?", &stem)? {
        Some(other) if folder.join(&other).exists() => Ok(Some(profile)),
        // The name is free, or its profile has moved here.
        _ => Ok(Some(stem.into())),
    }
}

/// Finds the job's name, and keeps it for this profile.
pub(super) fn take_name(
    connection: &Connection,
    folder: &Path,
    settings: &Settings,
) -> JobResult<Option<String>> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let name = find_name(connection, folder, settings)?;
    if let (None, Some(file)) = (&settings.name, &settings.file) {
        let statement = "INSERT INTO jobs VALUES (?1, ?2)
            ON CONFLICT DO UPDATE SET profile = ?2 WHERE profile <> ?2";
        connection.execute(statement, (&name, path_from(folder, file)?))?;
    }
    transaction.commit()?;
    Ok(name)
}

/// A relative path, which stays the same when the folder and the file move together.
fn path_from(folder: &Path, file: &Path) -> io::Result<String> {
    let folder = fs::canonicalize(folder)?;
    let file_folder = fs::canonicalize(file.with_file_name("."))?;
    let pairs = folder.components().zip(file_folder.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let mut path: PathBuf = folder.components().skip(shared).map(|_| "..").collect();
    path.extend(file_folder.components().skip(shared));
    path.extend(file.file_name());
    Ok(path.to_string_lossy().into())
}
