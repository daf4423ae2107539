//! The viewer's errors. The page shows their text as it is.

use std::io;
use std::string::FromUtf8Error;
use std::time::Duration;

use recordmill_engine::Error;
use recordmill_map::jq::RunError;
use recordmill_value::PrintError;
use tokio::task::JoinError;

pub type ViewerResult<T> = Result<T, ViewerError>;

/// Why the viewer cannot start, or cannot answer a request.
#[derive(Debug, thiserror::Error)]
pub enum ViewerError {
    #[error("cannot listen on port {port}: {source}; choose another with --port")]
    Listen { port: u16, source: io::Error },
    #[error("cannot read {name}: {source}")]
    UnreadableFile { name: String, source: io::Error },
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
