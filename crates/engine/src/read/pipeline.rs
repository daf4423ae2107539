//! Frames and decodes batches on several threads, and hands them out in order.
//!
//! It works in one of two ways at a time.
//!
//! - By the cutter. A job is the permission to read one batch. The thread that takes it locks the
//!   [`BatchCutter`], reads and frames a batch, unlocks the cutter, and decodes that batch while it
//!   is still in its own cache.
//! - By forks, in a large plain file. A job is a stretch, which its thread reads, frames and decodes
//!   without any lock. The caller's thread joins the stretches in order, and cuts what they leave.
//!
//! The caller's thread takes jobs too, unless a read may block, which would hold back records that
//! are ready. Memory in flight has two bounds: the number of batches, and the bytes of input in them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, panic};

use recordmill_core::projection::Projections;
use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::batch::InputBatch;
use super::bookmark::Resumption;
use super::container::InputDocuments;
use super::cutter::{BatchCutter, FillPolicy, WINDOW_LEN};
use super::opened_input::OpenedInput;
use super::speculation::Speculation;
use super::stretch::{Stretch, StretchJob};
use super::trial::{EncoderSource, Trial, TrialRunner};
use crate::input::Input;
use crate::parser::Parser;
use crate::pool::{OrderedPool, PoolWorker, Positioned, WhileWaiting, WorkerPanic};

/// The most memory that a batch of a whole window takes, unless it holds an oversized value.
const BATCH_MEMORY: usize = 4 << 20;

/// With more threads than this, windows get shorter, so that their batches take no more memory.
const MAX_THREADS_AT_WHOLE_WINDOWS: usize = 4;
/// A window is no shorter than [`WINDOW_LEN`] divided by this.
const MAX_WINDOW_DIVISOR: usize = 4;

/// Inputs up to this size are not worth a thread, however many there are.
pub(super) const TINY_INPUT: usize = 16 << 10;

/// How far each batch is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadDepth {
    Frames,
    Records,
}

/// How well a reading has used its threads.
#[derive(Clone, Copy, Default)]
pub struct ReadEffort {
    /// The time of the work that only one thread at a time can do, the caller's own included.
    pub serial_time: Duration,
    /// How much of the input was framed by forks.
    pub forked_bytes: u64,
    /// How many records, loops or rows a conversion has taken from its trials.
    pub encoded_records: u64,
}

pub(super) struct ReadPipeline {
    shared: Arc<SharedReading>,
    pool: OrderedPool<ReadWorker>,
    /// The threads that will be started once the input proves to be worth them.
    unstarted_threads: usize,
    max_batches: usize,
    may_block: bool,
    batches_handed_out: u64,
    /// A stretch whose turn has come, while the cutter has not yet come to its start.
    waiting: Option<(Box<InputBatch>, Stretch)>,
    began: Instant,
    time_in_pool: Duration,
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
    /// Whether the cutter has a [`Speculation`].
    is_speculating: AtomicBool,
    has_threads: bool,
    window_len: usize,
    depth: ReadDepth,
    rules: Arc<ReadRules>,
    projections: OnceLock<Arc<Projections>>,
    encoders: OnceLock<Arc<dyn EncoderSource>>,
}

struct CountingCutter {
    cutter: BatchCutter,
    next_position: u64,
    /// Present while forks read the file. A [`ReadJob::Cut`] does nothing in that time.
    speculation: Option<Speculation>,
    /// The current input, if its records are to be encoded as soon as they are decoded.
    trial_input: Option<Arc<OpenedInput>>,
    effort: ReadEffort,
}

impl CountingCutter {
    fn take_position(&mut self) -> u64 {
        self.next_position += 1;
        self.next_position - 1
    }
}

impl ReadPipeline {
    pub fn new(
        inputs: Vec<Input>,
        rules: &Arc<ReadRules>,
        parser: Option<Arc<dyn Parser>>,
        space: &Arc<SwapSpace>,
        depth: ReadDepth,
    ) -> Self {
        let limits = &rules.settings.limits;
        // A batch that holds its output too takes about twice the memory.
        let batch_weight = if rules.settings.transforms_records() { 2 } else { 1 };
        let thread_weight = limits.threads().div_ceil(MAX_THREADS_AT_WHOLE_WINDOWS);
        let window_divisor = (batch_weight * thread_weight).min(MAX_WINDOW_DIVISOR);
        let window_len = rules.options.window_size.unwrap_or(WINDOW_LEN / window_divisor);
        let affordable_batches = (limits.memory.0 / (BATCH_MEMORY / window_divisor)).max(3);
        let threads = limits.threads().min(affordable_batches);

        let may_block = inputs.iter().any(Input::may_block);
        let fill_policy =
            if may_block { FillPolicy::WhatHasArrived } else { FillPolicy::FullWindow };
        let documents = InputDocuments::new(inputs, rules, parser, space);
        let cutter = BatchCutter::new(documents, rules, space, fill_policy, window_len);
        let shared = Arc::new(SharedReading {
            cutter: Mutex::new(CountingCutter {
                cutter,
                next_position: 0,
                speculation: None,
                trial_input: None,
                effort: ReadEffort::default(),
            }),
            free_batches: Mutex::default(),
            bytes_in_flight: AtomicUsize::new(0),
            max_bytes_in_flight: (limits.memory.0 / 4).max(BATCH_MEMORY),
            is_closed: AtomicBool::new(false),
            is_speculating: AtomicBool::new(false),
            has_threads: threads > 1,
            window_len,
            depth,
            rules: rules.clone(),
            projections: OnceLock::new(),
            encoders: OnceLock::new(),
        });
        Self {
            pool: OrderedPool::new(ReadWorker::new(shared.clone())),
            shared,
            // The caller's thread counts as one, unless it will only wait.
            unstarted_threads: if may_block && threads > 1 { threads } else { threads - 1 },
            max_batches: affordable_batches.min(3 * threads),
            may_block,
            batches_handed_out: 0,
            waiting: None,
            began: Instant::now(),
            time_in_pool: Duration::ZERO,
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

    /// Has the batches of further inputs encoded by the thread that decodes them, while they are in
    /// its cache. Only the first call counts.
    pub fn encode_with(&self, encoders: Arc<dyn EncoderSource>) {
        self.shared.encoders.get_or_init(|| encoders);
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
            self.give_back(used);
        }
        let batch = self.next_batch()?;
        self.batches_handed_out += 1;
        Some(batch)
    }

    pub fn give_back(&mut self, used: Box<InputBatch>) {
        if self.is_worth_threads(&used) {
            self.start_threads();
        }
        self.shared.bytes_in_flight.fetch_sub(used.filled, SeqCst);
        lock(&self.shared.free_batches).push(used);
    }

    /// Whether the caller may take a further batch before it has given back those that it has.
    pub fn may_read_ahead(&self) -> bool {
        let has_threads = self.shared.has_threads && self.unstarted_threads == 0;
        has_threads && !self.may_block && self.shared.has_memory_left()
    }

    fn next_batch(&mut self) -> Option<Box<InputBatch>> {
        let while_waiting = if self.may_block { WhileWaiting::Sleep } else { WhileWaiting::Work };
        self.pool.poll();
        loop {
            if self.shared.is_closed.load(SeqCst) {
                self.pool.close();
            }
            while self.has_room()
                && let Some(job) = self.next_job()
            {
                self.pool.submit(job);
            }
            if let Some((batch, stretch)) = self.waiting.take() {
                match self.reach_stretch(batch, stretch) {
                    Some(batch) => return Some(batch),
                    None => continue,
                }
            }
            let began = Instant::now();
            let output = self.pool.next(while_waiting);
            self.time_in_pool += began.elapsed();
            match output {
                Ok(Some(ReadOutput { batch, stretch: None })) => return Some(batch),
                Ok(Some(ReadOutput { batch, stretch: Some(stretch) })) => {
                    self.waiting = Some((batch, stretch))
                }
                // The jobs ran while there was no room or no turn for them, and came to nothing.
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

    /// Returns `None` while the forks have no further region, and their last stretches are unfinished.
    fn next_job(&self) -> Option<ReadJob> {
        // The flag avoids the cutter's lock, whose holder may be waiting for a pipe.
        if !self.shared.is_speculating.load(SeqCst) {
            return Some(ReadJob::Cut);
        }
        let counting = &mut *lock(&self.shared.cutter);
        let speculation = counting.speculation.as_mut()?;
        if let Some(job) = speculation.next_job(|| counting.cutter.fork()) {
            let position = counting.take_position();
            let trial_input = counting.trial_input.clone();
            return Some(ReadJob::Stretch(Positioned { position, value: job }, trial_input));
        }
        if !speculation.has_ended() {
            return None;
        }
        counting.speculation = None;
        counting.cutter.pause_forks();
        self.shared.is_speculating.store(false, SeqCst);
        Some(ReadJob::Cut)
    }

    /// Deals with the stretch whose turn has come, which `batch` holds.
    ///
    /// - If the cutter has not reached its start, this cuts and returns a batch of the gap, and the
    ///   stretch goes back to `waiting`.
    /// - If the framer can join it, this returns `batch`.
    /// - Otherwise the stretch is dropped, and this returns `None`. Its bytes become part of the
    ///   next gap.
    fn reach_stretch(
        &mut self,
        mut batch: Box<InputBatch>,
        stretch: Stretch,
    ) -> Option<Box<InputBatch>> {
        let shared = &*self.shared;
        let CountingCutter { cutter, speculation, effort, .. } = &mut *lock(&shared.cutter);
        let speculation = speculation.as_mut()?;
        let offset = cutter.plain_offset().filter(|_| !speculation.has_failed());
        let mut is_joined = false;
        match (stretch, offset) {
            (Stretch::Framed(stretch), Some(offset)) if offset < stretch.bytes.start => {
                let mut before = shared.free_batch();
                cutter.cut_at_most(&mut before, stretch.bytes.start - offset);
                before.trial_input = batch.trial_input.clone();
                self.pool.local_worker().decode(&mut before);
                shared.bytes_in_flight.fetch_add(before.filled, SeqCst);
                self.waiting = Some((batch, Stretch::Framed(stretch)));
                return Some(before);
            }
            (Stretch::Framed(stretch), Some(_)) => {
                let is_short = stretch.bytes.start + (batch.consumed as u64) < stretch.bytes.end;
                is_joined = cutter.join(stretch, &mut batch);
                if is_joined {
                    speculation.note_hit(is_short.then_some(batch.consumed));
                } else {
                    speculation.note_miss();
                }
            }
            (Stretch::Empty, _) => {}
            (Stretch::Framed(_) | Stretch::Failed, _) => speculation.note_miss(),
        }
        speculation.open_jobs -= 1;
        if !is_joined {
            lock(&shared.free_batches).push(batch);
            return None;
        }
        effort.forked_bytes += batch.consumed as u64;
        shared.bytes_in_flight.fetch_add(batch.filled, SeqCst);
        Some(batch)
    }

    /// Call it once the input has ended.
    pub fn effort(&self) -> ReadEffort {
        let effort = lock(&self.shared.cutter).effort;
        let callers_time = self.began.elapsed().saturating_sub(self.time_in_pool);
        ReadEffort { serial_time: effort.serial_time + callers_time, ..effort }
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
        self.pool.start_threads(mem::take(&mut self.unstarted_threads), "recordmill", move || {
            ReadWorker::new(shared)
        });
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
        !self.is_closed.load(SeqCst) && self.has_memory_left()
    }

    fn has_memory_left(&self) -> bool {
        self.bytes_in_flight.load(SeqCst) < self.max_bytes_in_flight
    }

    fn free_batch(&self) -> Box<InputBatch> {
        let free = lock(&self.free_batches).pop();
        free.unwrap_or_else(|| Box::new(InputBatch::new(&self.rules)))
    }

    /// The serial part of the work. Returns the batch's position, if there was one to cut.
    fn cut(&self, batch: &mut InputBatch) -> Option<u64> {
        let mut counting = lock(&self.cutter);
        // This is checked under the lock, since the batch that was cut just before may be so large
        // that no other should stand beside it.
        if !self.may_cut() || counting.speculation.is_some() {
            return None;
        }
        let began = Instant::now();
        if !counting.cutter.cut(batch) {
            self.is_closed.store(true, SeqCst);
            return None;
        }
        if let Some(opened) = &batch.opened {
            let has_trials = self.encoders.get().is_some() && Trial::suits(opened);
            counting.trial_input = has_trials.then(|| Arc::new(opened.clone()));
        }
        batch.trial_input = counting.trial_input.clone();
        if self.has_threads
            && let Some(start) = counting.cutter.start_for_forks()
        {
            counting.speculation = Some(Speculation::new(start, self.window_len));
            self.is_speculating.store(true, SeqCst);
        }
        self.bytes_in_flight.fetch_add(batch.filled, SeqCst);
        counting.effort.serial_time += began.elapsed();
        Some(counting.take_position())
    }
}

enum ReadJob {
    /// Has the cutter read and frame its next batch.
    Cut,
    /// Has a fork read and frame a stretch, which gets this `trial_input`.
    Stretch(Positioned<StretchJob>, Option<Arc<OpenedInput>>),
}

struct ReadOutput {
    batch: Box<InputBatch>,
    /// Present if a fork has filled the batch, which is then of no use unless it is joined.
    stretch: Option<Stretch>,
}

struct ReadWorker {
    shared: Arc<SharedReading>,
    trials: Option<TrialRunner>,
}

impl ReadWorker {
    fn new(shared: Arc<SharedReading>) -> Self {
        Self { shared, trials: None }
    }

    /// The parallel part of the work.
    fn decode(&mut self, batch: &mut InputBatch) {
        if self.shared.depth == ReadDepth::Frames {
            return batch.measure();
        }
        if let Some(projections) = self.shared.projections.get() {
            batch.tape.projections = projections.clone();
        }
        batch.decode();
        if let Some(input) = batch.trial_input.clone()
            && let Some(encoders) = self.shared.encoders.get()
        {
            let trials = self.trials.get_or_insert_with(|| TrialRunner::new(&**encoders));
            trials.encode(batch, &input, None);
        }
    }
}

impl PoolWorker for ReadWorker {
    type Job = ReadJob;
    type Output = ReadOutput;

    fn run(&mut self, job: ReadJob) -> Option<Positioned<ReadOutput>> {
        let shared = &*self.shared;
        let mut batch = shared.free_batch();
        let (position, stretch) = match job {
            ReadJob::Stretch(Positioned { position, value: job }, trial_input) => {
                batch.clear(WINDOW_LEN);
                batch.trial_input = trial_input;
                (position, Some(job.run(&mut batch)))
            }
            ReadJob::Cut => {
                let Some(position) = shared.cut(&mut batch) else {
                    lock(&shared.free_batches).push(batch);
                    return None;
                };
                (position, None)
            }
        };
        if matches!(stretch, None | Some(Stretch::Framed(_))) {
            self.decode(&mut batch);
        }
        Some(Positioned { position, value: ReadOutput { batch, stretch } })
    }
}

/// Ignores poisoning: the panic that caused it reaches the caller, and ends the reading.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
