//! Reads an input that `records.split` divides. Each message or interchange is a run of its own.
//!
//! A part that fails does not hold up those after it. The input's own run delivers nothing, and its
//! checkpoint never passes a failed part, so that the next attempt meets that part again.

use std::ops::Range;
use std::path::Path;

use recordmill_core::counted;
use recordmill_engine::read::InputPosition;
use recordmill_engine::transform::{RecordBatch, RecordMeta, RecordOrigin};
use recordmill_settings::Split;

use super::attempt::Attempt;
use super::records::RecordCursor;
use super::{Driver, OutputSet};
use crate::adapters::Outcome;
use crate::error::{JobResult, Recovery};
use crate::journal::{Checkpoint, Run};
use crate::run_state::{RunKind, RunState};
use crate::runner::{EndLog, Failure, FailureCause, InputExtent, Runner};
use crate::screening::MessageTracker;

/// The number of a record's part, from 1. It counts the parts that are duplicates or another
/// route's too, so that it is the same in each attempt.
fn part_number(batch: &RecordBatch, meta: &RecordMeta, split: Split) -> u64 {
    match split {
        Split::Message => meta.ordinal,
        Split::Interchange => batch.origins[meta.origin].interchange,
    }
}

fn bytes_of(batch: &RecordBatch, meta: &RecordMeta) -> Range<InputPosition> {
    let file = batch.origins[meta.origin].file_number;
    InputPosition { file, byte: meta.place.start }..InputPosition { file, byte: meta.place.end }
}

/// An input that is being read in parts.
struct SplitInput<'a> {
    parent: Run,
    path: &'a Path,
    split: Split,
    records: &'a OutputSet,
    tracker: &'a MessageTracker,
    /// How many parts have begun, those before the checkpoint included.
    parts: u64,
    /// For each part that has failed, the bytes that it has not committed.
    failed_parts: Vec<Range<InputPosition>>,
    /// Whether a part has failed for a cause that the partner must not be told of.
    has_failure_of_job: bool,
    /// The failure of a part that is to be tried again. The parts after it wait.
    passing_failure: Option<Failure>,
    rejected: u64,
    /// How many of the input's errors have been charged to a part.
    charged_errors: u64,
}

impl Driver {
    /// Runs all parts. Returns the runner of `parent`, with how far its input has come and what has failed.
    pub(super) fn read_parts<'a>(
        &'a self,
        attempt: &mut Attempt<'_>,
        route: usize,
        parent: Run,
        split: Split,
        cursor: &mut RecordCursor<'_>,
        tracker: &MessageTracker,
    ) -> JobResult<(Runner<'a>, InputExtent, Option<Failure>)> {
        let records = &self.routes[route].records;
        let mut input = SplitInput {
            parts: parent.checkpoint.parts,
            parent,
            path: attempt.path,
            split,
            records,
            tracker,
            failed_parts: Vec::new(),
            has_failure_of_job: false,
            passing_failure: None,
            rejected: 0,
            charged_errors: 0,
        };
        while input.passing_failure.is_none()
            && let Some((batch, [meta, ..])) = cursor.peek()
        {
            let number = part_number(batch, meta, split);
            if input.failed_parts.is_empty() && input.parts > input.parent.checkpoint.parts {
                input.parent.checkpoint = checkpoint_before(batch, meta, number - 1);
                let journal = &self.context.journal;
                journal.unsynced_transaction(|| journal.save_checkpoint(&input.parent))?;
            }
            input.parts = number;
            let origin = batch.origins[meta.origin].clone();
            input.read_part(cursor, &origin)?;
        }
        attempt.rejected += input.rejected;

        let is_whole = input.passing_failure.is_none() && !cursor.has_more();
        let failure = if is_whole { input.failure(cursor) } else { input.passing_failure };
        attempt.failed_parts[route] = Some(input.failed_parts);
        let mut runner = Runner::new(&records.context, &[], input.parent, None)?;
        runner.end_log = EndLog::Text(counted(input.parts, "part"));
        Ok((runner, if is_whole { InputExtent::Whole } else { InputExtent::Partial }, failure))
    }
}

impl SplitInput<'_> {
    /// Moves the cursor past one part, and runs the part unless it is done. `origin` is that of its
    /// first record.
    fn read_part(&mut self, cursor: &mut RecordCursor<'_>, origin: &RecordOrigin) -> JobResult<()> {
        let OutputSet { context, outputs, .. } = self.records;
        let Run { route, item, .. } = self.parent.clone();
        let new = Run { route, item, ..self.parent.child(RunKind::Part, self.parts) };
        let mut run = context.journal.earlier_child(&new)?.unwrap_or(new);
        let committed_ordinal = run.checkpoint.ordinal;
        let mut runner = None;
        if run.state != RunState::Done {
            context.start_run(&mut run, Some(self.parent.session))?;
            let runner = runner.insert(Runner::new(context, outputs, run, Some(self.path))?);
            runner.messages = Some(self.tracker.for_part());
        }

        let mut extent = InputExtent::Partial;
        let mut bytes: Option<Range<InputPosition>> = None;
        while let Some((batch, records)) = cursor.peek() {
            let is_in_part =
                |meta: &&RecordMeta| part_number(batch, meta, self.split) == self.parts;
            let len = records.iter().take_while(is_in_part).count();
            if len == 0 {
                extent = InputExtent::Whole;
                break;
            }
            let own = bytes_of(batch, &records[0]).start..bytes_of(batch, &records[len - 1]).end;
            bytes = Some(bytes.map_or(own.start, |earlier| earlier.start)..own.end);
            let committed =
                records[..len].partition_point(|meta| meta.ordinal <= committed_ordinal);
            if let Some(runner) = &mut runner {
                runner.take_records(batch, &records[committed..len])?;
            }
            // After a stop, the cursor must still show that there is more.
            if context.is_stopped() {
                break;
            }
            cursor.advance(len);
        }
        if cursor.is_at_end() {
            extent = InputExtent::Whole;
        }

        let fault = self.take_fault(cursor, origin);
        let Some(runner) = runner else { return Ok(()) };
        let id = runner.run.id;
        let end = runner.finish(extent, fault)?;
        self.rejected += end.rejected;
        if end.recovery() != Recovery::None {
            self.passing_failure = end.failure;
        } else if end.outcome != Outcome::Success {
            let mut uncommitted = bytes.unwrap_or_default();
            uncommitted.start.byte =
                uncommitted.start.byte.max(context.journal.committed_bytes(id)?);
            self.failed_parts.push(uncommitted);
            self.has_failure_of_job |= !end.failure.as_ref().is_some_and(Failure::is_in_data);
        }
        Ok(())
    }

    /// What is wrong with the part that ends at the cursor.
    fn take_fault(&mut self, cursor: &RecordCursor<'_>, origin: &RecordOrigin) -> Option<Failure> {
        // An error in an envelope is that of its interchange, but of none of its messages.
        if self.split == Split::Message {
            return cursor.read_error();
        }
        let errors = cursor.errors_in_interchange(origin);
        self.charged_errors += errors;
        if errors == 0 || cursor.read_error().is_some() {
            return cursor.read_error();
        }
        let reason = format!("the interchange has {}", counted(errors, "error"));
        Some(Failure { reason, cause: FailureCause::Data })
    }

    /// What fails the input, once all its parts have ended.
    fn failure(&self, cursor: &RecordCursor<'_>) -> Option<Failure> {
        let mut failure = cursor.input_fault(self.charged_errors);
        if failure.is_none() && !self.failed_parts.is_empty() {
            let reason =
                format!("{} of {} failed", self.failed_parts.len(), counted(self.parts, "part"));
            failure = Some(Failure { reason, cause: FailureCause::Data });
        }
        if self.has_failure_of_job {
            failure = failure.map(|failure| Failure::of_job(failure.reason));
        }
        failure
    }
}

/// The checkpoint before a part's first record, after `parts` whole parts.
fn checkpoint_before(batch: &RecordBatch, meta: &RecordMeta, parts: u64) -> Checkpoint {
    let mut checkpoint = Checkpoint { ordinal: meta.ordinal - 1, parts, ..Checkpoint::default() };
    // A record that the reader has rejected has no index, so reading cannot start at it.
    if meta.index > 0 {
        let bookmark = batch.origins[meta.origin].context.bookmark.clone();
        checkpoint.index = meta.index - 1;
        checkpoint.bookmark = bookmark.map(|bookmark| (bookmark, meta.place.number));
    }
    checkpoint
}
