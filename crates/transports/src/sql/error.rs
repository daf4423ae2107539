//! What can go wrong in talking to a database. Callers get it inside an [`io::Error`].

use std::error::Error as _;
use std::io;
use std::str::Utf8Error;

use postgres::error::DbError;
use thiserror::Error;

use super::url::UrlError;

#[derive(Debug, Error)]
pub(super) enum SqlError {
    #[error(transparent)]
    Url(UrlError),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error("PostgreSQL: {}", describe(.0))]
    Postgres(#[source] postgres::Error),
    /// The server has failed while it checked this column's values.
    #[error("PostgreSQL: {} (column {column})", describe(source))]
    PostgresColumn { column: String, source: postgres::Error },
    #[error("PostgreSQL: the pooled session is full of others' prepared statements")]
    PooledSessionFull,
    #[error("the query takes {wanted} parameters, and {given} are given")]
    ParameterCount { wanted: usize, given: usize },
    #[error(transparent)]
    CellEncoding(Utf8Error),
}

impl From<SqlError> for io::Error {
    fn from(error: SqlError) -> Self {
        Self::other(error)
    }
}

pub(super) fn sqlite_error(error: rusqlite::Error) -> io::Error {
    SqlError::Sqlite(error).into()
}

pub(super) fn postgres_error(error: postgres::Error) -> io::Error {
    SqlError::Postgres(error).into()
}

/// Fails unless a statement is given as many parameters as it takes.
pub(super) fn check_parameter_count(wanted: usize, given: usize) -> Result<(), SqlError> {
    if wanted == given { Ok(()) } else { Err(SqlError::ParameterCount { wanted, given }) }
}

/// The driver's own text says little. The server's words, or the system's, are in its source.
fn describe(error: &postgres::Error) -> String {
    if let Some(server_error) = error.as_db_error() {
        return match copied_column(server_error) {
            Some(column) => format!("column {column}: {}", server_error.message()),
            None => server_error.message().into(),
        };
    }
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

/// The column whose value COPY could not read. The server names it only in the error's context.
fn copied_column(error: &DbError) -> Option<&str> {
    let (_, rest) = error.where_()?.strip_prefix("COPY ")?.split_once(", column ")?;
    Some(rest.split_once(": ")?.0)
}
