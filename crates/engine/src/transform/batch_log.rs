//! Keeps unprocessed batches in the swap space, until all records have been counted.
//!
//! A batch is two parts, each after its length: JSON of its metas and origins, and its texts. The
//! log lives only as long as the process. Bookmarks are dropped, since a count of all records needs
//! all of the input.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::column::{ExpectedColumns, RecordShape};
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, Format};
use recordmill_store::{SwapSpace, TextLog};
use serde::{Deserialize, Serialize};

use super::batch::{JobFields, RecordBatch, RecordMeta, RecordOrigin};
use crate::read::{RecordContext, RecordPlace, Rejection};

/// A queue of batches.
pub(super) struct BatchLog {
    log: TextLog,
    /// Where the next batch to be taken begins.
    position: u64,
    /// What the origins have in `shape` and `expected`, by their documents.
    columns: HashMap<u64, (Arc<RecordShape>, Option<Arc<ExpectedColumns>>)>,
}

impl BatchLog {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self { log: TextLog::new(space), position: 0, columns: HashMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.position == self.log.end()
    }

    pub fn push(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let metas: Vec<_> = batch.metas.iter().map(LoggedMeta::from).collect();
        let origins: Vec<_> = batch.origins.iter().map(LoggedOrigin::from).collect();
        for origin in &batch.origins {
            self.columns.insert(origin.document, (origin.shape.clone(), origin.expected.clone()));
        }
        self.push_part(&serde_json::to_vec(&(metas, origins))?)?;
        self.push_part(&batch.texts)
    }

    /// Moves the oldest batch into `batch`, which must be empty.
    pub fn pop_into(&mut self, batch: &mut RecordBatch) -> io::Result<()> {
        let mut rest = self.log.read(self.position..self.log.end());
        let mut json = Vec::new();
        read_part(&mut rest, &mut json)?;
        read_part(&mut rest, &mut batch.texts)?;
        self.position = self.log.end() - rest.remaining();

        let (metas, origins): (Vec<LoggedMeta>, Vec<LoggedOrigin>) = serde_json::from_slice(&json)?;
        batch.metas.extend(metas.into_iter().map(RecordMeta::from));
        for logged in origins {
            let (shape, expected) = self.columns.get(&logged.document).cloned().unwrap_or_default();
            batch.origins.push(RecordOrigin { shape, expected, ..logged.into() });
        }
        Ok(())
    }

    fn push_part(&mut self, part: &[u8]) -> io::Result<()> {
        self.log.push(&(part.len() as u64).to_le_bytes())?;
        self.log.push(part)
    }
}

fn read_part(log: &mut impl Read, part: &mut Vec<u8>) -> io::Result<()> {
    let mut len = [0; 8];
    log.read_exact(&mut len)?;
    log.take(u64::from_le_bytes(len)).read_to_end(part)?;
    Ok(())
}

/// What the feed sets of a [`RecordMeta`]. It is a tuple, so that no keys are written for each record.
#[derive(Serialize, Deserialize)]
struct LoggedMeta(
    u64,
    u64,
    RecordPlace,
    usize,
    Range<usize>,
    Option<LoggedRejection>,
    Option<Box<JobFields>>,
);

#[derive(Serialize, Deserialize)]
struct LoggedRejection {
    /// An index into [`Code::ALL`].
    code: usize,
    message: Arc<str>,
}

impl From<&RecordMeta> for LoggedMeta {
    fn from(meta: &RecordMeta) -> Self {
        let rejected = meta.rejected.as_ref().map(|rejection| LoggedRejection {
            code: rejection.code as usize,
            message: rejection.message.clone(),
        });
        let RecordMeta { ordinal, index, place, origin, .. } = *meta;
        Self(ordinal, index, place, origin, meta.text.clone(), rejected, meta.job_fields.clone())
    }
}

impl From<LoggedMeta> for RecordMeta {
    fn from(logged: LoggedMeta) -> Self {
        let LoggedMeta(ordinal, index, place, origin, text, rejected, job_fields) = logged;
        let rejected =
            rejected.map(|logged| Rejection::new(Code::ALL[logged.code], logged.message));
        Self { ordinal, index, place, origin, text, rejected, job_fields, ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
struct LoggedOrigin {
    file: Arc<str>,
    document: u64,
    file_number: u64,
    interchange: u64,
    format: Option<Format>,
    marks: DecimalMarks,
    envelope: Option<Arc<str>>,
    input_errors: u64,
    interchanges: u64,
}

impl From<&RecordOrigin> for LoggedOrigin {
    fn from(origin: &RecordOrigin) -> Self {
        Self {
            file: origin.file.clone(),
            document: origin.document,
            file_number: origin.file_number,
            interchange: origin.interchange,
            format: origin.format,
            marks: origin.marks,
            envelope: origin.context.envelope.clone(),
            input_errors: origin.context.input_errors,
            interchanges: origin.context.interchanges,
        }
    }
}

impl From<LoggedOrigin> for RecordOrigin {
    fn from(logged: LoggedOrigin) -> Self {
        let LoggedOrigin { envelope, input_errors, interchanges, .. } = logged;
        let context =
            RecordContext { envelope, input_errors, interchanges, ..RecordContext::default() };
        let LoggedOrigin { file, document, file_number, interchange, format, marks, .. } = logged;
        Self { file, document, file_number, interchange, format, marks, context, ..Self::default() }
    }
}
