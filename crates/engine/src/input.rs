//! An input: a name for diagnostics, and where its bytes come from.

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;

#[cfg(feature = "database")]
use recordmill_transports::sql::Address;

#[cfg(feature = "database")]
use crate::{error::Error, profile::Profile, remote};

/// A file or stream to read. It may be compressed with gzip, or be a zip of several files.
pub struct Input {
    #[doc(hidden)]
    pub name: String,
    #[doc(hidden)]
    pub source: InputSource,
}

/// Where an input's bytes come from.
pub enum InputSource {
    File(PathBuf),
    Bytes(Vec<u8>),
    Stream(Box<dyn Read + Send>),
    /// Text that the caller has decoded. It is in UTF-8, whatever it or the profile declares.
    Text(Box<dyn Read + Send>),
    /// The address of a file on another machine.
    #[cfg(feature = "database")]
    Remote(String),
    /// The rows of the profile's query, from this database.
    #[cfg(feature = "database")]
    Database(Address),
    /// A file in which a job has kept the rows of a query.
    #[cfg(feature = "database")]
    Rows(PathBuf),
    /// The content of such a file.
    #[cfg(feature = "database")]
    RowStream(Box<dyn Read + Send>),
}

impl Input {
    /// A file, which is opened when its turn comes. With the features `sftp` and `s3`, it may be such an address.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        #[cfg(feature = "database")]
        if let Some(address) = remote::address_of(&path) {
            return Self {
                name: remote::display_name(&path),
                source: InputSource::Remote(address.into()),
            };
        }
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
    pub fn database(profile: &Profile) -> Result<Self, Error> {
        let settings = &profile.settings;
        let Some(url) = &settings.input.url else {
            return Err(Error::profile("give a file, or a database as input.url"));
        };
        let address = Address::parse(&url.text, &settings.folder)
            .map_err(|error| Error::profile(error.to_string()))?;
        Ok(Self { name: address.name(), source: InputSource::Database(address) })
    }

    /// Whether a read may wait for whoever writes the input, as with a pipe.
    #[doc(hidden)]
    pub fn may_block(&self) -> bool {
        match &self.source {
            InputSource::File(path) => path.metadata().is_ok_and(|metadata| !metadata.is_file()),
            InputSource::Stream(_) | InputSource::Text(_) => true,
            InputSource::Bytes(_) => false,
            #[cfg(feature = "database")]
            InputSource::Remote(_)
            | InputSource::Database(_)
            | InputSource::Rows(_)
            | InputSource::RowStream(_) => false,
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.name).finish()
    }
}
