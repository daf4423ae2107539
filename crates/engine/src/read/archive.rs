//! The files in a zip.
//!
//! An entry borrows the archive while it is read, but a document must own its stream. So a thread
//! owns the archive, and unpacks one entry after the other into a pipe.

use std::collections::HashSet;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::thread;

use crossbeam_channel::Receiver;
use recordmill_core::quoted;
use zip::ZipArchive;

use super::input_error::InputError;
use super::pipe::{PipeReader, pipe};

/// Each entry has a header in the zip's directory, which begins with this signature.
const DIRECTORY_SIGNATURE: &[u8] = b"PK\x01\x02";
const DIRECTORY_HEADER_LEN: usize = 46;
/// Where that header has the lengths of the name, the extra field and the comment that follow it.
const LENGTH_OFFSETS: [usize; 3] = [28, 30, 32];

pub(super) struct ZipEntry {
    pub name: String,
    pub content: PipeReader,
}

/// The entries of one zip that are still to be read.
pub(super) struct ZipEntries {
    zip_name: String,
    remaining: usize,
    receiver: Receiver<ZipEntry>,
}

impl ZipEntries {
    pub fn new(zip_name: &str, file: impl Read + Seek + Send + 'static) -> io::Result<Self> {
        let mut file = BufReader::new(file);
        check_all_entries_are_seen(&mut file)?;
        let mut archive = ZipArchive::new(file)?;
        if is_office_document(&archive) {
            return Err(InputError::OfficeDocument.into());
        }
        let mut files = Vec::new();
        for index in 0..archive.len() {
            let name = archive.by_index_raw(index)?.name()?.replace('\\', "/");
            let is_folder = name.ends_with('/');
            let is_macos_metadata = name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
            if !is_folder && !is_macos_metadata {
                files.push((index, name));
            }
        }
        let remaining = files.len();

        // The channel holds nothing, so an entry is unpacked only once it has been asked for.
        let (sender, receiver) = crossbeam_channel::bounded(0);
        thread::Builder::new().name("recordmill-zip".into()).spawn(move || {
            for (index, name) in files {
                let (writer, content) = pipe();
                if sender.send(ZipEntry { name, content }).is_err() {
                    break;
                }
                writer.run(|out| io::copy(&mut archive.by_index(index)?, out).map(drop));
            }
        })?;
        Ok(Self { zip_name: zip_name.into(), remaining, receiver })
    }

    pub fn is_empty(&self) -> bool {
        self.remaining == 0
    }

    /// The next entry, whose name begins with that of the zip.
    pub fn next(&mut self) -> Option<ZipEntry> {
        self.remaining = self.remaining.checked_sub(1)?;
        let mut entry = self.receiver.recv().unwrap_or_else(|_| {
            // The thread has died. A pipe without a writer fails when it is read.
            let (_, content) = pipe();
            ZipEntry { name: String::new(), content }
        });
        entry.name = format!("{}/{}", self.zip_name, entry.name);
        Some(entry)
    }
}

/// The library shows only the last of several joined zips, and only the last entry of each name.
fn check_all_entries_are_seen(file: &mut BufReader<impl Read + Seek>) -> io::Result<()> {
    let archive = ZipArchive::new(&mut *file)?;
    if archive.offset() > 0 {
        return Err(InputError::JoinedZips.into());
    }
    let directory_start = archive.central_directory_start();
    file.seek(SeekFrom::Start(directory_start))?;
    let mut names = HashSet::new();
    let mut header = [0; DIRECTORY_HEADER_LEN];
    while file.read_exact(&mut header).is_ok() && header.starts_with(DIRECTORY_SIGNATURE) {
        let [name_len, extra_len, comment_len] =
            LENGTH_OFFSETS.map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
        let mut name = vec![0; name_len.into()];
        file.read_exact(&mut name)?;
        file.seek_relative(i64::from(extra_len) + i64::from(comment_len))?;
        if !name.ends_with(b"/") && !names.insert(name.clone()) {
            return Err(InputError::RepeatedZipName { name: quoted(name) }.into());
        }
    }
    Ok(())
}

/// Whether the zip is a file of Microsoft Office or of OpenDocument.
pub(super) fn is_office_document(archive: &ZipArchive<impl Read + Seek>) -> bool {
    ["[Content_Types].xml", "mimetype"].iter().any(|name| archive.index_for_name(name).is_some())
}
