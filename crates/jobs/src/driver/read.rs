//! Reads one input, or the rejected records of one, into a run.

use std::path::Path;
use std::rc::Rc;

use recordmill_engine::transform::RecordFilter;

use super::Driver;
use super::records::{RecordCursor, open_reader};
use crate::adapters::Outcome;
use crate::disk::FileStamp;
use crate::error::JobResult;
use crate::journal::Run;
use crate::runner::{InputExtent, Runner};

impl Driver {
    /// Reads the input at `path`. `on_first_chunk` is called once a chunk has ended well.
    pub(super) fn read_input(
        &mut self,
        run: Run,
        path: &Path,
        on_first_chunk: &mut dyn FnMut() -> JobResult<()>,
    ) -> JobResult<Outcome> {
        let context = Rc::clone(&self.context);
        let stamp = FileStamp::of(path);
        let mut reader = open_reader(&context, &run, path);
        let mut cursor = RecordCursor::new(&context, &mut reader, &run, path, None);
        if let Some(split) = context.settings().records.split {
            return self.read_parts(run, path, &mut cursor, split);
        }
        let mut runner = Runner::new(&context, &mut self.outputs, run, Some(path))?;
        let extent = pass_records(&mut cursor, &mut runner, on_first_chunk)?;
        let input_fault = match extent {
            InputExtent::Whole if FileStamp::of(path) != stamp => {
                Some("the input has changed while it was read".into())
            }
            InputExtent::Whole => cursor.input_fault(0),
            InputExtent::Partial => cursor.read_error(),
        };
        self.summary.rejected += runner.rejected_records();
        runner.finish(extent, input_fault)
    }

    /// Reads the records that `filter` wants. The faults of the input as a whole do not count.
    pub(super) fn read_filtered(
        &mut self,
        run: Run,
        path: &Path,
        filter: RecordFilter<'_>,
    ) -> JobResult<Outcome> {
        let context = &*self.context;
        let mut reader = open_reader(context, &run, path);
        let mut cursor = RecordCursor::new(context, &mut reader, &run, path, Some(filter));
        let mut runner = Runner::new(context, &mut self.outputs, run, Some(path))?;
        let extent = pass_records(&mut cursor, &mut runner, &mut || Ok(()))?;
        self.summary.rejected += runner.rejected_records();
        runner.finish(extent, cursor.read_error())
    }
}

/// Gives the runner records for as long as there are any, and it takes them.
fn pass_records(
    cursor: &mut RecordCursor<'_>,
    runner: &mut Runner<'_>,
    on_first_chunk: &mut dyn FnMut() -> JobResult<()>,
) -> JobResult<InputExtent> {
    let mut has_reported_chunk = false;
    while !runner.is_halted()
        && let Some((batch, meta)) = cursor.peek()
    {
        runner.take_record(batch, meta)?;
        cursor.advance();
        if runner.has_completed_chunk() && !has_reported_chunk {
            has_reported_chunk = true;
            on_first_chunk()?;
        }
    }
    let is_whole = !runner.is_halted() && cursor.is_at_end();
    Ok(if is_whole { InputExtent::Whole } else { InputExtent::Partial })
}
