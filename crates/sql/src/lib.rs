//! SQLite and PostgreSQL, as sources of rows and as tables to load.
//!
//! Internal to `recordmill`, with no stable API.

mod connection;
mod postgres;
mod sqlite;
mod table;
mod tls;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use recordmill_core::settings::Scalar;

pub use connection::Connection;
pub use table::{Row, Table};
pub use tls::cryptography;

/// Where a database is.
#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Address {
    /// A relative path counts from `folder`.
    pub fn parse(url: &str, folder: &Path) -> Result<Self, String> {
        match url
            .split_once("://")
            .or(url.split_once(':').filter(|(scheme, _)| *scheme == "sqlite"))
        {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url.into())),
            Some(("sqlite", path)) => Ok(Self::Sqlite(folder.join(path))),
            Some(_) => Err("the URL must begin with sqlite: or postgres://".into()),
            None => Ok(Self::Sqlite(folder.join(url))),
        }
    }

    /// Without the user and the password.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres(url) => {
                let place = url.split_once("://").map_or("", |(_, place)| place);
                let place = place
                    .split_once("?")
                    .filter(|(_, options)| options.contains('='))
                    .map_or(place, |(place, _)| place);
                format!("postgres://{}", place.rsplit('@').next().unwrap_or_default())
            }
        }
    }

    /// Writes the query's rows as typed rows, after the names of its columns if `header`.
    pub fn query(
        &self,
        query: &str,
        parameters: &[Scalar],
        header: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let query = query.trim_end().trim_end_matches(';');
        match self {
            Self::Sqlite(path) => sqlite::query(path, query, parameters, header, out),
            Self::Postgres(url) => postgres::query(url, query, parameters, header, out),
        }
    }
}

fn check_parameters(wanted: usize, given: usize) -> io::Result<()> {
    let wrong =
        || io::Error::other(format!("the query takes {wanted} parameters, and {given} are given"));
    (wanted == given).then_some(()).ok_or_else(wrong)
}
