//! The counts of what is open in a job, for its metrics and its health check.

use super::Journal;
use super::outbox::{AWAITING, DEAD, WAITING};
use crate::error::JobResult;

pub struct Gauges {
    pub failed_runs: u64,
    pub held_runs: u64,
    pub rejected_records: u64,
    pub waiting_deliveries: u64,
    pub dead_letters: u64,
    pub waiting_acks: u64,
    pub overdue_acks: u64,
    pub down_outputs: Vec<String>,
}

impl Journal {
    pub fn gauges(&self, now: u64) -> JobResult<Gauges> {
        const RUNS: &str = "runs WHERE job = ?1 AND state <> 'done'";
        const LETTERS: &str = "letters CROSS JOIN runs ON runs.id = run WHERE job = ?1";
        const REJECTS: &str = "rejects CROSS JOIN runs ON runs.id = run WHERE job = ?1";
        let count = |rows: &str, condition: &str| {
            self.query_number(&format!("SELECT count(*) FROM {rows} AND {condition}"), [&self.job])
        };
        let count_sent = |condition: &str| {
            self.query_number(&format!("SELECT count(*) FROM sent WHERE {condition}"), [now])
        };
        // An output is probed only while deliveries wait for it. Otherwise it may be up again unseen.
        let down_outputs = format!(
            "SELECT DISTINCT target FROM {LETTERS} AND letters.state = {DEAD} AND holds_queue
             AND EXISTS (SELECT 1 FROM letters AS next WHERE next.queue = letters.queue AND state = {WAITING})"
        );
        Ok(Gauges {
            failed_runs: count(RUNS, "state = 'failed' AND +parent IS NULL AND dismissal ISNULL")?,
            held_runs: count(RUNS, "state = 'held' AND dismissal ISNULL")?,
            rejected_records: count(REJECTS, "NOT is_closed AND state <> 'abandoned'")?,
            waiting_deliveries: count(
                LETTERS,
                &format!("letters.state IN ({WAITING}, {AWAITING})"),
            )?,
            dead_letters: count(LETTERS, &format!("letters.state = {DEAD}"))?,
            waiting_acks: count_sent("state = 'waiting' AND (due > ? OR due ISNULL)")?,
            overdue_acks: count_sent(
                "(state = 'waiting' AND due <= ? OR state = 'overdue') AND dismissal ISNULL",
            )?,
            down_outputs: self.query_rows(&down_outputs, [&self.job], |row| Ok(row.get(0)?))?,
        })
    }
}
