//! The errors of jobs.
//!
//! An error from an output only fails the run, and its text goes into the journal. Any other ends
//! the job, and reaches the caller as the library's public [`Error`].

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use recordmill_engine::{Error, ErrorKind};
use recordmill_partners::routes::RouteError;
use recordmill_settings::UnwritableExtension;
use recordmill_transports::http::HttpSetupError;
use recordmill_transports::remote::RemoteError;
use recordmill_transports::sql::ErrorCause;

pub type JobResult<T> = Result<T, JobError>;

/// Why a job, or one of its outputs, cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Profile(#[from] JobProfileError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),

    #[cfg(feature = "http-input")]
    #[error("cannot listen on input.listen: {0}")]
    Listen(io::Error),

    // The journal.
    #[error(
        "{} holds no journal; name the job's profile, or its folder with --state",
        folder.display()
    )]
    NoJournal { folder: PathBuf },
    #[error(
        "the job `{job}` is already running in another process, which holds its lock in {}",
        folder.display()
    )]
    AlreadyRunning { job: String, folder: PathBuf },
    #[error("the job `{0}` is busy with an input, and has not got to the replay; try again later")]
    Busy(String),
    #[error("the journal does not know where the profile of `{0}` is; give it with --profile")]
    UnknownProfile(String),
    /// The running job's own message.
    #[error("{0}")]
    RequestedReplay(String),
    #[error("it needs nobody any more, so there is nothing to dismiss")]
    NothingToDismiss,
    #[error("cannot lock {}: {source}", folder.display())]
    Lock { folder: PathBuf, source: io::Error },
    #[error("cannot use the journal {}: {source}; check its disk for room", path.display())]
    Journal { path: PathBuf, source: rusqlite::Error },
    #[error("this job has no run {0}; `recordmill status` lists them")]
    UnknownRun(u64),
    #[error("a later run has taken the place of run {0}; `recordmill status` lists that one")]
    AbandonedRun(u64),
    #[error("the journal has no copy of the input of run {0}, and its file has changed or gone")]
    InputGone(u64),
    #[error("the rejected record {0} has been replayed or dismissed already")]
    ClosedReject(u64),
    #[error(
        "the rejected record {reject} is part of run {run}, which is unfinished; replay that run"
    )]
    RejectOfUnfinishedRun { reject: u64, run: u64 },
    #[error(
        "{} must hold just the one mended record, but has {found}; start from `recordmill status --original {reject}`",
        path.display()
    )]
    NotOneRecord { path: PathBuf, found: usize, reject: u64 },
    #[error(
        "reject {0} is one row of a message whose other rows are delivered, and a mended message has other keys; \
         mend the table or the output's mapping and replay it, or dismiss it"
    )]
    MendedRow(u64),
    #[error("{} has {new} loops, and the rejected message had {old}; keep them all, in their order", path.display())]
    OtherLoops { path: PathBuf, old: usize, new: usize },
    #[error("{} has a character that its input's character set lacks; replace it", path.display())]
    MendedCharacter { path: PathBuf },
    #[error("{} is not in UTF-8, as the rest of its input is; save it as UTF-8", path.display())]
    MendedNotUtf8 { path: PathBuf },
    #[error("cannot read {}: {source}", path.display())]
    CannotRead { path: PathBuf, source: io::Error },
    #[error("the journal is damaged")]
    DamagedJournal,
    #[error("no rejected record has the number {0}")]
    UnknownReject(u64),
    #[error("no dead letter has the key {0}; `recordmill status` lists them")]
    UnknownDeadLetter(String),
    #[error("cannot serve metrics at {address}: {source}; choose another metrics.listen")]
    Metrics { address: String, source: io::Error },
    #[error("cannot copy from the kept input: {0}")]
    CopyOriginal(#[source] io::Error),

    // Sources.
    #[error("cannot use the inbox {}: {source}", folder.display())]
    Inbox { folder: PathBuf, source: io::Error },
    #[error("input.after has failed, so the delivered rows are not marked yet: {0}")]
    After(Box<JobError>),
    #[error("input.after_columns: a row has no value in `{column}`")]
    MissingAfterColumn { column: String },

    // Output files.
    #[error("cannot make {}: {source}", path.display())]
    CannotMake { path: PathBuf, source: io::Error },
    #[error("{path}: {source}")]
    CannotInspect { path: String, source: io::Error },
    #[error("{path} exists, and is no file")]
    NotAFile { path: String },
    #[error("{path} has changed since this job last wrote to it; move it away")]
    FileChanged { path: String },
    #[error("{path} exists; move it away, or set if_exists to \"append\" or \"replace\"")]
    FileExists { path: String },
    #[error(
        "two deliveries have the name {path}; put {{index}} in it, or set if_exists = \"append\""
    )]
    DuplicateFileName { path: String },
    #[error("{first} and {second} would share the file {path}; make them differ in the mapping")]
    MergedFileName { path: String, first: String, second: String },
    #[error("{path} was taken away while the job added to it")]
    FileTaken { path: String },
    #[error("another program has written to {path} while the job added to it")]
    FileInUse { path: String },
    #[error("another job is adding to a file in {}", folder.display())]
    FolderInUse { folder: PathBuf },
    #[error("another job was killed while it added to {path}; start that job again")]
    FileHeld { path: String },
    #[error("one scope would add to more than {max} files; use commit = \"chunk\"")]
    TooManyOpenFiles { max: usize },
    #[error("it has broken off inside a record")]
    IncompleteDocument,

    // Tables.
    #[error("{source} (the record at {file}:{line}, byte {byte})")]
    RowRefused { source: io::Error, file: Arc<str>, line: u64, byte: u64 },
    #[error(transparent)]
    DatabaseAway(Box<JobError>),
    #[error("its transaction is lost")]
    TransactionLost,
    #[error("rows for a table make no document")]
    RowsAreNoDocument,
}

/// Whether a run that has failed may succeed if it is only tried again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    None,
    AtOnce,
    Later,
}

impl JobError {
    pub fn recovery(&self) -> Recovery {
        match self {
            Self::FileTaken { .. } | Self::DatabaseAway(_) => Recovery::AtOnce,
            Self::FileInUse { .. } | Self::FolderInUse { .. } | Self::FileHeld { .. } => {
                Recovery::Later
            }
            Self::Io(error) if ErrorCause::of(error) == ErrorCause::Unavailable => Recovery::Later,
            Self::After(cause) => cause.recovery(),
            _ => Recovery::None,
        }
    }

    /// Names the journal in an error of its own.
    pub fn in_journal(self, path: PathBuf) -> Self {
        match self {
            Self::Sqlite(source) => Self::Journal { path, source },
            other => other,
        }
    }
}

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Engine(error) => error,
            JobError::Profile(_) => Self::caused_by(ErrorKind::Profile, error),
            _ => Self::caused_by(ErrorKind::State, error),
        }
    }
}

/// For the traits and callbacks that can only return an `io::Error`.
impl From<JobError> for io::Error {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Io(error) => error,
            _ => Self::other(error),
        }
    }
}

/// Why a profile does not describe a job that can run.
#[derive(Debug, thiserror::Error)]
pub enum JobProfileError {
    #[error("give files, or input.inbox or input.url in the profile")]
    NoSource,
    #[error("a job needs an [[output]] for its records")]
    NoOutput,
    #[error("output {number}: {source}")]
    Output { number: usize, source: OutputSettingsError },
    #[error("records.split = \"message\" needs messages as records")]
    SplitNeedsMessages,
    #[error("give bucket.jq or bucket.command, not both")]
    TwoBucketJoins,
    #[error("two outputs have the name `{name}`")]
    SharedName { name: String },
    #[error("two outputs write to {file}")]
    SharedFile { file: String },
    #[error(
        "each delivery would have the name {file}; put {{index}} in it, or set if_exists = \"append\""
    )]
    ConstantFileName { file: String },
    #[error("`{template}` names a folder, and no file")]
    FolderAsFileName { template: String },
    #[error("a `{{` in `{template}` is never closed")]
    UnclosedPlaceholder { template: String },
    #[error(transparent)]
    OutputFolder(io::Error),
    #[error(
        "table = \"{table}\": only a file's name takes placeholders; give each table an \
         [[output]] of its own"
    )]
    PlaceholderInTable { table: String },
    #[error(
        "outputs to one SQLite file share a transaction, so they need the same `commit` and `on_failure`"
    )]
    SqliteScopesDiffer,
    #[error(transparent)]
    Http(HttpSetupError),
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error("the route to {name}: {source}")]
    InRoute { name: String, source: Box<JobError> },
    #[error(
        "in a job with routes, {what} belongs in a route's profile; a [[route]] without `when` takes all that is left"
    )]
    BesideRoutes { what: &'static str },
    #[error("a route's profile cannot have routes of its own")]
    NestedRoutes,
    #[error("a job with routes cannot have a bucket; give that partner a job of its own")]
    BucketAndRoutes,
    #[error("alert {number}: give exactly one of http and command")]
    AlertDestination { number: usize },
    #[error("a change of `name`, `state` or `input.listen` needs a new start")]
    NeedsRestart,
    #[error("{address}: {source}")]
    Remote { address: String, source: RemoteError },
    #[error("{0}")]
    Connection(String),
    #[error("`{0}` is the name of one of the job's own connections; choose another")]
    ReservedConnection(String),
    #[error(
        "`{0}` would get the acknowledgements of every connection; put that [[output]] in the profile of a route with when.connection"
    )]
    AcksOfAllToOne(String),
    #[error("[connection] and [as2] belong in the job's own profile")]
    ConnectionInRoute,
    #[cfg(feature = "http-input")]
    #[error(
        "beyond loopback, input.listen needs TLS (input.http.certificate and key), and a token or a client certificate for each sender; only AS2 that is signed and encrypted needs neither"
    )]
    UnguardedListener,
    #[cfg(not(feature = "as2"))]
    #[error("this build has the feature `{0}` turned off")]
    FeatureOff(&'static str),
}

/// What is wrong with one `[[output]]` in itself.
#[derive(Debug, thiserror::Error)]
pub enum OutputSettingsError {
    #[error(transparent)]
    FileExtension(#[from] UnwritableExtension),
    #[error("give exactly one of file, sql, http, command and as2")]
    NotOneDestination,
    #[error("per = \"chunk\" needs chunk.size")]
    NoChunkSize,
    #[error(
        "a remote file cannot grow, so it takes no if_exists = \"append\", and with per = \"run\" only commit = \"run\""
    )]
    RemoteCannotGrow,
    #[error("{address}: {source}")]
    Remote { address: String, source: RemoteError },
    #[error("isf needs per = \"chunk\"")]
    IsfWithoutChunks,
    #[error(
        "an xlsx or Parquet file cannot grow, so it takes only commit = \"run\", and no if_exists = \"append\""
    )]
    FormCannotGrow,
    #[error("an acknowledgement goes to a file, an address or a command, once for each run")]
    MisplacedAck,
    #[error("give `jq` or `map`, not both")]
    TwoMappings,
    #[error("an acknowledgement takes no `jq` or `map`")]
    MappedAck,
    #[error("give `ack` or `rejections`, not both")]
    TwoRoles,
    #[error("a table takes no `to`")]
    FormForTable,
    #[error("the table `{0}` is not among those of records.table; add it there")]
    UnlistedTable(String),
    #[error("an output with `ack` or `rejections` takes no `table`")]
    TableForAnswers,
    #[error(
        "`table` goes only with the output's own `jq`; for [map], `map` or a bucket, name the table in records.table instead"
    )]
    MappedTable,
}
