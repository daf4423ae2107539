//! A job's main loop. It asks the source for inputs, and does the timed work between them.

use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::OnFailure;

use super::Driver;
use crate::adapters::{Item, Next, Source};
use crate::clock::millis;
use crate::error::JobResult;
use crate::journal::{Run, WATCH_SESSION};
use crate::run_state::RunKind;
use crate::sources::BuiltinSource;

/// While the job waits for its source, it looks at the bucket and the dead letters this often.
const TIMED_WORK_INTERVAL: Duration = Duration::from_millis(200);

/// A source that has begun.
struct ActiveSource<'a> {
    source: &'a mut dyn Source,
    kind: RunKind,
    wants_cleanup: bool,
    /// Whether the source must not be asked, because it would give half-delivered rows again.
    is_blocked: bool,
}

impl Driver {
    pub fn serve_builtin(&mut self, source: BuiltinSource) -> JobResult<()> {
        let kind = source.run_kind();
        let mut source = source.open(&self.context)?;
        self.serve(source.as_mut(), kind)
    }

    /// Runs the source's inputs, until it has no more or the job is asked to stop.
    pub fn serve(&mut self, source: &mut dyn Source, kind: RunKind) -> JobResult<()> {
        let context = Rc::clone(&self.context);
        let rollback = context.settings().input.on_failure == OnFailure::Rollback;
        let wants_cleanup = source.begin(rollback)?;
        let mut active = ActiveSource { source, kind, wants_cleanup, is_blocked: false };
        if kind != RunKind::File {
            context.session.set(Some(WATCH_SESSION));
        }
        self.send_due()?;
        let mut last_retry = context.now();
        self.resume_kept_inputs(&mut active)?;

        while !context.is_stopped() {
            let mut wait = Duration::ZERO;
            match self.next_from(&mut active)? {
                Next::End => break,
                Next::Wait(duration) => wait = duration,
                Next::Item(item) if wants_cleanup => {
                    self.process_input(&item, kind, Some(&mut *active.source))?;
                }
                Next::Item(item) => self.process_input(&item, kind, None)?,
            }
            self.do_timed_work(wait, kind, &mut last_retry)?;
            active.is_blocked = false;
            if kind == RunKind::Query && context.poll_interval().is_some() {
                self.resume_kept_inputs(&mut active)?;
            }
        }
        self.flush_bucket()
    }

    fn next_from(&self, active: &mut ActiveSource<'_>) -> JobResult<Next> {
        if !active.is_blocked {
            return Ok(active.source.next()?);
        }
        Ok(match self.context.poll_interval() {
            Some(_) => Next::Wait(self.context.settings().retry.requeue_after.0),
            None => Next::End,
        })
    }

    /// Retries dead letters and flushes the bucket whenever that is due: once, and then for as long
    /// as `wait`. `last_retry` is the time when the dead letters were last tried.
    fn do_timed_work(
        &mut self,
        wait: Duration,
        kind: RunKind,
        last_retry: &mut u64,
    ) -> JobResult<()> {
        let context = Rc::clone(&self.context);
        let retry_interval = millis(context.settings().retry.dead_letter_every.0);
        let deadline = context.now().saturating_add(millis(wait));
        while !context.is_stopped() {
            if kind != RunKind::File && context.now().saturating_sub(*last_retry) >= retry_interval
            {
                self.retry_dead_letters()?;
                *last_retry = context.now();
            }
            if let Some(bucket) = &mut self.bucket {
                bucket.flush_if_due()?;
            }
            let remaining = Duration::from_millis(deadline.saturating_sub(context.now()));
            if remaining.is_zero() {
                break;
            }
            context.sleep(remaining.min(TIMED_WORK_INTERVAL));
        }
        Ok(())
    }

    /// Finishes the runs whose inputs only the journal still has.
    fn resume_kept_inputs(&mut self, active: &mut ActiveSource<'_>) -> JobResult<()> {
        let mut last_id = 0;
        while let Some(run) = self.next_unfinished_run(active.kind, last_id)?
            && !self.context.is_stopped()
        {
            last_id = run.id;
            let copy = self.context.journal.kept_input_path(&run.content_hash);
            if !copy.exists() {
                continue;
            }
            let item = Item::new(&run.input, copy);
            if !active.wants_cleanup || run.is_cleaned_up {
                self.process_input(&item, active.kind, None)?;
                continue;
            }
            let failed_before = self.summary.failed;
            self.process_input(&item, active.kind, Some(&mut *active.source))?;
            // The query would give the half-delivered rows again, among others.
            if self.summary.failed > failed_before {
                active.is_blocked = true;
            }
        }
        Ok(())
    }

    fn next_unfinished_run(&self, kind: RunKind, after: u64) -> JobResult<Option<Run>> {
        let journal = &self.context.journal;
        match kind {
            RunKind::Query => journal.next_unfinished_query_run(after),
            RunKind::Inbox => journal.next_unfinished_inbox_run(after),
            // A named file goes on only when it is named again.
            RunKind::File => Ok(None),
            // No source gives these.
            RunKind::Part | RunKind::Batch | RunKind::Replay | RunKind::Ack => Ok(None),
        }
    }
}
