//! The tables `incidents` and `alerted`: what somebody may have to be told of, and who has been.
//!
//! An incident enters in the transaction that makes it true. So no crash loses or repeats an alert.

use recordmill_core::{Code, counted};
use recordmill_settings::AlertEvent;
use rusqlite::params;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Journal, Run, WATCH_SESSION};
use crate::clock::format_time;
use crate::error::JobResult;
use crate::fingerprint::Fingerprint;
use crate::run_state::{RunKind, RunState};

/// An alert lists at most so many rejected records or messages.
pub(super) const MAX_LISTED: u64 = 20;

/// Something that alerts report. Its JSON is the body of the alert.
#[derive(Serialize)]
pub struct Incident {
    #[serde(skip)]
    pub id: u64,
    pub event: String,
    pub time: String,
    pub job: String,
    pub run: u64,
    pub input: String,
    pub message: String,
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Journal {
    /// `details` is a JSON object.
    pub fn add_incident(
        &self,
        event: AlertEvent,
        run: u64,
        message: &str,
        details: Value,
        now: u64,
    ) -> JobResult<()> {
        self.execute(
            "INSERT INTO incidents VALUES (NULL, ?, ?, ?, ?, ?)",
            params![run, event.name(), now, message, details.to_string()],
        )
    }

    /// Returns whether the run has not had the incident before, and only then adds it.
    pub fn add_incident_once(
        &self,
        event: AlertEvent,
        run: u64,
        message: &str,
        now: u64,
    ) -> JobResult<bool> {
        let query = "SELECT count(*) FROM incidents WHERE run = ? AND event = ? AND message = ?";
        let is_new = self.query_number(query, params![run, event.name(), message])? == 0;
        if is_new {
            self.add_incident(event, run, message, json!({}), now)?;
        }
        Ok(is_new)
    }

    /// Adds an incident that concerns no input. It opens a transaction.
    pub fn add_job_incident(&self, event: AlertEvent, message: &str, now: u64) -> JobResult<()> {
        self.transaction(|| self.add_incident(event, self.job_run(now)?, message, json!({}), now))
    }

    /// The run that stands for the job itself. All alerts belong to it, since an incident's own may be another job's.
    pub fn job_run(&self, now: u64) -> JobResult<u64> {
        if let Some(run) = self.alerts_run()? {
            return Ok(run.id);
        }
        let mut run = Run::new(RunKind::Alerts, "", "", &Fingerprint::default());
        self.start_run(&mut run, Some(WATCH_SESSION), now)?;
        self.end_run(&run, RunState::Done, None, now)?;
        Ok(run.id)
    }

    /// Adds one incident for all the open rejects of a run that has ended.
    pub fn add_rejection_incident(&self, run: u64, now: u64) -> JobResult<()> {
        let count = self
            .query_number("SELECT count(*) FROM rejects WHERE run = ? AND NOT is_closed", [run])?;
        let query = "
            SELECT id, file, line, code, message FROM rejects WHERE run = ? AND NOT is_closed
            ORDER BY ordinal LIMIT ?";
        let rejects = self.query_rows(query, [run, MAX_LISTED], |row| {
            let (id, file, line, code, message): (u64, String, u64, String, String) =
                row.try_into()?;
            Ok(json!({"id": id, "file": file, "line": line, "code": code, "message": message}))
        })?;
        let Some(first) = rejects.first() else { return Ok(()) };
        let is_stranger = first["code"] == Code::RouteNone.name();
        let event = if is_stranger { AlertEvent::Stranger } else { AlertEvent::Rejection };
        let reason = first["message"].as_str().unwrap_or_default();
        let message = format!("{} rejected: {reason}", counted(count, "record"));
        self.add_incident(event, run, &message, json!({"count": count, "rejected": rejects}), now)
    }

    /// Lets the job's alerts begin with the next incident, unless they have begun before.
    pub fn start_alerts(&self) -> JobResult<()> {
        self.execute(
            "INSERT OR IGNORE INTO alerted SELECT ?, coalesce(max(id), 0) FROM incidents",
            [&self.job],
        )
    }

    /// Forgets how far the alerts have come, so that later ones do not go over what lies between.
    pub fn stop_alerts(&self) -> JobResult<()> {
        self.execute("DELETE FROM alerted WHERE job = ?", [&self.job])
    }

    /// The next of the job's incidents. Those of acknowledgements concern every job, since one sends
    /// and another receives.
    pub fn unalerted_incidents(&self) -> JobResult<Vec<Incident>> {
        let query = "
            SELECT incidents.id, event, time, job, run, input, message, details
            FROM incidents CROSS JOIN runs ON runs.id = run
            WHERE incidents.id > (SELECT incident FROM alerted WHERE job = ?1)
                AND (job = ?1 OR event LIKE 'ack-%')
            ORDER BY incidents.id LIMIT 100";
        self.query_rows(query, [&self.job], |row| {
            let (id, event, time, job, run, input, message, details): (
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                String,
            ) = row.try_into()?;
            let details = serde_json::from_str(&details)?;
            Ok(Incident { id, event, time: format_time(time), job, run, input, message, details })
        })
    }

    pub fn mark_alerted(&self, incident: u64) -> JobResult<()> {
        self.execute("UPDATE alerted SET incident = ? WHERE job = ?", params![incident, self.job])
    }
}
