//! Threads that pack and unpack blocks. They start with the first such job.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use crate::lock;

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Helpers {
    count: usize,
    jobs: OnceLock<SyncSender<Job>>,
}

/// A job's result, which may be still to come.
pub(crate) struct Pending<T>(Mutex<Receiver<io::Result<T>>>);

impl Helpers {
    const MOST: usize = 4;

    /// For a run of `threads` threads.
    pub fn new(threads: usize) -> Self {
        Self { count: threads.saturating_sub(1).min(Self::MOST), jobs: OnceLock::new() }
    }

    /// How many results it pays to have pending.
    pub fn depth(&self) -> usize {
        1 + 4 * self.count
    }

    /// If the helpers have enough to do, the caller does the job, which also bounds the queue.
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (sender, result) = sync_channel(1);
        let job = Box::new(move || _ = sender.send(job()));
        if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) =
            self.jobs.get_or_init(|| self.spawn()).try_send(job)
        {
            job();
        }
        Pending(Mutex::new(result))
    }

    fn spawn(&self) -> SyncSender<Job> {
        let (sender, jobs) = sync_channel::<Job>(2 * self.count);
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..self.count {
            let jobs = jobs.clone();
            let serve =
                move || std::iter::from_fn(|| lock(&jobs).recv().ok()).for_each(|job| job());
            // Without any helper the channel closes, and callers do all jobs.
            let _ = thread::Builder::new().name("recordmill-swap".into()).spawn(serve);
        }
        sender
    }
}

impl<T> Pending<T> {
    pub fn wait(self) -> io::Result<T> {
        lock(&self.0).recv().map_err(|_| io::Error::other("a helper thread has died"))?
    }
}
