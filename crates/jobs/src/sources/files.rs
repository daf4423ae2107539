//! Files that are given by name. The job never moves or changes them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::vec;

use tempfile::NamedTempFile;

use crate::adapters::{Item, Next, Outcome, Source};
use crate::context::JobContext;

const STANDARD_INPUT: &str = "-";

pub struct FileSource {
    paths: vec::IntoIter<PathBuf>,
    scratch: PathBuf,
    /// Keeps the copy of the latest stream alive while its run reads it.
    stream_copy: Option<NamedTempFile>,
}

impl FileSource {
    pub fn new(paths: Vec<PathBuf>, context: &JobContext) -> Self {
        let scratch = context.journal.scratch.clone();
        Self { paths: paths.into_iter(), scratch, stream_copy: None }
    }

    /// Reads a stream to its end before its run starts, since an input is known by all its content.
    fn copy_stream(&mut self, mut stream: impl Read) -> io::Result<PathBuf> {
        let copy = self.stream_copy.insert(NamedTempFile::new_in(&self.scratch)?);
        io::copy(&mut stream, copy)?;
        Ok(copy.path().into())
    }
}

impl Source for FileSource {
    fn begin(&mut self, _rollback: bool) -> io::Result<bool> {
        Ok(false)
    }

    fn next(&mut self) -> io::Result<Next> {
        let Some(path) = self.paths.next() else { return Ok(Next::End) };
        let name = path.display().to_string();
        let readable_path = if name == STANDARD_INPUT {
            self.copy_stream(io::stdin())?
        } else if is_stream(&path) {
            self.copy_stream(File::open(path)?)?
        } else {
            path
        };
        Ok(Next::Item(Item::new(name, readable_path)))
    }

    fn cleanup(&mut self, _item: &Item, _outcome: Outcome) -> io::Result<()> {
        Ok(())
    }
}

/// Whether the path names a pipe or a device, which can be read only once.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
