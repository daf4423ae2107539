//! Files that are given by name.

use std::io;
use std::path::PathBuf;

use tempfile::NamedTempFile;

use crate::context::JobContext;
use crate::{Item, Next, Outcome, Source};

pub struct Files {
    paths: std::vec::IntoIter<PathBuf>,
    state: PathBuf,
    copy: Option<NamedTempFile>,
}

impl Files {
    pub fn new(paths: Vec<PathBuf>, shop: &JobContext) -> Self {
        Self { paths: paths.into_iter(), state: shop.journal.scratch.clone(), copy: None }
    }
}

impl Source for Files {
    fn begin(&mut self, _: bool) -> io::Result<bool> {
        Ok(false)
    }

    /// A pipe is read to its end first, since an input is known by all of its content.
    fn next(&mut self) -> io::Result<Next> {
        let Some(path) = self.paths.next() else { return Ok(Next::End) };
        let name = path.display().to_string();
        if name != "-" && !path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir()) {
            return Ok(Next::Item(Item::new(name, path)));
        }
        let copy = self.copy.insert(NamedTempFile::new_in(&self.state)?);
        if name == "-" {
            io::copy(&mut io::stdin(), copy)
        } else {
            io::copy(&mut std::fs::File::open(path)?, copy)
        }?;
        Ok(Next::Item(Item::new(name, copy.path())))
    }

    fn cleanup(&mut self, _: &Item, _: Outcome) -> io::Result<()> {
        Ok(())
    }
}
