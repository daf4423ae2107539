//! The keys under `[input]`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use recordmill_core::Format;
use recordmill_core::decimal::DecimalMark;
use serde::Deserialize;

use crate::connections::{AfterReading, HttpInput, S3, Sftp};
use crate::job::{Commit, Duplicates, OnFailure};
use crate::mainframe::{Floats, Framing, Occurs, Rdw};
use crate::partners::TestTraffic;
use crate::values::{Character, Delimiters, Expanded, Label, List, Period, Scalar};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// The document type, in place of detection.
    pub format: Option<Format>,
    /// The character set, whatever the input declares.
    pub encoding: Option<Label>,
    /// Every warning is an error.
    pub strict: bool,
    /// A table's delimiter: one character, or `tab`.
    pub delimiter: Option<Character>,
    /// The character that encloses a table's cells. Empty if quotes are plain text.
    pub quote: Option<Character>,
    /// A backslash if that escapes quotes, or empty if it is plain text.
    pub escape: Option<Character>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// Lines to skip above a table.
    pub skip_rows: u64,
    /// Whether the widths of fields count characters or bytes.
    pub widths: Widths,
    /// The length of each record, for a file without line breaks.
    pub record_length: Option<NonZeroU32>,
    /// What becomes of a line that fits no node.
    pub unmatched: Unmatched,
    /// The decimal mark of numbers such as 1.234, which could be read either way.
    pub decimal_mark: Option<DecimalMark>,
    /// XML elements that are always arrays.
    pub arrays: List<String>,
    /// The delimiters of EDI that declares none.
    pub delimiters: Delimiters,
    /// A character that ends each row.
    pub terminator: Option<Character>,
    /// A regex that begins with the terminator. Inside a line, the terminator ends a row only where this matches.
    pub row_end: Option<String>,
    /// The first cell of a row that continues the row before it.
    pub continuation: Option<String>,
    /// A workbook's sheet, by name or number, or `*` for all.
    pub sheet: Option<Scalar>,
    /// EDI schemas, WE60 exports or a copybook, as a file or folder; or `bundled`.
    pub schema: Option<PathBuf>,
    /// How a mainframe file's records are separated.
    pub framing: Option<Framing>,
    /// How record descriptor words are written.
    pub rdw: Rdw,
    /// How much room a table with DEPENDING ON takes.
    pub occurs: Option<Occurs>,
    /// How COMP-1 and COMP-2 fields are stored.
    pub floats: Option<Floats>,
    /// Which values choose each REDEFINES.
    pub when: BTreeMap<String, List<String>>,
    /// A database: sqlite:PATH or postgres://…
    pub url: Option<Expanded>,
    /// The SQL query whose rows are the input.
    pub query: Option<String>,
    /// The values of $1, $2 and so on.
    pub parameters: Vec<Scalar>,
    /// A program that turns the input into JSON Lines.
    pub command: Vec<Expanded>,
    /// A folder to watch: here, or at an sftp:// or s3:// address.
    pub inbox: Option<Expanded>,
    /// How to log in at an sftp:// address.
    pub sftp: Option<Sftp>,
    /// How to reach an s3:// address.
    pub s3: Option<S3>,
    /// What becomes of a remote inbox's file once its run has ended.
    pub after_reading: Option<AfterReading>,
    /// A port on 127.0.0.1, or an address with a port, at which each POST is an input.
    pub listen: Option<Scalar>,
    /// Who may post there, and the limits.
    pub http: HttpInput,
    /// How long a file must be unchanged before it is taken.
    pub settle: Option<Period>,
    /// How often to look for input.
    pub poll: Option<Period>,
    /// A statement that marks rows as taken.
    pub after: Option<String>,
    /// The columns that are the parameters of `after`.
    pub after_columns: List<String>,
    /// When the input is marked as taken, such as by running `after`.
    pub commit: Commit,
    /// With `commit`, the input is marked as taken even if its run fails.
    pub on_failure: OnFailure,
    /// With `accept`, a job delivers an input or a message again that it has delivered before.
    pub duplicates: Duplicates,
    /// For how long a job knows a message that it has delivered.
    pub look_back: Option<Period>,
    /// With `accept`, a job delivers test traffic like any other.
    pub test: TestTraffic,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Widths {
    #[default]
    Characters,
    Bytes,
    /// Characters, of which each must be written as one byte.
    #[serde(rename = "single-bytes")]
    SingleBytes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Unmatched {
    #[default]
    Error,
    Skip,
}
