//! A database table as an output.
//!
//! The database keeps the ordinal of the last loaded record in the same transaction as the rows. If
//! the process dies between that commit and the journal's, the next attempt skips those records.

use std::rc::Rc;

use recordmill_engine::Error;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_settings as settings;
use recordmill_store::Spool;
use recordmill_transports::sql::{Address, Connection, TableLoader};
use recordmill_writers::table::OutputColumns;

use super::plan::OutputPlan;
use super::table_group::{QueuedTable, RowPath, SharedTableGroup, TableGroups};
use super::table_rows::TableRows;
use super::target::{ScopeEnd, Table, Target};
use crate::adapters::{Delivery, Outcome};
use crate::context::JobContext;
use crate::database::Database;
use crate::error::{JobProfileError, JobResult};
use crate::hash::hash_parts;
use crate::journal::{OutboxEntry, PendingEntries, Provenance, Run};
use crate::outbox::OutboxTable;
use crate::queued_rows::{ROWS_MEDIA_TYPE, progress_key};

pub struct TableTarget {
    context: Rc<JobContext>,
    /// The output's position among those of its run.
    position: usize,
    sql: settings::Sql,
    destination: String,
    queue: String,
    group: SharedTableGroup,
    loader: TableLoader,
    columns: OutputColumns,
    /// Set if the run's rows go through the outbox.
    delivery: Option<Delivery>,
    /// The rows of the open trial, on their way to the outbox.
    trial: Option<QueuedTable>,
    /// The deliveries that are prepared.
    entries: PendingEntries,
    /// The name of each run since the last end, and of this output, in the table of progress.
    progress_keys: Vec<String>,
    /// The database had the records up to this ordinal when the run began.
    ordinal_at_start: u64,
    provenance: Provenance,
}

impl TableTarget {
    pub fn new(
        context: &Rc<JobContext>,
        position: usize,
        sql: &settings::Sql,
        plan: &OutputPlan,
        groups: &mut TableGroups,
    ) -> JobResult<Self> {
        if sql.table.text.split_once('{').is_some_and(|(_, rest)| rest.contains('}')) {
            let table = sql.table.written.clone();
            return Err(JobProfileError::PlaceholderInTable { table }.into());
        }
        let address = Address::parse(&sql.url.text, &context.settings().folder)
            .map_err(|error| Error::profile(error.to_string()))?;
        let group = groups.group_for(address, plan)?;
        let queue = context.journal.queue_of(&plan.identity.name);
        group.borrow_mut().queues.push(queue.clone());
        Ok(Self {
            context: context.clone(),
            position,
            sql: sql.clone(),
            destination: plan.identity.destination.clone(),
            queue,
            group,
            loader: TableLoader::new(&sql.table.text, &sql.key),
            columns: OutputColumns::default(),
            delivery: None,
            trial: None,
            entries: PendingEntries::new(context.swap_space()),
            progress_keys: Vec::new(),
            ordinal_at_start: 0,
            provenance: Provenance::new(&sql.table.written, 0, context.swap_space()),
        })
    }

    /// What the outbox needs to load this table's queued rows.
    pub fn for_outbox(&self) -> OutboxTable {
        let group = self.group.borrow();
        OutboxTable {
            group: group.index,
            address: group.database.address.clone(),
            loader: TableLoader::new(&self.sql.table.text, &self.sql.key),
            max_rejects: self.context.settings().limits.max_rejects,
        }
    }

    /// Does nothing if the rows go through the outbox.
    fn with_database(&self, work: impl FnOnce(&mut Database) -> JobResult<()>) -> JobResult<()> {
        if self.delivery.is_some() {
            return Ok(());
        }
        let mut group = self.group.borrow_mut();
        work(&mut group.database).map_err(|error| group.note_outage(error))
    }

    fn load(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        let database = &mut self.group.borrow_mut().database;
        database.control(Connection::savepoint)?;
        let connection = database.connection()?;
        let stored = records.partition_point(|meta| meta.ordinal <= self.ordinal_at_start);
        let records = &records[stored..];
        let (Some(last), Some(progress_key)) = (records.last(), self.progress_keys.last()) else {
            return Ok(());
        };
        let rows =
            TableRows { batch, records, position: self.position, columns: &mut self.columns };
        rows.load(&mut self.loader, connection)?;
        Ok(connection.set_progress(progress_key, last.ordinal)?)
    }
}

impl Table for TableTarget {
    fn try_load(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        let Some(delivery) = self.delivery.clone() else {
            let result = self.load(batch, records);
            return result.map_err(|error| self.group.borrow_mut().note_outage(error));
        };
        let mut spool = Spool::new(self.context.swap_space());
        let rows =
            TableRows { batch, records, position: self.position, columns: &mut self.columns };
        let entry = OutboxEntry {
            queue: self.queue.clone(),
            position: self.position,
            destination: self.destination.clone(),
            joins_scope: false,
            delivery,
            records: rows.queue(&mut spool)?,
            body_file: None,
        };
        self.trial = Some(QueuedTable { entry, rows: spool });
        Ok(())
    }

    fn keep(&mut self) -> JobResult<()> {
        if let Some(trial) = self.trial.take().filter(|trial| trial.entry.records > 0) {
            let queued = &mut self.group.borrow_mut().queued;
            match queued.iter_mut().find(|table| table.entry.queue == self.queue) {
                Some(table) => {
                    table.entry.records += trial.entry.records;
                    table.rows.append(trial.rows);
                }
                None => queued.push(trial),
            }
        }
        self.with_database(|database| database.control(Connection::release_savepoint))
    }

    fn undo(&mut self) -> JobResult<()> {
        self.trial = None;
        // The trial may have made the table, or a column.
        self.loader.forget();
        self.with_database(|database| database.control(Connection::undo_to_savepoint))
    }

    fn uses_outbox(&self) -> bool {
        self.delivery.is_some()
    }
}

impl Target for TableTarget {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        let journal = &self.context.journal;
        let table = &self.provenance.target;
        self.provenance.target_records = match self.group.borrow().record_counts.get(table) {
            Some(&count) => count,
            None => journal.count_records_in(table)?,
        };
        self.columns = OutputColumns::new(&[], self.context.settings().limits.columns);
        self.ordinal_at_start = 0;
        self.delivery = None;
        self.provenance.key = None;

        let key = progress_key(&journal.identity, run.id, run.outputs[self.position].position);
        if self.group.borrow_mut().choose_path(&self.context, run)? == RowPath::Outbox {
            let delivery = Delivery {
                key: hash_parts([key.as_bytes()]),
                input: run.input.clone(),
                // The outbox finds the run's progress in the database by this.
                index: run.outputs[self.position].position as u64,
                media_type: ROWS_MEDIA_TYPE.into(),
                name: String::new(),
            };
            self.provenance.key = Some(delivery.key.clone());
            self.delivery = Some(delivery);
            return Ok(());
        }

        let is_first_of_group = self.progress_keys.is_empty();
        if is_first_of_group {
            self.loader.forget();
        }
        // The journal notes that a run commits before any table does.
        if run.has_committed {
            let mut group = self.group.borrow_mut();
            let progress = group.database.control(|connection| connection.progress(&key));
            self.ordinal_at_start = progress.map_err(|error| group.note_outage(error))?;
        }
        self.progress_keys.push(key);
        Ok(())
    }

    /// The table has the records already, so only their origins are left to note.
    fn write(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        for meta in records {
            for _ in batch.values(self.position, meta) {
                self.provenance.add(&batch.origins[meta.origin].file, meta.place);
            }
        }
        Ok(())
    }

    /// As with their transaction, the first of a group's tables to commit does so for all.
    fn prepare(&mut self, _scope_end: ScopeEnd) -> JobResult<()> {
        self.group.borrow_mut().take_queued(&mut self.entries)?;
        self.with_database(|database| database.connection().map(drop))
    }

    fn take_entries(&mut self) -> PendingEntries {
        let Provenance { target, target_records, .. } = &self.provenance;
        self.group.borrow_mut().record_counts.insert(target.clone(), *target_records);
        self.entries.append(self.provenance.take_entries());
        self.entries.take()
    }

    fn commit(&mut self) -> JobResult<()> {
        self.with_database(Database::commit)
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        drop(self.take_entries());
        let mut group = self.group.borrow_mut();
        group.end();
        let keys = self.progress_keys.drain(..);
        if outcome == Outcome::Success {
            group.database.forget_progress(keys);
        }
        Ok(())
    }

    fn as_table(&mut self) -> Option<&mut dyn Table> {
        Some(self)
    }
}
