//! A connection to the database of some tables, which is opened again when it is lost.

use std::io;
use std::time::Duration;

use recordmill_transports::sql::{Address, Connection};

use crate::error::{JobError, JobResult};

pub struct Database {
    pub address: Address,
    /// How long the server, or a lock, is waited for.
    max_wait: Duration,
    /// `None` until `connect` opens it.
    connection: Option<Connection>,
    /// Whether the open transaction has lost work, and so must not be committed.
    is_lost: bool,
    /// Keys in the table of progress whose work is done. The next commit deletes their rows, so
    /// that they need no transaction of their own.
    obsolete_progress: Vec<String>,
}

impl Database {
    pub fn new(address: Address, max_wait: Duration) -> Self {
        Self { address, max_wait, connection: None, is_lost: false, obsolete_progress: Vec::new() }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::is_in_transaction)
    }

    /// Makes sure that the database answers, and has the table of progress.
    pub fn connect(&mut self) -> io::Result<()> {
        self.is_lost = true;
        self.connection.take_if(|connection| !connection.is_sound());
        let connection = match &mut self.connection {
            Some(connection) => connection,
            empty => empty.insert(Connection::open(&self.address, Some(self.max_wait))?),
        };
        connection.prepare_progress()?;
        self.is_lost = false;
        Ok(())
    }

    pub fn connection(&mut self) -> JobResult<&mut Connection> {
        self.connection.as_mut().filter(|_| !self.is_lost).ok_or(JobError::TransactionLost)
    }

    /// Does work whose failure means that the transaction is lost.
    pub fn control<T>(
        &mut self,
        work: impl FnOnce(&mut Connection) -> io::Result<T>,
    ) -> JobResult<T> {
        let result = work(self.connection()?);
        self.is_lost = result.is_err();
        Ok(result?)
    }

    pub fn commit(&mut self) -> JobResult<()> {
        let mut obsolete = Vec::new();
        if self.is_in_transaction() {
            obsolete.append(&mut self.obsolete_progress);
        }
        self.control(|connection| {
            obsolete.iter().try_for_each(|key| connection.set_progress(key, 0))?;
            connection.commit()
        })
    }

    pub fn rollback(&mut self) {
        if let Some(connection) = &mut self.connection {
            connection.rollback();
        }
    }

    pub fn forget_progress(&mut self, keys: impl IntoIterator<Item = String>) {
        self.obsolete_progress.extend(keys);
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.rollback();
        // A row of progress that stays in the database does no harm.
        if !self.obsolete_progress.is_empty() && self.control(Connection::begin).is_ok() {
            let _ = self.commit();
        }
    }
}
