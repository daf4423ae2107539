//! The database connections of a job's tables.
//!
//! Outputs to one database share a connection if they commit alike, and so share its transaction.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::{self as settings, Commit, OnFailure};
use recordmill_transports::sql::{Address, Connection};

use super::plan::OutputPlan;
use crate::disk::without_parent_steps;
use crate::error::{JobError, JobProfileError, JobResult};

pub type SharedDatabase = Rc<RefCell<Database>>;

pub struct Database {
    address: Address,
    commit: Commit,
    on_failure: OnFailure,
    /// It is opened by the first run that needs it.
    connection: Option<Connection>,
    /// Whether the open transaction has lost work, and so must not be committed.
    is_lost: bool,
    /// The progress of runs that are done. It is removed with the next commit, which spares one.
    obsolete_progress: Vec<String>,
    /// How many records each table has got from the job, with those that are not committed yet.
    pub record_counts: HashMap<String, u64>,
}

impl Database {
    pub fn is_in_transaction(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::is_in_transaction)
    }

    /// Makes sure that the database answers, and has the table of progress.
    pub fn connect(&mut self, max_wait: Option<Duration>) -> io::Result<()> {
        self.is_lost = true;
        self.connection.take_if(|connection| {
            connection.set_max_wait(max_wait).is_err() || !connection.is_sound()
        });
        let connection = match &mut self.connection {
            Some(connection) => connection,
            empty => empty.insert(Connection::open(&self.address, max_wait)?),
        };
        connection.prepare_progress()?;
        self.is_lost = false;
        Ok(())
    }

    pub fn connection(&mut self) -> JobResult<&mut Connection> {
        self.connection.as_mut().filter(|_| !self.is_lost).ok_or(JobError::TransactionLost)
    }

    /// Does work whose failure means that the transaction is lost.
    pub fn control(
        &mut self,
        work: impl FnOnce(&mut Connection) -> io::Result<()>,
    ) -> JobResult<()> {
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

    pub fn forget_progress(&mut self, keys: impl Iterator<Item = String>) {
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

#[derive(Default)]
pub struct Databases {
    /// Each with the route of an output that uses it.
    all: Vec<(String, SharedDatabase)>,
    /// Whether two routes have their own connections to one database, and so may wait for each other.
    pub has_rivals: bool,
}

impl Databases {
    pub fn addresses_of(&self, route: &str) -> Vec<Address> {
        let own = self.all.iter().filter(|(user, _)| user == route);
        let mut addresses: Vec<_> =
            own.map(|(_, shared)| shared.borrow().address.clone()).collect();
        addresses.dedup();
        addresses
    }

    pub fn database_for(
        &mut self,
        mut address: Address,
        plan: &OutputPlan,
    ) -> Result<SharedDatabase, JobProfileError> {
        if let Address::Sqlite(path) = &mut address
            && !plan.route.is_empty()
        {
            *path = without_parent_steps(path).map_err(JobProfileError::OutputFolder)?;
        }
        let settings::Output { commit, on_failure, .. } = plan.settings;
        let mut alike = None;
        for (route, shared) in
            self.all.iter().filter(|(_, shared)| shared.borrow().address == address)
        {
            let database = shared.borrow();
            if database.commit == commit && database.on_failure == on_failure {
                alike = Some(shared.clone());
            } else if *route != plan.route {
                self.has_rivals = true;
            } else if let Address::Sqlite(_) = address {
                // SQLite takes one writer at a time.
                return Err(JobProfileError::SqliteScopesDiffer);
            }
        }
        let database = alike.unwrap_or_else(|| {
            Rc::new(RefCell::new(Database {
                address,
                commit,
                on_failure,
                connection: None,
                is_lost: false,
                obsolete_progress: Vec::new(),
                record_counts: HashMap::new(),
            }))
        });
        self.all.push((plan.route.clone(), database.clone()));
        Ok(database)
    }
}
