//! Where output goes: standard output, or a file that appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use recordmill_engine::remote::{self, RemoteWriter};
use recordmill_tools::WriteError;
use serde::Serialize;

use super::arguments::ReadArgs;
use super::exit::{CommandError, UsageError};
use super::output_file::OutputFile;

/// What messages call standard output.
const STDOUT_NAME: &str = "the standard output";

pub struct Destination {
    path: PathBuf,
    stream: OutputStream,
}

enum OutputStream {
    Stdout(io::Stdout),
    /// A device, a pipe or another open file, which cannot be replaced.
    Direct(File),
    Atomic(OutputFile),
    Remote(RemoteWriter),
}

impl Destination {
    pub fn stdout() -> Self {
        // The standard library would search all that is written for its last line break.
        #[cfg(unix)]
        if let Ok(handle) = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned() {
            return Self { path: STDOUT_NAME.into(), stream: OutputStream::Direct(handle.into()) };
        }
        Self { path: STDOUT_NAME.into(), stream: OutputStream::Stdout(io::stdout()) }
    }

    /// Opens the file if one is named, and otherwise standard output.
    pub fn file_or_stdout(path: Option<&Path>, reading: &ReadArgs) -> Result<Self, CommandError> {
        check_apart_from_report(path, reading)?;
        match path {
            Some(path) => Self::create(path, reading),
            None => Ok(Self::stdout()),
        }
    }

    /// Opens `path`, unless it is one of the inputs. `-` is standard output.
    pub fn create(path: &Path, reading: &ReadArgs) -> Result<Self, CommandError> {
        if path.as_os_str() == "-" {
            return Ok(Self::stdout());
        }
        let inputs = &reading.files;
        if let Some(address) = remote::address_of(path) {
            let name = PathBuf::from(remote::display_name(path));
            if inputs.iter().any(|input| input == path) {
                return Err(UsageError::OutputIsInput(name).into());
            }
            let writer = remote::create(address, &reading.load_profile()?.settings);
            let stream =
                OutputStream::Remote(writer.map_err(|source| WriteError::new(&name, source))?);
            return Ok(Self { path: name, stream });
        }
        let resolved = fs::canonicalize(path).ok();
        let is_same_file = |input: &PathBuf| fs::canonicalize(input).ok() == resolved;
        let stream = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => {
                OpenOptions::new().write(true).open(path).map(OutputStream::Direct)
            }
            Ok(_) if inputs.iter().any(is_same_file) => {
                return Err(UsageError::OutputIsInput(path.into()).into());
            }
            // If the path is a link, the file that it points to is replaced.
            _ => OutputFile::open(resolved.as_deref().unwrap_or(path)).map(OutputStream::Atomic),
        };
        let stream = stream.map_err(|source| WriteError::new(path, source))?;
        Ok(Self { path: path.into(), stream })
    }

    pub fn writer(&mut self) -> &mut dyn Write {
        match &mut self.stream {
            OutputStream::Stdout(out) => out,
            OutputStream::Direct(file) => file,
            OutputStream::Atomic(file) => file,
            OutputStream::Remote(writer) => writer,
        }
    }

    /// Calls `write`, and puts the destination's name into its error.
    pub fn write_with(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        write(self.writer()).map_err(|source| WriteError::new(&self.path, source))
    }

    pub fn write_text(&mut self, text: &str) -> Result<(), WriteError> {
        self.write_with(|out| out.write_all(text.as_bytes()))
    }

    /// Writes indented JSON and a line break.
    pub fn write_json(&mut self, value: &impl Serialize) -> Result<(), WriteError> {
        self.write_with(|out| {
            let mut json = serde_json::to_vec_pretty(value)?;
            json.push(b'\n');
            out.write_all(&json)
        })
    }

    /// Makes the file appear. A destination that is dropped instead leaves the path as it was.
    pub fn commit(mut self) -> Result<(), WriteError> {
        self.write_with(|out| out.flush())?;
        match self.stream {
            OutputStream::Atomic(file) => {
                file.commit().map_err(|source| WriteError::new(self.path, source))
            }
            OutputStream::Remote(writer) => {
                writer.commit().map_err(|source| WriteError::new(self.path, source))
            }
            OutputStream::Stdout(_) | OutputStream::Direct(_) => Ok(()),
        }
    }
}

/// The report is written last, and would replace an output in the same file.
pub fn check_apart_from_report(
    output: Option<&Path>,
    reading: &ReadArgs,
) -> Result<(), UsageError> {
    match (output, &reading.report) {
        (Some(output), Some(report)) if resolve(output) == resolve(report) => {
            Err(UsageError::OutputIsReport)
        }
        _ => Ok(()),
    }
}

/// The path without links or dots, also for a file that is not there yet.
fn resolve(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
    };
    fs::canonicalize(path).ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

pub fn print_text(text: &str) -> Result<(), WriteError> {
    Destination::stdout().write_text(text)
}

/// Prints text with styles, which are left out if standard output is no terminal.
pub fn print_styled(text: &str) -> Result<(), WriteError> {
    let written = anstream::stdout().write_all(text.as_bytes());
    written.map_err(|source| WriteError::new(STDOUT_NAME, source))
}

pub fn print_json(value: &impl Serialize) -> Result<(), WriteError> {
    Destination::stdout().write_json(value)
}
