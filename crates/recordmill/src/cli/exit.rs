//! How a subcommand ends: its errors, and the exit status that each stands for.

use std::io;
use std::path::PathBuf;

use recordmill_engine::{Error, ErrorKind};
use recordmill_settings::Form;
use recordmill_tools::redact::RedactError;
use recordmill_tools::samples::SampleError;
use recordmill_tools::schema_import::SchemaImportError;
use recordmill_tools::split::SplitError;
use recordmill_tools::starter::StarterError;
use recordmill_tools::{WriteError, escape_controls};
use recordmill_viewer::ViewerError;

/// What a subcommand returns. With `Ok` it has printed all that there is to say.
pub type CommandResult = Result<ExitStatus, CommandError>;

#[derive(Clone, Copy)]
pub enum ExitStatus {
    /// Every record was delivered. Warnings are allowed.
    Success = 0,
    /// A record was rejected, or reading or writing failed.
    Failure = 1,
    /// The flags or the profile are wrong.
    Usage = 2,
}

impl ExitStatus {
    pub fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::Success } else { Self::Failure }
    }
}

/// Why a subcommand stopped.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Usage(#[from] UsageError),
    #[error(transparent)]
    Run(#[from] RunError),
}

/// What was asked for cannot be done with any input.
#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("{0} is binary; name a file with -o")]
    BinaryToTerminal(Form),
    #[error(
        "{0} holds one table; name one with --table, or give -o a folder, an .xlsx or a .db file"
    )]
    SeveralTablesInOne(Form),
    #[error("a folder or database of tables takes no mapping and no chunks; a job's outputs do")]
    MappedTables,
    #[error("an SQLite file cannot be written at a remote address; name a local file")]
    RemoteDatabase,
    #[error("--output and --report name the same file")]
    OutputIsReport,
    #[error("{} is an input; write to another file", .0.display())]
    OutputIsInput(PathBuf),
    #[error("{} is there already; name a new file", .0.display())]
    OutputExists(PathBuf),
    #[error("no schema is named `{name}`{suggestion}")]
    UnknownSchema { name: String, suggestion: String },
    #[error("with --key or --input, name only the profile")]
    TraceOfTwo,
    #[error("`{0}` has no counter; give ISA, GS, UNB or UNG")]
    UnknownEnvelope(String),
    #[error("`{found}` is no control number of {envelope}, which has up to {digits} digits")]
    BadControlNumber { found: String, envelope: String, digits: usize },
    #[error(transparent)]
    Split(SplitError),
    #[error(transparent)]
    Samples(SampleError),
    #[error("redact takes one file")]
    RedactOfSeveral,
    #[error(transparent)]
    Redact(RedactError),
}

/// The arguments are right, but the work could not be done.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Unanswered(#[from] recordmill_partners::ack::Unanswered),
    #[error("the journal knows no such delivery, record or input as `{}`", escape_controls(.0))]
    UnknownDelivery(String),
    #[error(
        "the journal knows no document with {}; it notes only the `[journal] keys` that a profile had when the document came",
        escape_controls(.0)
    )]
    UnknownKey(String),
    #[error("it has {0} MDNs; name one delivery, such as by the `key` that `trace --json` gives")]
    NotOneMdn(usize),
    #[error(transparent)]
    Counters(io::Error),
    #[error(transparent)]
    Starter(StarterError),
    #[error(transparent)]
    Redact(RedactError),
    #[error(transparent)]
    Split(SplitError),
    #[error(transparent)]
    SchemaImport(SchemaImportError),
    #[error(transparent)]
    Viewer(ViewerError),
}

impl CommandError {
    /// Whether the output's reader has seen enough and gone, as `head` does. That is no failure.
    pub fn is_closed_pipe(&self) -> bool {
        match self {
            Self::Engine(error) => {
                error.kind() == ErrorKind::Output
                    && error.io_kind() == Some(io::ErrorKind::BrokenPipe)
            }
            Self::Write(error) => error.source.kind() == io::ErrorKind::BrokenPipe,
            Self::Usage(_) | Self::Run(_) => false,
        }
    }

    pub fn exit_status(&self) -> ExitStatus {
        match self {
            Self::Usage(_) => ExitStatus::Usage,
            Self::Engine(error) if error.kind() == ErrorKind::Profile => ExitStatus::Usage,
            Self::Engine(_) | Self::Write(_) | Self::Run(_) => ExitStatus::Failure,
        }
    }
}

impl From<SplitError> for CommandError {
    fn from(error: SplitError) -> Self {
        match error {
            SplitError::Engine(error) => error.into(),
            SplitError::Write(error) => error.into(),
            SplitError::RowRefused(_) | SplitError::MissingParent { .. } => {
                RunError::Split(error).into()
            }
            SplitError::HasMapping
            | SplitError::NoFileType(_)
            | SplitError::WorkbookWithLayout
            | SplitError::Layout(_) => UsageError::Split(error).into(),
        }
    }
}

impl From<RedactError> for CommandError {
    fn from(error: RedactError) -> Self {
        match error {
            RedactError::Engine(error) => error.into(),
            RedactError::UnknownCode { .. } => UsageError::Redact(error).into(),
            other => RunError::Redact(other).into(),
        }
    }
}

impl From<SampleError> for CommandError {
    fn from(error: SampleError) -> Self {
        match error {
            SampleError::Engine(error) => error.into(),
            SampleError::Write(error) => error.into(),
            SampleError::NoSamples(_) | SampleError::UnreadableFolder { .. } => {
                UsageError::Samples(error).into()
            }
        }
    }
}

impl From<SchemaImportError> for CommandError {
    fn from(error: SchemaImportError) -> Self {
        match error {
            SchemaImportError::Write(error) => error.into(),
            SchemaImportError::Read { .. } => RunError::SchemaImport(error).into(),
        }
    }
}

impl From<ViewerError> for CommandError {
    fn from(error: ViewerError) -> Self {
        match error {
            ViewerError::Engine(error) => error.into(),
            other => RunError::Viewer(other).into(),
        }
    }
}
