//! Drives one call of a job: it takes a source's inputs, and runs each.
//!
//! The modules here add the steps to [`Driver`], in this order:
//!
//! 1. `plan` compiles the profiles, and `setup` opens the outputs.
//! 2. `serve` asks the source for inputs, and does the timed work between them. `watch` takes up
//!    changed profiles.
//! 3. `identify` finds an input in the journal.
//! 4. `input` takes one input from start to end, and `group` several small ones with one commit.
//! 5. `attempt` screens the input, `set_aside` notes its duplicates and tests, and `routes` divides it.
//! 6. `read` passes a route's records to a runner, and `parts` does so for `records.split`.
//! 7. `acknowledge` prepares the acknowledgement, with `refusals` for what it must reject again.
//!    `advice` answers what the mapping has rejected.
//!
//! `replay` takes the place of `serve` when rejected records are sent again.

mod acknowledge;
mod advice;
mod attempt;
mod diagnostics;
mod group;
mod identify;
mod input;
mod mended;
mod parts;
mod plan;
mod read;
mod records;
mod refusals;
mod replay;
mod replay_check;
mod routes;
mod serve;
mod set_aside;
mod setup;
mod splice;
mod watch;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::alerts::Alerts;
use crate::bucket::MessageBucket;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::EventName;
use crate::fingerprint::Fingerprint;
use crate::options::Earlier;
use crate::screening::Screener;
use crate::summary::Summary;
use crate::targets::JobOutput;
use identify::HashedFile;
pub use plan::JobPlan;
pub use setup::Revival;

/// Outputs that a run delivers to together.
struct OutputSet {
    /// The name of their route. It is empty for the job's own.
    route: String,
    /// Its profile encodes for them.
    context: Rc<JobContext>,
    outputs: Vec<JobOutput>,
}

/// A profile that takes messages. A job without `[[route]]`s has one, which is its own.
struct Route {
    /// With a bucket, the only output is the bucket.
    records: OutputSet,
    fingerprint: Fingerprint,
    /// The index of the outputs that get its acknowledgements.
    acks: Option<usize>,
    advice: Option<OutputSet>,
}

pub struct Driver {
    pub context: Rc<JobContext>,
    routes: Vec<Route>,
    screener: Screener,
    ack_outputs: Vec<OutputSet>,
    bucket: Option<RefCell<MessageBucket>>,
    alerts: Alerts,
    /// The files that the profiles were read from, with those that they name.
    profile_files: Vec<PathBuf>,
    /// Whether small inputs may commit as a group.
    can_group: bool,
    /// When the dead letters were last tried. Only a job that keeps running tries them by itself.
    last_retry: Cell<Option<u64>>,
    fingerprint: Fingerprint,
    /// Whether equal bytes under another name give another result.
    uses_input_name: bool,
    earlier: Earlier,
    summary: RefCell<Summary>,
    /// The files that were hashed ahead of their turn.
    hashed_files: RefCell<HashMap<PathBuf, HashedFile>>,
}

impl Driver {
    /// Sends what is left in the bucket and the outbox, as far as the outputs take it.
    pub fn finish(self) -> JobResult<Summary> {
        let context = &self.context;
        self.with_bucket(MessageBucket::flush)?;
        self.raise_alerts()?;
        context.outbox.finish(&context.timer)?;
        self.raise_alerts()?;
        context.outbox.finish_alerts()?;
        self.with_bucket(|_| context.journal.remove_delivered_messages())?;
        let unsent = context.journal.count_unsent()?;
        let mut summary = Summary { unsent, stopped: context.is_stopped(), ..self.summary.take() };
        summary.rejected += context.events.metrics.late_rejects();
        Ok(summary)
    }

    /// Whether the job has `[[route]]`s.
    fn is_routed(&self) -> bool {
        !self.context.settings().routes.is_empty()
    }

    fn raise_alerts(&self) -> JobResult<()> {
        for overdue in self.context.journal.mark_overdue(self.context.now())? {
            self.context.log(EventName::AckOverdue, None, overdue);
        }
        for (run, late) in self.context.journal.give_up_late_receipts(self.context.now())? {
            self.context.log(EventName::DeadLetter, Some(run), late);
        }
        self.alerts.queue_due()
    }

    fn with_bucket(&self, work: impl FnOnce(&mut MessageBucket) -> JobResult<()>) -> JobResult<()> {
        self.bucket.as_ref().map_or(Ok(()), |bucket| work(&mut bucket.borrow_mut()))
    }
}
