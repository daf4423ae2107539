//! The jobs page's list of runs with its filters, and the sums of each day.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use recordmill_engine::Error;

use super::status::RunStatus;
use super::{IS_OF_JOB, JobHistory};
use crate::error::JobResult;
use crate::journal::query_rows;
use crate::journal::traffic::list_item;

const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;
/// No more partners or types are offered as choices. Any other can still be typed.
const MAX_NAMES: u64 = 1000;

/// Which runs to list. What is absent does not matter.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RunFilter {
    partner: Option<String>,
    #[serde(rename = "type")]
    message_type: Option<String>,
    state: Option<String>,
    /// The day of its start. It counts from 1970, in UTC.
    day: Option<u32>,
    /// A part of its input's name.
    input: Option<String>,
    /// Only runs with lower numbers are listed.
    before: Option<u32>,
}

#[derive(Serialize)]
pub struct DaySums {
    pub day: u64,
    pub messages: u64,
    /// Rejected records, and inputs that have failed or were refused.
    pub failures: u64,
}

/// What the runs can be filtered by.
#[derive(Serialize)]
pub struct TrafficNames {
    pub partners: Vec<String>,
    pub types: Vec<String>,
}

impl JobHistory {
    /// The latest runs that pass the filter, newest first.
    pub fn runs(&self, filter: &RunFilter, limit: u64) -> Result<Vec<RunStatus>, Error> {
        let times = filter.day.map_or(0..i64::MAX as u64, |day| {
            u64::from(day) * DAY_MILLIS..(u64::from(day) + 1) * DAY_MILLIS
        });
        let clause = format!(
            "id IN (
                SELECT id FROM runs INDEXED BY runs_for_filters
                WHERE kind <> 'alerts' AND id < coalesce(?2, 1 << 62) AND {IS_OF_JOB}
                    AND started >= ?3 AND started < ?4 AND (?5 ISNULL OR state = ?5)
                    AND (?6 ISNULL OR partners LIKE ?6 ESCAPE '\\') AND (?7 ISNULL OR types LIKE ?7 ESCAPE '\\')
                    AND (?8 ISNULL OR name LIKE ?8 ESCAPE '\\')
                ORDER BY id DESC LIMIT ?9
            ) ORDER BY id DESC"
        );
        let parameters = params![
            self.job,
            filter.before,
            times.start,
            times.end,
            filter.state,
            filter.partner.as_deref().map(pattern_of_name),
            filter.message_type.as_deref().map(pattern_of_name),
            filter.input.as_deref().map(pattern_containing),
            limit
        ];
        Ok(self.find_runs(&clause, parameters)?)
    }

    /// The sums of the latest `count` days on which there were runs, oldest first.
    pub fn days(&self, count: u64) -> Result<Vec<DaySums>, Error> {
        let query = format!(
            "SELECT day, max(0, sum(messages)), max(0, sum(failures)) FROM days WHERE {IS_OF_JOB}
             GROUP BY day ORDER BY day DESC LIMIT ?2"
        );
        let mut days = query_rows(&self.connection, &query, params![self.job, count], |row| {
            let (day, messages, failures) = row.try_into()?;
            Ok(DaySums { day, messages, failures })
        })?;
        days.reverse();
        Ok(days)
    }

    pub fn traffic_names(&self) -> Result<TrafficNames, Error> {
        Ok(TrafficNames { partners: self.names_of("partners")?, types: self.names_of("types")? })
    }

    fn names_of(&self, kind: &str) -> JobResult<Vec<String>> {
        let query = format!(
            "SELECT DISTINCT name FROM traffic_names WHERE {IS_OF_JOB} AND kind = ?2
             ORDER BY name LIMIT {MAX_NAMES}"
        );
        query_rows(&self.connection, &query, params![self.job, kind], |row| Ok(row.get(0)?))
    }
}

/// The pattern for `LIKE` that matches a list with this name, in any letter case.
fn pattern_of_name(name: &str) -> String {
    pattern_containing(&list_item(name))
}

/// The pattern for `LIKE` that matches whatever contains `text`.
fn pattern_containing(text: &str) -> String {
    format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}
