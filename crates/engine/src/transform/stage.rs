//! Has batches of records mapped and encoded on several threads, and hands them back in order.
//!
//! The caller's thread fills the batches, so the stage runs ahead only within [`TransformStage::next`],
//! and by at most two batches for each thread.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::batch::{EncodedValues, RecordBatch, RecordMeta};
use super::compiled::CompiledProfile;
use super::feed::{FillOutcome, MAX_BATCH_RECORDS, RecordFeed};
use super::mapping::Mapping;
use super::worker::TransformWorker;
use crate::error::{Error, ErrorKind};
use crate::pool::{OrderedPool, PoolWorker, Positioned, WhileWaiting};

/// What becomes of the error for an input that the profile does not fit.
enum InputRefusal {
    ReturnedAtOnce,
    ToBeHeld,
    Held(Error),
}

impl PoolWorker for TransformWorker {
    type Job = Positioned<Box<RecordBatch>>;
    type Output = Box<RecordBatch>;

    fn run(&mut self, mut job: Self::Job) -> Option<Self::Job> {
        self.process(&mut job.value);
        Some(job)
    }
}

pub struct TransformStage<'a> {
    pub feed: RecordFeed<'a>,
    compiled: Arc<CompiledProfile>,
    pool: OrderedPool<TransformWorker>,
    max_threads: usize,
    has_started_threads: bool,
    /// The position of the next batch that is filled.
    next_position: u64,
    /// Whether the latest batch went to the threads. If not, the stage does not read ahead of it.
    is_running_ahead: bool,
    #[expect(clippy::vec_box, reason = "batches move between threads as boxes")]
    free_batches: Vec<Box<RecordBatch>>,
    /// The records that the latest batch has left. They come before all others.
    rest: Option<Box<RecordBatch>>,
    has_feed_ended: bool,
    refusal: InputRefusal,
    has_warned: bool,
}

impl<'a> TransformStage<'a> {
    pub fn new(feed: RecordFeed<'a>, compiled: &Arc<CompiledProfile>) -> Self {
        if let Some(projections) = compiled.projections() {
            feed.stream.project(projections.clone());
        }
        Self {
            feed,
            compiled: compiled.clone(),
            pool: OrderedPool::new(TransformWorker::new(compiled)),
            max_threads: compiled.mapping_threads(),
            has_started_threads: false,
            next_position: 0,
            is_running_ahead: false,
            free_batches: Vec::new(),
            rest: None,
            has_feed_ended: false,
            refusal: InputRefusal::ReturnedAtOnce,
            has_warned: false,
        }
    }

    /// Has the error for a refused input returned only after the records of the inputs before it.
    /// The caller must then take all batches, or it would miss that error.
    pub(super) fn hold_refusal(&mut self) {
        // Without all inputs, a mapping cannot be told the number of records.
        if !self.compiled.any_mapping(Mapping::counts_records) {
            self.refusal = InputRefusal::ToBeHeld;
        }
    }

    /// Whether the next batch may have to wait for whoever writes the input.
    pub fn may_wait(&self) -> bool {
        self.pool.pending() == 0 && self.rest.is_none() && self.feed.stream.may_wait()
    }

    /// Returns the next batch, in exchange for the one before it. The batch's faults are in the
    /// stream's report by then.
    pub fn next(
        &mut self,
        used: Option<Box<RecordBatch>>,
    ) -> Result<Option<Box<RecordBatch>>, Error> {
        if let Some(mut used) = used
            && self.free_batches.len() <= self.max_pending()
        {
            used.clear();
            self.free_batches.push(used);
        }
        let Some(mut batch) = self.next_processed()? else {
            return match mem::replace(&mut self.refusal, InputRefusal::ReturnedAtOnce) {
                InputRefusal::Held(error) => Err(error),
                InputRefusal::ReturnedAtOnce | InputRefusal::ToBeHeld => Ok(None),
            };
        };
        self.rest = batch.rest.take();
        self.adapt_batch_size(&batch);
        let space = &self.compiled.space;
        space.check().map_err(|cause| Error::swap(cause, space))?;
        if !self.compiled.stop.load(Ordering::Relaxed) {
            self.report_faults(&batch);
        }
        Ok(Some(batch))
    }

    fn next_processed(&mut self) -> Result<Option<Box<RecordBatch>>, Error> {
        if let Some(mut rest) = self.rest.take() {
            self.pool.local_worker().process(&mut rest);
            return Ok(Some(rest));
        }
        while self.should_fill() {
            self.fill_batch()?;
        }
        self.pool.next(WhileWaiting::Sleep).map_err(|_| {
            Error::new(ErrorKind::Output, "a thread that maps and writes has broken off")
        })
    }

    /// The rest of a batch is mapped on this thread alone. So batches are kept small enough to leave none.
    fn adapt_batch_size(&mut self, batch: &RecordBatch) {
        if batch.metas.is_empty() {
            return;
        }
        let output: usize = batch.encoded.iter().map(EncodedValues::len).sum();
        let output_per_record = (output / batch.metas.len()).max(1);
        let fitting = self.compiled.max_batch_output() / 2 / output_per_record;
        self.feed.max_records = fitting.clamp(1, MAX_BATCH_RECORDS);
    }

    fn max_pending(&self) -> usize {
        2 * self.max_threads
    }

    fn should_fill(&self) -> bool {
        if self.has_feed_ended {
            return false;
        }
        let pending = self.pool.pending();
        // Waiting for a pipe must not hold back batches that are on their way.
        pending == 0
            || self.is_running_ahead && pending < self.max_pending() && !self.feed.stream.may_wait()
    }

    fn fill_batch(&mut self) -> Result<(), Error> {
        let mut batch = self.free_batches.pop().unwrap_or_default();
        let outcome = match self.feed.fill(&self.compiled, self.pool.local_worker(), &mut batch) {
            // Once reading has begun, a profile's error says that it does not fit an input.
            Err(error)
                if error.kind() == ErrorKind::Profile
                    && matches!(self.refusal, InputRefusal::ToBeHeld) =>
            {
                self.refusal = InputRefusal::Held(error);
                self.has_feed_ended = true;
                if batch.metas.is_empty() { FillOutcome::End } else { FillOutcome::Records }
            }
            outcome => outcome?,
        };
        match outcome {
            FillOutcome::Records if batch.texts.len() > self.compiled.max_batch_output() => {
                // The batch takes so much memory that no further one should stand beside it.
                self.process_here(batch);
            }
            FillOutcome::Records => self.process_anywhere(batch),
            FillOutcome::Oversized(oversized) => {
                self.process_anywhere(batch);
                self.add_processed(oversized);
            }
            FillOutcome::Encoded => self.add_processed(batch),
            FillOutcome::End => self.has_feed_ended = true,
        }
        Ok(())
    }

    fn process_anywhere(&mut self, batch: Box<RecordBatch>) {
        // An input of one batch is not worth a thread.
        if self.next_position == 0 || self.max_threads <= 1 {
            return self.process_here(batch);
        }
        if !self.has_started_threads {
            self.has_started_threads = true;
            let compiled = self.compiled.clone();
            self.pool.start_threads(self.max_threads, "recordmill-map", move || {
                TransformWorker::new(&compiled)
            });
        }
        let job = self.assign_position(batch);
        self.pool.submit(job);
        self.is_running_ahead = true;
    }

    fn process_here(&mut self, mut batch: Box<RecordBatch>) {
        self.pool.local_worker().process(&mut batch);
        self.add_processed(batch);
    }

    fn add_processed(&mut self, batch: Box<RecordBatch>) {
        let output = self.assign_position(batch);
        self.pool.insert(output);
        self.is_running_ahead = false;
    }

    fn assign_position(&mut self, batch: Box<RecordBatch>) -> Positioned<Box<RecordBatch>> {
        let position = self.next_position;
        self.next_position += 1;
        Positioned { position, value: batch }
    }

    /// Reports the records that this stage has rejected, and the run's first warning.
    fn report_faults(&mut self, batch: &RecordBatch) {
        let mut report = |meta: &RecordMeta, fault| {
            let origin = &batch.origins[meta.origin];
            self.feed.stream.add_late_fault(fault, &origin.file, origin.document, meta.place);
        };
        for meta in &batch.metas {
            if meta.was_read()
                && let Some(rejection) = &meta.rejected
            {
                report(meta, rejection);
            }
        }
        if !self.has_warned
            && let Some(warning) = &batch.warning
        {
            self.has_warned = true;
            report(&batch.metas[warning.record], &warning.fault);
        }
    }
}
