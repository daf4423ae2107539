//! Where bytes come from.

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;

/// A file or stream to read. It may be compressed with gzip, or be a zip of several files.
pub struct Input {
    #[doc(hidden)]
    pub name: String,
    #[doc(hidden)]
    pub source: InputSource,
}

pub enum InputSource {
    File(PathBuf),
    Bytes(Vec<u8>),
    Stream(Box<dyn Read + Send>),
    #[cfg(feature = "database")]
    Database(recordmill_transports::sql::Address),
    /// A query's rows, which a job has kept.
    #[cfg(feature = "database")]
    Rows(PathBuf),
}

impl Input {
    /// A file, which is opened when its turn comes.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { name: path.display().to_string(), source: InputSource::File(path) }
    }

    /// The process's standard input.
    pub fn stdin() -> Self {
        Self::stream("-", io::stdin())
    }

    /// Any stream. `name` stands in diagnostics.
    pub fn stream(name: impl Into<String>, stream: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), source: InputSource::Stream(Box::new(stream)) }
    }

    /// Bytes in memory. `name` stands in diagnostics.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), source: InputSource::Bytes(bytes.into()) }
    }

    /// The rows of the profile's `input.query`, from the database at its `input.url`.
    #[cfg(feature = "database")]
    pub fn database(profile: &crate::Profile) -> Result<Self, crate::Error> {
        let settings = &profile.settings;
        let url =
            settings.input.url.as_ref().ok_or("give a file, or a database as input.url".into());
        let address = url.and_then(|url| {
            recordmill_transports::sql::Address::parse(&url.text, &settings.folder)
        });
        let address = address.map_err(|why| crate::Error::new(crate::ErrorKind::Profile, why))?;
        Ok(Self { name: address.name(), source: InputSource::Database(address) })
    }

    /// Whether a read may wait for a writer.
    #[doc(hidden)]
    pub fn may_block(&self) -> bool {
        match &self.source {
            InputSource::File(path) => path.metadata().is_ok_and(|about| !about.is_file()),
            InputSource::Stream(_) => true,
            _ => false,
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.name).finish()
    }
}
