//! What an import gives.

use std::io;
use std::path::PathBuf;

use thiserror::Error;

#[derive(Default)]
pub struct Imported {
    /// A file comes after any that it extends.
    pub files: Vec<ImportedSchema>,
    /// For each message that could not be imported, its name and the reason.
    pub left_out: Vec<String>,
}

pub struct ImportedSchema {
    /// The file's name, without `.toml`.
    pub name: String,
    pub text: String,
}

/// Why nothing could be imported. The text goes on a sentence that names the source.
#[derive(Debug, Error)]
pub enum ImportError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{}: {source}", path.display())]
    ReadMap { path: PathBuf, source: io::Error },
    #[error("{0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("{0}")]
    Xml(#[from] roxmltree::Error),
    #[error("it is far too large for a directory")]
    TooLarge,
    #[error("it has no segment directory, EDSD or TRSD")]
    NoSegmentDirectory,
}
