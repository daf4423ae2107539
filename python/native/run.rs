//! Python's side of a conversion that runs on other threads.
//!
//! Python's objects are touched only by the thread that asks for output. While it waits, that
//! thread also reads Python's streams for the worker.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use recordmill::{Input, Reader};
use recordmill_engine::transform::CompiledProfile;

use crate::errors::{Error, engine_exception};
use crate::from_json::ValueBuilder;
use crate::worker::{self, ChannelReader, WorkResult, WorkerMessage};

/// How many bytes a stream is asked for at a time.
const READ_SIZE: usize = 256 << 10;
/// How far the worker may get ahead of Python.
const MAX_QUEUED_MESSAGES: usize = 2;
/// How soon a wait for the worker notices Ctrl-C.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Collects the streams that Python must read, and then starts the work.
pub struct RunBuilder {
    sender: SyncSender<WorkerMessage>,
    receiver: Receiver<WorkerMessage>,
    read_functions: Vec<Py<PyAny>>,
}

impl RunBuilder {
    pub fn new() -> Self {
        let (sender, receiver) = sync_channel(MAX_QUEUED_MESSAGES);
        Self { sender, receiver, read_functions: Vec::new() }
    }

    /// An input for each source, which is a path, or a name with a function that reads.
    pub fn inputs(&mut self, sources: &[Bound<'_, PyAny>]) -> PyResult<Vec<Input>> {
        let mut inputs = Vec::new();
        for source in sources {
            if let Ok((name, read)) = source.extract::<(String, Py<PyAny>)>() {
                let reader = ChannelReader::new(self.read_functions.len(), self.sender.clone());
                self.read_functions.push(read);
                inputs.push(Input::stream(name, reader));
            } else {
                inputs.push(Input::file(source.extract::<PathBuf>()?));
            }
        }
        Ok(inputs)
    }

    /// Starts to write the inputs' records with the profile's one writer.
    pub fn start_conversion(self, inputs: Vec<Input>, compiled: CompiledProfile) -> PyResult<Run> {
        let compiled = Arc::new(compiled);
        let mut reader = Reader::from_compiled(inputs, &compiled);
        let mut run = self.start(move |out| {
            reader.write_to(out).map_err(engine_exception)?;
            Ok(Some(reader.report()))
        })?;
        run.stop_mappings = compiled.stop.clone();
        Ok(run)
    }

    pub fn start(
        self,
        work: impl FnOnce(&mut dyn Write) -> WorkResult + Send + 'static,
    ) -> PyResult<Run> {
        worker::spawn(self.sender, work)?;
        Ok(Run {
            receiver: Some(Mutex::new(self.receiver)),
            read_functions: self.read_functions,
            lines: LineBuffer::default(),
            values: ValueBuilder::default(),
            report: None,
            stop_mappings: Arc::default(),
        })
    }
}

/// Gives the output either in pieces of bytes, or as an iterator over its lines of JSON as values.
#[pyclass(module = "recordmill._native")]
pub struct Run {
    /// `None` once the run is over. The mutex is there only because a Python class must be `Sync`.
    receiver: Option<Mutex<Receiver<WorkerMessage>>>,
    read_functions: Vec<Py<PyAny>>,
    lines: LineBuffer,
    values: ValueBuilder,
    /// The report as JSON, once the run has come to its end.
    #[pyo3(get)]
    report: Option<String>,
    /// Ends a mapping that would otherwise use up its budget after Python has left.
    stop_mappings: Arc<AtomicBool>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.close();
    }
}

impl Run {
    /// The next piece of output, or `None` at the end. An exception ends the run.
    fn receive_output(&mut self, py: Python<'_>) -> PyResult<Option<Vec<u8>>> {
        // The receiver is put back only after output, so that every other way out drops it.
        let Some(receiver) = self.receiver.take() else { return Ok(None) };
        loop {
            let message = py.detach(|| {
                let receiver = receiver.lock().unwrap_or_else(PoisonError::into_inner);
                receiver.recv_timeout(SIGNAL_CHECK_INTERVAL)
            });
            match message {
                Ok(WorkerMessage::Output(piece)) => {
                    self.receiver = Some(receiver);
                    return Ok(Some(piece));
                }
                Ok(WorkerMessage::ReadRequest { stream, reply }) => {
                    let piece = self.read_functions[stream].bind(py).call1((READ_SIZE,))?;
                    // If the worker is gone, the next message says why.
                    let _ = reply.send(piece.cast::<PyBytes>()?.as_bytes().into());
                }
                Ok(WorkerMessage::Finished(result)) => {
                    if let Some(report) = (*result)? {
                        self.report = serde_json::to_string(&report).ok();
                    }
                    return Ok(None);
                }
                Ok(WorkerMessage::Panicked) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new_err("reading has broken off"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            py.check_signals()?;
        }
    }
}

#[pymethods]
impl Run {
    /// The next piece of output, or `None` at the end.
    fn piece<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        Ok(self.receive_output(py)?.map(|piece| PyBytes::new(py, &piece)))
    }

    /// Stops the work, and drops the output that has not been taken.
    fn close(&mut self) {
        self.receiver = None;
        self.stop_mappings.store(true, Ordering::Relaxed);
        self.lines = LineBuffer::default();
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        loop {
            if let Some(line) = self.lines.next_line() {
                return self.values.build(py, &self.lines.bytes[line]).map(Some);
            }
            let Some(piece) = self.receive_output(py)? else { return Ok(None) };
            self.lines.bytes.extend_from_slice(&piece);
        }
    }
}

/// Cuts pieces of output into lines.
#[derive(Default)]
struct LineBuffer {
    bytes: Vec<u8>,
    line_start: usize,
    /// How far the current line has been searched, so that a long one is not searched again.
    searched: usize,
}

impl LineBuffer {
    /// Where the next whole line is in `bytes`. If there is none, the lines before are dropped.
    fn next_line(&mut self) -> Option<Range<usize>> {
        let Some(offset) = memchr::memchr(b'\n', &self.bytes[self.searched..]) else {
            self.bytes.drain(..self.line_start);
            self.line_start = 0;
            self.searched = self.bytes.len();
            return None;
        };
        let line = self.line_start..self.searched + offset;
        self.line_start = line.end + 1;
        self.searched = self.line_start;
        Some(line)
    }
}
