//! A stream whose bytes another thread writes.
//!
//! It turns code that wants to write, such as a user's parser, into something that can be read.
//! Unlike a pipe of the system, it passes the writer's failure on to the reader.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::thread;

use crossbeam_channel::{Receiver, Sender};

use super::input_error::InputError;

const PIECE_LEN: usize = 128 << 10;

/// How many pieces the writer may be ahead of the reader.
const MAX_QUEUED_PIECES: usize = 8;

/// An empty piece ends the stream.
type PipePiece = io::Result<Vec<u8>>;

pub(super) struct PipeReader {
    /// Absent once the stream has ended.
    receiver: Option<Receiver<PipePiece>>,
    piece: Cursor<Vec<u8>>,
}

pub(super) struct PipeWriter(Sender<PipePiece>);

/// If the writer is dropped before it has run, reading fails.
pub(super) fn pipe() -> (PipeWriter, PipeReader) {
    let (sender, receiver) = crossbeam_channel::bounded(MAX_QUEUED_PIECES);
    (PipeWriter(sender), PipeReader { receiver: Some(receiver), piece: Cursor::default() })
}

/// Runs `write` on a thread of its own, and returns the stream of what it writes.
pub(super) fn spawn_writer(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> io::Result<PipeReader> {
    let (writer, reader) = pipe();
    thread::Builder::new().name("recordmill-source".into()).spawn(move || writer.run(write))?;
    Ok(reader)
}

/// Reads `source` on a thread of its own, a few pieces ahead of the caller.
#[cfg(feature = "gzip")]
pub(super) fn read_ahead(source: impl Read + Send + 'static) -> io::Result<PipeReader> {
    spawn_writer(move |out| {
        io::copy(&mut io::BufReader::with_capacity(PIECE_LEN, source), out).map(drop)
    })
}

impl PipeWriter {
    /// The reader gets all that `write` has written, and then its failure if there is one.
    pub fn run(mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut out = BufWriter::with_capacity(PIECE_LEN, &mut self);
        let written = write(&mut out);
        let flushed = out.flush();
        drop(out);
        let last_piece = written.and(flushed).map(|()| Vec::new());
        // The reader may have given the stream up.
        let _ = self.0.send(last_piece);
    }
}

impl Write for PipeWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.send(Ok(bytes.into())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.piece.position() == self.piece.get_ref().len() as u64;
        if is_used_up && let Some(receiver) = &self.receiver {
            let piece = receiver.recv().map_err(|_| InputError::WriterGone)??;
            if piece.is_empty() {
                self.receiver = None;
            }
            self.piece = Cursor::new(piece);
        }
        self.piece.read(buffer)
    }
}
