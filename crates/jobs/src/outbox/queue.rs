//! The queue of one output, or of the tables that share a transaction: which delivery to try next, and when.
//!
//! The oldest delivery is tried until it arrives, is refused, or has had all its attempts. In the
//! last case it becomes a dead letter, and the output is *down*: the other deliveries wait, and the
//! dead letter is tried now and then as a probe. Once that arrives, they follow in their order.
//!
//! An output may also fail for one document alone, such as with status 500. So if the error does
//! not say which it is, one waiting delivery is tried too. If that arrives, the output is up.

use std::time::Duration;

use recordmill_transports::transport::{RetryAdvice, SendError};

use super::QueueSettings;
use super::sender::Sender;
use crate::adapters::Delivery;
use crate::clock::{Timer, backoff, millis};
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::{DeadLetterCause, Journal, QueuedDelivery};

/// If a server asks for a longer wait, it is taken to be down, and is probed after this time.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub enum Step {
    /// An attempt was made, so there may be more to do at once.
    Tried,
    RetryIn(Duration),
    /// The queue is empty, its output is down until its next probe, or the job is stopping.
    Idle,
}

enum Attempt {
    Arrived,
    /// The delivery has become a dead letter.
    Refused,
    Failed(SendError),
}

pub struct Queue<S> {
    sender: S,
    /// The outputs' names, for the log.
    output: String,
    /// The journal's queue of each output.
    pub names: Vec<String>,
    journal: Journal,
    settings: QueueSettings,
    is_down: bool,
    /// The attempts that have failed since the output last answered.
    failures: u32,
    /// No attempt is made before this time, in milliseconds since 1970.
    next_attempt: u64,
}

impl<S: Sender> Queue<S> {
    pub fn new(
        sender: S,
        outputs: &[String],
        journal: Journal,
        settings: QueueSettings,
    ) -> JobResult<Self> {
        let names: Vec<_> = outputs.iter().map(|output| journal.queue_of(output)).collect();
        let is_down = journal.blocking_dead_letter(&names)?.is_some();
        let output = outputs.join(", ");
        Ok(Self { sender, output, names, journal, settings, is_down, failures: 0, next_attempt: 0 })
    }

    pub fn timer(&self) -> &Timer {
        &self.settings.timer
    }

    /// Makes the next attempt, if one is due. It never waits.
    pub fn step(&mut self) -> JobResult<Step> {
        let delay = Duration::from_millis(self.next_attempt.saturating_sub(self.timer().now()));
        if self.timer().is_stopped() || self.is_down && !delay.is_zero() {
            return Ok(Step::Idle);
        }
        if !delay.is_zero() {
            return Ok(Step::RetryIn(delay));
        }
        match self.journal.oldest_waiting(&self.names)? {
            Some(oldest) if !self.is_down => self.send(&oldest)?,
            Some(_) => self.probe()?,
            None if self.is_down && S::IS_PROBED_WITHOUT_END => self.probe()?,
            None => return Ok(Step::Idle),
        }
        Ok(Step::Tried)
    }

    fn send(&mut self, queued: &QueuedDelivery) -> JobResult<()> {
        let Attempt::Failed(error) = self.attempt(queued)? else { return Ok(()) };
        // The signal that stops the job may have caused the failure.
        if self.timer().is_stopped() {
            return Ok(());
        }
        self.failures += 1;
        let max_attempts = self.settings.retry.attempts.get();
        if self.failures >= max_attempts || min_delay(&error) > MAX_RETRY_AFTER {
            self.give_up(queued, &error, DeadLetterCause::OutputDown)?;
            self.is_down = true;
            return self.try_another(queued, &error);
        }
        let delay = self.delay_next_attempt(&error);
        let next = self.failures + 1;
        let message = format!(
            "{}: {error}; attempt {next} of {max_attempts} follows in {delay:?}",
            self.output
        );
        self.log(EventName::Retry, queued, message);
        Ok(())
    }

    fn probe(&mut self) -> JobResult<()> {
        let Some(dead_letter) = self.journal.blocking_dead_letter(&self.names)? else {
            // It has been revived, and gets all its attempts again.
            self.is_down = false;
            self.failures = 0;
            return Ok(());
        };
        if let Attempt::Failed(error) = self.attempt(&dead_letter)? {
            self.failures = self.failures.saturating_add(1);
            self.try_another(&dead_letter, &error)?;
        }
        Ok(())
    }

    /// Finds out whether the output takes other deliveries than the one that has failed.
    fn try_another(&mut self, dead_letter: &QueuedDelivery, error: &SendError) -> JobResult<()> {
        let other = self.journal.least_tried(&self.names)?;
        if other.is_none() && !S::IS_PROBED_WITHOUT_END {
            // The next delivery that comes will tell, unless the output has asked for a wait.
            self.next_attempt = self.timer().now() + millis(min_delay(error).min(MAX_RETRY_AFTER));
            return Ok(());
        }
        let may_be_this_document = matches!(error.retry, RetryAdvice::Later);
        if may_be_this_document
            && let Some(other) = other
            && !matches!(self.attempt(&other)?, Attempt::Failed(_))
        {
            return self.journal.mark_dead_letter(
                dead_letter.scope,
                DeadLetterCause::Refused,
                self.timer().now(),
            );
        }
        let delay = self.delay_next_attempt(error);
        let message = format!(
            "{}: {error}; its deliveries wait, and it is not probed for {delay:?}",
            self.output
        );
        self.log(EventName::Retry, dead_letter, message);
        Ok(())
    }

    fn attempt(&mut self, queued: &QueuedDelivery) -> JobResult<Attempt> {
        let mut attempt = Attempt::Arrived;
        if let Err(error) = self.sender.send(queued, &self.journal, &self.settings)? {
            self.journal.note_failed_attempt(queued.scope, &format!("{}: {error}", self.output))?;
            if !matches!(error.retry, RetryAdvice::Never) {
                return Ok(Attempt::Failed(error));
            }
            self.give_up(queued, &error, DeadLetterCause::Refused)?;
            attempt = Attempt::Refused;
        }
        self.is_down = false;
        self.failures = 0;
        Ok(attempt)
    }

    fn delay_next_attempt(&mut self, error: &SendError) -> Duration {
        let delay = backoff(&self.settings.retry, self.failures);
        let mut delay = delay.max(min_delay(error).min(MAX_RETRY_AFTER));
        if self.is_down {
            // Probes have no end, so they need a pause even where attempts have none.
            delay = delay.max(Duration::from_secs(1));
        }
        self.next_attempt = self.timer().now().saturating_add(millis(delay));
        delay
    }

    fn give_up(
        &self,
        queued: &QueuedDelivery,
        error: &SendError,
        cause: DeadLetterCause,
    ) -> JobResult<()> {
        let Delivery { key, input, .. } = &queued.delivery;
        let output = &self.output;
        let message =
            format!("delivery {key} of {input} goes to the dead-letter queue: {output}: {error}");
        self.log(EventName::DeadLetter, queued, message);
        self.journal.mark_dead_letter(queued.scope, cause, self.timer().now())
    }

    fn log(&self, name: EventName, queued: &QueuedDelivery, message: String) {
        self.settings.events.log(self.timer().now(), name, Some(queued.run), message);
    }
}

fn min_delay(error: &SendError) -> Duration {
    match error.retry {
        RetryAdvice::Unavailable { min_delay } => min_delay,
        RetryAdvice::Never | RetryAdvice::Later => Duration::ZERO,
    }
}
