//! The table `held_rows`: the rejected rows of a query, which stay in their database.
//!
//! Such a row is not replayed from the journal's copy. The query gives it again, as it is by then.

use rusqlite::params;

use super::Journal;
use crate::error::JobResult;

pub struct HeldRow {
    pub reject: u64,
    pub run: u64,
    /// The values of `input.after_columns`, as JSON.
    pub key: String,
}

impl Journal {
    /// The job's held rows whose rejects are open.
    pub fn held_rows(&self) -> JobResult<Vec<HeldRow>> {
        let query = "
            SELECT reject, run, key
            FROM held_rows CROSS JOIN rejects ON rejects.id = reject CROSS JOIN runs ON runs.id = run
            WHERE job = ? AND NOT is_closed";
        self.query_rows(query, [&self.job], |row| {
            let (reject, run, key) = row.try_into()?;
            Ok(HeldRow { reject, run, key })
        })
    }

    pub fn hold_row(&self, reject: u64, key: &str) -> JobResult<()> {
        self.execute("INSERT OR IGNORE INTO held_rows VALUES (?, ?)", params![reject, key])
    }

    pub fn forget_held_rows(&self, reject: u64) -> JobResult<()> {
        self.execute("DELETE FROM held_rows WHERE reject = ?", [reject])
    }
}
