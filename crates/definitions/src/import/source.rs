//! The files that an import reads: one file, those under a folder, or those in a zip.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use thiserror::Error;
use zip::ZipArchive;

/// The largest published definition has about 10 MiB.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// One release of BizTalk's schemas has about 200 MiB.
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 100_000;

#[derive(Debug, Error)]
pub enum SourceError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("it is larger than {} MiB, and so no definition", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    #[error("it unpacks to more than {} GiB; unpack it, and import a folder", MAX_UNPACKED_BYTES >> 30)]
    ZipTooLarge,
    #[error("it has more than {MAX_FILES} files; import a part of it")]
    TooManyFiles,
}

/// Which files of a source are wanted: those with one of these texts in their path, or else all.
#[derive(Default)]
pub struct Selection(Vec<String>);

impl Selection {
    pub fn new(texts: &[String]) -> Self {
        Self(texts.iter().map(|text| text.to_lowercase()).collect())
    }

    pub(super) fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn includes(&self, path: &str) -> bool {
        let path = path.to_lowercase();
        self.is_everything() || self.0.iter().any(|text| path.contains(text))
    }
}

pub(super) struct Source {
    /// The sorted paths of its files, relative to its folder and with `/` as the separator.
    paths: Vec<String>,
    storage: Storage,
}

enum Storage {
    /// The folder of the one file. The file may name its neighbours.
    Beside(PathBuf),
    Folder(PathBuf),
    Zip(Zip),
}

struct Zip {
    archive: RefCell<ZipArchive<File>>,
    indices: BTreeMap<String, usize>,
    /// The sizes that a zip states may be lies, so what is read is counted too.
    bytes_left: Cell<u64>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, SourceError> {
        if path.is_dir() {
            return Ok(Self { paths: list_folder(path)?, storage: Storage::Folder(path.into()) });
        }
        let mut start = Vec::new();
        File::open(path)?.take(4).read_to_end(&mut start)?;
        if start == b"PK\x03\x04" {
            let zip = Zip::open(path)?;
            if !zip.is_workbook() {
                let paths = zip.indices.keys().cloned().collect();
                return Ok(Self { paths, storage: Storage::Zip(zip) });
            }
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self { paths: vec![name.into()], storage: Storage::Beside(path.with_file_name("")) })
    }

    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    pub fn is_single_file(&self) -> bool {
        matches!(self.storage, Storage::Beside(_))
    }

    pub fn is_zip(&self) -> bool {
        matches!(self.storage, Storage::Zip(_))
    }

    pub fn has(&self, path: &str) -> bool {
        match &self.storage {
            Storage::Beside(folder) | Storage::Folder(folder) => folder.join(path).is_file(),
            Storage::Zip(zip) => zip.indices.contains_key(path),
        }
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, SourceError> {
        match &self.storage {
            Storage::Beside(folder) | Storage::Folder(folder) => {
                let file = File::open(folder.join(path))?;
                let stated_len = file.metadata()?.len();
                read_limited(file, stated_len, MAX_FILE_BYTES)
            }
            Storage::Zip(zip) => zip.read(path),
        }
    }
}

impl Zip {
    fn open(path: &Path) -> Result<Self, SourceError> {
        let mut archive = ZipArchive::new(File::open(path)?)?;
        if archive.len() > MAX_FILES {
            return Err(SourceError::TooManyFiles);
        }
        let mut indices = BTreeMap::new();
        let mut stated_len = 0_u64;
        for index in 0..archive.len() {
            let file = archive.by_index_raw(index)?;
            stated_len = stated_len.saturating_add(file.size());
            let path = String::from_utf8_lossy(file.name_raw()).replace('\\', "/");
            if !path.ends_with('/') && !path.split('/').any(is_hidden) {
                indices.insert(path, index);
            }
        }
        if stated_len > MAX_UNPACKED_BYTES {
            return Err(SourceError::ZipTooLarge);
        }
        Ok(Self { archive: archive.into(), indices, bytes_left: MAX_UNPACKED_BYTES.into() })
    }

    fn is_workbook(&self) -> bool {
        let marks = ["xl/workbook.xml", "xl/workbook.bin", "content.xml"];
        marks.iter().any(|mark| self.indices.contains_key(*mark))
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, SourceError> {
        let index = self.indices.get(path).ok_or(zip::result::ZipError::FileNotFound)?;
        if self.bytes_left.get() == 0 {
            return Err(SourceError::ZipTooLarge);
        }
        let mut archive = self.archive.borrow_mut();
        let file = archive.by_index(*index)?;
        let stated_len = file.size();
        let bytes = read_limited(file, stated_len, stated_len);
        self.bytes_left.set(self.bytes_left.get().saturating_sub(stated_len));
        bytes
    }
}

fn read_limited(file: impl Read, stated_len: u64, max_len: u64) -> Result<Vec<u8>, SourceError> {
    if stated_len > MAX_FILE_BYTES {
        return Err(SourceError::FileTooLarge);
    }
    let mut bytes = Vec::new();
    if file.take(max_len + 1).read_to_end(&mut bytes)? as u64 > max_len {
        return Err(SourceError::FileTooLarge);
    }
    Ok(bytes)
}

/// Links to folders are not followed, since they may go round in a circle.
fn list_folder(root: &Path) -> Result<Vec<String>, SourceError> {
    let mut paths = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if is_hidden(&name) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                folders.push(format!("{folder}{name}/"));
            } else if entry.path().is_file() {
                paths.push(format!("{folder}{name}"));
            }
            if paths.len() > MAX_FILES {
                return Err(SourceError::TooManyFiles);
            }
        }
    }
    paths.sort();
    Ok(paths)
}

/// Whether the file is hidden, as `.git`, macOS's additions to a zip and a workbook's lock file are.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && !matches!(name, "." | "..") || name.starts_with("~$")
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What stands before the file's name, with the final `/`.
pub(super) fn folder_of(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

/// The file's name without its extension.
pub(super) fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
