//! SQLite and PostgreSQL, as sources of rows and as tables to load.

mod cause;
mod column_types;
mod connection;
mod error;
mod header;
mod new_tables;
mod postgres;
mod sqlite;
mod table;
mod tls;
mod url;
mod values;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use recordmill_core::column::TypeHint;
use recordmill_settings::Scalar;

pub use cause::ErrorCause;
pub use connection::Connection;
pub use header::HeaderRow;
pub use new_tables::{NewTables, RefusedRow};
pub use table::{RowKey, SqlRow, TableLoader};
pub use url::{Url, UrlError};

/// Where a database is.
#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    Sqlite(PathBuf),
    Postgres(Url),
}

impl Address {
    /// Parses a URL or the path of an SQLite file. A relative path counts from `folder`.
    pub fn parse(url: &str, folder: &Path) -> Result<Self, UrlError> {
        match url.split_once("://") {
            Some(("postgres" | "postgresql", rest)) => Url::parse(rest).map(Self::Postgres),
            Some(("sqlite", path)) => Ok(Self::Sqlite(folder.join(path))),
            Some(_) => Err(UrlError::Scheme),
            None if is_meant_for_postgres(url) => Err(UrlError::Scheme),
            None => Ok(Self::Sqlite(folder.join(url.strip_prefix("sqlite:").unwrap_or(url)))),
        }
    }

    /// The address for messages, without the user and the password.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres(url) => format!("postgres://{}", url.place()),
        }
    }

    /// The name and the declared type of each of the query's columns. The query is not run.
    pub fn column_types(&self, query: &str) -> io::Result<Vec<(String, TypeHint)>> {
        let query = query.trim_end().trim_end_matches(';');
        match self {
            Self::Sqlite(path) => column_types::of_sqlite(path, query),
            Self::Postgres(url) => column_types::of_postgres(url, query),
        }
    }

    /// Writes the query's rows as typed rows.
    pub fn query(
        &self,
        query: &str,
        parameters: &[Scalar],
        header: HeaderRow,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let query = query.trim_end().trim_end_matches(';');
        match self {
            Self::Sqlite(path) => sqlite::query(path, query, parameters, header, out),
            Self::Postgres(url) => postgres::query(url, query, parameters, header, out),
        }
    }
}

/// Taken for the path of an SQLite file, such an address would show its password in messages.
fn is_meant_for_postgres(address: &str) -> bool {
    let starts = ["postgres:", "postgresql:", "host=", "dbname=", "user="];
    let has_user_part = address.split_once(':').is_some_and(|(user, rest)| {
        let is_windows_drive = user.len() == 1 && rest.starts_with(['/', '\\']);
        let is_folder = user.trim_start_matches("//").contains(['/', '\\']);
        rest.contains('@') && !is_windows_drive && !is_folder
    });
    !address.starts_with("sqlite:")
        && (starts.iter().any(|start| address.starts_with(start))
            || has_user_part
            || url::mentions_password(address))
}
