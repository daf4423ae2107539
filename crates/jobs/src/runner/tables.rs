//! Lets the tables try records before the other outputs get them.
//!
//! They load as many at once as they can, in the order of the profile, so that lines find their
//! headers. If one refuses, all undo the trial, and half as many are tried, until one record is left.

use recordmill_core::Code;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_settings::Commit;
use recordmill_transports::sql::ErrorCause;

use super::Runner;
use crate::error::{JobError, Recovery};
use crate::event::{EventName, MAX_LOGGED_REFUSALS};
use crate::targets::Table;

struct FailedTrial {
    position: usize,
    error: JobError,
    /// Whether the tables are as they were before it.
    is_undone: bool,
}

impl Runner<'_> {
    /// Loads the first of `upcoming`, and perhaps more. Returns the reason if a table refuses it.
    pub(super) fn load_tables(
        &mut self,
        batch: &RecordBatch,
        upcoming: &[RecordMeta],
    ) -> Option<String> {
        let mut len = self.trial_len(upcoming);
        loop {
            let Err(failed) = self.try_load(batch, &upcoming[..len]) else {
                self.loaded_ordinal = upcoming[len - 1].ordinal;
                if len == self.max_trial_len {
                    self.max_trial_len *= 2;
                }
                return None;
            };
            if !failed.is_undone || failed.error.recovery() != Recovery::None {
                self.fail_output(failed.position, &failed.error);
                self.is_halted = true;
                return None;
            }
            if len == 1 {
                return self.blame_record(failed, batch, &upcoming[0]);
            }
            len /= 2;
            self.max_trial_len = len;
        }
    }

    /// A trial never reaches past a table's next commit, nor past a record that may end the run.
    fn trial_len(&self, upcoming: &[RecordMeta]) -> usize {
        let mut len = self.max_trial_len;
        for table in
            self.outputs.iter().map(|output| output.output).filter(|output| output.is_table)
        {
            if table.commits_each_record() {
                return 1;
            }
            if table.commit != Commit::Run {
                len = len.min(self.chunker.room());
            }
        }
        let next_reject = self.earlier_rejects.last().map_or(u64::MAX, |earlier| earlier.ordinal);
        let limits_rejects = self.context.settings().limits.max_rejects.is_some();
        let may_be_loaded = |meta: &&RecordMeta| {
            meta.ordinal < next_reject && !(limits_rejects && meta.rejected.is_some())
        };
        upcoming.iter().take(len).take_while(may_be_loaded).count().max(1)
    }

    fn try_load(&self, batch: &RecordBatch, records: &[RecordMeta]) -> Result<(), FailedTrial> {
        let mut tried = Vec::new();
        let mut failed = None;
        for position in self.positions_where(|output| output.is_table) {
            if self.outputs[position].has_failed {
                continue;
            }
            let committed = self.run.progress[position].ordinal;
            let new_records = &records[records.partition_point(|meta| meta.ordinal <= committed)..];
            tried.push(position);
            if let Err(error) =
                self.with_table(position, |table| table.try_load(batch, new_records))
            {
                failed = Some(FailedTrial { position, error, is_undone: true });
                break;
            }
        }
        // Tables that share a transaction have nested their savepoints.
        for &position in tried.iter().rev() {
            let is_sound = failed.is_none();
            let result = self
                .with_table(position, |table| if is_sound { table.keep() } else { table.undo() });
            if let Err(error) = result {
                // The trial's own error says more than that of undoing it.
                match &mut failed {
                    Some(trial) => trial.is_undone = false,
                    None => failed = Some(FailedTrial { position, error, is_undone: false }),
                }
            }
        }
        failed.map_or(Ok(()), Err)
    }

    pub(super) fn queues_rows(&self) -> bool {
        self.outputs.iter().any(|output| {
            output.output.target.borrow_mut().as_table().is_some_and(|table| table.uses_outbox())
        })
    }

    fn with_table(
        &self,
        position: usize,
        work: impl FnOnce(&mut dyn Table) -> Result<(), JobError>,
    ) -> Result<(), JobError> {
        self.outputs[position].output.target.borrow_mut().as_table().map_or(Ok(()), work)
    }

    /// Returns the reason for rejecting the record, or else fails the run.
    fn blame_record(
        &mut self,
        failed: FailedTrial,
        batch: &RecordBatch,
        meta: &RecordMeta,
    ) -> Option<String> {
        let FailedTrial { position, error, .. } = failed;
        let file = batch.origins[meta.origin].file.clone();
        let line = meta.place.line;
        let byte = meta.place.start;
        let is_of_row =
            matches!(&error, JobError::Io(error) if ErrorCause::of(error) == ErrorCause::Row);
        // A bucket's batch has no input from which it could be replayed.
        if is_of_row && self.input_path.is_some() {
            let reason = format!("{}: {error}", self.outputs[position].output.identity.name);
            self.refusals += 1;
            if self.refusals <= MAX_LOGGED_REFUSALS {
                let code = Code::WriteRefused.name();
                let message = format!("{file}:{line}, byte {byte}: {reason} [{code}]");
                self.context.log(EventName::RowRefused, Some(self.run.id), message);
            }
            return Some(reason);
        }
        self.fail_output(
            position,
            &JobError::RowRefused { source: error.into(), file, line, byte },
        );
        // The other tables have undone the record too, and must not pass it.
        if !self.is_halted {
            for other in self.positions_where(|output| output.is_table) {
                self.outputs[other].has_failed = true;
            }
        }
        None
    }
}
