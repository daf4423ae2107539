//! Tells from a database's error whether a row, a passing state or something else has caused it.

use std::error::Error;
use std::io::{self, ErrorKind};

use rusqlite::ErrorCode;

use super::error::SqlError;
use super::table::LoadError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorCause {
    /// The values of a row. Other rows may be taken.
    Row,
    /// The database is locked, restarting or out of reach. The same work may succeed later.
    Unavailable,
    /// Such as a missing column or right.
    Other,
}

impl ErrorCause {
    pub fn of(error: &io::Error) -> Self {
        let Some(inner) = error.get_ref() else { return Self::Other };
        if let Some(error) = inner.downcast_ref::<LoadError>() {
            return if error.is_of_row() { Self::Row } else { Self::Other };
        }
        // COPY passes the driver's error on in this way.
        if let Some(error) = inner.downcast_ref::<postgres::Error>() {
            return Self::of_postgres(error);
        }
        match inner.downcast_ref::<SqlError>() {
            Some(SqlError::Sqlite(error)) => Self::of_sqlite(error),
            Some(SqlError::Postgres(source) | SqlError::PostgresColumn { source, .. }) => {
                Self::of_postgres(source)
            }
            _ => Self::Other,
        }
    }

    fn of_sqlite(error: &rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
                Self::Row
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Unavailable,
            _ => Self::Other,
        }
    }

    fn of_postgres(error: &postgres::Error) -> Self {
        let Some(state) = error.code().map(|state| state.code()) else {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            // A failed check of a certificate is invalid data, and does not pass.
            let is_broken = cause.is_some_and(|cause| cause.kind() != ErrorKind::InvalidData);
            return if is_broken || error.is_closed() { Self::Unavailable } else { Self::Other };
        };
        match (state.get(..2).unwrap_or_default(), state) {
            // Data, constraints, a view's check, a trigger's RAISE, a value too large for an index.
            ("22" | "23" | "44" | "P0", _) | (_, "54000") => Self::Row,
            // Connections, deadlocks, resources, shutdowns, a lock's time-out, a standby.
            ("08" | "40" | "53" | "57", _) | (_, "55P03" | "25006") => Self::Unavailable,
            _ => Self::Other,
        }
    }
}
