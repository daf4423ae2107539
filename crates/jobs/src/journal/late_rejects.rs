//! The records that a table refuses after their rows have waited in the outbox.
//!
//! Those of one scope belong to a run of the kind `load`, whose `item` is the scope. It is running
//! until the database is known to have committed the other rows.

use rusqlite::params;

use super::{Journal, PendingEntries, Run};
use crate::error::JobResult;
use crate::run_state::RunKind;

/// Holds for the unconfirmed run of the scope `?2` of the run `?1`.
const IS_UNCONFIRMED: &str = "parent = ?1 AND kind = 'load' AND item = ?2 AND state = 'running'";

impl Journal {
    /// `tables` are the outputs that lack the records. It opens a transaction.
    pub fn save_late_rejects(
        &self,
        parent: &Run,
        scope: u64,
        tables: &[String],
        rejects: &PendingEntries,
        now: u64,
    ) -> JobResult<()> {
        let others = parent.outputs.iter().map(|output| output.name.clone());
        let mut served = parent.served_outputs.clone().unwrap_or_default();
        served.extend(others.filter(|output| !tables.contains(output)));
        let mut run = Run {
            item: Some(scope.to_string()),
            route: parent.route.clone(),
            served_outputs: Some(served),
            ..parent.child(RunKind::Load, parent.number)
        };
        self.transaction(|| {
            self.start_run(&mut run, Some(parent.session), now)?;
            rejects.write_to(self, run.id)
        })
    }

    pub fn forget_late_rejects(&self, parent: u64, scope: u64) -> JobResult<()> {
        let statement = format!("DELETE FROM runs WHERE {IS_UNCONFIRMED}");
        self.execute(&statement, params![parent, scope.to_string()])
    }

    /// Returns their run and their count, if there are any. The caller holds the transaction.
    pub fn confirm_late_rejects(
        &self,
        parent: u64,
        scope: u64,
        now: u64,
    ) -> JobResult<Option<(u64, u64)>> {
        let query = format!("SELECT coalesce(max(id), 0) FROM runs WHERE {IS_UNCONFIRMED}");
        let run = self.query_number(&query, params![parent, scope.to_string()])?;
        if run == 0 {
            return Ok(None);
        }
        let count = self.query_number("SELECT count(*) FROM rejects WHERE run = ?", [run])?;
        self.execute(
            "UPDATE runs SET state = 'done', ended = ?1, read = ?2, rejected = ?2 WHERE id = ?3",
            [now, count, run],
        )?;
        self.execute(
            "UPDATE runs SET late_rejects = late_rejects + ? WHERE id = ?",
            [count, parent],
        )?;
        self.add_rejection_incident(run, now)?;
        Ok(Some((run, count)))
    }

    /// How many of a run's records have been rejected, at once or late.
    pub fn count_rejects(&self, run: u64) -> JobResult<u64> {
        self.query_number("SELECT rejected + late_rejects FROM runs WHERE id = ?", [run])
    }

    /// A line of the log for each of a run's first rejects.
    pub fn describe_rejects(&self, run: u64, limit: u64) -> JobResult<Vec<String>> {
        let query = "
            SELECT format('%s:%d, byte %d: %s [%s]', file, line, start, message, code)
            FROM rejects WHERE run = ? ORDER BY ordinal LIMIT ?";
        self.query_rows(query, [run, limit], |row| Ok(row.get(0)?))
    }
}
