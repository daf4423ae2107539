//! Has work processed on several threads, and hands it back in order.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use super::CompiledProfile;
use super::batch::RecordBatch;
use super::feed::{Filled, RecordFeed};
use super::worker::TransformWorker;
use crate::{Error, ErrorKind};

/// Writers recurse as deep as their values are nested.
const STACK: usize = 16 << 20;

type Order = (Box<RecordBatch>, Sender<Box<RecordBatch>>);

enum Pending {
    Done(Box<RecordBatch>),
    Away(Receiver<Box<RecordBatch>>),
}

pub struct TransformStage<'a> {
    pub feed: RecordFeed<'a>,
    compiled: Arc<CompiledProfile>,
    worker: TransformWorker,
    /// Set once the threads have been started.
    orders: Option<Sender<Order>>,
    threads: usize,
    pending: VecDeque<Pending>,
    #[expect(clippy::vec_box, reason = "work moves between threads as boxes")]
    free: Vec<Box<RecordBatch>>,
    has_begun: bool,
    has_ended: bool,
    has_warned: bool,
}

impl<'a> TransformStage<'a> {
    pub fn new(feed: RecordFeed<'a>, compiled: &Arc<CompiledProfile>) -> Self {
        let limits = &compiled.rules.settings.limits;
        let threads = limits.threads().min(limits.memory.0 / (4 << 20));
        Self {
            feed,
            compiled: compiled.clone(),
            worker: TransformWorker::new(compiled),
            orders: None,
            threads,
            pending: VecDeque::new(),
            free: Vec::new(),
            has_begun: false,
            has_ended: false,
            has_warned: false,
        }
    }

    /// Whether the next work may have to wait for whoever writes the input.
    pub fn may_wait(&self) -> bool {
        self.pending.is_empty() && self.feed.stream.may_wait()
    }

    /// The next work, in exchange for the one before it. Its faults are in the reader's report by then.
    pub fn next(
        &mut self,
        used: Option<Box<RecordBatch>>,
    ) -> Result<Option<Box<RecordBatch>>, Error> {
        self.free.extend(used.filter(|_| self.free.len() <= 2 * self.threads).map(|mut work| {
            work.clear();
            work
        }));
        while !self.has_ended
            && (self.pending.is_empty()
                || self.pending.len() < 2 * self.threads
                    && !self.feed.stream.may_wait()
                    && matches!(self.pending.back(), Some(Pending::Away(_))))
        {
            let mut work = self.free.pop().unwrap_or_default();
            match self.feed.fill(&self.compiled, &mut self.worker, &mut work)? {
                Filled::Records(is_large) => self.order(work, is_large),
                Filled::Giant(giant) => {
                    self.order(work, false);
                    self.pending.push_back(Pending::Done(giant));
                }
                Filled::End => self.has_ended = true,
            }
        }
        let work = match self.pending.pop_front() {
            None => return Ok(None),
            Some(Pending::Done(work)) => work,
            Some(Pending::Away(receiver)) => receiver.recv().map_err(|_| {
                Error::new(ErrorKind::Output, "a thread that maps and writes has broken off")
            })?,
        };
        self.compiled.space.check().map_err(|cause| Error::swap(cause, &self.compiled.space))?;
        let failed = work
            .metas
            .iter()
            .filter(|meta| meta.index > 0)
            .filter_map(|meta| Some((meta, meta.rejected.as_ref()?)));
        let remark =
            work.remark.as_ref().filter(|_| !std::mem::replace(&mut self.has_warned, true));
        for (meta, reason) in
            failed.chain(remark.map(|(meta, reason)| (&work.metas[*meta], reason)))
        {
            let origin = &work.origins[meta.origin];
            self.feed.stream.note_later(reason, &origin.file, origin.document, meta.place);
        }
        Ok(Some(work))
    }

    fn order(&mut self, mut work: Box<RecordBatch>, is_large: bool) {
        // An input of one stretch is not worth a thread.
        if std::mem::replace(&mut self.has_begun, true) && !is_large && self.threads > 1 {
            let (sender, receiver) = channel();
            let orders = self.orders.get_or_insert_with(|| start(&self.compiled, self.threads));
            match orders.send((work, sender)) {
                Ok(()) => return self.pending.push_back(Pending::Away(receiver)),
                Err(unsent) => work = unsent.0.0,
            }
        }
        self.worker.process(&mut work);
        self.pending.push_back(Pending::Done(work));
    }
}

/// If no thread starts, orders come back unsent.
fn start(compiled: &Arc<CompiledProfile>, threads: usize) -> Sender<Order> {
    let (sender, receiver) = channel::<Order>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..threads {
        let (compiled, receiver) = (compiled.clone(), receiver.clone());
        let _ = thread::Builder::new().name("recordmill-map".into()).stack_size(STACK).spawn(
            move || {
                let mut worker = TransformWorker::new(&compiled);
                while let Some((mut work, back)) =
                    receiver.lock().ok().and_then(|orders| orders.recv().ok())
                {
                    worker.process(&mut work);
                    let _ = back.send(work);
                }
            },
        );
    }
    sender
}
