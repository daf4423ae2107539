//! Where output goes. A file appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use super::run::Failure;

enum Target {
    Stdout(io::Stdout),
    /// A device or a named pipe, which cannot be replaced.
    Direct(File),
    Atomic(AtomicWriteFile),
}

pub struct Destination {
    path: PathBuf,
    target: Target,
}

impl Destination {
    pub fn stdout() -> Self {
        Self { path: "the standard output".into(), target: Target::Stdout(io::stdout()) }
    }

    pub fn create(path: &Path, inputs: &[PathBuf]) -> Result<Self, Failure> {
        if path.as_os_str() == "-" {
            return Ok(Self::stdout());
        }
        let existing = fs::canonicalize(path).ok();
        let is_it = |input: &PathBuf| fs::canonicalize(input).ok() == existing;
        let target = match fs::metadata(path) {
            Ok(about) if !about.is_file() => {
                OpenOptions::new().write(true).open(path).map(Target::Direct)
            }
            Ok(_) if inputs.iter().any(is_it) => {
                return Err(Failure::Usage(format!(
                    "{} is an input; write to another file",
                    path.display()
                )));
            }
            // Through a link, the file that it points to is replaced.
            _ => AtomicWriteFile::open(existing.as_deref().unwrap_or(path)).map(Target::Atomic),
        };
        Ok(Self {
            path: path.into(),
            target: target.map_err(|error| Failure::writing(path, &error))?,
        })
    }

    pub fn writer(&mut self) -> &mut dyn Write {
        match &mut self.target {
            Target::Stdout(out) => out,
            Target::Direct(file) => file,
            Target::Atomic(file) => file,
        }
    }

    pub fn write_with(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        write(self.writer()).map_err(|error| Failure::writing(&self.path, &error))
    }

    /// Without this, a file is left as it was.
    pub fn commit(mut self) -> Result<(), Failure> {
        self.write_with(|out| out.flush())?;
        match self.target {
            Target::Atomic(file) => {
                file.commit().map_err(|error| Failure::writing(&self.path, &error))
            }
            _ => Ok(()),
        }
    }
}
