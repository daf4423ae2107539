//! Lets inputs wait for a route whose outputs are away, while the other routes go on.
//!
//! A table cannot have an outbox, since it may refuse a record for all outputs of its run. So it is
//! the input that waits, still claimed. Each route takes its waiting inputs in their order, and only
//! the first of them probes the database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Driver;
use super::attempt::Attempt;
use super::input::Flow;
use crate::clock::{backoff, millis};
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::Run;
use crate::options::Earlier;
use crate::run_state::RunState;
use crate::sources::{ClaimedItem, ItemSource};

/// A lock holds up all routes while it is waited for. So that wait is a tenth of the pause before it.
const LOCK_WAIT_DIVISOR: u32 = 10;
const MIN_LOCK_WAIT: Duration = Duration::from_millis(500);
const MAX_LOCK_WAIT: Duration = Duration::from_secs(30);

/// Why a route has not delivered its share of an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RouteDelay {
    Failed,
    /// Earlier inputs wait for it, or its next probe is not due.
    NotTried,
}

/// The inputs that wait for one route, or for several that have the same databases.
#[derive(Default)]
struct RouteQueue {
    /// The numbers of the inputs.
    inputs: BTreeSet<u64>,
    failures: u32,
    /// In milliseconds since 1970.
    next_attempt: u64,
}

struct DeferredInput {
    claimed: ClaimedItem,
    run: u64,
}

pub(super) struct DeferredInputs {
    /// The index of each route's queue.
    queue_of_route: Vec<usize>,
    queues: Vec<RouteQueue>,
    /// They are numbered in the order of their arrival.
    inputs: BTreeMap<u64, DeferredInput>,
    next_number: u64,
    /// The number of the input that is being tried again, if one is.
    retried: Option<u64>,
}

impl DeferredInputs {
    pub fn new(queue_of_route: Vec<usize>) -> Self {
        let queues = queue_of_route.iter().map(|_| RouteQueue::default()).collect();
        Self { queue_of_route, queues, inputs: BTreeMap::new(), next_number: 0, retried: None }
    }

    pub fn count(&self) -> u64 {
        self.inputs.len() as u64
    }

    /// Whether the route must leave the present input for later.
    pub fn is_blocked(&self, route: usize, now: u64) -> bool {
        let queue = &self.queues[self.queue_of_route[route]];
        let present = self.retried.unwrap_or(u64::MAX);
        queue.inputs.first().is_some_and(|&first| first < present || now < queue.next_attempt)
    }

    /// The queue whose turn comes next, of those that have had fewer failures than this.
    fn next_queue(&self, max_failures: u32) -> Option<&RouteQueue> {
        let is_open =
            |queue: &&RouteQueue| !queue.inputs.is_empty() && queue.failures < max_failures;
        self.queues.iter().filter(is_open).min_by_key(|queue| queue.next_attempt)
    }

    /// Takes an input out of all queues but `kept`. Those for which it was the probe are up again.
    fn leave_queues(&mut self, number: u64, kept: &BTreeMap<usize, RouteDelay>) {
        for (index, queue) in self.queues.iter_mut().enumerate() {
            if kept.contains_key(&index) {
                continue;
            }
            if queue.inputs.first() == Some(&number) {
                queue.failures = 0;
            }
            queue.inputs.remove(&number);
        }
    }
}

impl Driver {
    /// With `--restart` or `--resume`, an input could be mistaken for a waiting one of its name.
    pub(super) fn can_defer(&self, source: &dyn ItemSource) -> bool {
        self.is_routed() && source.can_release_out_of_order() && self.earlier == Earlier::Check
    }

    /// The routes that have yet to deliver their shares, after an attempt that must be repeated.
    pub(super) fn delayed_routes(
        &self,
        attempt: &Attempt<'_>,
    ) -> JobResult<Vec<(usize, RouteDelay)>> {
        let mut delayed = Vec::new();
        for &route in &attempt.blocked_routes {
            delayed.push((route, RouteDelay::NotTried));
        }
        for (route, reader) in attempt.readers.iter().enumerate() {
            let Some(reader) = *reader else { continue };
            let run = self.context.journal.run_by_id(reader)?;
            if run.is_some_and(|run| run.state == RunState::Stopped) {
                delayed.push((route, RouteDelay::Failed));
            }
        }
        Ok(delayed)
    }

    /// Puts an input into the queues of these routes.
    pub(super) fn defer(
        &self,
        claimed: &ClaimedItem,
        run: &Run,
        routes: &[(usize, RouteDelay)],
        reason: &str,
    ) {
        let context = &self.context;
        let mut deferred = self.deferred.borrow_mut();
        let is_new = deferred.retried.is_none();
        let number = deferred.retried.unwrap_or(deferred.next_number);
        deferred.next_number += 1;

        let mut queues = BTreeMap::new();
        for &(route, delay) in routes {
            let known = queues.entry(deferred.queue_of_route[route]).or_insert(delay);
            if delay == RouteDelay::Failed {
                *known = delay;
            }
        }
        deferred.leave_queues(number, &queues);
        let mut message = if is_new { Some(format!("{}: {reason}", run.input)) } else { None };
        for (index, delay) in queues {
            let queue = &mut deferred.queues[index];
            queue.inputs.insert(number);
            if delay == RouteDelay::Failed {
                queue.failures = queue.failures.saturating_add(1);
                let pause = backoff(&context.settings().retry, queue.failures);
                queue.next_attempt = context.now().saturating_add(millis(pause));
                context
                    .events
                    .vitals
                    .set_trouble(&self.routes[index].records.route, Some(reason.into()));
                message = Some(format!("{}: {reason}; it is tried again in {pause:?}", run.input));
            }
        }
        if let Some(message) = message {
            context.log(EventName::Retry, Some(run.id), message);
        }
        deferred.inputs.insert(number, DeferredInput { claimed: claimed.clone(), run: run.id });
    }

    /// The time until a waiting input has its next turn, unless none will.
    pub(super) fn time_to_next_retry(&self, source: &dyn ItemSource) -> Option<Duration> {
        let deferred = self.deferred.borrow();
        let queue = deferred.next_queue(self.max_failures(source))?;
        Some(Duration::from_millis(queue.next_attempt.saturating_sub(self.context.now())))
    }

    /// Runs the waiting inputs whose turn has come, up to one that has to wait again.
    pub(super) fn retry_deferred(&self, source: &mut dyn ItemSource) -> JobResult<Flow> {
        let context = &self.context;
        while let Some((number, input)) = self.take_due_input(source) {
            let DeferredInput { claimed, .. } = input;
            // Another input may have delivered the same meanwhile.
            let identification =
                self.identify(&claimed, self.content_hash(&claimed.item.path), source)?;
            let flow = self.process_input(&claimed, identification, source)?;
            self.reset_lock_wait(source);

            let mut deferred = self.deferred.borrow_mut();
            deferred.retried = None;
            let waits_again = deferred.inputs.contains_key(&number);
            if !waits_again {
                deferred.leave_queues(number, &BTreeMap::new());
            }
            for (route, queue) in self.routes.iter().zip(&deferred.queues) {
                if queue.failures == 0 {
                    context.events.vitals.set_trouble(&route.records.route, None);
                }
            }
            if waits_again || flow == Flow::End {
                return Ok(flow);
            }
        }
        Ok(Flow::GoOn)
    }

    fn take_due_input(&self, source: &dyn ItemSource) -> Option<(u64, DeferredInput)> {
        let context = &self.context;
        let mut deferred = self.deferred.borrow_mut();
        let queue = deferred.next_queue(self.max_failures(source))?;
        if queue.next_attempt > context.now() || context.is_stopped() {
            return None;
        }
        let number = *queue.inputs.first()?;
        let pause = backoff(&context.settings().retry, queue.failures);
        let is_last_attempt = queue.failures + 1 == self.max_failures(source);
        let lock_wait = if is_last_attempt { MAX_LOCK_WAIT } else { pause / LOCK_WAIT_DIVISOR };
        context.lock_wait.set(Some(lock_wait.clamp(MIN_LOCK_WAIT, MAX_LOCK_WAIT)));
        deferred.retried = Some(number);
        Some((number, deferred.inputs.remove(&number)?))
    }

    /// Sets how long a new input waits for a database's lock.
    pub(super) fn reset_lock_wait(&self, source: &dyn ItemSource) {
        self.context.lock_wait.set(Some(MIN_LOCK_WAIT).filter(|_| self.can_defer(source)));
    }

    /// Leaves the waiting inputs to the job's next start. They stay claimed, and so keep their order.
    pub(super) fn give_up_deferred(&self) {
        if self.context.is_stopped() {
            return;
        }
        for DeferredInput { claimed, run } in self.deferred.borrow().inputs.values() {
            let name = &claimed.item.name;
            let message = format!("{name}: an output is still away; run the job again later");
            self.context.log(EventName::Failed, Some(*run), message);
            self.summary.borrow_mut().failed += 1;
        }
    }

    fn max_failures(&self, source: &dyn ItemSource) -> u32 {
        if self.is_watching(source) {
            u32::MAX
        } else {
            self.context.settings().retry.attempts.get()
        }
    }
}
