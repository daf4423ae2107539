//! The contract between a job's outbox and the transports that send its documents.

use std::error::Error;
use std::fmt;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

/// Sends documents to one destination.
pub trait Transport: Send {
    /// Makes one attempt, and blocks until it has ended or timed out.
    ///
    /// After an error the other side may have taken the document too, so a retry has the same key. The
    /// caller does all retrying and waiting. `now` is the caller's time, in milliseconds since 1970.
    fn send(&mut self, document: OutgoingDocument<'_>, now: u64) -> Result<Sent, SendError>;

    /// Tries the way to the other side without sending anything, and says what it has found.
    fn check(&mut self) -> Result<String, SendError>;
}

pub enum Sent {
    Taken(Receipt),
    /// It counts as taken only if its receipt comes within this time, by another way.
    ReceiptAwaited(Duration),
}

/// What the other side has answered to a document that it took. It holds no secret.
pub struct Receipt {
    pub text: String,
    /// The answer as it came, where that is a proof.
    pub document: Option<Vec<u8>>,
}

impl From<String> for Receipt {
    fn from(text: String) -> Self {
        Self { text, document: None }
    }
}

/// A note on one document that outlasts an attempt, and a crash.
pub trait Progress {
    fn load(&self) -> io::Result<Option<String>>;

    fn save(&self, note: Option<&str>) -> io::Result<()>;
}

/// A document to send.
pub struct OutgoingDocument<'a> {
    /// The idempotency key, which is the same whenever this document is sent again.
    pub key: &'a str,
    /// The name of the input that the document was made from.
    pub input: &'a str,
    /// The number of its record, chunk or run.
    pub index: u64,
    pub media_type: &'a str,
    /// Its file name, where the output gives it one.
    pub name: &'a str,
    pub progress: &'a dyn Progress,
    /// A folder for temporary files.
    pub scratch: &'a Path,
    /// The document's bytes. The file is positioned at their start.
    pub body: File,
}

/// Whether another attempt can succeed.
#[derive(Clone, Copy, Debug)]
pub enum RetryAdvice {
    /// The other side has refused the document for good.
    Never,
    /// The failure may pass. It may be one of this document alone.
    Later,
    /// The other side takes no document now, and asks for a wait of at least `min_delay`.
    Unavailable { min_delay: Duration },
}

/// An attempt that has failed. It reads as its cause does.
#[derive(Debug)]
pub struct SendError {
    cause: Box<dyn Error + Send + Sync>,
    pub retry: RetryAdvice,
}

impl SendError {
    pub fn new(cause: impl Error + Send + Sync + 'static, retry: RetryAdvice) -> Self {
        Self { cause: Box::new(cause), retry }
    }

    /// A failure after which the caller may try again whenever it likes.
    pub fn transient(cause: impl Error + Send + Sync + 'static) -> Self {
        Self::new(cause, RetryAdvice::Later)
    }
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Error for SendError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}
