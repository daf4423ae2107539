//! Python's side of a conversion that runs on other threads.
//!
//! Python's objects are touched only by the thread that asks for output. While it waits, that
//! thread also reads Python's streams for the worker.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{mem, process};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyBytes;
use recordmill::{Input, Profile, Reader};
use recordmill_engine::input::InputSource;
use recordmill_engine::transform::CompiledProfile;

use crate::errors::{Error, engine_exception};
use crate::from_json::ValueBuilder;
use crate::worker::{self, ChannelReader, WorkResult, WorkerMessage};

/// How many bytes a stream is asked for at a time.
const READ_SIZE: usize = 256 << 10;
/// How far the worker may get ahead of Python.
const MAX_QUEUED_MESSAGES: usize = 4;
/// How soon a wait for the worker notices Ctrl-C.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Collects the streams that Python must read, and then starts the work.
pub struct RunBuilder {
    sender: SyncSender<WorkerMessage>,
    receiver: Receiver<WorkerMessage>,
    read_functions: Vec<Py<PyAny>>,
    stop: Arc<AtomicBool>,
}

impl RunBuilder {
    pub fn new() -> Self {
        let (sender, receiver) = sync_channel(MAX_QUEUED_MESSAGES);
        Self { sender, receiver, read_functions: Vec::new(), stop: Arc::default() }
    }

    /// An input for each `NativeInput` of `_sources.py`.
    pub fn inputs(&mut self, sources: &[Bound<'_, PyAny>]) -> PyResult<Vec<Input>> {
        let mut inputs = Vec::new();
        for source in sources {
            inputs.push(match source.extract::<(String, Py<PyAny>, bool)>() {
                Ok((name, read, true)) => self.text_input(name, read),
                Ok((name, read, false)) => Input::stream(name, self.stream(read)),
                Err(_) => Input::file(source.extract::<PathBuf>()?),
            });
        }
        Ok(inputs)
    }

    pub fn text_input(&mut self, name: String, read: Py<PyAny>) -> Input {
        Input { name, source: InputSource::Text(Box::new(self.stream(read))) }
    }

    fn stream(&mut self, read: Py<PyAny>) -> ChannelReader {
        self.read_functions.push(read);
        ChannelReader::new(self.read_functions.len() - 1, self.sender.clone())
    }

    /// The profile, with which reading and mapping end once the run is closed.
    pub fn stoppable(&self, mut profile: Profile) -> Profile {
        profile.options.stop = Some(self.stop.clone());
        profile
    }

    /// Starts to write the inputs' records with the one writer that `compile` makes.
    pub fn start_conversion(
        self,
        py: Python<'_>,
        inputs: Vec<Input>,
        profile: Profile,
        compile: impl FnOnce(&Profile) -> Result<CompiledProfile, recordmill::Error> + Send,
    ) -> PyResult<Run> {
        let profile = self.stoppable(profile);
        let compiled = Arc::new(py.detach(|| compile(&profile)).map_err(engine_exception)?);
        let mut reader = Reader::from_compiled(inputs, &compiled);
        self.start(move |out| {
            reader.write_to(out).map_err(engine_exception)?;
            Ok(Some(reader.report()))
        })
    }

    pub fn start(
        self,
        work: impl FnOnce(&mut dyn Write) -> WorkResult + Send + 'static,
    ) -> PyResult<Run> {
        worker::spawn(self.sender, work)?;
        let state = RunState { receiver: Some(self.receiver), ..RunState::default() };
        Ok(Run {
            state: Mutex::new(state),
            read_functions: self.read_functions,
            report: OnceLock::new(),
            stop: self.stop,
            process: process::id(),
        })
    }
}

/// Gives the output as bytes, or as an iterator over its lines of JSON as values. Threads may share it.
#[pyclass(frozen, module = "recordmill._native")]
pub struct Run {
    state: Mutex<RunState>,
    read_functions: Vec<Py<PyAny>>,
    /// The report as JSON, once the run has come to its end.
    report: OnceLock<String>,
    stop: Arc<AtomicBool>,
    /// A fork's child has none of this process's threads.
    process: u32,
}

#[derive(Default)]
struct RunState {
    /// `None` once the run is over.
    receiver: Option<Receiver<WorkerMessage>>,
    /// The output that has come. Python has taken it up to `taken`.
    output: Vec<u8>,
    taken: usize,
    values: ValueBuilder,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if self.is_inherited() {
            // A thread of the parent may have held the channel's lock.
            mem::forget(mem::take(&mut self.state));
        }
    }
}

impl Run {
    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, RunState>> {
        if self.is_inherited() {
            return Err(Error::new_err(
                "this reader was opened before a fork; open one in the process that reads it",
            ));
        }
        Ok(self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner))
    }

    /// Waits for more output. Returns whether any has come. An exception ends the run and its work.
    fn fill(&self, state: &mut RunState, py: Python<'_>) -> PyResult<bool> {
        state.output.drain(..state.taken);
        state.taken = 0;
        let Some(mut receiver) = state.receiver.take() else { return Ok(false) };
        let received = self.receive(&mut receiver, py);
        if received.is_err() {
            self.stop.store(true, Ordering::Relaxed);
        }
        let Some(piece) = received? else { return Ok(false) };
        state.receiver = Some(receiver);
        if state.output.is_empty() {
            state.output = piece;
        } else {
            state.output.extend_from_slice(&piece);
        }
        Ok(true)
    }

    fn receive(
        &self,
        receiver: &mut Receiver<WorkerMessage>,
        py: Python<'_>,
    ) -> PyResult<Option<Vec<u8>>> {
        loop {
            py.check_signals()?;
            let waiting = &mut *receiver;
            let message = py.detach(move || waiting.recv_timeout(SIGNAL_CHECK_INTERVAL));
            match message {
                _ if self.stop.load(Ordering::Relaxed) => return Ok(None),
                Ok(WorkerMessage::Output(piece)) => return Ok(Some(piece)),
                Ok(WorkerMessage::ReadRequest { stream, reply }) => {
                    let piece = self.read_functions[stream].bind(py).call1((READ_SIZE,))?;
                    // If the worker is gone, the next message says why.
                    let _ = reply.send(piece.cast::<PyBytes>()?.as_bytes().into());
                }
                Ok(WorkerMessage::Finished(result)) => {
                    if let Some(report) = (*result)? {
                        self.report
                            .get_or_init(|| serde_json::to_string(&report).unwrap_or_default());
                    }
                    return Ok(None);
                }
                Ok(WorkerMessage::Panicked) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new_err("reading has broken off"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}

#[pymethods]
impl Run {
    #[getter]
    fn report(&self) -> Option<&String> {
        self.report.get()
    }

    /// The next piece of output, or `None` at the end.
    fn piece<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let state = &mut *self.lock(py)?;
        if !self.fill(state, py)? {
            return Ok(None);
        }
        state.taken = state.output.len();
        Ok(Some(PyBytes::new(py, &state.output)))
    }

    /// The next `len` bytes of output.
    fn read_exact<'py>(&self, py: Python<'py>, len: usize) -> PyResult<Bound<'py, PyBytes>> {
        let state = &mut *self.lock(py)?;
        PyBytes::new_with(py, len, |mut missing| {
            while !missing.is_empty() {
                if state.taken == state.output.len() && !self.fill(state, py)? {
                    return Err(Error::new_err("reading has broken off"));
                }
                state.taken += missing.write(&state.output[state.taken..])?;
            }
            Ok(())
        })
    }

    /// Stops the work, and drops the output that has not been taken.
    fn close(&self, py: Python<'_>) {
        self.stop.store(true, Ordering::Relaxed);
        if let Ok(mut state) = self.lock(py) {
            *state = RunState::default();
        }
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    /// The value of the next line.
    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let state = &mut *self.lock(py)?;
        // A long line is not searched again for each of its pieces.
        let mut searched = 0;
        loop {
            let rest = &state.output[state.taken..];
            if let Some(offset) = memchr::memchr(b'\n', &rest[searched..]) {
                state.taken += searched + offset + 1;
                return state.values.build(py, &rest[..searched + offset]).map(Some);
            }
            searched = rest.len();
            if !self.fill(state, py)? {
                return Ok(None);
            }
        }
    }
}
