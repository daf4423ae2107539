//! Sends the committed deliveries, with a worker for each output.
//!
//! A delivery stays in the journal until it has arrived: a crash can repeat it, with the same key,
//! but cannot lose it. `queue` decides what to send and when, `sender` makes one attempt, and
//! `worker` does both on a thread. `tables` is the sender of rows.
//!
//! A program's own outputs must stay on the job's thread, so their queues are worked between the
//! job's other steps.

mod queue;
mod sender;
mod tables;
mod worker;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use recordmill_settings::{OnFailure, Retry};
use recordmill_store::SwapSpace;
use recordmill_transports::transport::Transport;

use crate::clock::Timer;
use crate::error::JobResult;
use crate::event::EventLog;
use crate::journal::{Journal, StoredQueue};
use crate::options::SharedOutput;
use crate::output_identity::{OutputIdentity, OutputRole, match_outputs};
use queue::{Queue, Step};
use sender::{CustomSender, Sender, TransportSender};
pub use tables::OutboxTable;
use tables::TableSender;
use worker::Worker;

/// What sends an output's deliveries.
pub enum OutboxSender {
    Transport(Box<dyn Transport>),
    Custom(SharedOutput, OnFailure),
    Table(Box<OutboxTable>),
}

/// An output whose documents go through the outbox.
pub struct OutboxOutput {
    pub identity: OutputIdentity,
    pub role: OutputRole,
    /// The name of its route. It is empty for the job's own outputs.
    pub route: String,
    pub sender: OutboxSender,
}

/// What each queue needs of the job.
#[derive(Clone)]
pub struct QueueSettings {
    pub retry: Retry,
    pub timer: Timer,
    pub events: EventLog,
    pub space: Arc<SwapSpace>,
}

#[derive(Default)]
pub struct Outbox {
    /// The name of each output, and that of its queue.
    queues: RefCell<Vec<(String, String)>>,
    workers: RefCell<Vec<Worker>>,
    /// The workers that send alerts. They end last, since the other workers may still cause one.
    alert_workers: RefCell<Vec<Worker>>,
    custom_queues: RefCell<Vec<Queue<CustomSender>>>,
}

impl Outbox {
    /// Starts to send, first what earlier calls have left.
    pub fn start(
        &self,
        outputs: Vec<OutboxOutput>,
        journal: &Journal,
        settings: &QueueSettings,
    ) -> JobResult<()> {
        for stored in journal.stored_queues()? {
            let output = find_output(&stored, &outputs, journal);
            let queue = output.map(|output| journal.queue_of(&output.name));
            if queue.as_ref() != Some(&stored.queue) {
                journal.move_queue(&stored, queue.as_deref())?;
            }
        }
        let mut table_senders = BTreeMap::new();
        for OutboxOutput { identity, sender, role, .. } in outputs {
            let workers =
                if role == OutputRole::Alerts { &self.alert_workers } else { &self.workers };
            // Alerts that wait are no reason to take no input.
            if role != OutputRole::Alerts {
                let queue = journal.queue_of(&identity.name);
                self.queues.borrow_mut().push((identity.name.clone(), queue));
            }
            match sender {
                OutboxSender::Transport(transport) => {
                    let queue = open_queue(
                        TransportSender(transport),
                        &[identity.name],
                        journal,
                        settings,
                    )?;
                    workers.borrow_mut().push(Worker::start(queue)?);
                }
                OutboxSender::Custom(output, on_failure) => {
                    let sender = CustomSender::new(output, on_failure);
                    let queue = open_queue(sender, &[identity.name], journal, settings)?;
                    self.custom_queues.borrow_mut().push(queue);
                }
                OutboxSender::Table(table) => {
                    let new_sender = || TableSender::new(table.address.clone());
                    let sender = table_senders.entry(table.group).or_insert_with(new_sender);
                    sender.add(identity.name, *table);
                }
            }
        }
        for sender in table_senders.into_values() {
            let outputs = sender.outputs();
            let queue = open_queue(sender, &outputs, journal, settings)?;
            self.workers.borrow_mut().push(Worker::start(queue)?);
        }
        self.send_due()
    }

    /// Tells the workers to look for new deliveries, and sends those that are due on this thread.
    pub fn send_due(&self) -> JobResult<()> {
        for worker in
            self.workers.borrow_mut().iter_mut().chain(&mut *self.alert_workers.borrow_mut())
        {
            worker.wake()?;
        }
        for queue in self.custom_queues.borrow_mut().iter_mut() {
            while let Step::Tried = queue.step()? {}
        }
        Ok(())
    }

    /// An output for which `max_queued` deliveries are waiting.
    pub fn full_output(&self, journal: &Journal, max_queued: u64) -> JobResult<Option<String>> {
        for (output, queue) in self.queues.borrow().iter() {
            if journal.has_waiting(queue, max_queued)? {
                return Ok(Some(output.clone()));
            }
        }
        Ok(None)
    }

    /// Whether the output is down, so that waiting for it may take very long.
    pub fn is_down(&self, journal: &Journal, output: &str) -> JobResult<bool> {
        let queue = journal.queue_of(output);
        let workers = self.workers.borrow();
        let dead_letter = match workers.iter().find(|worker| worker.queues.contains(&queue)) {
            Some(worker) if worker.is_busy() => None,
            Some(worker) => journal.blocking_dead_letter(&worker.queues)?,
            None => journal.blocking_dead_letter(&[queue])?,
        };
        Ok(dead_letter.is_some())
    }

    /// Returns when each queue is empty or its output is down, or when the job is asked to stop.
    pub fn finish(&self, timer: &Timer) -> JobResult<()> {
        while let Some(delay) = self.work_custom_queues()? {
            timer.sleep(delay);
        }
        self.workers.take().into_iter().try_for_each(Worker::finish)
    }

    /// The same for the queues of alerts.
    pub fn finish_alerts(&self) -> JobResult<()> {
        self.alert_workers.take().into_iter().try_for_each(Worker::finish)
    }

    /// Returns once the attempts that are under way have ended. What waits stays in the journal.
    pub fn stop(&self) {
        self.workers.take();
        self.alert_workers.take();
    }

    /// Returns the time until one of them makes its next attempt, unless all are empty or down.
    fn work_custom_queues(&self) -> JobResult<Option<Duration>> {
        let mut delays = Vec::new();
        for queue in self.custom_queues.borrow_mut().iter_mut() {
            loop {
                match queue.step()? {
                    Step::Tried => continue,
                    Step::RetryIn(delay) => delays.push(delay),
                    Step::Idle => {}
                }
                break;
            }
        }
        Ok(delays.into_iter().min())
    }
}

/// Each queue has its own connection to the journal.
fn open_queue<S: Sender>(
    sender: S,
    outputs: &[String],
    journal: &Journal,
    settings: &QueueSettings,
) -> JobResult<Queue<S>> {
    Queue::new(sender, outputs, journal.reconnect()?, settings.clone())
}

/// The output that now stands for the one of these deliveries.
fn find_output(
    stored: &StoredQueue,
    outputs: &[OutboxOutput],
    journal: &Journal,
) -> Option<OutputIdentity> {
    let has_queue = |output: &OutputIdentity| journal.queue_of(&output.name) == stored.queue;
    let of_same_role =
        outputs.iter().filter(|output| output.role == OutputRole::of_run(stored.kind));
    if let Some(output) = of_same_role.clone().find(|output| has_queue(&output.identity)) {
        return Some(output.identity.clone());
    }
    // One partner's documents must not go to another's address. So deliveries move to another
    // route's output only if that has the same destination.
    let of_same_route = of_same_role.clone().filter(|output| output.route == stored.route);
    let mut present: Vec<_> = of_same_route.map(|output| output.identity.clone()).collect();
    if present.is_empty() {
        let mut identities = of_same_role.map(|output| &output.identity);
        return identities.find(|output| output.destination == stored.destination).cloned();
    }

    let mut earlier = stored.outputs.clone();
    let index = earlier.iter().position(has_queue).unwrap_or_else(|| {
        let StoredQueue { destination, position, .. } = stored;
        let destination = destination.clone();
        earlier.push(OutputIdentity { destination, position: *position, ..Default::default() });
        earlier.len() - 1
    });
    // Of two outputs with one destination, the one in the same place is meant.
    present.sort_by_key(|output| output.position != stored.position);
    let found = match_outputs(&earlier, &present).iter().position(|old| *old == Some(index))?;
    Some(present.swap_remove(found))
}
