//! A connection that writes, and the progress that a database keeps for its loaders.

use std::io;

use postgres::Client;
use recordmill_settings::Scalar;

use crate::sql::postgres::{AsText, connect, execute, failure, untyped};
use crate::sql::{Address, sqlite};

pub(crate) enum Link {
    Sqlite(rusqlite::Connection),
    Postgres(Box<Client>),
}

pub struct Connection {
    pub(crate) link: Link,
    in_transaction: bool,
}

impl Connection {
    pub fn open(address: &Address) -> io::Result<Self> {
        let link = match address {
            Address::Postgres(url) => Link::Postgres(Box::new(connect(url)?)),
            Address::Sqlite(path) => {
                path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                let connection = rusqlite::Connection::open(path).map_err(io::Error::other)?;
                connection.busy_timeout(sqlite::LOCK_TIMEOUT).map_err(io::Error::other)?;
                Link::Sqlite(connection)
            }
        };
        Ok(Self { link, in_transaction: false })
    }

    pub fn is_sound(&mut self) -> bool {
        self.batch("SELECT 1").is_ok()
    }

    pub fn batch(&mut self, statements: &str) -> io::Result<()> {
        match &mut self.link {
            Link::Sqlite(connection) => {
                connection.execute_batch(statements).map_err(io::Error::other)
            }
            Link::Postgres(client) => client.batch_execute(statements).map_err(failure),
        }
    }

    pub fn execute(&mut self, statement: &str, parameters: &[Scalar]) -> io::Result<u64> {
        match &mut self.link {
            Link::Sqlite(connection) => {
                let mut statement =
                    connection.prepare_cached(statement).map_err(io::Error::other)?;
                sqlite::bind(&mut statement, parameters)?;
                statement.raw_execute().map(|rows| rows as u64).map_err(io::Error::other)
            }
            Link::Postgres(client) => {
                let values: Vec<_> = parameters.iter().map(|one| AsText(&one.text)).collect();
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
        match &mut self.link {
            Link::Sqlite(connection) => {
                let row = |row: &rusqlite::Row<'_>| {
                    Ok(std::array::from_fn(|index| row.get(index).unwrap_or_default()))
                };
                connection
                    .prepare_cached(query)
                    .and_then(|mut query| query.query_map([parameter], row)?.collect())
                    .map_err(io::Error::other)
            }
            Link::Postgres(client) => {
                let values = [AsText(parameter)];
                let rows = client.query_typed(query, &untyped(&values)).map_err(failure)?;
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
            self.batch(if matches!(self.link, Link::Sqlite(_)) {
                "BEGIN IMMEDIATE"
            } else {
                "BEGIN"
            })?;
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

    /// If this fails, the connection is lost, and the transaction with it.
    pub fn rollback(&mut self) {
        if std::mem::take(&mut self.in_transaction) {
            let _ = self.batch("ROLLBACK");
        }
    }

    /// Does all of `work` or none, inside the open transaction.
    pub fn atomically(
        &mut self,
        work: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<io::Result<()>> {
        self.begin()?;
        self.batch("SAVEPOINT recordmill")?;
        let done = work(self);
        match (
            self.batch(if done.is_ok() {
                "RELEASE recordmill"
            } else {
                "ROLLBACK TO recordmill; RELEASE recordmill"
            }),
            done,
        ) {
            (Err(lost), done) => done.and(Err(lost)),
            (Ok(()), done) => Ok(done),
        }
    }

    /// Makes the table of progress if it is missing. Asking first needs no right to create.
    pub fn prepare_progress(&mut self) -> io::Result<()> {
        let ask = "SELECT name FROM recordmill_progress WHERE 1 = 0";
        let make = "CREATE TABLE IF NOT EXISTS recordmill_progress (name TEXT PRIMARY KEY, reached BIGINT NOT NULL)";
        // Another job may make it at the same moment.
        self.batch(ask)
            .or_else(|_| self.batch(make))
            .or_else(|cause| self.batch(ask).or(Err(cause)))
    }

    pub fn progress(&mut self, name: &str) -> io::Result<u64> {
        let rows = self.texts::<1>(
            "SELECT CAST(reached AS TEXT) FROM recordmill_progress WHERE name = $1",
            name,
        )?;
        Ok(rows.first().and_then(|[reached]| reached.parse().ok()).unwrap_or(0))
    }

    /// 0 removes it.
    pub fn set_progress(&mut self, name: &str, reached: u64) -> io::Result<()> {
        let values = [
            Scalar { text: name.into(), is_text: true },
            Scalar { text: reached.to_string(), is_text: false },
        ];
        match reached {
            0 => self.execute("DELETE FROM recordmill_progress WHERE name = $1", &values[..1]),
            _ => self.execute("INSERT INTO recordmill_progress VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET reached = excluded.reached", &values), }.map(drop)
    }
}
