//! The file that is viewed. It stays open, so that it can be read again and at any place.

use std::env;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use recordmill_engine::input::InputSource;
use recordmill_engine::read::{InputDocuments, OpenedInput, write_rows};
use recordmill_engine::{Input, Profile, remote};
use recordmill_jobs::history::RejectOrigin;
use recordmill_transports::sql::Address;
use serde::{Deserialize, Serialize};

use crate::error::{ViewerError, ViewerResult};
use crate::sync::lock;
use crate::watched_files::WatchedFiles;

const SQLITE_SIGNATURE: &[u8; 16] = b"SQLite format 3\0";

/// How the page names a file.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileRef {
    /// A path or an address, as the user has typed it.
    Path(String),
    /// What the viewer has copied from a stream, a query or an upload, by its number.
    Copy(u64),
    /// The kept input of a job's rejected record, by that record's number.
    Reject(u64),
}

pub struct ViewedFile {
    pub name: String,
    pub size: u64,
    /// Whether it holds the rows of a query.
    pub has_rows: bool,
    pub watched: WatchedFiles,
    /// Set if it is the input of a job's rejected record.
    pub reject: Option<RejectOrigin>,
    /// Set unless it is a copy.
    path: Option<PathBuf>,
    file: Arc<Mutex<File>>,
}

impl ViewedFile {
    pub fn new(name: &str, file: File) -> io::Result<Self> {
        Ok(Self {
            name: name.into(),
            size: file.metadata()?.len(),
            has_rows: false,
            watched: WatchedFiles::default(),
            reject: None,
            path: None,
            file: Arc::new(Mutex::new(file)),
        })
    }

    /// Opens a path or an address. What can be read only once, such as a named pipe, is copied.
    pub fn open(path: &Path, profile: &Profile) -> ViewerResult<Self> {
        let name = remote::display_name(path);
        let opened = match remote::address_of(path) {
            Some(address) => {
                Self::copy(&name, profile, |out| remote::read_to(address, &profile.settings, out))
            }
            None => Self::open_local(&name, path, profile),
        };
        opened.map_err(|source| ViewerError::UnreadableFile { name, source })
    }

    fn open_local(name: &str, path: &Path, profile: &Profile) -> io::Result<Self> {
        let mut watched = WatchedFiles::default();
        watched.add(path);
        let mut file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Self::copy_of(name, &mut file, profile);
        }
        let mut head = [0; SQLITE_SIGNATURE.len()];
        let is_database = file.read_exact(&mut head).is_ok() && head == *SQLITE_SIGNATURE;
        if is_database && profile.settings.input.query.is_some() {
            let rows = Self::of_query(name, &Address::Sqlite(path.into()), profile)?;
            return Ok(Self { watched, ..rows });
        }
        Ok(Self { watched, path: Some(path.into()), ..Self::new(name, file)? })
    }

    /// Runs the profile's query, and keeps its rows.
    pub fn of_query(name: &str, address: &Address, profile: &Profile) -> io::Result<Self> {
        let copy = Self::copy(name, profile, |out| write_rows(address, &profile.settings, out))?;
        Ok(Self { has_rows: true, ..copy })
    }

    pub fn of_reject(origin: RejectOrigin) -> ViewerResult<Self> {
        let opened = File::open(&origin.path).and_then(|file| Self::new(&origin.input, file));
        let file = opened
            .map_err(|source| ViewerError::NoKeptInput { name: origin.input.clone(), source })?;
        Ok(Self { has_rows: origin.has_rows, reject: Some(origin), ..file })
    }

    pub fn copy_of(name: &str, stream: &mut dyn Read, profile: &Profile) -> io::Result<Self> {
        Self::copy(name, profile, |out| io::copy(stream, out).map(drop))
    }

    /// Writes a copy into the swap folder. It has no name, so it is gone with the process.
    fn copy(
        name: &str,
        profile: &Profile,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut copy = BufWriter::new(profile.swap_space().private_file()?);
        write(&mut copy)?;
        Self::new(name, copy.into_inner()?)
    }

    /// Whether it can be opened again by its path.
    pub fn is_on_disk(&self) -> bool {
        self.path.is_some()
    }

    /// An input that reads the file from its start.
    pub fn input(&self) -> Input {
        let source = match &self.path {
            _ if self.has_rows => InputSource::RowStream(Box::new(self.reader_at(0))),
            // An archive that is read as a stream would first be copied.
            Some(path) if self.watched.are_unchanged() => InputSource::File(path.clone()),
            _ => InputSource::Stream(Box::new(self.reader_at(0))),
        };
        Input { name: self.name.clone(), source }
    }

    /// The bytes of one of the file's documents, from `start` on. A compressed file is read again
    /// from its beginning.
    pub fn document_from(
        &self,
        document: &OpenedInput,
        start: u64,
        profile: &Profile,
    ) -> io::Result<Box<dyn Read + Send>> {
        if document.is_plain {
            return Ok(Box::new(self.reader_at(start)));
        }
        let space = profile.swap_space();
        let mut documents = InputDocuments::new(vec![self.input()], &document.rules, None, &space);
        let mut stream = documents.open(document.number)?;
        io::copy(&mut stream.by_ref().take(start), &mut io::sink())?;
        Ok(stream)
    }

    pub fn reader_at(&self, position: u64) -> impl Read + Send + use<> {
        SharedFileReader { file: self.file.clone(), position }
    }
}

/// The path that a user means: without the quotes of "Copy as path", and with `~` for the home folder.
pub fn typed_path(text: &str) -> PathBuf {
    let mut text = text.trim();
    if Path::new(text).exists() {
        return text.into();
    }
    for quote in ['"', '\''] {
        text = text.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)).unwrap_or(text);
    }
    match (Path::new(text).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => text.into(),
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
