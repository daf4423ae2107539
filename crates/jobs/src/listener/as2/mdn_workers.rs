//! Posts the asynchronous MDNs that wait in the journal, with a thread for each partner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use recordmill_as2::{Agreement, Content, SmallMessage};
use recordmill_settings::{Expanded, Retry};
use recordmill_transports::as2::As2Endpoint;
use recordmill_transports::transport::RetryAdvice;

use super::As2Partners;
use crate::clock::{Timer, backoff};
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::event::{EventLog, EventName};
use crate::journal::Journal;

const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where a partner's asynchronous MDNs go. The address that a message names is never used, since
/// any sender could then choose where we post.
pub(super) fn address_of(agreement: &Agreement) -> Option<&Expanded> {
    agreement.partner.mdn_url.as_ref().or(agreement.partner.url.as_ref())
}

/// The threads that post MDNs. They end when this is dropped.
#[derive(Default)]
pub struct MdnWorkers {
    is_cancelled: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl MdnWorkers {
    pub(in crate::listener) fn start(
        partners: &As2Partners,
        context: &JobContext,
    ) -> JobResult<Self> {
        let mut workers = Self::default();
        for (connection, agreement) in &partners.agreements {
            let Some(address) = address_of(agreement) else { continue };
            let worker = Worker {
                connection: connection.clone(),
                endpoint: As2Endpoint::new(address, Some(TIMEOUT))
                    .map_err(JobProfileError::Http)?,
                journal: context.journal.reconnect()?,
                retry: context.settings().retry.clone(),
                timer: context.timer.clone(),
                events: context.events.clone(),
                is_cancelled: workers.is_cancelled.clone(),
            };
            workers.threads.push(
                thread::Builder::new().name("recordmill-mdn".into()).spawn(move || worker.run())?,
            );
        }
        Ok(workers)
    }
}

impl Drop for MdnWorkers {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

struct Worker {
    connection: String,
    endpoint: As2Endpoint,
    journal: Journal,
    retry: Retry,
    timer: Timer,
    events: EventLog,
    is_cancelled: Arc<AtomicBool>,
}

impl Worker {
    fn run(self) {
        let is_cancelled = || self.is_cancelled.load(Ordering::Relaxed);
        let mut failures = 0_u32;
        while !is_cancelled() && !self.timer.is_stopped() {
            match self.send_oldest(failures) {
                Ok(true) => failures = 0,
                Ok(false) => thread::sleep(IDLE_CHECK_INTERVAL),
                Err(cause) => {
                    failures = failures.saturating_add(1);
                    let delay = backoff(&self.retry, failures).max(IDLE_CHECK_INTERVAL);
                    self.log(&format!("{cause}; it is tried again in {delay:?}"));
                    self.timer.sleep_unless(delay, is_cancelled);
                }
            }
        }
    }

    /// Posts the oldest unsent MDN. Returns whether there was one.
    fn send_oldest(&self, failures: u32) -> Result<bool, Box<dyn std::error::Error>> {
        let Some((id, bytes)) = self.journal.unsent_mdn(&self.connection)? else {
            return Ok(false);
        };
        let SmallMessage { headers, body } = SmallMessage::from_bytes(&bytes);
        if let Err(error) = self.endpoint.post(&headers, &Content::of_bytes(body), self.timer.now())
        {
            // One that the partner keeps refusing must not hold up the others. Its resend gets a new one.
            let is_away = matches!(error.retry, RetryAdvice::Unavailable { .. });
            if is_away || failures + 1 < self.retry.attempts.get() {
                return Err(error.into());
            }
            self.log(&format!("{error}; it is given up"));
        }
        self.journal.set_unsent_mdn(id, None)?;
        Ok(true)
    }

    fn log(&self, text: &str) {
        self.events.log(
            self.timer.now(),
            EventName::Connection,
            None,
            format!("an MDN to {}: {text}", self.connection),
        );
    }
}
