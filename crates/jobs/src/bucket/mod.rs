//! Takes the bucket's messages out in batches, and runs each batch to the job's outputs.
//!
//! A batch is a run with one record, which `join` makes of its messages. The messages stay in the
//! journal until that record has been delivered, so an interrupted batch is joined again.

mod join;

use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::counted;
use recordmill_engine::transform::{CompiledProfile, RecordBatch};
use recordmill_settings as settings;

use crate::adapters::Outcome;
use crate::clock::{backoff, millis};
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::EventName;
use crate::fingerprint::Fingerprint;
use crate::journal::{Journal, Run, WATCH_SESSION, WaitingMessage};
use crate::run_state::{RunKind, RunState};
use crate::runner::{InputExtent, Runner};
use crate::targets::JobOutput;
use join::JoinResult;

pub struct MessageBucket {
    context: Rc<JobContext>,
    settings: settings::Bucket,
    /// Maps a batch by `bucket.jq`, and encodes it for `outputs`.
    batch_profile: Arc<CompiledProfile>,
    outputs: Vec<JobOutput>,
    fingerprint: Fingerprint,
    /// When the bucket was last flushed, in milliseconds since 1970.
    last_flush: u64,
    /// Whether the batches that an earlier process left have been looked for.
    has_recovered: bool,
}

impl MessageBucket {
    pub fn new(
        context: &Rc<JobContext>,
        batch_profile: Arc<CompiledProfile>,
        outputs: Vec<JobOutput>,
        fingerprint: &Fingerprint,
    ) -> Self {
        Self {
            context: context.clone(),
            settings: context.settings().bucket.clone().unwrap_or_default(),
            batch_profile,
            outputs,
            fingerprint: fingerprint.clone(),
            last_flush: context.now(),
            has_recovered: false,
        }
    }

    /// Flushes the bucket if `bucket.interval` has passed.
    pub fn flush_if_due(&mut self) -> JobResult<()> {
        let elapsed = self.context.now().saturating_sub(self.last_flush);
        if elapsed >= millis(self.settings.interval.0) {
            return self.flush();
        }
        // The outbox may have sent batches since.
        self.context.journal.remove_delivered_messages()
    }

    /// Sends all messages that are due.
    pub fn flush(&mut self) -> JobResult<()> {
        let now = self.context.now();
        self.last_flush = now;
        if !self.has_recovered {
            self.has_recovered = true;
            self.resend_batches(Journal::next_interrupted_batch)?;
        }
        while !self.context.is_stopped()
            && let Some(batch) = self.start_batch(now)?
        {
            self.send_batch(batch)?;
        }
        self.context.journal.remove_delivered_messages()
    }

    /// Tries the dead letters among the batches again, and goes on with the interrupted ones.
    pub fn retry_failed_batches(&mut self) -> JobResult<()> {
        self.resend_batches(Journal::next_unfinished_batch)
    }

    /// `next_batch` finds the first batch to send whose id is above the given one.
    fn resend_batches(
        &mut self,
        next_batch: fn(&Journal, u64) -> JobResult<Option<Run>>,
    ) -> JobResult<()> {
        let mut last_id = 0;
        while let Some(mut batch) = next_batch(&self.context.journal, last_id)?
            && !self.context.is_stopped()
        {
            last_id = batch.id;
            self.context.start_run(&mut batch, Some(WATCH_SESSION))?;
            self.send_batch(batch)?;
        }
        self.context.journal.remove_delivered_messages()
    }

    /// Enters a batch of the oldest due messages in the journal, if any message is due.
    fn start_batch(&self, now: u64) -> JobResult<Option<Run>> {
        let journal = &self.context.journal;
        let max_count = self.settings.max_count.get();
        let mut messages = journal.due_messages(now, max_count)?;
        let Some(first) = messages.first() else { return Ok(None) };
        let mut batch = Run::new(RunKind::Batch, &first.input, "", &self.fingerprint);

        let fitting = count_fitting(&messages, self.settings.max_bytes.0 as u64);
        if fitting == messages.len() && fitting < max_count as usize {
            self.warn_of_small_batch(fitting as u64, now)?;
        }
        // A message from before `bucket.max_bytes` was lowered goes alone.
        messages.truncate(fitting.max(1));
        journal.transaction(|| {
            batch.number = journal.next_batch_number()?;
            journal.start_run(&mut batch, Some(WATCH_SESSION), now)?;
            messages.iter().try_for_each(|message| journal.assign_to_batch(message.id, batch.id))
        })?;
        Ok(Some(batch))
    }

    /// Warns if a batch has room for messages that are not due yet.
    fn warn_of_small_batch(&self, count: u64, now: u64) -> JobResult<()> {
        let delayed = self.context.journal.count_delayed_messages(now)?;
        if delayed > 0 {
            let messages = counted(count, "message");
            let message = format!(
                "a batch leaves with only {messages}, while {delayed} wait to be tried again"
            );
            self.context.log(EventName::SmallBatch, None, message);
        }
        Ok(())
    }

    fn send_batch(&mut self, batch: Run) -> JobResult<()> {
        match self.join(&batch)? {
            JoinResult::Joined(record) => self.deliver_with_retries(batch, &record),
            // Once an output has the batch, its messages must stay together.
            JoinResult::TryLater(reason) if !batch.has_committed => self.requeue(&batch, &reason),
            JoinResult::TryLater(reason) | JoinResult::Failed(reason) => {
                let context = &self.context;
                let message = format!(
                    "batch {} cannot be joined, and goes to the dead-letter queue: {reason}",
                    batch.number
                );
                context.log(EventName::DeadLetter, Some(batch.id), message);
                self.give_up(&batch, &reason)
            }
        }
    }

    fn give_up(&self, batch: &Run, reason: &str) -> JobResult<()> {
        let journal = &self.context.journal;
        journal.transaction(|| {
            journal.end_run(batch, RunState::Failed, Some(reason), self.context.now())
        })
    }

    /// Dissolves a batch, and lets its messages wait for `retry.requeue_after`.
    fn requeue(&self, batch: &Run, reason: &str) -> JobResult<()> {
        let journal = &self.context.journal;
        let delay = self.context.settings().retry.requeue_after.0;
        journal.transaction(|| {
            // Without any delay, the present flush would take the messages again, and never end.
            let due = self.context.now() + millis(delay).max(1);
            let messages = counted(journal.requeue_messages(batch.id, due)?, "message");
            let message = format!("bucket.command: {reason}; {messages} back for {delay:?}");
            self.context.log(EventName::Requeue, None, message);
            journal.delete_run(batch.id)
        })
    }

    /// Runs the batch until it is done. One that fails every attempt is a dead letter.
    fn deliver_with_retries(&mut self, mut batch: Run, record: &RecordBatch) -> JobResult<()> {
        let context = &*self.context;
        let max_attempts = context.settings().retry.attempts.get();
        for attempt in 1..=max_attempts {
            let mut runner = Runner::new(context, &self.outputs, batch.clone(), None)?;
            let taken = runner.take_records(record, &record.metas)?;
            let extent = if taken > 0 { InputExtent::Whole } else { InputExtent::Partial };
            let end = runner.finish(extent, None)?;
            if end.outcome == Outcome::Success || context.is_stopped() {
                break;
            }
            let number = batch.number;
            let reason = end.failure.map(|failure| failure.reason).unwrap_or_default();
            if attempt == max_attempts {
                self.give_up(&batch, &reason)?;
                let message = format!("batch {number} goes to the dead-letter queue: {reason}");
                context.log(EventName::DeadLetter, Some(batch.id), message);
                break;
            }
            let delay = backoff(&context.settings().retry, attempt);
            let message =
                format!("batch {number}: {reason}; attempt {} follows in {delay:?}", attempt + 1);
            context.log(EventName::Retry, Some(batch.id), message);
            context.timer.sleep(delay);
            // The journal knows which outputs have committed in this attempt.
            batch = context.journal.run_by_id(batch.id)?.unwrap_or(batch);
            context.start_run(&mut batch, Some(WATCH_SESSION))?;
        }
        Ok(())
    }
}

/// How many of the first messages have at most `max_bytes` together.
fn count_fitting(messages: &[WaitingMessage], max_bytes: u64) -> usize {
    let mut total = 0;
    for (count, message) in messages.iter().enumerate() {
        total += message.len;
        if total > max_bytes {
            return count;
        }
    }
    messages.len()
}
