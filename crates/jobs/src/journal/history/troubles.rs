//! What needs a person, in the lists of the jobs page, and how it is taken off them.

use recordmill_engine::Error;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::status::{COUNTS_IN_TOTALS, DeadLetter, RejectedRecord, RunStatus};
use super::{IS_OF_JOB, JobHistory, SentStatus};
use crate::error::{JobError, JobResult};
use crate::journal::outbox::DEAD;
use crate::journal::sent::find_sent;
use crate::journal::{IS_DISMISSED, query_number};

/// Counting stops here, so that it takes no longer in a flood.
pub const MAX_TROUBLE_COUNT: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TroubleKind {
    Rejects,
    /// The rejected messages that no route takes.
    Strangers,
    DeadLetters,
    /// The inputs that have failed or were refused.
    Failed,
    /// The runs of test traffic that wait to be released.
    Held,
    /// The sent messages that a partner has rejected, or has not answered in time.
    Unaccepted,
}

impl TroubleKind {
    pub const ALL: [Self; 6] = [
        Self::Rejects,
        Self::Strangers,
        Self::DeadLetters,
        Self::Failed,
        Self::Held,
        Self::Unaccepted,
    ];

    /// The query of their ids, newest first. `?1` is the job, and `?2` the time now.
    ///
    /// Each repeats the condition of a partial index, which SQLite would not use otherwise.
    fn ids(self) -> String {
        let rejects = |is_stranger: bool| {
            format!(
                "SELECT rejects.id FROM rejects CROSS JOIN runs ON runs.id = run
                 WHERE NOT is_closed AND (code = 'route.none') = {} AND {IS_OF_JOB} AND {COUNTS_IN_TOTALS}
                    AND (state = 'done' OR NOT {IS_DISMISSED})",
                u8::from(is_stranger)
            )
        };
        let runs = |condition: &str| {
            format!(
                "SELECT id FROM runs INDEXED BY runs_in_trouble
                 WHERE (state = 'failed' OR state = 'refused' OR state = 'held')
                 AND {condition} AND {IS_OF_JOB}"
            )
        };
        let sent = |condition: &str| {
            format!(
                "SELECT sent.id FROM sent CROSS JOIN runs ON runs.id = run WHERE {condition} AND sent.dismissal ISNULL AND {IS_OF_JOB}"
            )
        };
        let ids = match self {
            Self::Rejects => rejects(false),
            Self::Strangers => rejects(true),
            Self::DeadLetters => format!(
                "SELECT letters.id FROM letters CROSS JOIN runs ON runs.id = run
                 WHERE letters.state = {DEAD} AND {IS_OF_JOB} UNION ALL {}",
                runs("state = 'failed' AND kind = 'batch' AND dismissal ISNULL")
            ),
            // The input's own run fails with its parts and routes, and a replay leaves its rejects open.
            Self::Failed => runs(
                "state IN ('failed', 'refused') AND kind NOT IN ('batch', 'part', 'route', 'replay')
                 AND dismissal ISNULL",
            ),
            Self::Held => runs("state = 'held' AND dismissal ISNULL"),
            Self::Unaccepted => format!(
                "{} UNION ALL {}",
                sent("sent.state IN ('rejected', 'overdue')"),
                sent("sent.state = 'waiting' AND due <= ?2")
            ),
        };
        // SQLite refuses a parameter that the query does not name.
        format!("{ids} AND ?2 NOTNULL")
    }
}

/// A part of one list, newest first.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Troubles {
    Rejects(Vec<RejectedRecord>),
    DeadLetters(Vec<DeadLetter>),
    Runs(Vec<RunStatus>),
    Sent(Vec<NumberedSent>),
}

#[derive(Serialize)]
pub struct NumberedSent {
    pub id: u64,
    #[serde(flatten)]
    pub status: SentStatus,
}

/// What an operator takes off a list, by its number or its key.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DismissTarget {
    Reject(u64),
    Letter(String),
    Run(u64),
    Sent(u64),
}

impl JobHistory {
    /// How many there are, up to [`MAX_TROUBLE_COUNT`].
    pub fn count_troubles(&self, kind: TroubleKind, now: u64) -> Result<u64, Error> {
        let query = format!("SELECT count(*) FROM ({} LIMIT {MAX_TROUBLE_COUNT})", kind.ids());
        Ok(query_number(&self.connection, &query, params![self.job, now])?)
    }

    /// Lists up to `limit` of them, after the `skipped` newest.
    pub fn troubles(
        &self,
        kind: TroubleKind,
        skipped: u32,
        limit: u64,
        now: u64,
    ) -> Result<Troubles, Error> {
        Ok(self.find_troubles(kind, skipped.into(), limit, now)?)
    }

    fn find_troubles(
        &self,
        kind: TroubleKind,
        skipped: u64,
        limit: u64,
        now: u64,
    ) -> JobResult<Troubles> {
        let page = |id: &str| {
            let ids = kind.ids();
            format!(
                "{id} IN ({ids} ORDER BY 1 DESC LIMIT {limit} OFFSET {skipped}) ORDER BY {id} DESC"
            )
        };
        let parameters = params![self.job, now];
        Ok(match kind {
            TroubleKind::Rejects | TroubleKind::Strangers => {
                Troubles::Rejects(self.find_rejects(&page("rejects.id"), parameters)?)
            }
            TroubleKind::DeadLetters => {
                Troubles::DeadLetters(self.find_letters(DEAD, skipped, limit)?)
            }
            TroubleKind::Failed | TroubleKind::Held => {
                Troubles::Runs(self.find_runs(&page("id"), parameters)?)
            }
            TroubleKind::Unaccepted => {
                let sent = find_sent(&self.connection, &page("sent.id"), parameters, now)?;
                Troubles::Sent(
                    sent.into_iter().map(|status| NumberedSent { id: status.id, status }).collect(),
                )
            }
        })
    }

    /// Closes the target without delivering it. The reason stays on record.
    pub fn dismiss_trouble(
        &self,
        target: &DismissTarget,
        reason: &str,
        now: u64,
    ) -> Result<(), Error> {
        let (statement, number) = match *target {
            DismissTarget::Reject(reject) => return self.dismiss(reject, reason, now),
            DismissTarget::Letter(ref key) => return self.dismiss_letter(key, reason, now),
            DismissTarget::Run(run) => (
                format!(
                    "UPDATE runs SET dismissal = ?3
                     WHERE id = ?2 AND {IS_OF_JOB} AND state IN ('failed', 'refused', 'held') AND kind <> 'batch'"
                ),
                run,
            ),
            DismissTarget::Sent(sent) => (
                format!(
                    "UPDATE sent SET dismissal = ?3 WHERE id = ?2 AND state IN ('waiting', 'overdue', 'rejected')
                     AND (SELECT {IS_OF_JOB} FROM runs WHERE runs.id = run)"
                ),
                sent,
            ),
        };
        let changed = self.connection.execute(&statement, params![self.job, number, reason]);
        if changed.map_err(JobError::from)? == 0 {
            return Err(JobError::NothingToDismiss.into());
        }
        Ok(())
    }
}
