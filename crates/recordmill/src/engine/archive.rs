//! The files in a zip. A thread unpacks them, since each borrows the archive while it is read.

use std::io::{self, BufReader, Cursor, Read, Seek};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use zip::ZipArchive;

const PIECE: usize = 128 << 10;

/// An empty piece ends the entry.
type Piece = io::Result<Vec<u8>>;

pub struct Entries {
    archive: String,
    left: usize,
    receiver: Receiver<(String, Entry)>,
}

impl Entries {
    pub fn new(name: &str, file: impl Read + Seek + Send + 'static) -> io::Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        if archive
            .index_for_name("[Content_Types].xml")
            .or(archive.index_for_name("mimetype"))
            .is_some()
        {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "it is a workbook or another office document; save it as CSV",
            ));
        }
        let mut files = Vec::new();
        for index in 0..archive.len() {
            let name = archive.by_index_raw(index)?.name()?.replace('\\', "/");
            let by_the_system = name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
            if !name.ends_with('/') && !by_the_system {
                files.push((index, name));
            }
        }
        let ((sender, receiver), left) = (sync_channel(0), files.len());
        thread::Builder::new().name("recordmill-zip".into()).spawn(move || {
            for (index, name) in files {
                let (pieces, receiver) = sync_channel(2);
                if sender
                    .send((name, Entry { receiver: Some(receiver), piece: Cursor::default() }))
                    .is_err()
                {
                    break;
                }
                let unpacked = archive
                    .by_index(index)
                    .map_err(io::Error::from)
                    .and_then(|entry| send(entry, &pieces));
                if let Err(error) = unpacked {
                    // The reader may have given the entry up.
                    let _ = pieces.send(Err(error));
                }
            }
        })?;
        Ok(Self { archive: name.into(), left, receiver })
    }

    pub fn next(&mut self) -> Option<(String, Entry)> {
        self.left = self.left.checked_sub(1)?;
        // Should the thread have died, the entry fails when it is read.
        let lost = |_| {
            (String::new(), Entry { receiver: Some(sync_channel(0).1), piece: Cursor::default() })
        };
        let (name, entry) = self.receiver.recv().unwrap_or_else(lost);
        Some((format!("{}/{name}", self.archive), entry))
    }
}

fn send(mut entry: impl Read, pieces: &SyncSender<Piece>) -> io::Result<()> {
    loop {
        let mut piece = Vec::new();
        let len = entry.by_ref().take(PIECE as u64).read_to_end(&mut piece)?;
        if pieces.send(Ok(piece)).is_err() || len == 0 {
            return Ok(());
        }
    }
}

pub struct Entry {
    /// Absent once the entry has ended.
    receiver: Option<Receiver<Piece>>,
    piece: Cursor<Vec<u8>>,
}

impl Read for Entry {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let used_up = self.piece.position() == self.piece.get_ref().len() as u64;
        if let Some(receiver) = self.receiver.as_ref().filter(|_| used_up) {
            self.piece =
                Cursor::new(receiver.recv().map_err(|_| io::Error::other("unpacking broke off"))??);
            if self.piece.get_ref().is_empty() {
                self.receiver = None;
            }
        }
        self.piece.read(buffer)
    }
}
