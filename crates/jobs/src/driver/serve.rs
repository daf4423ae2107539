//! A job's main loop. It asks the source for inputs, and does the timed work between them.

use std::time::Duration;

use super::Driver;
use super::group::InputGroup;
use super::input::Flow;
use crate::bucket::MessageBucket;
use crate::clock::millis;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::WATCH_SESSION;
use crate::sources::{ItemSource, Offer};

/// While the job waits, it looks at the bucket and the outbox this often.
const TIMED_WORK_INTERVAL: Duration = Duration::from_millis(200);
/// A longer wait for the source is cut into pieces, between which the job may pause.
const MAX_UNBROKEN_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Served {
    ToTheEnd,
    /// The source has no input open, and may have more.
    UntilPause,
}

impl Driver {
    /// Runs the source's inputs, until it has no more or the job is asked to stop.
    pub fn serve(&self, source: &mut dyn ItemSource) -> JobResult<()> {
        self.serve_until(source, &mut 0, &|| false).map(drop)
    }

    /// Like [`Self::serve`], but also returns between two inputs if `wants_pause` says so.
    ///
    /// The source is not asked before the time `wait_end`. The caller keeps that across pauses.
    pub(super) fn serve_until(
        &self,
        source: &mut dyn ItemSource,
        wait_end: &mut u64,
        wants_pause: &dyn Fn() -> bool,
    ) -> JobResult<Served> {
        let context = &self.context;
        if source.finds_inputs_again() {
            context.session.set(Some(WATCH_SESSION));
            if self.last_retry.get().is_none() {
                self.last_retry.set(Some(context.now()));
            }
        }
        let mut group = InputGroup::default();
        let mut flow = Flow::GoOn;
        while flow == Flow::GoOn && !context.is_stopped() {
            if group.is_empty() && wants_pause() {
                return Ok(Served::UntilPause);
            }
            let rest = Duration::from_millis(wait_end.saturating_sub(context.now()));
            if !rest.is_zero() {
                self.do_timed_work(rest.min(MAX_UNBROKEN_WAIT))?;
                continue;
            }
            if group.is_empty() && self.wait_for_room(source)? == Flow::End {
                if !context.is_stopped() {
                    self.summary.borrow_mut().failed += 1;
                }
                break;
            }
            let mut wait = Duration::ZERO;
            match source.next()? {
                Offer::Item(claimed) => flow = self.take_input(claimed, &mut group, source)?,
                Offer::Wait(duration) => {
                    flow = self.run_group(&mut group, source)?;
                    wait = duration;
                }
                Offer::End => break,
            }
            if group.is_empty() && flow == Flow::GoOn {
                if wait > MAX_UNBROKEN_WAIT {
                    *wait_end = context.now().saturating_add(millis(wait));
                }
                self.do_timed_work(wait.min(MAX_UNBROKEN_WAIT))?;
            }
        }
        self.run_group(&mut group, source)?;
        self.summary.borrow_mut().failed += source.failures();
        Ok(Served::ToTheEnd)
    }

    /// Whether the job goes on until it is stopped, and so can wait for an output without end.
    pub(super) fn is_watching(&self, source: &dyn ItemSource) -> bool {
        source.is_endless() && !self.context.once
    }

    /// Waits while an output has `retry.max_queued` deliveries waiting.
    fn wait_for_room(&self, source: &dyn ItemSource) -> JobResult<Flow> {
        let context = &self.context;
        let max_queued = context.settings().retry.max_queued.get();
        let mut has_warned = false;
        while let Some(output) = context.outbox.full_output(&context.journal, max_queued)? {
            if !has_warned {
                has_warned = true;
                let message = format!(
                    "{output}: no new input is taken while {max_queued} deliveries wait, as retry.max_queued says"
                );
                context.events.metrics.set_stall(Some(message.clone()));
                context.log(EventName::QueueFull, None, message);
            }
            let gives_up =
                !self.is_watching(source) && context.outbox.is_down(&context.journal, &output)?;
            if gives_up || context.is_stopped() {
                return Ok(Flow::End);
            }
            self.do_timed_work(TIMED_WORK_INTERVAL)?;
        }
        context.events.metrics.set_stall(None);
        Ok(Flow::GoOn)
    }

    /// Retries dead letters, flushes the bucket and raises alerts whenever that is due: once, and then
    /// for as long as `wait`.
    pub(super) fn do_timed_work(&self, wait: Duration) -> JobResult<()> {
        let context = &self.context;
        let retry_interval = millis(context.settings().retry.dead_letter_every.0);
        let deadline = context.now().saturating_add(millis(wait));
        while !context.is_stopped() {
            if let Some(last_retry) = self.last_retry.get()
                && context.now().saturating_sub(last_retry) >= retry_interval
            {
                context.journal.revive_dead_letters(None)?;
                self.with_bucket(MessageBucket::retry_failed_batches)?;
                self.last_retry.set(Some(context.now()));
            }
            self.with_bucket(MessageBucket::flush_if_due)?;
            self.raise_alerts()?;
            context.outbox.send_due()?;
            let remaining = Duration::from_millis(deadline.saturating_sub(context.now()));
            if remaining.is_zero() {
                break;
            }
            context.timer.sleep(remaining.min(TIMED_WORK_INTERVAL));
        }
        Ok(())
    }
}
