//! A thread pool that hands out its results in order. Reading and mapping each use one.
//!
//! The owner submits jobs. Any thread takes the next job, and gives its output a position. The
//! owner then gets the outputs by position, whichever was finished first.
//!
//! - Positions count from 0, without gaps. The worker assigns them, because a reading job learns
//!   its place in the input only when it gets its turn at that input.
//! - No thread runs before [`OrderedPool::start_threads`]. Until then, or if none can be started,
//!   the owner's thread runs each job when its output is asked for.
//! - The queues have no bounds. The owner bounds memory by watching [`OrderedPool::pending`].
//! - Threads are never joined, since one may be waiting for a pipe. Once the pool is closed or
//!   dropped, each ends after its current job.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use crossbeam_channel::{Receiver, Sender};

/// Writers recurse as deep as their values are nested. Only the part that is used takes memory.
const STACK_SIZE: usize = 16 << 20;

/// Runs jobs. Each thread has a worker of its own, which it makes itself and keeps between jobs.
pub(crate) trait PoolWorker: 'static {
    type Job: Send;
    type Output: Send;

    /// Runs one job. A job that has no output takes no position.
    fn run(&mut self, job: Self::Job) -> Option<Positioned<Self::Output>>;
}

/// A value with its position in the order of outputs.
pub(crate) struct Positioned<T> {
    pub position: u64,
    pub value: T,
}

/// What the owner's thread does while the next output is not ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhileWaiting {
    /// It runs jobs that no thread has taken.
    Work,
    /// It sleeps, unless the pool has no threads.
    Sleep,
}

/// The payload of a panic on one of the pool's threads.
pub(crate) struct WorkerPanic(pub Box<dyn Any + Send>);

type JobOutcome<W> = Result<Option<Positioned<<W as PoolWorker>::Output>>, WorkerPanic>;

pub(crate) struct OrderedPool<W: PoolWorker> {
    /// The worker of the owner's thread.
    local_worker: W,
    thread_count: usize,
    /// Absent once the pool is closed.
    job_sender: Option<Sender<W::Job>>,
    job_receiver: Receiver<W::Job>,
    outcome_sender: Sender<JobOutcome<W>>,
    outcome_receiver: Receiver<JobOutcome<W>>,
    /// Submitted jobs whose outcome has not been received.
    unfinished: usize,
    /// Outputs that wait for their turn, by position.
    finished: BTreeMap<u64, W::Output>,
    next_position: u64,
    /// A panic that the owner has yet to hear of.
    panic: Option<WorkerPanic>,
}

impl<W: PoolWorker> OrderedPool<W> {
    pub fn new(local_worker: W) -> Self {
        let (job_sender, job_receiver) = crossbeam_channel::unbounded();
        let (outcome_sender, outcome_receiver) = crossbeam_channel::unbounded();
        Self {
            local_worker,
            thread_count: 0,
            job_sender: Some(job_sender),
            job_receiver,
            outcome_sender,
            outcome_receiver,
            unfinished: 0,
            finished: BTreeMap::new(),
            next_position: 0,
            panic: None,
        }
    }

    /// Starts up to `count` threads. One that the system refuses is done without.
    pub fn start_threads(
        &mut self,
        count: usize,
        name: &str,
        new_worker: impl FnOnce() -> W + Clone + Send + 'static,
    ) {
        for _ in 0..count {
            let new_worker = new_worker.clone();
            let jobs = self.job_receiver.clone();
            let outcomes = self.outcome_sender.clone();
            let builder = thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
            if builder.spawn(move || run_thread(new_worker, &jobs, &outcomes)).is_ok() {
                self.thread_count += 1;
            }
        }
    }

    pub fn local_worker(&mut self) -> &mut W {
        &mut self.local_worker
    }

    pub fn is_open(&self) -> bool {
        self.job_sender.is_some()
    }

    /// Queues a job, unless the pool is closed.
    pub fn submit(&mut self, job: W::Job) {
        if let Some(sender) = &self.job_sender
            && sender.send(job).is_ok()
        {
            self.unfinished += 1;
        }
    }

    /// Adds an output that the owner has made itself.
    pub fn insert(&mut self, output: Positioned<W::Output>) {
        self.finished.insert(output.position, output.value);
    }

    /// The number of jobs that are queued or running, and of outputs that have not been taken.
    pub fn pending(&self) -> usize {
        self.unfinished + self.finished.len()
    }

    /// Receives the outcomes that have arrived, so that [`Self::pending`] no longer counts jobs
    /// that had no output.
    pub fn poll(&mut self) {
        while let Ok(outcome) = self.outcome_receiver.try_recv() {
            self.receive(outcome);
        }
    }

    /// Waits for the next output. Returns `None` if all jobs have finished without making it.
    ///
    /// A panic on a thread is returned as soon as it is seen, and closes the pool.
    pub fn next(&mut self, while_waiting: WhileWaiting) -> Result<Option<W::Output>, WorkerPanic> {
        let owner_works = while_waiting == WhileWaiting::Work || self.thread_count == 0;
        loop {
            self.poll();
            if let Some(panic) = self.panic.take() {
                return Err(panic);
            }
            if let Some(output) = self.finished.remove(&self.next_position) {
                self.next_position += 1;
                return Ok(Some(output));
            }
            if self.unfinished == 0 {
                return Ok(None);
            }
            if owner_works && let Ok(job) = self.job_receiver.try_recv() {
                self.unfinished -= 1;
                if let Some(output) = self.local_worker.run(job) {
                    self.insert(output);
                }
            } else if let Ok(outcome) = self.outcome_receiver.recv() {
                self.receive(outcome);
            }
        }
    }

    /// Drops the jobs that have not begun, and lets the threads end. Running jobs still deliver.
    pub fn close(&mut self) {
        self.job_sender = None;
        let dropped = self.job_receiver.try_iter().count();
        self.unfinished = self.unfinished.saturating_sub(dropped);
    }

    fn receive(&mut self, outcome: JobOutcome<W>) {
        // A thread can panic before it has a job, so the count may be 0 already.
        self.unfinished = self.unfinished.saturating_sub(1);
        match outcome {
            Ok(Some(output)) => self.insert(output),
            Ok(None) => {}
            Err(panic) => {
                self.panic = Some(panic);
                self.close();
            }
        }
    }
}

impl<W: PoolWorker> Drop for OrderedPool<W> {
    fn drop(&mut self) {
        self.close();
    }
}

fn run_thread<W: PoolWorker>(
    new_worker: impl FnOnce() -> W,
    jobs: &Receiver<W::Job>,
    outcomes: &Sender<JobOutcome<W>>,
) {
    // What a panic leaves half done is never used, because the panic closes the pool.
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut worker = new_worker();
        for job in jobs {
            if outcomes.send(Ok(worker.run(job))).is_err() {
                break;
            }
        }
    }));
    if let Err(payload) = result {
        // If the pool is gone, nobody is left to hear of the panic.
        let _ = outcomes.send(Err(WorkerPanic(payload)));
    }
}
