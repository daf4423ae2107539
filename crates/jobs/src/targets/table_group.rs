//! Groups a job's tables by their transactions.
//!
//! Outputs to one database share a connection if they commit alike. While that database is away, and
//! until the outbox has caught up, the group puts its rows into the outbox.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::{self as settings, Commit, OnFailure};
use recordmill_store::Spool;
use recordmill_transports::sql::Address;

use super::plan::OutputPlan;
use crate::context::JobContext;
use crate::database::Database;
use crate::disk::without_parent_steps;
use crate::error::{JobError, JobProfileError, JobResult, Recovery};
use crate::event::EventName;
use crate::journal::{JournalEntry, OutboxEntry, PendingEntries, Run};

/// The job waits so long for a database, before it leaves the waiting to the outbox.
const MAX_WAIT: Duration = Duration::from_secs(2);

pub type SharedTableGroup = Rc<RefCell<TableGroup>>;

/// Where a run's rows go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowPath {
    Database,
    Outbox,
}

/// The rows of one table that the open scope has for the outbox.
pub struct QueuedTable {
    pub entry: OutboxEntry,
    pub rows: Spool,
}

pub struct TableGroup {
    /// Its place among the job's groups.
    pub index: usize,
    pub database: Database,
    commit: Commit,
    on_failure: OnFailure,
    /// The outbox's queue of each table.
    pub queues: Vec<String>,
    /// Where the rows go. The first of the runs that commit together chooses that for all.
    path: Option<RowPath>,
    /// Why the latest run could not reach the database.
    outage: Option<String>,
    /// In the order of the profile.
    pub queued: Vec<QueuedTable>,
    /// How many records each table has got from the job, with those that are not committed yet.
    pub record_counts: HashMap<String, u64>,
}

impl TableGroup {
    pub fn choose_path(&mut self, context: &JobContext, run: &Run) -> JobResult<RowPath> {
        if let Some(path) = self.path {
            return Ok(path);
        }
        if self.outage.is_none() && !context.journal.has_backlog(&self.queues)? {
            match self.database.connect().map_err(|error| self.note_outage(error.into())) {
                Ok(()) => return Ok(*self.path.insert(RowPath::Database)),
                Err(JobError::DatabaseAway(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if let Some(reason) = self.outage.take() {
            let message = format!("{}: {reason}; its rows wait in the outbox", run.input);
            context.log(EventName::Retry, Some(run.id), message);
        }
        Ok(*self.path.insert(RowPath::Outbox))
    }

    /// If the error says that the database is away, the run is tried again at once, through the outbox.
    pub fn note_outage(&mut self, error: JobError) -> JobError {
        if error.recovery() != Recovery::Later {
            return error;
        }
        self.outage = Some(error.to_string());
        JobError::DatabaseAway(error.into())
    }

    /// Adds the queued rows as deliveries that are loaded in one transaction.
    pub fn take_queued(&mut self, entries: &mut PendingEntries) -> JobResult<()> {
        self.queued.sort_by_key(|table| table.entry.position);
        for (index, QueuedTable { entry, rows }) in self.queued.drain(..).enumerate() {
            entries.add(&JournalEntry::Delivery(OutboxEntry { joins_scope: index > 0, ..entry }));
            entries.add_body(rows.pieces())?;
        }
        Ok(())
    }

    /// Undoes what has not been committed.
    pub fn end(&mut self) {
        self.database.rollback();
        self.queued.clear();
        self.record_counts.clear();
        self.path = None;
    }
}

#[derive(Default)]
pub struct TableGroups {
    /// Each with the route of an output that uses it.
    all: Vec<(String, SharedTableGroup)>,
    /// Whether two routes have their own connections to one database, and so may wait for each other.
    pub may_block_each_other: bool,
}

impl TableGroups {
    pub fn group_for(
        &mut self,
        mut address: Address,
        plan: &OutputPlan,
    ) -> Result<SharedTableGroup, JobProfileError> {
        if let Address::Sqlite(path) = &mut address
            && !plan.route.is_empty()
        {
            *path = without_parent_steps(path).map_err(JobProfileError::OutputFolder)?;
        }
        let settings::Output { commit, on_failure, .. } = plan.settings;
        let mut alike = None;
        for (route, shared) in
            self.all.iter().filter(|(_, shared)| shared.borrow().database.address == address)
        {
            let group = shared.borrow();
            if group.commit == commit && group.on_failure == on_failure {
                alike = Some(shared.clone());
            } else if *route != plan.route {
                self.may_block_each_other = true;
            } else if let Address::Sqlite(_) = address {
                // SQLite takes one writer at a time.
                return Err(JobProfileError::SqliteScopesDiffer);
            }
        }
        let group = alike.unwrap_or_else(|| {
            Rc::new(RefCell::new(TableGroup {
                index: self.all.len(),
                database: Database::new(address, MAX_WAIT),
                commit,
                on_failure,
                queues: Vec::new(),
                path: None,
                outage: None,
                queued: Vec::new(),
                record_counts: HashMap::new(),
            }))
        });
        self.all.push((plan.route.clone(), group.clone()));
        Ok(group)
    }
}
