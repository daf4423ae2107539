//! Files on other machines: the contract of SFTP and S3, and how an address leads to one of them.

mod address;
mod output;
mod stream;

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use recordmill_settings::{S3, Sftp};

use crate::transport::{Progress, RetryAdvice, SendError};
pub use address::{RemoteAddress, Scheme, display_name, is_remote};
pub use output::RemoteTransport;
pub use stream::{RemoteWriter, list_files, read_to};

/// A login that was refused is not tried again sooner, since servers lock such accounts.
const LOGIN_PAUSE: Duration = Duration::from_secs(24 * 3600);

/// Its text holds no secret, and follows the address in a message.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    /// The address or the settings beside it are wrong.
    #[error("{0}")]
    Settings(String),
    /// The server is not the expected one, or does not let us in.
    #[error("{0}")]
    Login(String),
    #[error("cannot connect: {0}; check the host and the port")]
    Unreachable(String),
    #[error("the connection has failed: {0}")]
    Interrupted(String),
    #[error("{0}")]
    Refused(String),
    #[error("{0} is not there")]
    NotFound(String),
    #[error("{0} has changed while it was read")]
    Changed(String),
    #[error("{0} exists; have it taken away, or set if_exists to \"replace\"")]
    Exists(String),
    /// This machine's side of the transfer has failed.
    #[error(transparent)]
    Local(#[from] io::Error),
}

pub type RemoteResult<T> = Result<T, RemoteError>;

impl From<RemoteError> for SendError {
    fn from(error: RemoteError) -> Self {
        let retry = match error {
            RemoteError::Settings(_) | RemoteError::Login(_) => {
                RetryAdvice::Unavailable { min_delay: LOGIN_PAUSE }
            }
            RemoteError::Unreachable(_) => RetryAdvice::Unavailable { min_delay: Duration::ZERO },
            RemoteError::Exists(_) => RetryAdvice::Never,
            _ => RetryAdvice::Later,
        };
        Self::new(error, retry)
    }
}

impl From<RemoteError> for io::Error {
    fn from(error: RemoteError) -> Self {
        match error {
            RemoteError::Local(cause) => cause,
            RemoteError::NotFound(_) => Self::new(io::ErrorKind::NotFound, error),
            _ => Self::other(error),
        }
    }
}

/// A file as a listing has shown it.
#[derive(Clone)]
pub struct RemoteFile {
    /// Its folder. It ends in a slash, unless it is empty.
    pub folder: String,
    /// Servers do not all use UTF-8.
    pub name: Vec<u8>,
    pub size: u64,
    /// It changes with the file. It is only ever compared with another of the same server.
    pub version: String,
    /// In seconds since 1970, by the server's clock. Only a listing need give it.
    pub modified: u64,
}

impl RemoteFile {
    pub fn path(&self) -> Vec<u8> {
        [self.folder.as_bytes(), &self.name].concat()
    }

    pub fn display_path(&self) -> String {
        String::from_utf8_lossy(&self.path()).into()
    }
}

/// A file to be written.
pub struct Upload<'a> {
    pub path: &'a str,
    /// It is the same in each attempt at this file, and differs from that of any other.
    pub key: &'a str,
    pub replaces: bool,
    pub media_type: &'a str,
    pub progress: &'a dyn Progress,
}

/// A server or a bucket. It connects when it must, also after an error.
pub trait RemoteStore: Send {
    /// The files right in a folder, whose path ends in a slash unless it is empty.
    fn list(&mut self, folder: &str) -> RemoteResult<Vec<RemoteFile>>;

    /// The same with those of its subfolders, where the store can list them at once.
    fn list_below(&mut self, folder: &str) -> RemoteResult<Vec<RemoteFile>> {
        self.list(folder)
    }

    fn find(&mut self, folder: &str, name: &[u8]) -> RemoteResult<Option<RemoteFile>>;

    /// Writes the file from `offset` on, and fails if it is no longer as it was listed.
    ///
    /// `out` is flushed once it has all, and before the server learns that. Some delete the file then.
    fn download(&mut self, file: &RemoteFile, offset: u64, out: &mut dyn Write)
    -> RemoteResult<()>;

    /// Makes the file appear whole, and not a second time if an earlier attempt has succeeded unseen.
    fn upload(&mut self, upload: &Upload<'_>, body: &mut dyn Read) -> RemoteResult<()>;

    /// It never replaces a file. The folder is made if need be.
    fn rename(&mut self, file: &RemoteFile, folder: &str, name: &[u8]) -> RemoteResult<()>;

    fn remove(&mut self, file: &RemoteFile) -> RemoteResult<()>;
}

/// The settings that stand beside an address.
#[derive(Clone, Copy)]
pub struct RemoteSettings<'a> {
    pub sftp: Option<&'a Sftp>,
    pub s3: Option<&'a S3>,
    /// Relative paths count from it.
    pub folder: &'a Path,
}

/// Reads the keys and secrets, but does not connect yet.
pub fn open(
    address: &RemoteAddress,
    settings: RemoteSettings<'_>,
) -> RemoteResult<Box<dyn RemoteStore>> {
    match address.scheme {
        #[cfg(feature = "sftp")]
        Scheme::Sftp => Ok(Box::new(crate::sftp::SftpStore::new(address, settings)?)),
        #[cfg(feature = "s3")]
        Scheme::S3 => Ok(Box::new(crate::s3::S3Store::new(address, settings)?)),
        #[allow(unreachable_patterns, reason = "it is reached where a feature is off")]
        scheme => {
            let _ = settings;
            let feature = scheme.name();
            Err(RemoteError::Settings(format!("this build has the feature `{feature}` turned off")))
        }
    }
}

/// Divides a path into its folder, with the slash, and its name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}
