//! The files in a zip. A thread unpacks them, since each borrows the archive while it is read.

use std::io::{self, BufReader, Read, Seek};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use zip::ZipArchive;

use super::produced::{self, Produced};

pub struct Entries {
    archive: String,
    left: usize,
    receiver: Receiver<(String, Produced)>,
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
                "it is an office document that this build cannot read",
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
                let (producer, entry) = produced::pipe();
                if sender.send((name, entry)).is_err() {
                    break;
                }
                producer.run(|out| io::copy(&mut archive.by_index(index)?, out).map(drop));
            }
        })?;
        Ok(Self { archive: name.into(), left, receiver })
    }

    pub fn next(&mut self) -> Option<(String, Produced)> {
        self.left = self.left.checked_sub(1)?;
        // Should the thread have died, the entry fails when it is read.
        let (name, entry) =
            self.receiver.recv().unwrap_or_else(|_| (String::new(), produced::pipe().1));
        Some((format!("{}/{name}", self.archive), entry))
    }
}
