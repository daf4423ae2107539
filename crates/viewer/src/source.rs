//! The file that is viewed. It stays open, so that it can be read again and at any place.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::{Attempt, lock};
use recordmill_engine::read::{InputDocuments, OpenedInput};
use recordmill_engine::{Input, Profile};

#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub size: u64,
    file: Arc<Mutex<File>>,
    at: u64,
}

impl Source {
    pub fn of(name: &str, file: File) -> Attempt<Self> {
        Ok(Self {
            name: name.into(),
            size: file.metadata()?.len(),
            file: Arc::new(Mutex::new(file)),
            at: 0,
        })
    }

    pub fn open(path: &Path, profile: &Profile) -> Attempt<Self> {
        let name = path.display().to_string();
        let open = || {
            let mut file = File::open(path)?;
            if file.metadata()?.is_file() {
                Self::of(&name, file)
            } else {
                Self::copy(&name, &mut file, profile)
            }
        };
        open().map_err(|cause| format!("cannot read {name}: {cause}").into())
    }

    /// The copy has no name, so it is gone with the process.
    pub fn copy(name: &str, stream: &mut dyn Read, profile: &Profile) -> Attempt<Self> {
        let mut copy = profile.swap_space().private_file()?;
        io::copy(stream, &mut copy)?;
        Self::of(name, copy)
    }

    pub fn input(&self) -> Input {
        Input::stream(&self.name, self.clone())
    }

    /// Bytes of one of its documents. What is compressed is read again from its start.
    pub fn excerpt(
        &self,
        document: &OpenedInput,
        range: Range<u64>,
        profile: &Profile,
    ) -> Attempt<Vec<u8>> {
        let (mut bytes, len) = (Vec::new(), range.end.saturating_sub(range.start));
        if document.is_plain {
            Self { at: range.start, ..self.clone() }.take(len).read_to_end(&mut bytes)?;
        } else {
            let mut documents = InputDocuments::new(
                vec![self.input()],
                &document.rules,
                None,
                &profile.swap_space(),
            );
            documents
                .copy(document.number, range, &mut bytes)
                .or_else(|cause| if bytes.is_empty() { Err(cause) } else { Ok(()) })?;
        }
        Ok(bytes)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.at))?;
        let len = file.read(buffer)?;
        self.at += len as u64;
        Ok(len)
    }
}
