//! The database connections of a job's tables.

use std::cell::RefCell;
use std::rc::Rc;

use recordmill_settings::{self as settings, Commit, OnFailure};
use recordmill_transports::sql::{Address, Connection};

use crate::error::JobProfileError;

/// A connection that is opened by the first run that needs it.
pub type LazyConnection = Rc<RefCell<Option<Connection>>>;

/// SQLite takes one writer at a time, so the outputs to one file share a connection.
#[derive(Default)]
pub struct SharedConnections(Vec<SharedConnection>);

struct SharedConnection {
    address: Address,
    commit: Commit,
    on_failure: OnFailure,
    connection: LazyConnection,
}

impl SharedConnections {
    pub fn connection_for(
        &mut self,
        address: &Address,
        output: &settings::Output,
    ) -> Result<LazyConnection, JobProfileError> {
        match address {
            Address::Postgres(_) => return Ok(LazyConnection::default()),
            Address::Sqlite(_) => {}
        }
        let settings::Output { commit, on_failure, .. } = *output;
        if let Some(shared) = self.0.iter().find(|shared| shared.address == *address) {
            if shared.commit != commit || shared.on_failure != on_failure {
                return Err(JobProfileError::SqliteScopesDiffer);
            }
            return Ok(shared.connection.clone());
        }
        let connection = LazyConnection::default();
        self.0.push(SharedConnection {
            address: address.clone(),
            commit,
            on_failure,
            connection: connection.clone(),
        });
        Ok(connection)
    }
}
