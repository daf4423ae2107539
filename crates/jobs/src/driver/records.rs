//! Opens a run's input, and steps through its mapped records.

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use recordmill_core::counted;
use recordmill_engine::input::InputSource;
use recordmill_engine::read::Resumption;
use recordmill_engine::transform::{
    RecordBatch, RecordFeed, RecordFilter, RecordMeta, TransformStage,
};
use recordmill_engine::{Input, Reader, Severity};

use crate::clock::unix_millis;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::Run;
use crate::run_state::RunKind;
use crate::runner::{Failure, FailureCause};

/// How many diagnostics of one code and input are logged. The journal has every rejected record.
const MAX_LOGGED_PER_CODE: u64 = 5;

/// A run's input, which lies at `path`.
pub(super) fn input_of(context: &JobContext, run: &Run, path: &Path) -> JobResult<Input> {
    let is_rows = context.journal.root_of(run)?.kind.has_rows();
    let source =
        if is_rows { InputSource::Rows(path.into()) } else { InputSource::File(path.into()) };
    Ok(Input { name: run.input.clone(), source })
}

/// Makes the reader of a run's input. Its diagnostics go to the job's log.
pub(super) fn open_reader(context: &JobContext, run: &Run, path: &Path) -> JobResult<Reader> {
    let mut reader = Reader::from_compiled(vec![input_of(context, run, path)?], &context.compiled);
    log_diagnostics(&mut reader, context, run);
    Ok(reader)
}

fn log_diagnostics(reader: &mut Reader, context: &JobContext, run: &Run) {
    let events = context.events.clone();
    let run_id = run.id;
    // A replay reads all of its input again, and the first run has logged the lesser faults.
    let logs_only_errors = run.kind == RunKind::Replay;
    let mut count_by_code = HashMap::new();
    reader.on_diagnostic(move |diagnostic| {
        let count = count_by_code.entry(diagnostic.code).or_insert(0);
        *count += 1;
        let is_wanted = !logs_only_errors || diagnostic.severity == Severity::Error;
        if is_wanted && *count <= MAX_LOGGED_PER_CODE {
            events.log_diagnostic(unix_millis(SystemTime::now()), run_id, diagnostic);
        }
    });
}

/// A position among the records of a run.
pub(super) struct RecordCursor<'a> {
    context: &'a JobContext,
    stage: TransformStage<'a>,
    /// It is `None` before the first record, after the last, and after an error.
    batch: Option<Box<RecordBatch>>,
    position: usize,
    read_error: Option<String>,
}

impl<'a> RecordCursor<'a> {
    /// Starts at the run's checkpoint. With a `filter`, only the records that it wants are given.
    pub fn new(
        context: &'a JobContext,
        reader: &'a mut Reader,
        run: &Run,
        path: &Path,
        filter: Option<RecordFilter<'a>>,
    ) -> Self {
        let checkpoint = &run.checkpoint;
        // A filter must see every record. Without a bookmark, the committed records are read again
        // and passed over.
        let bookmark = if filter.is_none() { checkpoint.bookmark.clone() } else { None };
        let starts_at_bookmark = bookmark.is_some();
        if let Some((bookmark, first)) = bookmark {
            reader.stream().resume(Resumption { path: path.into(), bookmark, first });
        }
        let mut feed = RecordFeed::new(reader.stream());
        feed.skip_through = checkpoint.ordinal;
        feed.filter = filter;
        if starts_at_bookmark {
            feed.ordinal = checkpoint.ordinal;
            feed.index = checkpoint.index;
        }
        let stage = TransformStage::new(feed, &context.compiled);
        Self { context, stage, batch: None, position: 0, read_error: None }
    }

    /// The rest of the batch at the cursor. There is none at the end, after an error, or once the job is asked
    /// to stop.
    #[inline]
    pub fn peek(&mut self) -> Option<(&RecordBatch, &[RecordMeta])> {
        while self.batch.as_ref().is_none_or(|batch| self.position == batch.metas.len()) {
            if self.read_error.is_some() {
                return None;
            }
            self.position = 0;
            // The stage takes the spent batch back, to use its memory again.
            match self.stage.next(self.batch.take()) {
                Ok(Some(batch)) => self.batch = Some(batch),
                Ok(None) => return None,
                Err(error) => self.read_error = Some(error.to_string()),
            }
        }
        if self.context.is_stopped() {
            return None;
        }
        let batch = self.batch.as_deref()?;
        Some((batch, &batch.metas[self.position..]))
    }

    /// Moves past some of the records that `peek` has given.
    pub fn advance(&mut self, count: usize) {
        self.position += count;
    }

    /// After `peek`: whether a record stands at the cursor, even if a stop hides it.
    pub fn has_more(&self) -> bool {
        self.batch.is_some()
    }

    /// After `peek`: whether the input has been read to its end.
    pub fn is_at_end(&self) -> bool {
        self.batch.is_none() && self.read_error.is_none()
    }

    /// Why reading could not go on.
    pub fn read_error(&self) -> Option<Failure> {
        self.read_error.as_ref().map(Failure::of_job)
    }

    /// After `peek`: how many errors before the cursor belong to the input, and not to a record.
    pub fn input_errors(&self) -> u64 {
        match &self.batch {
            Some(batch) => batch.origins[batch.metas[self.position].origin].context.input_errors,
            None => self.stage.feed.stream.input_errors(),
        }
    }

    /// After `peek`: what is wrong with the input as a whole, apart from its first `known_errors`.
    pub fn input_fault(&self, known_errors: u64) -> Option<Failure> {
        if self.read_error.is_some() {
            return self.read_error();
        }
        // The reader runs ahead of the cursor, so its report counts only at the end.
        let report = self.stage.feed.stream.report();
        let mut errors = self.input_errors().saturating_sub(known_errors);
        if self.is_at_end() && report.incomplete {
            errors = errors.max(1);
        }
        if errors == 0 {
            return None;
        }
        let mut fault = format!("the input has {}", counted(errors, "error"));
        let mut diagnostics = report.diagnostics.iter();
        if self.is_at_end()
            && let Some(last) = diagnostics.rfind(|found| found.severity == Severity::Error)
        {
            fault += &format!(", the last at line {}: {}", last.line, last.message);
        }
        Some(Failure { reason: fault, cause: FailureCause::Data })
    }
}
