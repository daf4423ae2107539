//! Replays for the jobs page, whether or not the job is running.
//!
//! Only the process with a job's lock may deliver. So a running job is asked through the journal.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use recordmill_engine::{Error, Profile};
use rusqlite::{OptionalExtension, params};

use super::JobHistory;
use crate::clock::millis;
use crate::error::{JobError, JobResult};
use crate::job::Job;
use crate::journal::replay_requests::{ReplayAnswer, ReplayOutcome, ReplayTarget};
use crate::journal::{is_running, jobs, query_rows};

/// How long a running job may take to get to a request. It looks only between two inputs.
const MAX_WAIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl JobHistory {
    /// Replays as `recordmill replay` does, by the [profile](Self::profile_of) of the target's job.
    pub fn replay(
        &self,
        target: ReplayTarget,
        given: &Profile,
        now: u64,
    ) -> Result<ReplayOutcome, Error> {
        let name = self.job_of(target)?;
        if let Some(answer) = self.ask_running_job(&name, target, now)? {
            return Ok(answer.map_err(JobError::RequestedReplay)?);
        }
        let profile = self.profile_of(&name, given)?.ok_or(JobError::UnknownProfile(name))?;
        let mut job = Job::new(&profile);
        let summary = match target {
            ReplayTarget::Reject(reject) => job.replay_reject(reject, None)?,
            ReplayTarget::Run(run) => job.replay_run(run)?,
            ReplayTarget::Letters(run) => job.resend_letters(run)?,
        };
        Ok(summary.into())
    }

    /// The file of `given` if that is this job's profile, and else the file by which the journal knows the job.
    ///
    /// The flags in `given` do not count, since the job has run without them.
    pub(super) fn profile_of(&self, job: &str, given: &Profile) -> Result<Option<Profile>, Error> {
        if jobs::find_name(&self.connection, &self.folder, &given.settings)?.as_deref() == Some(job)
        {
            let Some(path) = &given.settings.file else { return Ok(Some(given.clone())) };
            return Ok(Some(Profile::load(path)?.state(&self.folder)));
        }
        let query = "SELECT profile FROM jobs WHERE name = ?";
        let mut paths: Vec<PathBuf> = query_rows(&self.connection, query, [job], |row| {
            Ok(self.folder.join(row.get::<_, String>(0)?))
        })?;
        let Some(path) = paths.pop() else { return Ok(None) };
        Ok(Some(Profile::load(path)?.state(&self.folder)))
    }

    fn job_of(&self, target: ReplayTarget) -> JobResult<String> {
        let (query, number, unknown) = match target {
            ReplayTarget::Reject(reject) => (
                "SELECT job FROM rejects JOIN runs ON runs.id = run WHERE rejects.id = ?",
                reject,
                JobError::UnknownReject(reject),
            ),
            ReplayTarget::Run(run) | ReplayTarget::Letters(run) => {
                ("SELECT job FROM runs WHERE id = ?", run, JobError::UnknownRun(run))
            }
        };
        self.connection.query_row(query, [number], |row| row.get(0)).optional()?.ok_or(unknown)
    }

    /// Returns nothing if the job is not running, or has ended without an answer.
    fn ask_running_job(
        &self,
        job: &str,
        target: ReplayTarget,
        now: u64,
    ) -> JobResult<Option<ReplayAnswer>> {
        if !is_running(&self.folder, job)? {
            return Ok(None);
        }
        self.connection.execute(
            "INSERT INTO replay_requests (job, target, expires) VALUES (?, ?, ?)",
            params![job, serde_json::to_string(&target)?, now + millis(MAX_WAIT)],
        )?;
        let id = self.connection.last_insert_rowid();
        let asked = Instant::now();
        loop {
            thread::sleep(POLL_INTERVAL);
            let has_ended = !is_running(&self.folder, job)?;
            let is_late = asked.elapsed() > MAX_WAIT;
            let statement = "DELETE FROM replay_requests
                WHERE id = ? AND (answer NOTNULL OR ? OR ? AND NOT is_taken) RETURNING answer";
            let mut closed: Vec<Option<String>> =
                query_rows(&self.connection, statement, params![id, has_ended, is_late], |row| {
                    Ok(row.get(0)?)
                })?;
            match closed.pop() {
                None => {}
                Some(Some(answer)) => return Ok(Some(serde_json::from_str(&answer)?)),
                Some(None) if has_ended => return Ok(None),
                Some(None) => return Err(JobError::Busy(job.into())),
            }
        }
    }
}
