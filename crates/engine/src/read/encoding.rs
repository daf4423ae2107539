//! Has whole batches mapped and encoded on several threads, between the pipeline and the assembler.
//!
//! The batches come in order, so the place of each is known without a look at its records. The
//! caller's thread thus does no work for a record that is encoded here.

use std::panic;
use std::sync::Arc;

use super::batch::InputBatch;
use super::locator::Locator;
use super::pipeline::{ReadPipeline, TINY_INPUT};
use super::trial::{BatchEncoder, BatchPlace, EncoderSource, Parts, Trial};
use crate::pool::{OrderedPool, PoolWorker, Positioned, WhileWaiting, WorkerPanic};

pub(super) struct EncodingStage {
    source: Arc<dyn EncoderSource>,
    pool: OrderedPool<EncodingWorker>,
    max_threads: usize,
    has_started_threads: bool,
    next_position: u64,
    /// Where the next batch begins. It is absent in an input whose records the encoders do not take.
    next_place: Option<BatchPlace>,
    has_input_ended: bool,
}

impl EncodingStage {
    pub fn new(source: Arc<dyn EncoderSource>, max_threads: usize) -> Self {
        Self {
            pool: OrderedPool::new(EncodingWorker::new(&*source)),
            source,
            max_threads,
            has_started_threads: false,
            next_position: 0,
            next_place: None,
            has_input_ended: false,
        }
    }

    /// Works as [`ReadPipeline::next`] does.
    pub fn next(
        &mut self,
        pipeline: &mut ReadPipeline,
        used: Option<Box<InputBatch>>,
    ) -> Option<Box<InputBatch>> {
        if let Some(used) = used {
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
        let has_room = pending < 2 * self.max_threads && pipeline.may_read_ahead();
        !self.has_input_ended && (pending == 0 || has_room)
    }

    fn start_threads(&mut self) {
        if self.has_started_threads || self.max_threads <= 1 {
            return;
        }
        self.has_started_threads = true;
        let source = self.source.clone();
        let new_worker = move || EncodingWorker::new(&*source);
        self.pool.start_threads(self.max_threads, "recordmill-map", new_worker);
    }

    fn submit(&mut self, mut batch: Box<InputBatch>) {
        let position = self.next_position;
        self.next_position += 1;
        batch.encoded.clear();
        // Tiny inputs are faster in the mapping stage, which puts many into one of its batches.
        match self.enter(&batch).filter(|_| batch.consumed > TINY_INPUT) {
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

struct EncodingWorker {
    encoder: Box<dyn BatchEncoder>,
    parts: Parts,
}

impl EncodingWorker {
    fn new(source: &dyn EncoderSource) -> Self {
        Self { encoder: source.encoder(), parts: Parts::default() }
    }
}

impl PoolWorker for EncodingWorker {
    type Job = Positioned<(Box<InputBatch>, BatchPlace)>;
    type Output = Box<InputBatch>;

    fn run(&mut self, job: Self::Job) -> Option<Positioned<Box<InputBatch>>> {
        let Positioned { position, value: (mut batch, place) } = job;
        let mut encoded = std::mem::take(&mut batch.encoded);
        self.encoder.encode(Trial::new(&batch, place, &mut self.parts, &mut encoded));
        batch.encoded = encoded;
        Some(Positioned { position, value: batch })
    }
}
