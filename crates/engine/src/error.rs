//! What ends a run.

use std::{fmt, io};

use recordmill_store::SwapSpace;

/// Why reading or writing cannot go on.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<io::Error>,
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

    /// The operating system's reason, if it gave one.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.cause.as_ref().map(io::Error::kind)
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None }
    }

    #[doc(hidden)]
    pub fn profile(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Profile, message)
    }

    #[doc(hidden)]
    pub fn output(cause: io::Error) -> Self {
        Self {
            kind: ErrorKind::Output,
            message: format!("cannot write the output: {cause}"),
            cause: Some(cause),
        }
    }

    #[doc(hidden)]
    pub fn swap(cause: io::Error, space: &SwapSpace) -> Self {
        let folder = space.folder().display();
        let message = format!(
            "cannot swap to {folder}: {cause}; choose another folder with --swap-dir, or allow more --memory"
        );
        Self { kind: ErrorKind::Swap, message, cause: Some(cause) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
