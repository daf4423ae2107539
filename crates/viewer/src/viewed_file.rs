//! The file that is viewed. It stays open, so that it can be read again and at any place.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use recordmill_engine::read::{InputDocuments, OpenedInput};
use recordmill_engine::{Input, Profile};

use crate::error::{ViewerError, ViewerResult};
use crate::sync::lock;

#[derive(Clone)]
pub struct ViewedFile {
    pub name: String,
    pub size: u64,
    file: Arc<Mutex<File>>,
}

impl ViewedFile {
    pub fn new(name: &str, file: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        Ok(Self { name: name.into(), size, file: Arc::new(Mutex::new(file)) })
    }

    /// Opens a path. What can be read only once, such as a named pipe, is copied.
    pub fn open(path: &Path, profile: &Profile) -> ViewerResult<Self> {
        let name = path.display().to_string();
        let opened = File::open(path).and_then(|mut file| {
            if file.metadata()?.is_file() {
                Self::new(&name, file)
            } else {
                Self::copy_of(&name, &mut file, profile)
            }
        });
        opened.map_err(|source| ViewerError::UnreadableFile { name, source })
    }

    /// Copies a stream into the swap folder. The copy has no name, so it is gone with the process.
    pub fn copy_of(name: &str, stream: &mut dyn Read, profile: &Profile) -> io::Result<Self> {
        let mut copy = profile.swap_space().private_file()?;
        io::copy(stream, &mut copy)?;
        Self::new(name, copy)
    }

    /// An input that reads the file from its start.
    pub fn input(&self) -> Input {
        Input::stream(&self.name, self.reader_at(0))
    }

    /// Bytes of one of the file's documents. A compressed file is read again from its start.
    pub fn excerpt(
        &self,
        document: &OpenedInput,
        range: Range<u64>,
        profile: &Profile,
    ) -> ViewerResult<Vec<u8>> {
        let mut bytes = Vec::new();
        if document.is_plain {
            let len = range.end.saturating_sub(range.start);
            self.reader_at(range.start).take(len).read_to_end(&mut bytes)?;
            return Ok(bytes);
        }
        let space = profile.swap_space();
        let mut documents = InputDocuments::new(vec![self.input()], &document.rules, None, &space);
        let copied = documents.copy(document.number, range, &mut bytes);
        // The bytes before a damaged place are still worth showing.
        if bytes.is_empty() {
            copied?;
        }
        Ok(bytes)
    }

    fn reader_at(&self, position: u64) -> SharedFileReader {
        SharedFileReader { file: self.file.clone(), position }
    }
}

/// Reads a file that other threads read too, so it keeps a position of its own.
struct SharedFileReader {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Read for SharedFileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.position))?;
        let len = file.read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}
