//! A stream whose bytes another thread writes.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

const PIECE: usize = 128 << 10;

/// An empty piece ends the stream.
type Piece = io::Result<Vec<u8>>;

pub struct Produced {
    /// Absent once the stream has ended.
    receiver: Option<Receiver<Piece>>,
    piece: Cursor<Vec<u8>>,
}

pub struct Producer(SyncSender<Piece>);

/// If the producer is dropped before it has run, the stream fails.
pub fn pipe() -> (Producer, Produced) {
    let (sender, receiver) = sync_channel(2);
    (Producer(sender), Produced { receiver: Some(receiver), piece: Cursor::default() })
}

/// Runs `write` on a thread of its own.
pub fn produce(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> io::Result<Produced> {
    let (producer, produced) = pipe();
    thread::Builder::new().name("recordmill-source".into()).spawn(move || producer.run(write))?;
    Ok(produced)
}

impl Producer {
    /// The reader gets all that was written, and then the failure if there is one.
    pub fn run(mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut out = BufWriter::with_capacity(PIECE, &mut self);
        let written = write(&mut out).and(out.flush());
        drop(out);
        // The reader may have given the stream up.
        let _ = self.0.send(written.map(|()| Vec::new()));
    }
}

impl Write for Producer {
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

impl Read for Produced {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let used_up = self.piece.position() == self.piece.get_ref().len() as u64;
        if let Some(receiver) = self.receiver.as_ref().filter(|_| used_up) {
            self.piece = Cursor::new(
                receiver.recv().map_err(|_| io::Error::other("its reader broke off"))??,
            );
            if self.piece.get_ref().is_empty() {
                self.receiver = None;
            }
        }
        self.piece.read(buffer)
    }
}
