//! The names of the document types.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::wording::did_you_mean;

/// A document type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
#[non_exhaustive]
pub enum Format {
    /// Delimited text, with any delimiter.
    Csv,
    /// Fixed-length text.
    Fixed,
    /// UN/EDIFACT.
    Edifact,
    /// ASC X12.
    X12,
    /// SAP IDoc, flat or XML.
    Idoc,
    /// JSON and JSON Lines.
    Json,
    /// XML.
    Xml,
    /// A workbook: xlsx, xlsb, xls or ods.
    Excel,
    /// IATA Cargo-IMP.
    CargoImp,
    /// The German book trade's BWA.
    Bwa,
    /// The rows of a query.
    Database,
    /// What a user's own parser or command reads.
    Custom,
}

/// [`Format`] for dispatch inside the workspace.
///
/// `Format` is `#[non_exhaustive]`, so a `match` on it in another crate needs a `_` arm. A `match`
/// on this enum does not, and the compiler then lists each place that a new type must be added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DocumentType {
    Csv,
    Fixed,
    Edifact,
    X12,
    Idoc,
    Json,
    Xml,
    Excel,
    CargoImp,
    Bwa,
    Database,
    Custom,
}

/// Each type's name, in the order of the variants.
pub(crate) const NAMES: [(Format, &str); 12] = [
    (Format::Csv, "csv"),
    (Format::Fixed, "fixed"),
    (Format::Edifact, "edifact"),
    (Format::X12, "x12"),
    (Format::Idoc, "idoc"),
    (Format::Json, "json"),
    (Format::Xml, "xml"),
    (Format::Excel, "excel"),
    (Format::CargoImp, "cargo-imp"),
    (Format::Bwa, "bwa"),
    (Format::Database, "database"),
    (Format::Custom, "custom"),
];

impl Format {
    /// The same type, as an enum that other crates can match exhaustively.
    #[doc(hidden)]
    pub fn document_type(self) -> DocumentType {
        match self {
            Self::Csv => DocumentType::Csv,
            Self::Fixed => DocumentType::Fixed,
            Self::Edifact => DocumentType::Edifact,
            Self::X12 => DocumentType::X12,
            Self::Idoc => DocumentType::Idoc,
            Self::Json => DocumentType::Json,
            Self::Xml => DocumentType::Xml,
            Self::Excel => DocumentType::Excel,
            Self::CargoImp => DocumentType::CargoImp,
            Self::Bwa => DocumentType::Bwa,
            Self::Database => DocumentType::Database,
            Self::Custom => DocumentType::Custom,
        }
    }

    /// Whether its records are rows, unless a layout shapes them.
    #[doc(hidden)]
    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Fixed | Self::Excel | Self::Database)
    }

    /// Whether it consists of messages whose envelopes name a sender and a receiver.
    #[doc(hidden)]
    pub fn has_messages(self) -> bool {
        matches!(self, Self::Edifact | Self::X12 | Self::Idoc)
    }

    /// Whether its records hold `segments`.
    #[doc(hidden)]
    pub fn is_tree(self) -> bool {
        matches!(self, Self::Edifact | Self::X12 | Self::Idoc | Self::CargoImp | Self::Bwa)
    }
}

impl From<Format> for &'static str {
    fn from(format: Format) -> Self {
        NAMES[format as usize].1
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

impl FromStr for Format {
    // The error type is part of the public API.
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match NAMES.iter().find(|(_, known)| known.eq_ignore_ascii_case(name.trim())) {
            Some(&(format, _)) => Ok(format),
            None => {
                let names = NAMES.map(|(_, name)| name);
                Err(format!(
                    "`{name}` is not one of {}{}",
                    names.join(", "),
                    did_you_mean(name, names)
                ))
            }
        }
    }
}

impl TryFrom<String> for Format {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
