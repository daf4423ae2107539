//! Makes and encodes the rows of tables on several threads, between the pipeline and the assembler.
//!
//! A row names its message's line and number, which the thread that decodes a batch cannot know.
//! Here the batches come in order, so the place of each is known without a look at its records.

use std::sync::Arc;
use std::{mem, panic};

use super::batch::InputBatch;
use super::locator::Locator;
use super::pipeline::ReadPipeline;
use super::trial::{BatchPlace, EncoderSource, Trial, TrialRunner};
use crate::pool::{OrderedPool, PoolWorker, Positioned, WhileWaiting, WorkerPanic};

pub(super) struct RowStage {
    source: Arc<dyn EncoderSource>,
    pool: OrderedPool<TrialRunner>,
    max_threads: usize,
    has_started_threads: bool,
    next_position: u64,
    /// Where the next batch begins. It is absent in an input whose records the encoders do not take.
    next_place: Option<BatchPlace>,
    has_input_ended: bool,
    /// Rows take much memory, so a batch has a buffer for them only from here until it is given back.
    spare_buffers: Vec<Vec<u8>>,
}

impl RowStage {
    pub fn new(source: Arc<dyn EncoderSource>, max_threads: usize) -> Self {
        Self {
            pool: OrderedPool::new(TrialRunner::new(&*source)),
            source,
            max_threads,
            has_started_threads: false,
            next_position: 0,
            next_place: None,
            has_input_ended: false,
            spare_buffers: Vec::new(),
        }
    }

    /// Works as [`ReadPipeline::next`] does.
    pub fn next(
        &mut self,
        pipeline: &mut ReadPipeline,
        used: Option<Box<InputBatch>>,
    ) -> Option<Box<InputBatch>> {
        if let Some(mut used) = used {
            self.spare_buffers.push(mem::take(&mut used.encoded.frames.bytes));
            pipeline.give_back(used);
        }
        while self.should_read(pipeline) {
            if pipeline.may_read_ahead() {
                self.start_threads();
            }
            match pipeline.next(None) {
                Some(batch) => self.submit(batch),
                None => self.has_input_ended = true,
            }
        }
        let next = self.pool.next(WhileWaiting::Sleep);
        next.unwrap_or_else(|WorkerPanic(payload)| panic::resume_unwind(payload))
    }

    fn should_read(&self, pipeline: &ReadPipeline) -> bool {
        let pending = self.pool.pending();
        let has_room = pending <= self.max_threads && pipeline.may_read_ahead();
        !self.has_input_ended && (pending == 0 || has_room)
    }

    fn start_threads(&mut self) {
        if self.has_started_threads || self.max_threads <= 1 {
            return;
        }
        self.has_started_threads = true;
        let source = self.source.clone();
        let new_worker = move || TrialRunner::new(&*source);
        self.pool.start_threads(self.max_threads, "recordmill-map", new_worker);
    }

    fn submit(&mut self, mut batch: Box<InputBatch>) {
        batch.encoded.frames.bytes = self.spare_buffers.pop().unwrap_or_default();
        batch.encoded.clear(batch.buffer.len());
        let position = self.next_position;
        self.next_position += 1;
        match self.enter(&batch) {
            Some(place) => self.pool.submit(Positioned { position, value: (batch, place) }),
            None => self.pool.insert(Positioned { position, value: batch }),
        }
    }

    /// Moves on to this batch, and returns its place.
    fn enter(&mut self, batch: &InputBatch) -> Option<BatchPlace> {
        if let Some(opened) = &batch.opened {
            self.next_place = Trial::suits(opened).then(|| BatchPlace {
                locator: Locator::new(Arc::new(opened.clone())),
                first_number: 0,
            });
        }
        let next_place = self.next_place.as_mut()?;
        next_place.locator.enter(batch);
        let place = next_place.clone();
        next_place.first_number += batch.tape.record_ends.len() as u64;
        Some(place)
    }
}

impl PoolWorker for TrialRunner {
    type Job = Positioned<(Box<InputBatch>, BatchPlace)>;
    type Output = Box<InputBatch>;

    fn run(&mut self, job: Self::Job) -> Option<Positioned<Box<InputBatch>>> {
        let Positioned { position, value: (mut batch, place) } = job;
        let input = place.locator.input.clone();
        self.encode(&mut batch, &input, Some(place));
        Some(Positioned { position, value: batch })
    }
}
