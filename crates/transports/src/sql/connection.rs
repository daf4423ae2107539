//! A connection that writes, and the progress that a database keeps for its loaders.

use std::io;
use std::path::Path;
use std::time::Duration;

use postgres::Client;
use recordmill_settings::Scalar;

use crate::sql::error::{postgres_error, sqlite_error};
use crate::sql::postgres::{AsText, connect, execute, untyped};
use crate::sql::{Address, ErrorCause, sqlite};

pub(crate) enum Driver {
    Sqlite(rusqlite::Connection),
    Postgres(Box<Client>),
}

pub struct Connection {
    pub(crate) driver: Driver,
    in_transaction: bool,
    max_wait: Option<Duration>,
}

impl Connection {
    /// With `max_wait`, it waits no longer than that for the server, or for a lock.
    pub fn open(address: &Address, max_wait: Option<Duration>) -> io::Result<Self> {
        let driver = match address {
            Address::Postgres(url) => Driver::Postgres(Box::new(connect(url, max_wait)?)),
            Address::Sqlite(path) => {
                if let Some(folder) = path.parent() {
                    std::fs::create_dir_all(folder)?;
                }
                let connection = rusqlite::Connection::open(path).map_err(sqlite_error)?;
                connection
                    .busy_timeout(max_wait.unwrap_or(sqlite::LOCK_TIMEOUT))
                    .map_err(sqlite_error)?;
                Driver::Sqlite(connection)
            }
        };
        Ok(Self { driver, in_transaction: false, max_wait })
    }

    /// Whether the database still answers. A file that has been moved away does not.
    pub fn is_sound(&mut self) -> bool {
        let is_moved = match &self.driver {
            Driver::Sqlite(connection) => {
                connection.path().is_some_and(|path| !Path::new(path).exists())
            }
            Driver::Postgres(_) => false,
        };
        !is_moved && self.batch("SELECT 1").is_ok()
    }

    /// Runs statements that take no parameters.
    pub fn batch(&mut self, statements: &str) -> io::Result<()> {
        match &mut self.driver {
            Driver::Sqlite(connection) => {
                connection.execute_batch(statements).map_err(sqlite_error)
            }
            Driver::Postgres(client) => client.batch_execute(statements).map_err(postgres_error),
        }
    }

    /// Runs one statement, and returns how many rows it has changed.
    pub fn execute(&mut self, statement: &str, parameters: &[Scalar]) -> io::Result<u64> {
        match &mut self.driver {
            Driver::Sqlite(connection) => {
                let mut statement = connection.prepare_cached(statement).map_err(sqlite_error)?;
                sqlite::bind(&mut statement, parameters)?;
                statement.raw_execute().map(|rows| rows as u64).map_err(sqlite_error)
            }
            Driver::Postgres(client) => {
                let values: Vec<_> =
                    parameters.iter().map(|parameter| AsText(&parameter.text)).collect();
                execute(client, statement, &values)
            }
        }
    }

    /// Runs a query of one parameter, whose columns are all text.
    pub(crate) fn texts<const N: usize>(
        &mut self,
        query: &str,
        parameter: &str,
    ) -> io::Result<Vec<[String; N]>> {
        match &mut self.driver {
            Driver::Sqlite(connection) => {
                let row = |row: &rusqlite::Row<'_>| {
                    Ok(std::array::from_fn(|index| row.get(index).unwrap_or_default()))
                };
                connection
                    .prepare_cached(query)
                    .and_then(|mut query| query.query_map([parameter], row)?.collect())
                    .map_err(sqlite_error)
            }
            Driver::Postgres(client) => {
                let values = [AsText(parameter)];
                let rows = client.query_typed(query, &untyped(&values)).map_err(postgres_error)?;
                Ok(rows
                    .iter()
                    .map(|row| std::array::from_fn(|index| row.try_get(index).unwrap_or_default()))
                    .collect())
            }
        }
    }

    /// Begins a transaction, unless one is open.
    pub fn begin(&mut self) -> io::Result<()> {
        if !self.in_transaction {
            let statement = match (&self.driver, self.max_wait) {
                (Driver::Sqlite(_), _) => "BEGIN IMMEDIATE".into(),
                (Driver::Postgres(_), None) => "BEGIN".into(),
                (Driver::Postgres(_), Some(wait)) => {
                    format!("BEGIN; SET LOCAL lock_timeout = {}", wait.as_millis())
                }
            };
            self.batch(&statement)?;
        }
        self.in_transaction = true;
        Ok(())
    }

    pub fn commit(&mut self) -> io::Result<()> {
        // PostgreSQL answers the COMMIT of a transaction that has failed with a silent rollback.
        if self.in_transaction {
            self.batch("SELECT 1; COMMIT")?;
        }
        self.in_transaction = false;
        Ok(())
    }

    /// Undoes the open transaction. An error is ignored: the connection is then lost, and the
    /// transaction too.
    pub fn rollback(&mut self) {
        if std::mem::take(&mut self.in_transaction) {
            let _ = self.batch("ROLLBACK");
        }
    }

    /// Marks the place to which [`Self::undo_to_savepoint`] goes back. It begins a transaction if need be.
    pub fn savepoint(&mut self) -> io::Result<()> {
        self.begin()?;
        self.batch("SAVEPOINT recordmill")
    }

    pub fn release_savepoint(&mut self) -> io::Result<()> {
        self.batch("RELEASE recordmill")
    }

    /// An error means that the whole transaction is lost.
    pub fn undo_to_savepoint(&mut self) -> io::Result<()> {
        self.batch("ROLLBACK TO recordmill; RELEASE recordmill")
    }

    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Makes the table of progress if it is missing. Asking first needs no right to create.
    pub fn prepare_progress(&mut self) -> io::Result<()> {
        let ask = "SELECT name FROM recordmill_progress WHERE 1 = 0";
        let make = "CREATE TABLE IF NOT EXISTS recordmill_progress (name TEXT PRIMARY KEY, reached BIGINT NOT NULL)";
        match self.batch(ask) {
            Err(error) if ErrorCause::of(&error) != ErrorCause::Unavailable => {}
            result => return result,
        }
        let Err(cause) = self.batch(make) else { return Ok(()) };
        // Another job may have made it at the same moment.
        self.batch(ask).map_err(|_| cause)
    }

    /// How far the loader `name` has come. It is 0 if nothing is stored.
    pub fn progress(&mut self, name: &str) -> io::Result<u64> {
        let rows = self.texts::<1>(
            "SELECT CAST(reached AS TEXT) FROM recordmill_progress WHERE name = $1",
            name,
        )?;
        Ok(rows.first().and_then(|[reached]| reached.parse().ok()).unwrap_or(0))
    }

    /// Stores how far the loader `name` has come. 0 removes its row.
    pub fn set_progress(&mut self, name: &str, reached: u64) -> io::Result<()> {
        let values = [
            Scalar { text: name.into(), is_text: true },
            Scalar { text: reached.to_string(), is_text: false },
        ];
        if reached == 0 {
            self.execute("DELETE FROM recordmill_progress WHERE name = $1", &values[..1])?;
        } else {
            let upsert = "INSERT INTO recordmill_progress VALUES ($1, $2) \
                          ON CONFLICT (name) DO UPDATE SET reached = excluded.reached";
            self.execute(upsert, &values)?;
        }
        Ok(())
    }
}
