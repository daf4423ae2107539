//! A stream whose bytes another thread writes.
//!
//! It turns code that wants to write, such as a user's parser, into something that can be read.
//! Unlike a pipe of the system, it passes the writer's failure on to the reader.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::{mem, thread};

use crossbeam_channel::{Receiver, Sender};

use super::input_error::InputError;

const PIECE_LEN: usize = 128 << 10;

/// How many pieces the writer may be ahead of the reader. Where threads outnumber cores, they must
/// last while one of the two waits for its turn.
const MAX_QUEUED_PIECES: usize = 28;

/// An empty piece ends the stream.
type PipePiece = io::Result<Vec<u8>>;

pub(super) struct PipeReader {
    /// Absent once the stream has ended.
    receiver: Option<Receiver<PipePiece>>,
    piece: Cursor<Vec<u8>>,
    /// Present if the writer wants its pieces back, to fill them again.
    used_pieces: Option<Sender<Vec<u8>>>,
}

pub(super) struct PipeWriter(Sender<PipePiece>);

/// If the writer is dropped before it has run, reading fails.
pub(super) fn pipe() -> (PipeWriter, PipeReader) {
    let (sender, receiver) = crossbeam_channel::bounded(MAX_QUEUED_PIECES);
    (
        PipeWriter(sender),
        PipeReader { receiver: Some(receiver), piece: Cursor::default(), used_pieces: None },
    )
}

/// Runs `write` on a thread of its own, and returns the stream of what it writes.
pub(super) fn spawn_writer(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> io::Result<PipeReader> {
    let (writer, reader) = pipe();
    source_thread().spawn(move || writer.run(write))?;
    Ok(reader)
}

/// Reads `source` on a thread of its own, a few pieces ahead of the caller.
#[cfg(feature = "gzip")]
pub(super) fn read_ahead(source: impl Read + Send + 'static) -> io::Result<PipeReader> {
    let (writer, mut reader) = pipe();
    let (used_sender, used_pieces) = crossbeam_channel::unbounded();
    reader.used_pieces = Some(used_sender);
    source_thread().spawn(move || {
        let copied = writer.copy_from(source, &used_pieces);
        writer.end(copied);
    })?;
    Ok(reader)
}

fn source_thread() -> thread::Builder {
    thread::Builder::new().name("recordmill-source".into())
}

impl PipeWriter {
    /// The reader gets all that `write` has written, and then its failure if there is one.
    pub fn run(mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut out = BufWriter::with_capacity(PIECE_LEN, &mut self);
        let written = write(&mut out);
        let flushed = out.flush();
        drop(out);
        self.end(written.and(flushed));
    }

    fn end(self, outcome: io::Result<()>) {
        // The reader may have given the stream up.
        let _ = self.0.send(outcome.map(|()| Vec::new()));
    }

    /// The source writes straight into each piece, since this thread often sets the pace.
    #[cfg(feature = "gzip")]
    fn copy_from(&self, mut source: impl Read, used_pieces: &Receiver<Vec<u8>>) -> io::Result<()> {
        loop {
            let mut piece = used_pieces.try_recv().unwrap_or_default();
            // A failing read loses what it has made, so a longer piece would lose more records.
            piece.resize(PIECE_LEN, 0);
            let mut len = 0;
            let goes_on = fill(&mut source, &mut piece, &mut len);
            piece.truncate(len);
            if len > 0 {
                self.0.send(Ok(piece)).map_err(|_| io::ErrorKind::BrokenPipe)?;
            }
            if !goes_on? {
                return Ok(());
            }
        }
    }
}

/// Reads until `piece` is full, and returns false if the source has ended before. Even after an
/// error, `len` says how much has been read.
#[cfg(feature = "gzip")]
fn fill(source: &mut impl Read, piece: &mut [u8], len: &mut usize) -> io::Result<bool> {
    while *len < piece.len() {
        match source.read(&mut piece[*len..]) {
            Ok(0) => return Ok(false),
            Ok(more) => *len += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(true)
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
            let used = mem::replace(&mut self.piece, Cursor::new(piece));
            if let Some(used_pieces) = &self.used_pieces {
                // The writer may have ended.
                let _ = used_pieces.send(used.into_inner());
            }
        }
        self.piece.read(buffer)
    }
}
