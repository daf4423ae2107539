//! The thread that works one queue.

use std::io;
use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::queue::{Queue, Step};
use super::sender::Sender;
use crate::error::JobResult;

/// How soon an idle worker notices that a probe is due.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Flags {
    /// The job has ended by an error, so nothing more is to be sent.
    is_cancelled: AtomicBool,
    is_idle: AtomicBool,
}

/// If it is dropped, it ends after the attempt that is under way.
pub struct Worker {
    /// The journal's names for the queue.
    pub queues: Vec<String>,
    /// Says that there are new deliveries. Dropping it says that no more will come.
    wake_up: Option<SyncSender<()>>,
    flags: Arc<Flags>,
    thread: Option<JoinHandle<JobResult<()>>>,
}

impl Worker {
    pub fn start(queue: Queue<impl Sender + Send + 'static>) -> io::Result<Self> {
        let queues = queue.names.clone();
        let (wake_up, woken) = sync_channel(1);
        let flags = Arc::<Flags>::default();
        let own_flags = flags.clone();
        let builder = thread::Builder::new().name("recordmill-outbox".into());
        let thread = builder.spawn(move || work(queue, &woken, &own_flags))?;
        Ok(Self { queues, wake_up: Some(wake_up), flags, thread: Some(thread) })
    }

    /// Returns the error that has ended the worker, if one has.
    pub fn wake(&mut self) -> JobResult<()> {
        if let Some(wake_up) = &self.wake_up {
            // A full channel will wake it anyway.
            let _ = wake_up.try_send(());
        }
        if self.thread.as_ref().is_some_and(JoinHandle::is_finished) { self.join() } else { Ok(()) }
    }

    pub fn is_busy(&self) -> bool {
        !self.flags.is_idle.load(Ordering::Relaxed)
    }

    /// Waits until it has nothing more to send.
    pub fn finish(mut self) -> JobResult<()> {
        self.join()
    }

    fn join(&mut self) -> JobResult<()> {
        self.wake_up = None;
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.flags.is_cancelled.store(true, Ordering::Relaxed);
        self.wake_up = None;
        if let Some(thread) = self.thread.take() {
            // The error that is ending the job is the one to report.
            let _ = thread.join();
        }
    }
}

fn work(mut queue: Queue<impl Sender>, woken: &Receiver<()>, flags: &Flags) -> JobResult<()> {
    let is_cancelled = || flags.is_cancelled.load(Ordering::Relaxed);
    let mut is_last_round = false;
    while !is_cancelled() {
        flags.is_idle.store(false, Ordering::Relaxed);
        match queue.step()? {
            Step::Tried => {}
            Step::RetryIn(delay) => queue.timer().sleep_unless(delay, is_cancelled),
            Step::Idle if is_last_round => break,
            Step::Idle => {
                flags.is_idle.store(true, Ordering::Relaxed);
                let woken = woken.recv_timeout(IDLE_CHECK_INTERVAL);
                is_last_round = woken == Err(RecvTimeoutError::Disconnected);
            }
        }
    }
    Ok(())
}
