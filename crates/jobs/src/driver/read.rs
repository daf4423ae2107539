//! Reads one route's share of an input into a run.

use recordmill_engine::Reader;
use recordmill_partners::ack::Auditor;

use super::Driver;
use super::attempt::Attempt;
use super::diagnostics::DiagnosticLog;
use super::records::{RecordCursor, open_reader};
use crate::clock::millis;
use crate::disk::FileStamp;
use crate::error::JobResult;
use crate::journal::Run;
use crate::runner::{Failure, InputExtent, Runner};
use crate::screening::{MessageTracker, ReadingScope, record_filter};

/// Is called once a run's first chunk has ended well.
pub(super) type OnFirstChunk<'a> = &'a mut dyn FnMut() -> JobResult<()>;

impl Driver {
    /// Returns the runner of `run`, which is ready to commit if all is well.
    pub(super) fn read_share<'a>(
        &'a self,
        attempt: &mut Attempt<'a>,
        route: usize,
        mut run: Run,
        on_first_chunk: OnFirstChunk<'_>,
    ) -> JobResult<Runner<'a>> {
        let records = &self.routes[route].records;
        let context = &*records.context;
        let path = attempt.path;
        let stamp = FileStamp::of(path);
        attempt.readers[route] = Some(run.id);

        let mut reader = self.open_share(attempt, route)?;
        let diagnostics =
            DiagnosticLog::listen(&mut reader, context, &run, &attempt.screening, route);
        let mut auditor = None;
        if self.needs_audit(attempt, route) {
            auditor = Some(Auditor::listen_to(reader.stream(), context.swap_space()));
            // The answer needs all of the input, so the committed records are read and passed over.
            run.checkpoint.bookmark = None;
        }
        let scope = ReadingScope {
            route,
            reader: run.id,
            is_routed: self.is_routed(),
            rejects: attempt.rejects,
        };
        let mut cursor = RecordCursor::new(
            context,
            &mut reader,
            &run,
            path,
            record_filter(&attempt.screening, scope),
        );
        let tracker = self.tracker(attempt, run.id);

        let (mut runner, extent, fault) = match context.settings().records.split {
            Some(split) if !run.is_addition => {
                self.read_parts(attempt, route, run, split, &mut cursor, &tracker)?
            }
            Some(_) | None => {
                let mut runner = Runner::new(context, &records.outputs, run, Some(path))?;
                runner.messages = Some(tracker);
                let extent = pass_records(&mut cursor, &mut runner, on_first_chunk)?;
                let judges_input = extent == InputExtent::Whole && attempt.is_first_reading();
                let fault = if judges_input { cursor.input_fault(0) } else { cursor.read_error() };
                (runner, extent, fault)
            }
        };
        let mut fault = fault.or_else(|| self.incomplete_scan_failure(attempt));
        // Only a named file can change, since the others are claimed.
        if extent == InputExtent::Whole && FileStamp::of(path) != stamp {
            fault = Some(Failure::of_job("the input has changed while it was read"));
        }
        runner.end_input(extent, fault)?;

        let is_partners_fault = runner.failure().is_some_and(Failure::is_in_data);
        let will_be_answered = runner.is_ready() || is_partners_fault;
        if let Some(auditor) = auditor
            && will_be_answered
            && cursor.read_to_end()
        {
            attempt.logs[route] = Some(auditor.finish());
        }
        diagnostics.finish(&attempt.screening)?;
        Ok(runner)
    }

    /// A reader of the files in which the route has messages.
    pub(super) fn open_share(&self, attempt: &Attempt<'_>, route: usize) -> JobResult<Reader> {
        let mut reader =
            open_reader(&self.routes[route].records.context, &attempt.run, attempt.path)?;
        if self.is_routed() {
            reader.stream().select_files(attempt.screening.shares[route].files.clone());
        }
        Ok(reader)
    }

    pub(super) fn tracker(&self, attempt: &Attempt<'_>, reader: u64) -> MessageTracker {
        let now = self.context.now();
        let expires = now.saturating_add(millis(self.context.look_back())).min(i64::MAX as u64);
        MessageTracker::new(&attempt.screening, reader, now, expires)
    }
}

/// Gives the runner records for as long as there are any, and it takes them.
pub(super) fn pass_records(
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
