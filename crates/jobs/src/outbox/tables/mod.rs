//! Loads the rows that have waited for their database, each exactly once.
//!
//! The deliveries of one scope, one for each table, are loaded in one transaction, which also marks
//! them in the database's table of progress. A record that is refused now has reached its other
//! outputs already. So it is rejected in a run of its own, whose replay leaves those out.

mod cursor;
mod trials;

use std::time::Duration;

use recordmill_core::Code;
use recordmill_transports::sql::{Address, TableLoader};
use recordmill_transports::transport::{RetryAdvice, SendError};

use super::QueueSettings;
use super::sender::Sender;
use crate::database::Database;
use crate::error::{JobError, JobResult, Recovery};
use crate::event::{EventName, MAX_LOGGED_REFUSALS};
use crate::journal::{Journal, JournalEntry, PendingEntries, QueuedDelivery, RejectEntry, Run};
use crate::queued_rows::progress_key;
use cursor::RowCursor;
use trials::{Refusal, TableLoad, Trials};

/// How long one attempt waits for the server, or for a lock.
const MAX_WAIT: Duration = Duration::from_secs(5);
const AWAY: RetryAdvice = RetryAdvice::Unavailable { min_delay: Duration::ZERO };
const RECEIPT: &str = "loaded";

pub struct OutboxTable {
    /// The tables of one group share a transaction.
    pub group: usize,
    pub address: Address,
    pub loader: TableLoader,
    pub max_rejects: Option<u64>,
}

/// Sends for one group of tables.
pub struct TableSender {
    database: Database,
    /// Each with its output's name.
    tables: Vec<(String, OutboxTable)>,
}

/// A table's part of a scope.
struct TableDelivery {
    queued: QueuedDelivery,
    /// The index of its table.
    table: usize,
    /// Its own name in the table of progress, and that of its run.
    own_key: String,
    run_key: String,
}

impl TableSender {
    pub fn new(address: Address) -> Self {
        Self { database: Database::new(address, MAX_WAIT), tables: Vec::new() }
    }

    pub fn add(&mut self, output: String, table: OutboxTable) {
        self.tables.push((output, table));
    }

    pub fn outputs(&self) -> Vec<String> {
        self.tables.iter().map(|(output, _)| output.clone()).collect()
    }

    /// Leaves out the deliveries for tables that a changed profile has moved elsewhere.
    fn deliveries_of(&self, scope: u64, journal: &Journal) -> JobResult<Vec<TableDelivery>> {
        let mut deliveries = Vec::new();
        for (table, (output, _)) in self.tables.iter().enumerate() {
            if let Some(queued) = journal.delivery_in_scope(scope, &journal.queue_of(output))? {
                let own_key = format!("delivery {} {}", journal.identity, queued.id);
                let position = queued.delivery.index as usize;
                let run_key = progress_key(&journal.identity, queued.run, position);
                deliveries.push(TableDelivery { queued, table, own_key, run_key });
            }
        }
        Ok(deliveries)
    }

    /// Commits what the database lacks. The refused records are in the journal before that commit.
    fn load(
        &mut self,
        run: &Run,
        deliveries: &[TableDelivery],
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<()> {
        let connection = self.database.connection()?;
        let mut loads = Vec::new();
        let mut missing = Vec::new();
        let mut max_rejects = None;
        for (index, (output, table)) in self.tables.iter_mut().enumerate() {
            let Some(delivery) = deliveries.iter().find(|delivery| delivery.table == index) else {
                continue;
            };
            if connection.progress(&delivery.own_key)? > 0 {
                continue;
            }
            // The run may have died just after it had committed these rows by itself.
            let run_progress = connection.progress(&delivery.run_key)?;
            let loaded = journal.first_seen_progress(delivery.queued.id, run_progress)?;
            let mut cursor =
                RowCursor::new(journal.open_body(delivery.queued.id, &settings.space)?)?;
            cursor.skip_through(loaded)?;
            table.loader.forget();
            max_rejects = table.max_rejects;
            loads.push(TableLoad { output, loader: &mut table.loader, cursor });
            missing.push((delivery, run_progress));
        }
        let Some(scope) = missing.first().map(|(delivery, _)| delivery.queued.scope) else {
            return Ok(());
        };
        journal.forget_late_rejects(run.id, scope)?;

        let mut trials = Trials::new(loads);
        let mut rejects = PendingEntries::new(&settings.space);
        let mut count = 0;
        let earlier_rejects = journal.count_rejects(run.id)?;
        while let Some(refusal) = trials.next_refusal(connection)? {
            count += 1;
            // A bucket's batch has no input from which it could be replayed.
            let may_reject = run.kind.has_own_records()
                && max_rejects.is_none_or(|max| earlier_rejects + count <= max);
            let reject = reject_entry(refusal);
            if !may_reject {
                let RejectEntry { message, file, place, .. } = reject;
                let source = std::io::Error::other(message.to_string());
                return Err(JobError::RowRefused {
                    source,
                    file,
                    line: place.line,
                    byte: place.start,
                });
            }
            rejects.add(&JournalEntry::Reject(reject));
        }
        for ((delivery, run_progress), table) in missing.iter().zip(&trials.tables) {
            connection.begin()?;
            connection.set_progress(&delivery.own_key, 1)?;
            connection
                .set_progress(&delivery.run_key, table.cursor.last_ordinal.max(*run_progress))?;
        }
        if count > 0 {
            let now = settings.timer.now();
            journal.save_late_rejects(run, scope, &self.outputs(), &rejects, now)?;
        }
        self.database.commit()
    }

    /// Takes a scope that the database has out of the outbox.
    fn finish(
        &mut self,
        run: &Run,
        deliveries: Vec<TableDelivery>,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<()> {
        let now = settings.timer.now();
        let Some(scope) = deliveries.first().map(|delivery| delivery.queued.scope) else {
            return Ok(());
        };
        // This must be on the disk before the marks leave the database.
        let late_run = journal.transaction(|| {
            for delivery in &deliveries {
                journal.note_loaded(&delivery.queued, RECEIPT, now)?;
            }
            journal.confirm_late_rejects(run.id, scope, now)
        })?;
        let is_run_over = journal.has_loaded_all(run.id)?;
        for TableDelivery { own_key, run_key, .. } in deliveries {
            self.database.forget_progress([own_key]);
            if is_run_over {
                self.database.forget_progress([run_key]);
            }
        }
        if let Some((late_run, count)) = late_run {
            settings.events.metrics.count_late_rejects(count);
            for reject in journal.describe_rejects(late_run, MAX_LOGGED_REFUSALS)? {
                settings.events.log(now, EventName::RowRefused, Some(late_run), reject);
            }
        }
        journal.release_kept_input(&run.content_hash)
    }
}

impl Sender for TableSender {
    const IS_PROBED_WITHOUT_END: bool = true;

    fn send(
        &mut self,
        first: &QueuedDelivery,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<Result<(), SendError>> {
        let run = journal.run_by_id(first.run)?.ok_or(JobError::DamagedJournal)?;
        let deliveries = self.deliveries_of(first.scope, journal)?;
        if let Err(error) = self.database.connect() {
            return Ok(Err(SendError::new(error, AWAY)));
        }
        let result = self.load(&run, &deliveries, journal, settings);
        self.database.rollback();
        match result {
            Ok(()) => self.finish(&run, deliveries, journal, settings).map(Ok),
            Err(error @ JobError::Sqlite(_)) => Err(error),
            // The commit may have been made all the same, which the next attempt finds out.
            Err(error) if error.recovery() == Recovery::Later => {
                Ok(Err(SendError::new(error, AWAY)))
            }
            Err(error) => {
                journal.forget_late_rejects(run.id, first.scope)?;
                Ok(Err(SendError::new(error, RetryAdvice::Never)))
            }
        }
    }
}

fn reject_entry(Refusal { record, reason }: Refusal) -> RejectEntry {
    RejectEntry {
        ordinal: record.ordinal,
        document: record.document,
        file: record.file.into(),
        sheet: record.sheet,
        place: record.place,
        code: Code::WriteRefused.name().into(),
        message: reason.into(),
    }
}
