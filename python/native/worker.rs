//! The side of a run that works without the GIL, and talks to Python's side only by messages.
//!
//! When Python's side drops its receiver, the next read or write here fails with a broken pipe,
//! which ends the work.

use std::io::{self, Cursor, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use pyo3::PyResult;
use recordmill::Report;

/// Writers recurse as deep as their values are nested, so the thread gets a main thread's stack.
const STACK_SIZE: usize = 16 << 20;
const MAX_OUTPUT_PIECE_LEN: usize = 1 << 20;

/// How the work has ended. Reading a slice gives no report.
pub type WorkResult = PyResult<Option<Report>>;

pub enum WorkerMessage {
    Output(Vec<u8>),
    /// Asks for the next piece of the stream with this index. An empty reply is the stream's end.
    ReadRequest {
        stream: usize,
        reply: SyncSender<Vec<u8>>,
    },
    Finished(Box<WorkResult>),
    Panicked,
}

/// Runs `work` on a new thread. What it writes is sent, and then how it has ended.
pub fn spawn(
    sender: SyncSender<WorkerMessage>,
    work: impl FnOnce(&mut dyn Write) -> WorkResult + Send + 'static,
) -> io::Result<()> {
    thread::Builder::new().name("recordmill".into()).stack_size(STACK_SIZE).spawn(move || {
        let mut output = ChannelWriter { sender };
        let message = match panic::catch_unwind(AssertUnwindSafe(|| work(&mut output))) {
            Ok(result) => WorkerMessage::Finished(Box::new(result)),
            Err(_) => WorkerMessage::Panicked,
        };
        // The run may have been closed meanwhile.
        let _ = output.sender.send(message);
    })?;
    Ok(())
}

/// Reads one of Python's streams, by asking Python's side for each piece.
pub struct ChannelReader {
    stream: usize,
    sender: SyncSender<WorkerMessage>,
    piece: Cursor<Vec<u8>>,
}

impl ChannelReader {
    pub fn new(stream: usize, sender: SyncSender<WorkerMessage>) -> Self {
        Self { stream, sender, piece: Cursor::default() }
    }

    fn request_piece(&self) -> io::Result<Vec<u8>> {
        let (reply, replies) = sync_channel(1);
        let request = WorkerMessage::ReadRequest { stream: self.stream, reply };
        self.sender.send(request).map_err(|_| io::ErrorKind::BrokenPipe)?;
        replies.recv().map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Read for ChannelReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            self.piece = Cursor::new(self.request_piece()?);
        }
        self.piece.read(buffer)
    }
}

struct ChannelWriter {
    sender: SyncSender<WorkerMessage>,
}

impl Write for ChannelWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(MAX_OUTPUT_PIECE_LEN)];
        let message = WorkerMessage::Output(piece.into());
        self.sender.send(message).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
