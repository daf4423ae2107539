//! Sends the deliveries in the outbox, tries them again, and keeps those that cannot be sent.
//!
//! Deliveries leave in the order of their commits, on the job's own thread. So the job waits while
//! one is retried. A delivery stays in the outbox until it has arrived: a crash can repeat it, with
//! the same key, but cannot lose it.

use std::io::Seek;
use std::time::Duration;

use recordmill_transports::transport::{OutgoingDocument, RetryAdvice, Transport};

use crate::adapters::Delivery;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::QueuedDelivery;
use crate::targets::OutputState;

/// If a server asks for a longer wait, the delivery becomes a dead letter, and is tried from there.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Sends the deliveries of these outputs' queue that are not dead letters.
pub fn send_due(context: &JobContext, outputs: &[OutputState]) -> JobResult<()> {
    let Some(sending) = outputs.iter().find(|output| output.transport.is_some()) else {
        return Ok(());
    };
    while !context.is_stopped()
        && let Some(queued) = context.journal.next_due_delivery(sending.queue)?
    {
        if let Some(output) = find_output(outputs, &queued)
            && let Some(transport) = &output.transport
        {
            send_with_retries(context, transport.as_ref(), &output.name, &queued)?;
        } else {
            give_up(context, &queued, 0, "the profile no longer has its output in that place")?;
        }
    }
    Ok(())
}

/// The profile may have changed since the commit. An output that has moved is found by its name,
/// and one whose address was corrected by its position.
fn find_output<'a>(outputs: &'a [OutputState], queued: &QueuedDelivery) -> Option<&'a OutputState> {
    let in_position = outputs.get(queued.output_position);
    let has_name = |output: &&OutputState| output.name == queued.output_name;
    in_position.filter(has_name).or_else(|| outputs.iter().find(has_name)).or(in_position)
}

/// Returns when the delivery has arrived or is a dead letter, or when the job is asked to stop.
fn send_with_retries(
    context: &JobContext,
    transport: &dyn Transport,
    output_name: &str,
    queued: &QueuedDelivery,
) -> JobResult<()> {
    let journal = &context.journal;
    let max_attempts = context.settings().retry.attempts.get();
    let Delivery { key, input, index, media_type } = &queued.delivery;
    let mut body = context.swap_space().private_file()?;
    journal.copy_body(queued.id, &mut body)?;
    for attempt in 1..=max_attempts {
        body.rewind()?;
        let document =
            OutgoingDocument { key, input, index: *index, media_type, body: body.try_clone()? };
        let Err(error) = transport.send(document, context.now()) else {
            return journal.unsynced_transaction(|| journal.remove_delivery(queued.id));
        };
        if context.is_stopped() {
            break;
        }
        let reason = format!("{output_name}: {error}");
        let min_delay = match error.retry {
            RetryAdvice::Later { min_delay } if min_delay <= MAX_RETRY_AFTER => min_delay,
            RetryAdvice::Later { .. } | RetryAdvice::Never => {
                return give_up(context, queued, attempt, &reason);
            }
        };
        if attempt == max_attempts {
            return give_up(context, queued, attempt, &reason);
        }
        let delay = context.backoff(attempt).max(min_delay);
        let message =
            format!("{reason}; attempt {} of {max_attempts} follows in {delay:?}", attempt + 1);
        context.log(EventName::Retry, Some(queued.run), message);
        context.sleep(delay);
        if context.is_stopped() {
            break;
        }
    }
    Ok(())
}

/// Makes a delivery a dead letter.
fn give_up(
    context: &JobContext,
    queued: &QueuedDelivery,
    attempts: u32,
    reason: &str,
) -> JobResult<()> {
    let Delivery { key, input, .. } = &queued.delivery;
    let message = format!("delivery {key} of {input} goes to the dead-letter queue: {reason}");
    context.log(EventName::DeadLetter, Some(queued.run), message);
    context.journal.mark_dead_letter(queued.id, attempts, reason)
}
