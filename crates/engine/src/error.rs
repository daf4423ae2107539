//! What ends a run. A fault in an input does not: that is a diagnostic.

use std::error::Error as StdError;
use std::io;

use recordmill_store::SwapSpace;

/// Why reading or writing cannot go on.
///
/// Its message is complete, and includes that of its [`source`](StdError::source).
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    io_kind: Option<io::ErrorKind>,
    source: Option<Box<dyn StdError + Send + Sync>>,
}

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The profile is wrong, or does not fit the input's type.
    Profile,
    /// The output cannot be written.
    Output,
    /// The swap file cannot be written or read.
    Swap,
    /// A record is not of the type that it was to be parsed as.
    Parse,
    /// The state folder cannot be used: it is in use, damaged, or of a newer release.
    State,
}

impl Error {
    /// What failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The operating system's reason why the output or the swap file failed, if it gave one.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), io_kind: None, source: None }
    }

    /// An error with the message of its source.
    #[doc(hidden)]
    pub fn caused_by(kind: ErrorKind, source: impl StdError + Send + Sync + 'static) -> Self {
        Self::new(kind, source.to_string()).with_source(source)
    }

    #[doc(hidden)]
    pub fn profile(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Profile, message)
    }

    #[doc(hidden)]
    pub fn output(cause: io::Error) -> Self {
        Self::new(ErrorKind::Output, format!("cannot write the output: {cause}"))
            .with_io_source(cause)
    }

    #[doc(hidden)]
    pub fn swap(cause: io::Error, space: &SwapSpace) -> Self {
        let folder = space.folder().display();
        let message = format!(
            "cannot swap to {folder}: {cause}; choose another folder with --swap-dir, or allow more --memory"
        );
        Self::new(ErrorKind::Swap, message).with_io_source(cause)
    }

    pub(crate) fn with_source(self, source: impl StdError + Send + Sync + 'static) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    fn with_io_source(self, source: io::Error) -> Self {
        Self { io_kind: Some(source.kind()), ..self }.with_source(source)
    }
}
