//! Loads queued rows into their tables, and finds the records that one of them refuses.
//!
//! As in a run, the tables try as many records at once as they can, and half as many after a refusal.

use std::io;

use recordmill_transports::sql::{Connection, ErrorCause, TableLoader};

use super::cursor::RowCursor;
use crate::queued_rows::QueuedRecord;

/// A refusal makes the tables load again all that was tried with it, so a trial has a limit.
const MAX_TRIAL_RECORDS: u64 = 16_384;

pub struct TableLoad<'a> {
    pub output: &'a str,
    pub loader: &'a mut TableLoader,
    pub cursor: RowCursor,
}

pub struct Refusal {
    pub record: QueuedRecord,
    pub reason: String,
}

pub struct Trials<'a> {
    /// In the order of the profile, so that lines find their headers.
    pub tables: Vec<TableLoad<'a>>,
    /// How many ordinals the next trial spans.
    len: u64,
}

impl<'a> Trials<'a> {
    pub fn new(tables: Vec<TableLoad<'a>>) -> Self {
        Self { tables, len: MAX_TRIAL_RECORDS }
    }

    /// Loads records up to the next that is refused, which no table gets, or else to the end.
    pub fn next_refusal(&mut self, connection: &mut Connection) -> io::Result<Option<Refusal>> {
        while let Some(record) = self.next_record() {
            let Some(reason) = self.try_through(record.ordinal + self.len - 1, connection)? else {
                self.len = MAX_TRIAL_RECORDS.min(2 * self.len);
                continue;
            };
            if self.len > 1 {
                self.len /= 2;
                continue;
            }
            for table in &mut self.tables {
                table.cursor.skip_through(record.ordinal)?;
            }
            return Ok(Some(Refusal { record, reason }));
        }
        Ok(None)
    }

    fn next_record(&self) -> Option<QueuedRecord> {
        let records = self.tables.iter().filter_map(|table| table.cursor.record.as_ref());
        records.min_by_key(|record| record.ordinal).cloned()
    }

    /// Returns the reason if a table refuses a row. The trial is then undone.
    fn try_through(
        &mut self,
        ordinal: u64,
        connection: &mut Connection,
    ) -> io::Result<Option<String>> {
        let marks: io::Result<Vec<_>> =
            self.tables.iter_mut().map(|table| table.cursor.mark()).collect();
        connection.savepoint()?;
        let mut reason = None;
        for table in &mut self.tables {
            match table.cursor.load_through(ordinal, table.loader, connection) {
                Ok(()) => {}
                Err(error) if ErrorCause::of(&error) == ErrorCause::Row => {
                    reason = Some(format!("{}: {error}", table.output));
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        if reason.is_none() {
            connection.release_savepoint()?;
            return Ok(None);
        }
        connection.undo_to_savepoint()?;
        for (table, mark) in self.tables.iter_mut().zip(marks?) {
            // The trial may have made the table, or a column.
            table.loader.forget();
            table.cursor.go_back(mark)?;
        }
        Ok(reason)
    }
}
