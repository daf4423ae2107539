//! Why a file cannot be redacted.

use std::io;

use recordmill_core::Format;
use recordmill_engine::Error;

use super::windows::MAX_PIECE_LEN;

#[derive(Debug, thiserror::Error)]
pub enum RedactError {
    #[error("cannot read {name}: {source}")]
    Unreadable { name: String, source: io::Error },
    #[error("{0} holds several files; unpack it, and redact them one by one")]
    SeveralFiles(String),
    #[error(
        "{name} is {format}; only EDIFACT, X12, IDoc, CSV, fixed-length, JSON and XML can be redacted, so save it as one of those"
    )]
    OtherType { name: String, format: Format },
    #[error(
        "{0} is binary data of no known type; name its encoding and its type, or its layout or copybook"
    )]
    Binary(String),
    #[error("the value or line at byte {offset} has more than {} MiB, which is too long to redact", MAX_PIECE_LEN >> 20)]
    PieceTooLong { offset: u64 },
    #[error("`{code}` is no code of a fault{suggestion}")]
    UnknownCode { code: String, suggestion: String },
    #[error(
        "{name} has no {wanted} to shrink it to{others}; give the --schema, --profile or mapping with which it fails"
    )]
    NoSuchFault { name: String, wanted: String, others: String },
    #[error(
        "the fault {0} does not show in a part of the file; redact all of it, without --shrink"
    )]
    NeedsWholeFile(&'static str),
    #[error("the system gives no random key: {0}")]
    Random(#[from] getrandom::Error),
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("the file, or its copy in the swap folder, cannot be read or written: {0}")]
    Io(#[from] io::Error),
}
