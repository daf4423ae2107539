//! Files that are given by name. The job never moves or changes them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::vec;

use tempfile::{NamedTempFile, TempPath};

use super::contract::{ClaimedItem, ItemSource, Offer};
use crate::adapters::{Item, Outcome};
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::Run;
use crate::run_state::RunKind;

const STANDARD_INPUT: &str = "-";

pub struct FileSource {
    paths: vec::IntoIter<PathBuf>,
    scratch: PathBuf,
    /// Keeps the copies of streams alive while their runs read them.
    stream_copies: Vec<TempPath>,
}

impl FileSource {
    pub fn new(paths: Vec<PathBuf>, context: &JobContext) -> Self {
        let scratch = context.journal.scratch.clone();
        Self { paths: paths.into_iter(), scratch, stream_copies: Vec::new() }
    }

    /// Reads a stream to its end before its run starts, since an input is known by all its content.
    fn copy_stream(&mut self, mut stream: impl Read) -> io::Result<PathBuf> {
        let mut copy = NamedTempFile::new_in(&self.scratch)?;
        io::copy(&mut stream, &mut copy)?;
        let path = copy.path().into();
        self.stream_copies.push(copy.into_temp_path());
        Ok(path)
    }
}

impl ItemSource for FileSource {
    fn next(&mut self) -> JobResult<Offer> {
        let Some(path) = self.paths.next() else { return Ok(Offer::End) };
        let name = path.display().to_string();
        let outlasts_release = name != STANDARD_INPUT && !is_stream(&path);
        let path = if name == STANDARD_INPUT {
            self.copy_stream(io::stdin())?
        } else if is_stream(&path) {
            self.copy_stream(File::open(path)?)?
        } else {
            path
        };
        let place = path::absolute(&path)?.to_string_lossy().into();
        let claimed = ClaimedItem::new(Item::new(name, path), RunKind::File, place);
        Ok(Offer::Item(ClaimedItem { outlasts_release, ..claimed }))
    }

    /// Asking for a stream may block, so the inputs before it must not wait.
    fn can_hold_many(&self) -> bool {
        self.paths.as_slice().first().is_some_and(|next| next.is_file())
    }

    fn is_standing(&self) -> bool {
        false
    }

    fn release(&mut self, claimed: &ClaimedItem, _: Option<&Run>, _: Outcome) -> JobResult<()> {
        self.stream_copies.retain(|copy| **copy != claimed.item.path);
        Ok(())
    }
}

/// Whether the path names a pipe or a device, which can be read only once.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
