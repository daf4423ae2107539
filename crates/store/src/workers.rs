//! Background threads for tasks of some length, such as compressing a block.
//!
//! The threads start with the first task, so a run that has none pays nothing. A caller never waits
//! for room in the queue: when that is full, it does the task itself.

use std::io;
use std::sync::OnceLock;
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded};

type Task = Box<dyn FnOnce() + Send>;

#[derive(Debug, thiserror::Error)]
#[error("a helper thread has died")]
struct WorkerDied;

pub struct Workers {
    count: usize,
    queue: OnceLock<Sender<Task>>,
}

impl Workers {
    const MAX_COUNT: usize = 4;

    /// The workers for a run of `threads` threads, one of which is the caller.
    pub fn new(threads: usize) -> Self {
        Self { count: threads.saturating_sub(1).min(Self::MAX_COUNT), queue: OnceLock::new() }
    }

    /// How many results it pays to have pending at once.
    pub fn max_pending(&self) -> usize {
        1 + 4 * self.count
    }

    /// Runs `task` on a worker, or at once on this thread if the workers are busy.
    pub fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> PendingResult<T> {
        let (sender, receiver) = bounded(1);
        let task = Box::new(move || {
            // The caller may have dropped its spool or reader, and no longer want the result.
            let _ = sender.send(task());
        });
        let queue = self.queue.get_or_init(|| self.spawn());
        if let Err(refused) = queue.try_send(task) {
            let task = refused.into_inner();
            task();
        }
        PendingResult(receiver)
    }

    fn spawn(&self) -> Sender<Task> {
        let (sender, receiver) = bounded::<Task>(2 * self.count);
        for _ in 0..self.count {
            let tasks = receiver.clone();
            // If no thread can be started, the channel closes and callers do all tasks.
            let _ = thread::Builder::new().name("recordmill-helper".into()).spawn(move || {
                for task in tasks {
                    task();
                }
            });
        }
        sender
    }
}

/// A task's result, which may be still to come.
pub struct PendingResult<T>(Receiver<io::Result<T>>);

impl<T> PendingResult<T> {
    pub fn wait(self) -> io::Result<T> {
        self.0.recv().map_err(|_| io::Error::other(WorkerDied))?
    }
}
