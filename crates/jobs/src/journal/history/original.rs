//! Leads from a rejected record to the kept copy of its input.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use recordmill_engine::{Error, Profile};
use rusqlite::OptionalExtension;

use super::JobHistory;
use crate::error::{JobError, JobResult};
use crate::journal::kept_inputs::{KeptDocument, kept_inputs_folder};
use crate::run_state::RunKind;

/// Where a rejected record stands, and how it was read.
pub struct RejectOrigin {
    /// The kept copy of its input.
    pub path: PathBuf,
    pub input: String,
    /// Whether the copy holds the rows of a query.
    pub has_rows: bool,
    pub document: u64,
    pub bytes: Range<u64>,
    /// Which loop of its message it is, or the id of its row, or 0.
    pub part: u64,
    /// Why it was rejected.
    pub code: String,
    pub message: String,
    sheet: Option<String>,
    job: String,
    route: String,
}

impl JobHistory {
    /// Writes a rejected record as its input had it, after any decompression.
    pub fn write_original(&self, reject: u64, out: &mut dyn Write) -> Result<(), Error> {
        let RejectOrigin { path, document, sheet, bytes, .. } = self.reject_origin(reject)?;
        KeptDocument { path: &path, number: document, sheet: sheet.as_deref() }.copy(bytes, out)?;
        Ok(())
    }

    pub fn reject_origin(&self, reject: u64) -> Result<RejectOrigin, Error> {
        Ok(self.find_origin(reject)?.ok_or(JobError::UnknownReject(reject))?)
    }

    /// The profile that has read the record, as it is now, if it can be found. `given` may be its job's.
    pub fn reading_profile(
        &self,
        origin: &RejectOrigin,
        given: &Profile,
    ) -> Result<Option<Profile>, Error> {
        match self.profile_of(&origin.job, given)? {
            Some(job) if !origin.route.is_empty() => {
                Profile::load(job.settings.folder.join(&origin.route)).map(Some)
            }
            job => Ok(job),
        }
    }

    fn find_origin(&self, reject: u64) -> JobResult<Option<RejectOrigin>> {
        let query = "
            WITH RECURSIVE lineage (id, parent, kind) AS (
                SELECT id, parent, kind FROM runs WHERE id = (SELECT run FROM rejects WHERE id = ?1)
                UNION ALL SELECT runs.id, runs.parent, runs.kind FROM runs JOIN lineage ON runs.id = lineage.parent
            )
            SELECT content, input, (SELECT kind FROM lineage WHERE parent ISNULL),
                document, start, end, part, message, job, route, code, sheet
            FROM rejects JOIN runs ON runs.id = run WHERE rejects.id = ?1";
        let origin = self.connection.query_row(query, [reject], |row| {
            Ok(RejectOrigin {
                path: kept_inputs_folder(&self.folder).join(row.get::<_, String>(0)?),
                input: row.get(1)?,
                has_rows: row.get::<_, String>(2)? == RunKind::Query.name(),
                document: row.get(3)?,
                bytes: row.get(4)?..row.get(5)?,
                part: row.get(6)?,
                message: row.get(7)?,
                job: row.get(8)?,
                route: row.get(9)?,
                code: row.get(10)?,
                sheet: row.get(11)?,
            })
        });
        Ok(origin.optional()?)
    }
}
