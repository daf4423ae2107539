//! A remote file as a stream, for the commands that are no jobs.

use std::cell::RefCell;
use std::io::{self, Cursor, Read, Write};
use std::mem;
use std::process;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use super::{RemoteAddress, RemoteError, RemoteResult, RemoteSettings, Upload, open, split_path};
use crate::transport::Progress;

/// The waits before a broken download goes on. They begin anew whenever bytes have come.
const RETRY_DELAYS: [u64; 5] = [0, 1, 2, 4, 8];
const PIECE_LEN: usize = 256 << 10;

/// Writes the whole file to `out`. After a broken connection it goes on where it was.
pub fn read_to(
    address: &str,
    settings: RemoteSettings<'_>,
    out: &mut dyn Write,
) -> RemoteResult<()> {
    let address = RemoteAddress::parse(address)?;
    let mut store = open(&address, settings)?;
    let (folder, name) = split_path(&address.path);
    let file = store.find(folder, name.as_bytes())?;
    let file = file.ok_or_else(|| RemoteError::NotFound(format!("the file {}", address.path)))?;
    let mut out = CountingWriter { out, count: 0 };
    let mut failures = 0;
    loop {
        let offset = out.count;
        let result = store.download(&file, offset, &mut out);
        if out.count > offset {
            failures = 0;
        }
        let may_pass =
            matches!(result, Err(RemoteError::Interrupted(_) | RemoteError::Unreachable(_)));
        if !may_pass || failures == RETRY_DELAYS.len() {
            return result;
        }
        thread::sleep(Duration::from_secs(RETRY_DELAYS[failures]));
        failures += 1;
    }
}

/// Lists the files at or under an address. Each comes as the text to add to the address, its size,
/// and its time of change.
pub fn list_files(
    text: &str,
    settings: RemoteSettings<'_>,
) -> RemoteResult<Vec<(String, u64, u64)>> {
    let address = RemoteAddress::parse(text)?;
    let mut store = open(&address, settings)?;
    let (folder, name) = split_path(&address.path);
    if !name.is_empty()
        && let Some(file) = store.find(folder, name.as_bytes())?
    {
        return Ok(vec![(String::new(), file.size, file.modified)]);
    }
    let slash = if text.ends_with('/') { "" } else { "/" };
    let mut listed = Vec::new();
    for file in store.list_below(&address.folder())? {
        let rest = format!("{slash}{}", String::from_utf8_lossy(&file.name));
        listed.push((rest, file.size, file.modified));
    }
    Ok(listed)
}

struct CountingWriter<'a> {
    out: &'a mut dyn Write,
    count: u64,
}

impl Write for CountingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.count += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Uploads what it is given, on a thread of its own. The file appears with [`Self::commit`], and
/// replaces any other of its name. If the writer is dropped instead, no file appears.
pub struct RemoteWriter {
    piece: Vec<u8>,
    /// An empty piece says that the file is whole.
    pieces: Option<SyncSender<Vec<u8>>>,
    thread: Option<JoinHandle<RemoteResult<()>>>,
}

impl RemoteWriter {
    pub fn create(address: &str, settings: RemoteSettings<'_>) -> RemoteResult<Self> {
        let address = RemoteAddress::parse(address)?;
        if split_path(&address.path).1.is_empty() {
            return Err(RemoteError::Settings("the address needs a file's name at its end".into()));
        }
        let mut store = open(&address, settings)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let key = format!("{:x}-{:x}", process::id(), now.as_nanos());
        let (pieces, receiver) = sync_channel(8);
        let thread = thread::Builder::new().name("recordmill-upload".into()).spawn(move || {
            let upload = Upload {
                path: &address.path,
                key: &key,
                replaces: true,
                media_type: "application/octet-stream",
                progress: &UnstoredProgress::default(),
            };
            store.upload(
                &upload,
                &mut PieceReader { receiver: Some(receiver), piece: Cursor::default() },
            )
        })?;
        Ok(Self { piece: Vec::new(), pieces: Some(pieces), thread: Some(thread) })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.flush()?;
        self.send(Vec::new())?;
        self.join()
    }

    fn send(&mut self, piece: Vec<u8>) -> io::Result<()> {
        match self.pieces.as_ref().map(|pieces| pieces.send(piece)) {
            Some(Ok(())) => Ok(()),
            // The upload has ended early, so it has an error to tell.
            Some(Err(_)) | None => self.join(),
        }
    }

    fn join(&mut self) -> io::Result<()> {
        self.pieces = None;
        match self.thread.take().map(JoinHandle::join) {
            Some(Ok(result)) => Ok(result?),
            Some(Err(_)) | None => Err(io::Error::other("the upload has failed")),
        }
    }
}

impl Write for RemoteWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PIECE_LEN);
        self.piece.extend_from_slice(&bytes[..taken]);
        if self.piece.len() >= PIECE_LEN {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        let piece = mem::take(&mut self.piece);
        if piece.is_empty() { Ok(()) } else { self.send(piece) }
    }
}

impl Drop for RemoteWriter {
    /// Waits until the unfinished file has been removed from the server.
    fn drop(&mut self) {
        let _ = self.join();
    }
}

struct PieceReader {
    /// It is gone after the last piece.
    receiver: Option<Receiver<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

impl Read for PieceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.piece.position() == self.piece.get_ref().len() as u64;
        if is_used_up && let Some(receiver) = &self.receiver {
            let piece = receiver.recv().map_err(|_| io::Error::other("the file was given up"))?;
            if piece.is_empty() {
                self.receiver = None;
            }
            self.piece = Cursor::new(piece);
        }
        self.piece.read(buffer)
    }
}

/// A stream cannot be sent a second time, so nothing need outlast the attempt.
#[derive(Default)]
struct UnstoredProgress(RefCell<Option<String>>);

impl Progress for UnstoredProgress {
    fn load(&self) -> io::Result<Option<String>> {
        Ok(self.0.borrow().clone())
    }

    fn save(&self, note: Option<&str>) -> io::Result<()> {
        self.0.replace(note.map(String::from));
        Ok(())
    }
}
