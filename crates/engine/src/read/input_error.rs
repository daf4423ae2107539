//! The engine's own reasons why an input cannot be read.
//!
//! They travel inside an [`io::Error`], because many arise in the middle of a [`io::Read`]. They do
//! not end the run: the cutter turns them into a fault of that input.

use std::io;
use std::process::ExitStatus;

use recordmill_core::{Code, Faults};

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("it is an SQLite database; give the file itself, and --query")]
    SqliteStream,
    #[cfg(feature = "zip")]
    #[error("it is an office document that this build cannot read")]
    OfficeDocument,
    #[cfg(feature = "zip")]
    #[error("it is several zips, joined end to end; give each as a file of its own")]
    JoinedZips,
    #[cfg(feature = "zip")]
    #[error("the zip has several files named {name}; unpack them under different names")]
    RepeatedZipName { name: String },
    #[error("it is compressed more than three times over")]
    TooManyLayers,
    #[cfg(not(all(feature = "gzip", feature = "excel")))]
    #[error("this build has the feature for such files turned off")]
    FeatureOff,
    #[cfg(any(feature = "gzip", feature = "zip"))]
    #[error(
        "the input expands past the limit of {ratio} times its size (limits.decompression_ratio)"
    )]
    ExpandsTooFar { ratio: u64 },
    #[cfg(feature = "zip")]
    #[error("a zip or workbook from a pipe needs the swap folder {}: {source}", folder.display())]
    NoSwapFolder { folder: std::path::PathBuf, source: io::Error },
    #[cfg(feature = "excel")]
    #[error("the workbook is damaged")]
    DamagedWorkbook,
    #[error("the journal's place in it is damaged; give --restart")]
    DamagedBookmark,
    #[error("its reader broke off")]
    WriterGone,
    #[error("cannot start {program}: {source}")]
    ProgramNotStarted { program: String, source: io::Error },
    #[error("{program} has failed with {status}")]
    ProgramFailed { program: String, status: ExitStatus },
}

impl From<InputError> for io::Error {
    fn from(error: InputError) -> Self {
        // The cutter reports `Unsupported` as an unknown type, and not as a failure to read.
        let kind = match error {
            InputError::SqliteStream => io::ErrorKind::Unsupported,
            #[cfg(feature = "zip")]
            InputError::OfficeDocument => io::ErrorKind::Unsupported,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// Raises the fault that stands for a failure to read, at this offset in the batch.
pub(super) fn raise_read_failure(error: &io::Error, at: usize, faults: &mut Faults) {
    #[cfg(any(feature = "gzip", feature = "zip"))]
    if let Some(InputError::ExpandsTooFar { .. }) =
        error.get_ref().and_then(|cause| cause.downcast_ref())
    {
        faults.raise(Code::LimitDecompressionRatio, at, || error.to_string());
        return;
    }
    let is_unsupported = error.kind() == io::ErrorKind::Unsupported;
    let code = if is_unsupported { Code::InputUnknownType } else { Code::InputUnreadable };
    faults.raise(code, at, || format!("cannot read the input: {error}"));
}
