//! Drives one call of a job: it takes a source's inputs one by one, and runs each.
//!
//! The modules here add the steps to [`Driver`], in this order:
//!
//! 1. `setup` compiles the profile, and opens the journal and the outputs.
//! 2. `serve` asks the source for inputs, and looks after the bucket and the dead letters between
//!    them.
//! 3. `input` takes one input from start to end, with `cleanup` for the source's cleanup call.
//! 4. `identify` finds the input in the journal.
//! 5. `read` passes its records to a runner, and `parts` does so for `records.split`.
//! 6. `acknowledge` sends its acknowledgement.
//!
//! `replay` takes the place of `serve` when rejected records are sent again.

mod acknowledge;
mod cleanup;
mod identify;
mod input;
mod parts;
mod read;
mod records;
mod replay;
mod serve;
mod setup;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::bucket::MessageBucket;
use crate::context::JobContext;
use crate::dispatch;
use crate::error::JobResult;
use crate::options::Earlier;
use crate::summary::Summary;
use crate::targets::OutputState;
use acknowledge::AckOutputs;
use identify::HashedFile;

pub struct Driver {
    context: Rc<JobContext>,
    /// What the runs of inputs deliver to. With a bucket, that is the bucket alone.
    outputs: Vec<OutputState>,
    bucket: Option<MessageBucket>,
    ack_outputs: Option<AckOutputs>,
    /// The fingerprint of the profile.
    fingerprint: String,
    earlier: Earlier,
    summary: Summary,
    /// The files that were hashed ahead of their turn.
    hashed_files: HashMap<PathBuf, HashedFile>,
}

impl Driver {
    /// Repairs the output files that a process has left when it died.
    pub fn recover_files(&self) -> JobResult<()> {
        self.context.journal.recover_files()
    }

    pub fn summary(&self) -> JobResult<Summary> {
        Ok(Summary {
            unsent: self.context.journal.count_unsent()?,
            stopped: self.context.is_stopped(),
            ..self.summary.clone()
        })
    }

    /// Sends what waits in the outbox, records first and then acknowledgements.
    fn send_due(&self) -> JobResult<()> {
        let record_outputs = match &self.bucket {
            Some(bucket) => &bucket.outputs,
            None => &self.outputs,
        };
        dispatch::send_due(&self.context, record_outputs)?;
        if let Some(ack_outputs) = &self.ack_outputs {
            dispatch::send_due(&self.context, &ack_outputs.outputs)?;
        }
        Ok(())
    }

    fn retry_dead_letters(&mut self) -> JobResult<()> {
        self.context.journal.revive_dead_letters()?;
        self.send_due()?;
        if let Some(bucket) = &mut self.bucket {
            bucket.retry_failed_batches()?;
        }
        Ok(())
    }

    fn flush_bucket(&mut self) -> JobResult<()> {
        if let Some(bucket) = &mut self.bucket {
            bucket.flush()?;
        }
        Ok(())
    }
}
