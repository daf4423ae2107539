//! The table `replay_requests`, as the running job sees it. `history::replay` is the other side.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::error::JobResult;
use crate::summary::Summary;

/// What is to be replayed, by its number.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReplayTarget {
    Reject(u64),
    Run(u64),
    /// Only the dead letters of this run.
    Letters(u64),
}

/// What has not gone well in a replay.
#[derive(Serialize, Deserialize)]
pub struct ReplayOutcome {
    pub rejected: u64,
    pub failed: u64,
}

impl From<Summary> for ReplayOutcome {
    fn from(summary: Summary) -> Self {
        Self { rejected: summary.rejected, failed: summary.failed }
    }
}

/// The error is a message, since it passes from one process to another.
pub type ReplayAnswer = Result<ReplayOutcome, String>;

const IS_OPEN: &str = "job = ? AND NOT is_taken AND expires > ?";

impl Journal {
    pub fn has_replay_request(&self, now: u64) -> JobResult<bool> {
        let query = format!("SELECT count(*) FROM replay_requests WHERE {IS_OPEN}");
        Ok(self.query_number(&query, params![self.job, now])? > 0)
    }

    /// Returns the open requests with their ids. They can no longer be withdrawn.
    pub fn take_replay_requests(&self, now: u64) -> JobResult<Vec<(u64, ReplayTarget)>> {
        let statement =
            format!("UPDATE replay_requests SET is_taken = 1 WHERE {IS_OPEN} RETURNING id, target");
        self.query_rows(&statement, params![self.job, now], |row| {
            Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?))
        })
    }

    pub fn answer_replay_request(&self, id: u64, answer: &ReplayAnswer) -> JobResult<()> {
        let answer = serde_json::to_string(answer)?;
        self.execute("UPDATE replay_requests SET answer = ? WHERE id = ?", params![answer, id])
    }
}
