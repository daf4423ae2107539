//! Opens a run's input, and steps through its mapped records.

use std::path::Path;

use recordmill_core::counted;
use recordmill_engine::input::InputSource;
use recordmill_engine::read::Resumption;
use recordmill_engine::transform::{
    RecordBatch, RecordFeed, RecordFilter, RecordMeta, RecordOrigin, TransformStage,
};
use recordmill_engine::{Input, Reader, Severity};

use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::Run;
use crate::runner::{Failure, FailureCause};

/// The input of `run`, which lies at `path`. `root` is the run that its source has begun.
pub(super) fn input_of(root: &Run, run: &Run, path: &Path) -> Input {
    let source = if root.kind.has_rows() {
        InputSource::Rows(path.into())
    } else {
        InputSource::File(path.into())
    };
    Input { name: run.input.clone(), source }
}

pub(super) fn open_reader(context: &JobContext, run: &Run, path: &Path) -> JobResult<Reader> {
    let input = input_of(&context.journal.root_of(run)?, run, path);
    Ok(Reader::from_compiled(vec![input], &context.compiled))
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
        // Without a bookmark, the committed records are read again and passed over.
        let bookmark = checkpoint.bookmark.clone();
        let starts_at_bookmark = bookmark.is_some();
        if let Some((bookmark, first)) = bookmark {
            reader.stream().resume(Resumption::in_file(path.into(), bookmark, first));
        }
        let mut feed = RecordFeed::new(reader.stream());
        feed.skip_through = checkpoint.ordinal;
        feed.filter = filter;
        if starts_at_bookmark {
            feed.ordinal = checkpoint.ordinal;
            feed.index = checkpoint.index;
            feed.interchange = checkpoint.parts;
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

    /// Reads what is left without mapping it. Returns whether the input has then been read to its end.
    pub fn read_to_end(&mut self) -> bool {
        while self.read_error.is_none() {
            match self.stage.feed.stream.next_entry() {
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(error) => self.read_error = Some(error.to_string()),
            }
        }
        false
    }

    /// Why reading could not go on.
    pub fn read_error(&self) -> Option<Failure> {
        self.read_error.as_ref().map(Failure::of_job)
    }

    /// After `peek`: how many errors before the cursor belong to the input, and not to a record.
    fn input_errors(&self) -> u64 {
        match &self.batch {
            Some(batch) => batch.origins[batch.metas[self.position].origin].context.input_errors,
            None => self.stage.feed.stream.input_errors(),
        }
    }

    /// How many errors outside any record stand in an interchange that the cursor has passed.
    pub fn errors_in_interchange(&self, origin: &RecordOrigin) -> u64 {
        self.stage.feed.stream.errors_in_interchange(origin.document, origin.context.interchanges)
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
