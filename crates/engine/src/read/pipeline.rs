//! Runs batches on several threads, and hands them out in order.
//!
//! Each thread takes the cutter, reads and frames a batch, lets the cutter go, and decodes that
//! batch while it is still in its own cache. The caller's thread works too, unless reading may
//! block, which would hold back records that are ready.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::batch::InputBatch;
use super::container::InputDocuments;
use super::cutter::Cutter;
use crate::{Input, Parser};

/// What a batch takes at most, unless it holds an oversized value.
const BATCH_MEMORY: usize = 4 << 20;

pub struct Pipeline {
    shared: Arc<Shared>,
    unspawned: usize,
    caller_works: bool,
    may_block: bool,
    next: u64,
}

struct Shared {
    /// With the number of batches that it has cut.
    cutter: Mutex<(Cutter, u64)>,
    state: Mutex<State>,
    done: Condvar,
    freed: Condvar,
    rules: Arc<ReadRules>,
    most_batches: usize,
    most_bytes: usize,
}

#[derive(Default)]
struct State {
    decoded: BTreeMap<u64, Box<InputBatch>>,
    #[expect(clippy::vec_box, reason = "batches move between threads as boxes")]
    free: Vec<Box<InputBatch>>,
    /// Batches that are not free, and the input in those that have been cut.
    busy: usize,
    busy_bytes: usize,
    /// The number of batches, once that is known.
    total: Option<u64>,
    closed: bool,
    panic: Option<Box<dyn std::any::Any + Send>>,
}

impl Pipeline {
    pub fn new(
        inputs: Vec<Input>,
        rules: &Arc<ReadRules>,
        parser: Option<Arc<dyn Parser>>,
        space: &Arc<SwapSpace>,
    ) -> Self {
        let limits = &rules.settings.limits;

        let most_batches = (limits.memory.0 / BATCH_MEMORY).max(3);
        let threads = limits.threads().min(most_batches);
        let may_block = inputs.iter().any(Input::may_block);
        let documents = InputDocuments::new(inputs, rules, parser, space);
        let shared = Shared {
            cutter: Mutex::new((
                Cutter::new(documents, rules.clone(), space.clone(), may_block),
                0,
            )),
            state: Mutex::default(),
            done: Condvar::new(),
            freed: Condvar::new(),
            rules: rules.clone(),
            most_batches: most_batches.min(3 * threads),
            most_bytes: (limits.memory.0 / 4).max(BATCH_MEMORY),
        };
        let unspawned = if may_block && threads > 1 { threads } else { threads - 1 };
        Self { shared: Arc::new(shared), unspawned, caller_works: true, may_block, next: 0 }
    }

    pub fn resume(&self, resumption: super::Resumption) {
        lock(&self.shared.cutter).0.resumption = Some(resumption);
    }

    pub fn may_block(&self) -> bool {
        self.may_block
    }

    /// The next batch, in exchange for the one before it.
    pub fn next(&mut self, used: Option<Box<InputBatch>>) -> Option<Box<InputBatch>> {
        // An input of one batch is not worth a thread, nor are many that are tiny.
        if used
            .as_ref()
            .is_some_and(|used| used.closed.is_none() || self.next > 1 && used.filled > 16 << 10)
        {
            self.spawn();
        }
        let shared = &*self.shared;
        let mut state = lock(&shared.state);
        if let Some(used) = used {
            (state.busy, state.busy_bytes) = (state.busy - 1, state.busy_bytes - used.filled);
            state.free.push(used);
            shared.freed.notify_one();
        }
        loop {
            if let Some(panic) = state.panic.take() {
                drop(state);
                panic::resume_unwind(panic);
            }
            if let Some(batch) = state.decoded.remove(&self.next) {
                self.next += 1;
                return Some(batch);
            }
            if state.total == Some(self.next) || state.closed {
                return None;
            }
            state = match self.caller_works && shared.has_room(&state) {
                true => shared.work(state),
                false => shared.done.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
    }

    fn spawn(&mut self) {
        for _ in 0..std::mem::take(&mut self.unspawned) {
            let shared = self.shared.clone();
            // Without a worker, the caller's thread does it all.
            let spawned =
                thread::Builder::new().name("recordmill".into()).spawn(move || shared.serve());
            self.caller_works &= spawned.is_err() || !self.may_block;
        }
    }
}

/// Workers are not joined, since one may be waiting for a pipe. Each ends at its next step.
impl Drop for Pipeline {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.closed = true;
        state.decoded.clear();
        self.shared.freed.notify_all();
    }
}

impl Shared {
    fn has_room(&self, state: &State) -> bool {
        state.total.is_none()
            && state.busy < self.most_batches
            && state.busy_bytes < self.most_bytes
    }

    fn serve(&self) {
        let served = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut state = lock(&self.state);
            while !state.closed && state.total.is_none() {
                state = match self.has_room(&state) {
                    true => self.work(state),
                    false => self.freed.wait(state).unwrap_or_else(PoisonError::into_inner),
                };
            }
        }));
        if let Err(panic) = served {
            let mut state = lock(&self.state);
            (state.panic, state.closed) = (Some(panic), true);
            self.done.notify_all();
        }
        self.freed.notify_all();
    }

    /// Cuts and decodes one batch.
    fn work<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        state.busy += 1;
        let free = state.free.pop();
        drop(state);
        let mut batch = free.unwrap_or_else(|| Box::new(InputBatch::new(&self.rules)));

        let mut cutter = lock(&self.cutter);
        // The batch cut just before may be so large that no other should stand beside it.
        let mut state = lock(&self.state);
        if !state.closed && state.busy_bytes < self.most_bytes {
            drop(state);
            let (number, cut) = (cutter.1, cutter.0.cut(&mut batch));
            state = lock(&self.state);
            if cut {
                (cutter.1, state.busy_bytes) = (number + 1, state.busy_bytes + batch.filled);
                drop((state, cutter));
                batch.decode();
                state = lock(&self.state);
                state.decoded.insert(number, batch);
                self.done.notify_one();
                return state;
            }
            state.total = Some(number);
            self.done.notify_one();
        }
        state.busy -= 1;
        state.free.push(batch);
        state
    }
}

/// A panic is passed on to the caller, so what it left behind is never used for records.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
