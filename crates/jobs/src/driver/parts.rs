//! Reads an input that `records.split` divides. Each message or interchange is a run of its own.
//!
//! A part that fails does not hold up those after it. The input's own run delivers nothing, and its
//! checkpoint never passes a failed part, so that the next attempt meets that part again.

use std::path::Path;

use recordmill_core::counted;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_settings::Split;

use super::Driver;
use super::records::RecordCursor;
use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::journal::{Checkpoint, Run};
use crate::run_state::{RunKind, RunState};
use crate::runner::{InputExtent, Runner, final_event, final_state};

/// The place of a part's first record.
struct PartStart {
    ordinal: u64,
    document: u64,
    interchanges: u64,
}

impl PartStart {
    fn at(batch: &RecordBatch, meta: &RecordMeta) -> Self {
        let origin = &batch.origins[meta.origin];
        let interchanges = origin.context.interchanges;
        Self { ordinal: meta.ordinal, document: origin.document, interchanges }
    }

    /// Whether a record at or after this start belongs to the same part.
    fn includes(&self, batch: &RecordBatch, meta: &RecordMeta, split: Split) -> bool {
        let record = Self::at(batch, meta);
        match split {
            Split::Message => record.ordinal <= self.ordinal,
            Split::Interchange => {
                record.document == self.document && record.interchanges == self.interchanges
            }
        }
    }
}

/// An input that is being read in parts.
struct SplitInput<'a> {
    parent: Run,
    path: &'a Path,
    split: Split,
    /// How many parts have begun, those before the checkpoint included.
    parts: u64,
    failed_parts: u64,
    /// How many of the input's errors have been charged to a part.
    charged_errors: u64,
}

impl SplitInput<'_> {
    /// What is wrong with the part that ends at the cursor.
    fn take_fault(&mut self, cursor: &RecordCursor<'_>) -> Option<String> {
        // An error in an envelope is that of its interchange, but of none of its messages.
        if self.split == Split::Message {
            return cursor.read_error();
        }
        let errors = cursor.input_errors();
        let fault = if errors > self.charged_errors {
            cursor.input_fault(self.charged_errors)
        } else {
            cursor.read_error()
        };
        self.charged_errors = errors;
        fault
    }
}

impl Driver {
    pub(super) fn read_parts(
        &mut self,
        parent: Run,
        path: &Path,
        cursor: &mut RecordCursor<'_>,
        split: Split,
    ) -> JobResult<Outcome> {
        let parts = parent.checkpoint.parts;
        let mut input =
            SplitInput { parent, path, split, parts, failed_parts: 0, charged_errors: 0 };
        while let Some((batch, meta)) = cursor.peek() {
            if input.failed_parts == 0 && input.parts > input.parent.checkpoint.parts {
                input.parent.checkpoint = checkpoint_before(batch, meta, input.parts);
                let journal = &self.context.journal;
                journal.unsynced_transaction(|| journal.save_checkpoint(&input.parent))?;
            }
            let start = PartStart::at(batch, meta);
            input.parts += 1;
            self.read_part(&mut input, &start, cursor)?;
        }
        self.end_split_input(&input, cursor)
    }

    /// Moves the cursor past one part, and runs the part unless it is done.
    fn read_part(
        &mut self,
        input: &mut SplitInput<'_>,
        start: &PartStart,
        cursor: &mut RecordCursor<'_>,
    ) -> JobResult<()> {
        let context = &*self.context;
        let earlier_run = context.journal.part_run(input.parent.id, input.parts)?;
        let mut run = earlier_run.unwrap_or_else(|| input.parent.child(RunKind::Part, input.parts));
        let committed_ordinal = run.checkpoint.ordinal;
        let mut runner = None;
        if run.state != RunState::Done {
            context.start_run(&mut run, Some(input.parent.session))?;
            runner = Some(Runner::new(context, &mut self.outputs, run, Some(input.path))?);
        }

        let mut extent = InputExtent::Partial;
        while let Some((batch, meta)) = cursor.peek() {
            if !start.includes(batch, meta, input.split) {
                extent = InputExtent::Whole;
                break;
            }
            if let Some(runner) = &mut runner
                && !runner.is_halted()
                && meta.ordinal > committed_ordinal
            {
                runner.take_record(batch, meta)?;
            }
            cursor.advance();
        }
        if cursor.is_at_end() {
            extent = InputExtent::Whole;
        }

        let fault = input.take_fault(cursor);
        if let Some(runner) = runner {
            self.summary.rejected += runner.rejected_records();
            if runner.finish(extent, fault)? != Outcome::Success {
                input.failed_parts += 1;
            }
        }
        Ok(())
    }

    /// Ends the input's own run.
    fn end_split_input(
        &self,
        input: &SplitInput<'_>,
        cursor: &RecordCursor<'_>,
    ) -> JobResult<Outcome> {
        let parts = counted(input.parts, "part");
        let mut fault = cursor.input_fault(input.charged_errors);
        if fault.is_none() && input.failed_parts > 0 {
            fault = Some(format!("{} of {parts} failed", input.failed_parts));
        }
        let outcome = if cursor.has_more() {
            Outcome::Stopped
        } else if fault.is_some() {
            Outcome::Failure
        } else {
            Outcome::Success
        };
        let context = &self.context;
        let run = &input.parent;
        context.journal.end_run(run.id, final_state(outcome), fault.as_deref(), context.now())?;
        let message = format!("{}: {}", run.input, fault.unwrap_or(parts));
        context.log(final_event(outcome), Some(run.id), message);
        Ok(outcome)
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
