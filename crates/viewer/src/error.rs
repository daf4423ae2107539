//! The viewer's errors.

use std::io;
use std::string::FromUtf8Error;
use std::time::Duration;

use recordmill_engine::{Error, ErrorKind};
use recordmill_map::jq::RunError;
use recordmill_tools::redact::RedactError;
use recordmill_tools::starter::StarterError;
use recordmill_value::PrintError;
use tokio::task::JoinError;

use crate::choices::with_box_names;

pub type ViewerResult<T> = Result<T, ViewerError>;

/// Why the viewer cannot start, or cannot answer a request.
#[derive(Debug, thiserror::Error)]
pub enum ViewerError {
    #[error("cannot listen on port {port}: {source}; choose another with --port")]
    Listen { port: u16, source: io::Error },
    #[error("cannot read {name}: {source}")]
    UnreadableFile { name: String, source: io::Error },
    #[error(
        "the job's copy of {name} cannot be read: {source}; it is removed once its records are closed"
    )]
    NoKeptInput { name: String, source: io::Error },
    #[error("the copy of this file is gone; drop the file on the page again")]
    CopyGone,
    #[error("the profile has a query, and this file is no SQLite database")]
    NoDatabase,
    /// The page shows an earlier reading, and must ask for the status.
    #[error("the file has been read again")]
    Outdated,
    #[error("give a reason, which stays on record")]
    NoReason,
    #[error(
        "the first rows have not come within {} seconds; a download waits for them, and a mapping that ends in an object with fixed keys gives them at once",
        .0.as_secs()
    )]
    TableTimeout(Duration),
    #[error("no file is open")]
    NoFile,
    #[error("give the job's folder with --state")]
    NoJournal,
    /// The number counts from 1, as the page does.
    #[error("there is no record {0}")]
    NoSuchRecord(u64),
    #[error("its input is not known")]
    UnknownDocument,
    #[error("this record is rejected, and so is not mapped")]
    RejectedRecord,
    #[error("this record is too large to map; cut it smaller")]
    RecordTooLarge,
    #[error("the mapping has not ended within {} seconds", .0.as_secs())]
    MappingTimeout(Duration),
    #[error(transparent)]
    Mapping(RunError),
    #[error(transparent)]
    MappedValue(PrintError),
    #[error(transparent)]
    Starter(#[from] StarterError),
    #[error(transparent)]
    Redact(#[from] RedactError),
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Utf8(#[from] FromUtf8Error),
    #[error(transparent)]
    Pattern(#[from] regex::Error),
    #[error(transparent)]
    Toml(#[from] toml::de::Error),
    #[error(transparent)]
    Random(#[from] getrandom::Error),
    #[error(transparent)]
    Upload(#[from] axum::Error),
    /// The thread that worked on a request has died.
    #[error(transparent)]
    Worker(#[from] JoinError),
}

impl ViewerError {
    /// The text that the page shows.
    pub(crate) fn for_page(&self) -> String {
        match self {
            Self::Engine(error) if error.kind() == ErrorKind::Profile => {
                with_box_names(&error.to_string())
            }
            _ => self.to_string(),
        }
    }
}
