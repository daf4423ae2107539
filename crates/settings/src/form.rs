//! The forms in which records are written, with their names, media types and file extensions.

use std::fmt;
use std::str::FromStr;

use recordmill_core::did_you_mean;
use serde::Deserialize;

/// Extensions of files that can be read, but not written.
const READ_ONLY_EXTENSIONS: [&str; 5] = ["xls", "xlsb", "ods", "gz", "zip"];

pub const SQLITE_EXTENSIONS: [&str; 4] = ["db", "db3", "sqlite", "sqlite3"];

/// A file extension that promises a form for which there is no writer.
#[derive(Debug, thiserror::Error)]
pub enum UnwritableExtension {
    #[error("cannot write .{0}; choose another extension, or name the form")]
    ReadOnly(String),
    #[error(
        "cannot write .{0} as a file; load an SQLite database with --table or a job's `sql` output"
    )]
    Database(String),
}

/// A form in which records are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum Form {
    /// One record a line.
    #[default]
    JsonLines,
    /// One array, with one record a line.
    Json,
    /// A row for each record, or lines by a layout.
    Csv,
    /// An element for each record.
    Xml,
    /// A workbook with a row for each record.
    Xlsx,
    /// Apache Parquet, with a row for each record.
    Parquet,
    /// UN/EDIFACT.
    Edifact,
    /// ASC X12.
    X12,
    /// Flat SAP IDocs.
    Idoc,
    /// SAP IDocs as XML.
    IdocXml,
    /// Fixed-length text by a layout.
    Fixed,
    /// Chunks as IBM FTM takes them.
    Isf,
    /// A line for each value, with strings as they are.
    Text,
}

/// [`Form`] for dispatch inside the workspace.
///
/// `Form` is `#[non_exhaustive]`, so a `match` on it in another crate needs a `_` arm. A `match` on
/// this enum does not, and the compiler then lists each place that a new form must be added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownForm {
    JsonLines,
    Json,
    Csv,
    Xml,
    Xlsx,
    Parquet,
    Edifact,
    X12,
    Idoc,
    IdocXml,
    Fixed,
    Isf,
    Text,
}

impl From<Form> for KnownForm {
    fn from(form: Form) -> Self {
        match form {
            Form::JsonLines => Self::JsonLines,
            Form::Json => Self::Json,
            Form::Csv => Self::Csv,
            Form::Xml => Self::Xml,
            Form::Xlsx => Self::Xlsx,
            Form::Parquet => Self::Parquet,
            Form::Edifact => Self::Edifact,
            Form::X12 => Self::X12,
            Form::Idoc => Self::Idoc,
            Form::IdocXml => Self::IdocXml,
            Form::Fixed => Self::Fixed,
            Form::Isf => Self::Isf,
            Form::Text => Self::Text,
        }
    }
}

impl Form {
    pub(crate) const ALL: [Self; 13] = [
        Self::JsonLines,
        Self::Json,
        Self::Csv,
        Self::Xml,
        Self::Xlsx,
        Self::Parquet,
        Self::Edifact,
        Self::X12,
        Self::Idoc,
        Self::IdocXml,
        Self::Fixed,
        Self::Isf,
        Self::Text,
    ];

    /// The form's name in profiles and on the command line.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::JsonLines => "jsonl",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Xml => "xml",
            Self::Xlsx => "xlsx",
            Self::Parquet => "parquet",
            Self::Edifact => "edifact",
            Self::X12 => "x12",
            Self::Idoc => "idoc",
            Self::IdocXml => "idoc-xml",
            Self::Fixed => "fixed",
            Self::Isf => "isf",
            Self::Text => "text",
        }
    }

    #[doc(hidden)]
    pub fn media_type(self) -> &'static str {
        match self {
            Self::JsonLines => "application/x-ndjson",
            Self::Json => "application/json",
            Self::Csv => "text/csv",
            Self::Xml | Self::IdocXml | Self::Isf => "application/xml",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Edifact => "application/EDIFACT",
            Self::X12 => "application/EDI-X12",
            Self::Idoc | Self::Fixed | Self::Text => "text/plain",
        }
    }

    /// The file extensions that choose this form.
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::JsonLines => &["jsonl", "ndjson"],
            Self::Json => &["json"],
            Self::Csv => &["csv", "tsv"],
            Self::Xml => &["xml"],
            Self::Xlsx => &["xlsx"],
            Self::Parquet => &["parquet"],
            Self::Edifact => &["edifact", "edi"],
            Self::X12 => &["x12"],
            Self::Idoc => &["idoc"],
            Self::Fixed => &["ach"],
            Self::Isf => &["isf"],
            Self::IdocXml | Self::Text => &[],
        }
    }

    /// The usual extension of a file in this form.
    #[doc(hidden)]
    pub fn extension(self) -> &'static str {
        self.extensions().first().unwrap_or(&"txt")
    }

    /// The form that a lower-case file extension promises, if it promises one.
    #[doc(hidden)]
    pub fn for_extension(extension: &str) -> Result<Option<Self>, UnwritableExtension> {
        if READ_ONLY_EXTENSIONS.contains(&extension) {
            return Err(UnwritableExtension::ReadOnly(extension.into()));
        }
        if SQLITE_EXTENSIONS.contains(&extension) {
            return Err(UnwritableExtension::Database(extension.into()));
        }
        Ok(Self::ALL.into_iter().find(|form| form.extensions().contains(&extension)))
    }

    /// Whether a file of this form must end in a line end before records are appended to it.
    #[doc(hidden)]
    pub fn needs_final_line_end(self) -> bool {
        match self {
            Self::JsonLines | Self::Csv | Self::Text => true,
            Self::Json
            | Self::Xml
            | Self::Xlsx
            | Self::Parquet
            | Self::Edifact
            | Self::X12
            | Self::Idoc
            | Self::IdocXml
            | Self::Fixed
            | Self::Isf => false,
        }
    }

    /// Whether a complete file of this form can take more records.
    #[doc(hidden)]
    pub fn can_grow(self) -> bool {
        match self {
            Self::Xlsx | Self::Parquet => false,
            Self::JsonLines
            | Self::Json
            | Self::Csv
            | Self::Xml
            | Self::Edifact
            | Self::X12
            | Self::Idoc
            | Self::IdocXml
            | Self::Fixed
            | Self::Isf
            | Self::Text => true,
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Form {
    // The error type is part of the public API.
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found =
            Self::ALL.into_iter().find(|form| form.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            let names = Self::ALL.map(Self::name);
            format!("`{name}` is not one of {}{}", names.join(", "), did_you_mean(name, names))
        })
    }
}

impl TryFrom<String> for Form {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
