//! Reads one input, or the rejected records of one, into a run.

use std::path::Path;

use recordmill_engine::transform::RecordFilter;
use recordmill_partners::ack::SoundParts;

use super::Driver;
use super::records::{RecordCursor, open_reader};
use crate::adapters::Outcome;
use crate::disk::FileStamp;
use crate::error::JobResult;
use crate::journal::Run;
use crate::run_state::RunState;
use crate::runner::{Failure, FailureCause, InputExtent, RunEnd, Runner, finish_together};

/// Is called once a run's first chunk has ended well.
pub(super) type OnFirstChunk<'a> = &'a mut dyn FnMut() -> JobResult<()>;

impl Driver {
    /// Makes one attempt at all that the input at `path` still needs.
    pub(super) fn attempt(
        &self,
        run: Run,
        path: &Path,
        on_first_chunk: OnFirstChunk<'_>,
    ) -> JobResult<RunEnd> {
        let context = &self.context;
        // The acknowledgement of a run that is done may have failed.
        if run.state == RunState::Done {
            return self.acknowledge_alone(&run, path, SoundParts::Accept);
        }
        if let Some(split) = context.settings().records.split {
            return self.read_parts(run, path, split);
        }
        let mut runners = Vec::new();
        self.read_and_acknowledge(run.clone(), path, on_first_chunk, &mut runners)?;
        let end = finish_together(context, &mut runners)?;

        // A partner who is told to send all again must not have had a part delivered.
        let is_partners_fault =
            end.failure.as_ref().is_some_and(|failure| failure.cause == FailureCause::Data);
        if end.outcome == Outcome::Failure
            && is_partners_fault
            && !context.journal.has_committed(run.id)?
        {
            self.acknowledge_alone(&run, path, SoundParts::Reject)?;
        }
        Ok(end)
    }

    /// Adds the runners of the input and of its acknowledgement, which are ready to commit if all is well.
    pub(super) fn read_and_acknowledge<'a>(
        &'a self,
        run: Run,
        path: &'a Path,
        on_first_chunk: OnFirstChunk<'_>,
        runners: &mut Vec<Runner<'a>>,
    ) -> JobResult<()> {
        let context = &self.context;
        let stamp = FileStamp::of(path);
        let mut reader = open_reader(context, &run, path)?;
        let mut cursor = RecordCursor::new(context, &mut reader, &run, path, None);
        let mut runner = Runner::new(context, &self.outputs, run, Some(path))?;
        let extent = pass_records(&mut cursor, &mut runner, on_first_chunk)?;
        let mut fault = match extent {
            InputExtent::Whole => cursor.input_fault(0),
            InputExtent::Partial => cursor.read_error(),
        };
        let mut answer = None;
        if extent == InputExtent::Whole && fault.is_none() {
            answer = self.make_answer(&runner.run, path, SoundParts::Accept)?;
        }
        // Only a named file can change, since the others are claimed.
        if extent == InputExtent::Whole && FileStamp::of(path) != stamp {
            fault = Some(Failure::of_job("the input has changed while it was read"));
        }
        runner.end_input(extent, fault)?;
        let answer = answer.filter(|_| runner.is_ready());
        runners.push(runner);
        if let Some(answer) = answer {
            runners.push(self.prepare_answer(answer)?);
        }
        Ok(())
    }

    /// Reads the records that `filter` wants. The faults of the input as a whole do not count.
    pub(super) fn read_filtered(
        &self,
        run: Run,
        path: &Path,
        filter: RecordFilter<'_>,
    ) -> JobResult<RunEnd> {
        let context = &*self.context;
        let mut reader = open_reader(context, &run, path)?;
        let mut cursor = RecordCursor::new(context, &mut reader, &run, path, Some(filter));
        let mut runner = Runner::new(context, &self.outputs, run, Some(path))?;
        let extent = pass_records(&mut cursor, &mut runner, &mut || Ok(()))?;
        runner.finish(extent, cursor.read_error())
    }
}

/// Gives the runner records for as long as there are any, and it takes them.
fn pass_records(
    cursor: &mut RecordCursor<'_>,
    runner: &mut Runner<'_>,
    on_first_chunk: OnFirstChunk<'_>,
) -> JobResult<InputExtent> {
    let mut has_reported_chunk = false;
    while !runner.is_halted()
        && let Some((batch, records)) = cursor.peek()
    {
        let taken = runner.take_records(batch, records)?;
        cursor.advance(taken);
        if runner.has_completed_chunk() && !has_reported_chunk {
            has_reported_chunk = true;
            on_first_chunk()?;
        }
    }
    let is_whole = !runner.is_halted() && cursor.is_at_end();
    Ok(if is_whole { InputExtent::Whole } else { InputExtent::Partial })
}
