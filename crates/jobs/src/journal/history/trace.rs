//! The queries behind `recordmill trace`, which leads from a delivery back to its inputs.

use std::path;

use rusqlite::{Row, params};
use serde::Serialize;

use super::{IS_OF_JOB, JobHistory};
use crate::clock::format_time;
use crate::error::JobResult;
use crate::journal::query_rows;
use crate::journal::trails::record_ranges;
use crate::run_state::RunKind;

/// Says that `count` records of `target`, from its record `first` on, came from the bytes `start`
/// to `end` of `file`.
#[derive(Clone, Serialize)]
pub struct DeliveryOrigin {
    pub target: String,
    pub key: Option<String>,
    pub run: u64,
    pub first: u64,
    pub count: u64,
    pub file: String,
    pub start: u64,
    pub end: u64,
    /// What the output has answered, once it has taken the delivery.
    pub receipt: Option<String>,
    /// When that was, in RFC 3339.
    pub sent: Option<String>,
    /// The receipt as it came, where that is an MDN.
    #[serde(skip)]
    pub original_receipt: Option<Vec<u8>>,
}

/// A row of `trails` that the query has found.
struct FoundSpan {
    origin: DeliveryOrigin,
    /// The encoded places of the records. They are read only if one record is asked for.
    places: Vec<u8>,
    is_of_batch: bool,
}

impl FoundSpan {
    fn from_row(row: &Row<'_>) -> JobResult<Self> {
        let origin = DeliveryOrigin {
            target: row.get("target")?,
            key: row.get("key")?,
            run: row.get("run")?,
            first: row.get::<_, u64>("position")? + 1,
            count: row.get("count")?,
            file: row.get("file")?,
            start: row.get("start")?,
            end: row.get("end")?,
            receipt: row.get("receipt")?,
            original_receipt: row.get("document")?,
            sent: row.get::<_, Option<u64>>("sent")?.map(format_time),
        };
        let is_of_batch = row.get::<_, String>("kind")? == RunKind::Batch.name();
        Ok(Self { origin, places: row.get("places")?, is_of_batch })
    }

    /// Narrows the span to the target's record with this number.
    fn narrow_to(&mut self, record: u64) {
        let origin = &mut self.origin;
        let index = (record - origin.first) as usize;
        if let Some(range) = record_ranges(origin.start, &self.places).nth(index) {
            origin.first = record;
            origin.count = 1;
            origin.start = range.start;
            origin.end = range.end;
        }
    }
}

impl JobHistory {
    pub(super) fn find_origins(
        &self,
        target: &str,
        record: Option<u64>,
    ) -> JobResult<Vec<DeliveryOrigin>> {
        let mut origins = Vec::new();
        for mut span in self.find_spans(target, record)? {
            if let Some(record) = record {
                span.narrow_to(record);
            }
            if span.is_of_batch {
                origins.extend(self.origins_of_batch(&span.origin)?);
            } else {
                origins.push(span.origin);
            }
        }
        Ok(origins)
    }

    /// `target` matches a key, a target's whole name, a relative path, or the end of a path.
    fn find_spans(&self, target: &str, record: Option<u64>) -> JobResult<Vec<FoundSpan>> {
        let absolute_path = path::absolute(target)?.to_string_lossy().into_owned();
        let query = format!(
            "SELECT target, key, run, position, count, file, start, end, kind,
                iif(?4 IS NULL, x'', places) AS places,
                receipts.text AS receipt, receipts.time AS sent, receipts.document
             FROM trails LEFT JOIN receipts USING (run, key) JOIN runs ON runs.id = run
             WHERE {IS_OF_JOB}
                AND (?2 IN (target, key) OR target = ?3
                     OR substr(target, -length(?2) - 1) = '/' || ?2)
                AND (?4 IS NULL OR ?4 > position AND ?4 <= position + count)
             ORDER BY trails.rowid"
        );
        let parameters = params![self.job, target, absolute_path, record];
        query_rows(&self.connection, &query, parameters, FoundSpan::from_row)
    }

    /// A batch's record comes from its messages, which have left the bucket or are still in it.
    fn origins_of_batch(&self, batch: &DeliveryOrigin) -> JobResult<Vec<DeliveryOrigin>> {
        let query = "
            SELECT run, count, file, start, end FROM trails WHERE target = 'batch ' || ?1
            UNION ALL
            SELECT run, count(*), file, min(start), max(end) FROM messages WHERE batch = ?1
            GROUP BY run, file";
        query_rows(&self.connection, query, [batch.run], |row| {
            let (run, count, file, start, end) = row.try_into()?;
            Ok(DeliveryOrigin { run, count, file, start, end, ..batch.clone() })
        })
    }
}
