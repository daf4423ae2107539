//! A conversion on threads of its own. Python's objects are touched only by the thread that asks for its output.

use std::io::{self, Cursor, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use recordmill::{Input, Report};

use crate::values::Builder;

const PIECE: usize = 256 << 10;
/// As much as a main thread has. Writers recurse as deep as their values are nested.
const STACK: usize = 16 << 20;
const SIGNALS_EVERY: Duration = Duration::from_millis(100);

type Outcome = Result<Option<Report>, recordmill::Error>;

enum Message {
    Output(Vec<u8>),
    /// The source with this number is to be read.
    Hungry(usize, SyncSender<Vec<u8>>),
    Ended(std::thread::Result<Box<Outcome>>),
}

/// Gathers the inputs that Python must read.
pub struct Feeder {
    sender: SyncSender<Message>,
    receiver: Receiver<Message>,
    reads: Vec<Py<PyAny>>,
}

impl Feeder {
    pub fn new() -> Self {
        let (sender, receiver) = sync_channel(2);
        Self { sender, receiver, reads: Vec::new() }
    }

    pub fn input(&mut self, name: String, read: Py<PyAny>) -> Input {
        self.reads.push(read);
        Input::stream(
            name,
            Fed {
                number: self.reads.len() - 1,
                sender: self.sender.clone(),
                piece: Cursor::default(),
            },
        )
    }

    pub fn run(
        self,
        work: impl FnOnce(&mut dyn Write) -> Outcome + Send + 'static,
    ) -> PyResult<Run> {
        let mut out = Out(self.sender);
        std::thread::Builder::new().name("recordmill".into()).stack_size(STACK).spawn(
            move || {
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    Box::new(work(&mut out))
                }));
                // Whoever asked may have lost interest.
                let _ = out.0.send(Message::Ended(outcome));
            },
        )?;
        Ok(Run {
            receiver: Some(Mutex::new(self.receiver)),
            reads: self.reads,
            lines: Vec::new(),
            at: 0,
            searched: 0,
            builder: Builder::default(),
            report: None,
        })
    }
}

struct Fed {
    number: usize,
    sender: SyncSender<Message>,
    piece: Cursor<Vec<u8>>,
}

impl Read for Fed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            let (sender, receiver) = sync_channel(1);
            let piece = self
                .sender
                .send(Message::Hungry(self.number, sender))
                .ok()
                .and_then(|()| receiver.recv().ok());
            self.piece = Cursor::new(piece.ok_or(io::ErrorKind::BrokenPipe)?);
        }
        self.piece.read(buffer)
    }
}

struct Out(SyncSender<Message>);

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(4 * PIECE)];
        self.0
            .send(Message::Output(piece.into()))
            .map(|()| piece.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// It iterates over the lines of its output, as Python's values.
#[pyclass(module = "recordmill._native")]
pub struct Run {
    /// Absent once it has ended.
    receiver: Option<Mutex<Receiver<Message>>>,
    reads: Vec<Py<PyAny>>,
    lines: Vec<u8>,
    /// Where the next line begins, and how far it is known to have no end.
    at: usize,
    searched: usize,
    builder: Builder,
    /// As JSON, once it has come to its end.
    #[pyo3(get)]
    report: Option<String>,
}

impl Run {
    /// After an exception, the run is over.
    fn receive(&mut self, py: Python<'_>) -> PyResult<Option<Vec<u8>>> {
        let Some(receiver) = self.receiver.take() else { return Ok(None) };
        loop {
            match py.detach(|| {
                receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(SIGNALS_EVERY)
            }) {
                Ok(Message::Output(piece)) => {
                    self.receiver = Some(receiver);
                    return Ok(Some(piece));
                }
                Ok(Message::Hungry(number, reply)) => {
                    _ = reply.send(
                        self.reads[number]
                            .bind(py)
                            .call1((PIECE,))?
                            .cast::<PyBytes>()?
                            .as_bytes()
                            .into(),
                    )
                }
                Ok(Message::Ended(Ok(outcome))) => {
                    self.report = outcome
                        .map_err(crate::raised)?
                        .and_then(|report| serde_json::to_string(&report).ok());
                    return Ok(None);
                }
                Ok(Message::Ended(Err(_))) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(crate::Error::new_err("reading has broken off"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            py.check_signals()?;
        }
    }
}

#[pymethods]
impl Run {
    fn piece<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        Ok(self.receive(py)?.map(|piece| PyBytes::new(py, &piece)))
    }

    fn close(&mut self) {
        (self.receiver, self.lines, self.at, self.searched) = (None, Vec::new(), 0, 0);
    }

    fn __iter__(own: PyRef<'_, Self>) -> PyRef<'_, Self> {
        own
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        loop {
            if let Some(len) = memchr::memchr(b'\n', &self.lines[self.searched..]) {
                let line = self.at..self.searched + len;
                (self.at, self.searched) = (line.end + 1, line.end + 1);
                return self.builder.build(py, &self.lines[line]).map(Some);
            }
            self.lines.drain(..std::mem::take(&mut self.at));
            self.searched = self.lines.len();
            let Some(piece) = self.receive(py)? else { return Ok(None) };
            self.lines.extend_from_slice(&piece);
        }
    }
}
