//! Drives one call of a job: it takes a source's inputs, and runs each.
//!
//! The modules here add the steps to [`Driver`], in this order:
//!
//! 1. `setup` compiles the profile, and opens the journal and the outputs.
//! 2. `serve` asks the source for inputs, and looks after the bucket and the outbox between them.
//! 3. `identify` finds an input in the journal.
//! 4. `input` takes one input from start to end, and `group` several small ones with one commit.
//! 5. `read` passes its records to a runner, and `parts` does so for `records.split`.
//! 6. `acknowledge` prepares its acknowledgement.
//!
//! `replay` takes the place of `serve` when rejected records are sent again.

mod acknowledge;
mod group;
mod identify;
mod input;
mod mended;
mod parts;
mod read;
mod records;
mod replay;
mod serve;
mod setup;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::bucket::MessageBucket;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::fingerprint::Fingerprint;
use crate::options::Earlier;
use crate::summary::Summary;
use crate::targets::JobOutput;
use acknowledge::AckOutputs;
use identify::HashedFile;
pub use setup::Revival;

pub struct Driver {
    pub context: Rc<JobContext>,
    /// What the runs of inputs deliver to. With a bucket, that is the bucket alone.
    outputs: Vec<JobOutput>,
    bucket: Option<RefCell<MessageBucket>>,
    ack_outputs: Option<AckOutputs>,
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
        context.outbox.finish(&context.timer)?;
        self.with_bucket(|_| context.journal.remove_delivered_messages())?;
        let unsent = context.journal.count_unsent()?;
        Ok(Summary { unsent, stopped: context.is_stopped(), ..self.summary.take() })
    }

    fn with_bucket(&self, work: impl FnOnce(&mut MessageBucket) -> JobResult<()>) -> JobResult<()> {
        self.bucket.as_ref().map_or(Ok(()), |bucket| work(&mut bucket.borrow_mut()))
    }
}
