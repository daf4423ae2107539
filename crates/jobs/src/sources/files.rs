//! Files that are given by name. The job never moves or changes them.

use std::fs::File;
use std::io;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;
use std::vec;

use recordmill_engine::remote;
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
    context: Rc<JobContext>,
    /// Keeps the copies of streams alive while their runs read them.
    stream_copies: Vec<TempPath>,
}

impl FileSource {
    pub fn new(paths: Vec<PathBuf>, context: &Rc<JobContext>) -> Self {
        Self { paths: paths.into_iter(), context: context.clone(), stream_copies: Vec::new() }
    }

    /// Reads a stream to its end before its run starts, since an input is known by all its content.
    fn copy_stream(&mut self, path: &Path) -> io::Result<PathBuf> {
        let mut copy = NamedTempFile::new_in(&self.context.journal.scratch)?;
        if let Some(address) = remote::address_of(path) {
            let read = remote::read_to(address, self.context.settings(), &mut copy);
            read.map_err(|cause| {
                io::Error::other(format!("{}: {cause}", remote::display_name(path)))
            })?;
        } else if path == STANDARD_INPUT {
            io::copy(&mut io::stdin(), &mut copy)?;
        } else {
            io::copy(&mut File::open(path)?, &mut copy)?;
        }
        let path = copy.path().into();
        self.stream_copies.push(copy.into_temp_path());
        Ok(path)
    }
}

impl ItemSource for FileSource {
    fn next(&mut self) -> JobResult<Offer> {
        let Some(path) = self.paths.next() else { return Ok(Offer::End) };
        let name = remote::display_name(&path);
        let outlasts_release = !is_stream(&path);
        let path = if outlasts_release { path } else { self.copy_stream(&path)? };
        let place = path::absolute(&path)?.to_string_lossy().into();
        let claimed = ClaimedItem::new(Item::new(name, path), RunKind::File, place);
        Ok(Offer::Item(ClaimedItem { outlasts_release, ..claimed }))
    }

    /// Asking for a stream may block, so the inputs before it must not wait.
    fn can_hold_many(&self) -> bool {
        self.paths.as_slice().first().is_some_and(|next| next.is_file())
    }

    fn finds_inputs_again(&self) -> bool {
        false
    }

    fn release(&mut self, claimed: &ClaimedItem, _: Option<&Run>, _: Outcome) -> JobResult<()> {
        self.stream_copies.retain(|copy| **copy != claimed.item.path);
        Ok(())
    }
}

/// Whether the path names a pipe, a device or a remote file, which is read only once.
fn is_stream(path: &Path) -> bool {
    path == STANDARD_INPUT
        || remote::address_of(path).is_some()
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
