//! One attempt to hand deliveries from the outbox to their output.

use std::io;

use recordmill_settings::OnFailure;
use recordmill_transports::transport::{OutgoingDocument, SendError, Sent, Transport};

use super::QueueSettings;
use crate::adapters::{Delivery, Outcome};
use crate::clock::millis;
use crate::error::JobResult;
use crate::journal::{Journal, QueuedDelivery, StoredProgress};
use crate::options::SharedOutput;

/// The receipt of a program's own output, which answers nothing.
const CUSTOM_RECEIPT: &str = "taken";

pub trait Sender {
    /// Whether an output that is down is probed with its dead letter even if no other delivery
    /// waits.
    const IS_PROBED_WITHOUT_END: bool = false;

    /// Sends `first` and the rest of its scope, and notes in the journal what has arrived.
    ///
    /// The inner error is the output's. The outer one ends the job.
    fn send(
        &mut self,
        first: &QueuedDelivery,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<Result<(), SendError>>;
}

/// Sends through a transport. Each delivery is a scope of its own.
pub struct TransportSender(pub Box<dyn Transport>);

impl Sender for TransportSender {
    fn send(
        &mut self,
        queued: &QueuedDelivery,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<Result<(), SendError>> {
        let Delivery { key, input, index, media_type, name } = &queued.delivery;
        let body = journal.open_body(queued.id, &settings.space)?;
        let progress = &StoredProgress { journal, delivery: queued.id };
        let scratch = &journal.scratch;
        let document = OutgoingDocument {
            key,
            input,
            index: *index,
            media_type,
            name,
            progress,
            scratch,
            body,
        };
        match self.0.send(document, settings.timer.now()) {
            Ok(Sent::Taken(receipt)) => {
                journal.note_sent(queued, &receipt, settings.timer.now()).map(Ok)
            }
            Ok(Sent::ReceiptAwaited(deadline)) => {
                let due = settings.timer.now().saturating_add(millis(deadline));
                journal.await_receipt(queued.id, due).map(Ok)
            }
            Err(error) => Ok(Err(error)),
        }
    }
}

/// Makes the calls that [`Output`](crate::Output) promises.
pub struct CustomSender {
    output: SharedOutput,
    rolls_back: bool,
    /// The run for which `begin` was last called, and whether that has asked for cleanup calls.
    begun: Option<(u64, bool)>,
}

impl CustomSender {
    pub fn new(output: SharedOutput, on_failure: OnFailure) -> Self {
        Self { output, rolls_back: on_failure == OnFailure::Rollback, begun: None }
    }

    /// Returns whether the output wants cleanup calls.
    fn begin(&mut self, run: u64) -> io::Result<bool> {
        if let Some((begun_run, wants_cleanup)) = self.begun
            && begun_run == run
        {
            return Ok(wants_cleanup);
        }
        let wants_cleanup = self.output.borrow_mut().begin(self.rolls_back)?;
        self.begun = Some((run, wants_cleanup));
        Ok(wants_cleanup)
    }

    fn send_scope(
        &mut self,
        first: &QueuedDelivery,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<io::Result<()>> {
        let wants_cleanup = match self.begin(first.run) {
            Ok(wants_cleanup) => wants_cleanup,
            Err(error) => return Ok(Err(error)),
        };
        let mut output = self.output.borrow_mut();
        let mut latest_taken = None;
        let mut result = Ok(());
        let mut next = Some(QueuedDelivery { delivery: first.delivery.clone(), ..*first });
        while let Some(queued) = next {
            result = output
                .deliver(&queued.delivery, &mut journal.open_body(queued.id, &settings.space)?);
            if result.is_err() {
                break;
            }
            next = journal.next_in_scope(&queued)?;
            latest_taken = Some(queued);
        }
        if wants_cleanup {
            let outcome = if result.is_ok() { Outcome::Success } else { Outcome::Failure };
            let cleanup = output.cleanup(outcome);
            if cleanup.is_err() || result.is_err() && self.rolls_back {
                return Ok(result.and(cleanup));
            }
        }
        if let Some(latest) = latest_taken {
            journal.note_sent(
                &latest,
                &String::from(CUSTOM_RECEIPT).into(),
                settings.timer.now(),
            )?;
        }
        Ok(result)
    }
}

impl Sender for CustomSender {
    fn send(
        &mut self,
        first: &QueuedDelivery,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<Result<(), SendError>> {
        let result = self.send_scope(first, journal, settings)?;
        if result.is_err() {
            self.begun = None;
        }
        Ok(result.map_err(SendError::transient))
    }
}
