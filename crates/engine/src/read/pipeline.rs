//! Frames and decodes batches on several threads, and hands them out in order.
//!
//! A job is the permission to read one batch. The thread that takes it locks the [`BatchCutter`],
//! reads and frames a batch, unlocks the cutter, and decodes that batch while it is still in its
//! own cache. The caller's thread works too, unless a read may block, which would hold back
//! records that are ready.
//!
//! Memory in flight has two bounds: the number of batches, and the bytes of input in them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{mem, panic, thread};

use recordmill_core::projection::Projections;
use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::batch::InputBatch;
use super::bookmark::Resumption;
use super::container::InputDocuments;
use super::cutter::{BatchCutter, FillPolicy};
use crate::input::Input;
use crate::parser::Parser;
use crate::pool::{OrderedPool, PoolWorker, Positioned, WhileWaiting, WorkerPanic};

/// The most memory that a batch takes, unless it holds an oversized value.
const BATCH_MEMORY: usize = 4 << 20;

/// Inputs up to this size are not worth a thread, however many there are.
const TINY_INPUT: usize = 16 << 10;

pub(super) struct ReadPipeline {
    shared: Arc<SharedReading>,
    pool: OrderedPool<ReadWorker>,
    /// The threads that will be started once the input proves to be worth them.
    unstarted_threads: usize,
    max_batches: usize,
    may_block: bool,
    batches_handed_out: u64,
}

/// What the threads of one pipeline share.
struct SharedReading {
    cutter: Mutex<CountingCutter>,
    /// A stack, so that the batch which was used last, and may still be cached, is used next.
    #[expect(clippy::vec_box, reason = "batches move between threads as boxes")]
    free_batches: Mutex<Vec<Box<InputBatch>>>,
    /// The input in the batches that have been cut and not yet given back.
    bytes_in_flight: AtomicUsize,
    max_bytes_in_flight: usize,
    /// Set when the input has ended, or nobody wants more of it.
    is_closed: AtomicBool,
    rules: Arc<ReadRules>,
    projections: OnceLock<Arc<Projections>>,
}

struct CountingCutter {
    cutter: BatchCutter,
    batches_cut: u64,
}

impl ReadPipeline {
    pub fn new(
        inputs: Vec<Input>,
        rules: &Arc<ReadRules>,
        parser: Option<Arc<dyn Parser>>,
        space: &Arc<SwapSpace>,
    ) -> Self {
        let limits = &rules.settings.limits;
        let affordable_batches = (limits.memory.0 / BATCH_MEMORY).max(3);
        let threads = limits.threads().min(affordable_batches);

        let may_block = inputs.iter().any(Input::may_block);
        let fill_policy =
            if may_block { FillPolicy::WhatHasArrived } else { FillPolicy::FullWindow };
        let documents = InputDocuments::new(inputs, rules, parser, space);
        let cutter = BatchCutter::new(documents, rules, space, fill_policy);
        let shared = Arc::new(SharedReading {
            cutter: Mutex::new(CountingCutter { cutter, batches_cut: 0 }),
            free_batches: Mutex::default(),
            bytes_in_flight: AtomicUsize::new(0),
            max_bytes_in_flight: (limits.memory.0 / 4).max(BATCH_MEMORY),
            is_closed: AtomicBool::new(false),
            rules: rules.clone(),
            projections: OnceLock::new(),
        });
        Self {
            pool: OrderedPool::new(ReadWorker(shared.clone())),
            shared,
            // The caller's thread counts as one, unless it will only wait.
            unstarted_threads: if may_block && threads > 1 { threads } else { threads - 1 },
            max_batches: affordable_batches.min(3 * threads),
            may_block,
            batches_handed_out: 0,
        }
    }

    pub fn resume(&self, resumption: Resumption) {
        lock(&self.shared.cutter).cutter.resume(resumption);
    }

    pub fn select_files(&self, files: BTreeSet<u64>) {
        lock(&self.shared.cutter).cutter.select_files(files);
    }

    /// Lets the decoders leave out what is not read. Only the first call counts.
    pub fn project(&self, projections: Arc<Projections>) {
        self.shared.projections.get_or_init(|| projections);
    }

    /// Whether a read may wait for whoever writes an input.
    pub fn may_block(&self) -> bool {
        self.may_block
    }

    /// Returns the next batch, in exchange for the one before it.
    ///
    /// A panic on another thread, such as one in the caller's own stream, goes on from here.
    pub fn next(&mut self, used: Option<Box<InputBatch>>) -> Option<Box<InputBatch>> {
        if let Some(used) = used {
            if self.is_worth_threads(&used) {
                self.start_threads();
            }
            self.shared.bytes_in_flight.fetch_sub(used.filled, SeqCst);
            lock(&self.shared.free_batches).push(used);
        }
        let while_waiting = if self.may_block { WhileWaiting::Sleep } else { WhileWaiting::Work };
        self.pool.poll();
        loop {
            if self.shared.is_closed.load(SeqCst) {
                self.pool.close();
            }
            while self.has_room() {
                self.pool.submit(());
            }
            match self.pool.next(while_waiting) {
                Ok(Some(batch)) => {
                    self.batches_handed_out += 1;
                    return Some(batch);
                }
                // The jobs ran while there was no room, and came to nothing.
                Ok(None) if self.has_room() => {}
                Ok(None) => {
                    self.pool.close();
                    return None;
                }
                Err(WorkerPanic(payload)) => {
                    self.shared.is_closed.store(true, SeqCst);
                    panic::resume_unwind(payload);
                }
            }
        }
    }

    /// An input of one batch is not worth a thread, nor are many inputs that are tiny.
    fn is_worth_threads(&self, used: &InputBatch) -> bool {
        // A tiny file's end shows only with a second batch.
        let may_be_at_end =
            self.batches_handed_out == 1 && used.filled <= TINY_INPUT && !self.may_block;
        let input_goes_on = used.closed.is_none() && !may_be_at_end;
        input_goes_on || self.batches_handed_out > 1 && used.filled > TINY_INPUT
    }

    fn start_threads(&mut self) {
        let shared = self.shared.clone();
        self.pool.start_threads(
            mem::take(&mut self.unstarted_threads),
            || thread::Builder::new().name("recordmill".into()),
            move || ReadWorker(shared),
        );
    }

    fn has_room(&self) -> bool {
        self.pool.is_open() && self.pool.pending() < self.max_batches && self.shared.may_cut()
    }
}

/// Keeps the threads that wait for the cutter from reading any further.
impl Drop for ReadPipeline {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
    }
}

impl SharedReading {
    fn may_cut(&self) -> bool {
        !self.is_closed.load(SeqCst) && self.bytes_in_flight.load(SeqCst) < self.max_bytes_in_flight
    }

    /// The serial part of the work. Returns the batch's position, if there was one to cut.
    fn cut(&self, batch: &mut InputBatch) -> Option<u64> {
        let mut counting = lock(&self.cutter);
        // This is checked under the lock, since the batch that was cut just before may be so large
        // that no other should stand beside it.
        if !self.may_cut() {
            return None;
        }
        if !counting.cutter.cut(batch) {
            self.is_closed.store(true, SeqCst);
            return None;
        }
        self.bytes_in_flight.fetch_add(batch.filled, SeqCst);
        counting.batches_cut += 1;
        Some(counting.batches_cut - 1)
    }
}

struct ReadWorker(Arc<SharedReading>);

impl PoolWorker for ReadWorker {
    type Job = ();
    type Output = Box<InputBatch>;

    fn run(&mut self, (): ()) -> Option<Positioned<Box<InputBatch>>> {
        let shared = &*self.0;
        let free = lock(&shared.free_batches).pop();
        let mut batch = free.unwrap_or_else(|| Box::new(InputBatch::new(&shared.rules)));
        let Some(position) = shared.cut(&mut batch) else {
            lock(&shared.free_batches).push(batch);
            return None;
        };
        if let Some(projections) = shared.projections.get() {
            batch.tape.projections = projections.clone();
        }
        batch.decode();
        Some(Positioned { position, value: batch })
    }
}

/// Ignores poisoning: the panic that caused it reaches the caller, and ends the reading.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
