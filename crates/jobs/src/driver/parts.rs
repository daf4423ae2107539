//! Reads an input that `records.split` divides. Each message or interchange is a run of its own.
//!
//! A part that fails does not hold up those after it. The input's own run delivers nothing, and its
//! checkpoint never passes a failed part, so that the next attempt meets that part again.

use std::path::Path;

use recordmill_core::counted;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_partners::ack::SoundParts;
use recordmill_settings::Split;

use super::Driver;
use super::records::{RecordCursor, open_reader};
use crate::adapters::Outcome;
use crate::error::{JobResult, Recovery};
use crate::journal::{Checkpoint, Run};
use crate::run_state::{RunKind, RunState};
use crate::runner::{Failure, InputExtent, RunEnd, Runner};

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
    /// Whether an acknowledgement would accept a part that has failed.
    has_sound_failed_part: bool,
    /// The failure of a part that is to be tried again. The parts after it wait.
    passing_failure: Option<Failure>,
    rejected: u64,
    /// How many of the input's errors have been charged to a part.
    charged_errors: u64,
}

impl SplitInput<'_> {
    /// What is wrong with the part that ends at the cursor.
    fn take_fault(&mut self, cursor: &RecordCursor<'_>) -> Option<Failure> {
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
    pub(super) fn read_parts(&self, parent: Run, path: &Path, split: Split) -> JobResult<RunEnd> {
        let context = &self.context;
        let mut reader = open_reader(context, &parent, path)?;
        let mut cursor = RecordCursor::new(context, &mut reader, &parent, path, None);
        let mut input = SplitInput {
            parts: parent.checkpoint.parts,
            parent,
            path,
            split,
            failed_parts: 0,
            has_sound_failed_part: false,
            passing_failure: None,
            rejected: 0,
            charged_errors: 0,
        };
        while input.passing_failure.is_none()
            && let Some((batch, [meta, ..])) = cursor.peek()
        {
            if input.failed_parts == 0 && input.parts > input.parent.checkpoint.parts {
                input.parent.checkpoint = checkpoint_before(batch, meta, input.parts);
                let journal = &context.journal;
                journal.unsynced_transaction(|| journal.save_checkpoint(&input.parent))?;
            }
            let start = PartStart::at(batch, meta);
            input.parts += 1;
            self.read_part(&mut input, &start, &mut cursor)?;
        }
        self.end_split_input(&input, &cursor)
    }

    /// Moves the cursor past one part, and runs the part unless it is done.
    fn read_part(
        &self,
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
            runner = Some(Runner::new(context, &self.outputs, run, Some(input.path))?);
        }

        let mut extent = InputExtent::Partial;
        while let Some((batch, records)) = cursor.peek() {
            let len =
                records.iter().take_while(|meta| start.includes(batch, meta, input.split)).count();
            if len == 0 {
                extent = InputExtent::Whole;
                break;
            }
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

        let fault = input.take_fault(cursor);
        let is_sound = fault.is_none();
        let Some(runner) = runner else { return Ok(()) };
        let end = runner.finish(extent, fault)?;
        input.rejected += end.rejected;
        if end.recovery() != Recovery::None {
            input.passing_failure = end.failure;
        } else if end.outcome != Outcome::Success {
            input.failed_parts += 1;
            input.has_sound_failed_part |= is_sound;
        }
        Ok(())
    }

    /// Acknowledges the input, and ends its own run.
    fn end_split_input(
        &self,
        input: &SplitInput<'_>,
        cursor: &RecordCursor<'_>,
    ) -> JobResult<RunEnd> {
        let context = &self.context;
        let run = &input.parent;
        let parts = counted(input.parts, "part");
        let mut end = RunEnd {
            outcome: Outcome::Stopped,
            failure: input.passing_failure.clone(),
            rejected: input.rejected,
        };
        if end.failure.is_none() && !cursor.has_more() {
            end.failure = cursor.input_fault(input.charged_errors);
            // The faults of the interchanges that have failed make their answers reject them.
            if end.failure.is_none() && !input.has_sound_failed_part {
                let answered = self.acknowledge_alone(run, input.path, SoundParts::Accept)?;
                end = RunEnd { rejected: input.rejected, ..answered };
            } else {
                end.outcome = Outcome::Failure;
            }
            if end.failure.is_none() && input.failed_parts > 0 {
                end.outcome = Outcome::Failure;
                end.failure =
                    Some(Failure::of_job(format!("{} of {parts} failed", input.failed_parts)));
            }
        }
        let reason = end.failure.as_ref().map(|failure| &*failure.reason);
        context.journal.end_run(run.id, end.state(), reason, context.now())?;
        if let Some(event) = end.event() {
            context.log(
                event,
                Some(run.id),
                format!("{}: {}", run.input, reason.unwrap_or(&parts)),
            );
        }
        Ok(end)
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
