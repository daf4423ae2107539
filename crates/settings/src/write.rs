//! The keys for mapping and writing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use crate::{Character, Delimiters, Label, List, Scalar};
use recordmill_core::did_you_mean;

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Map {
    /// A .jq or .xsl file.
    pub file: Option<PathBuf>,
    /// A jq program.
    pub jq: Option<String>,
    /// CSV files by the names that `lookup` knows them by.
    pub tables: BTreeMap<String, PathBuf>,
    /// Variables of the mapping.
    pub parameters: BTreeMap<String, Scalar>,
}

impl Map {
    pub fn is_set(&self) -> bool {
        self.file.is_some() || self.jq.is_some()
    }
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Write {
    pub to: Option<Form>,
    pub encoding: Option<Label>,
    pub line_end: Option<String>,
    pub delimiter: Option<Character>,
    pub header: Option<bool>,
    /// The columns to write, in their order.
    pub columns: List<String>,
    pub arrays: Arrays,
    /// Leaves text that a spreadsheet would run as it is.
    pub keep_formulas: bool,
    pub sheet: Option<String>,
    pub root: Option<String>,
    pub element: Option<String>,
    pub namespaces: BTreeMap<String, String>,
    /// A profile with the layout to write by.
    pub layout: Option<PathBuf>,
    /// WE60 exports to write IDocs by.
    pub schema: Option<PathBuf>,
    pub delimiters: Delimiters,
    /// Values of the headers, by position.
    pub envelope: BTreeMap<String, Scalar>,
    /// Takes control numbers from the counters.
    pub renumber: bool,
}

impl Write {
    /// Takes what a file's extension promises, unless the form `is_named` for this very file.
    pub fn adapt_to(&mut self, path: &Path, is_named: bool) -> Result<(), String> {
        let has = |extension: &str| {
            path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
        };
        match (self.to, Form::of_file(path)) {
            _ if is_named => {}
            // These extensions serve several forms.
            (Some(Form::X12), _) if has("edi") => {}
            (Some(Form::IdocXml | Form::Isf), _) if has("xml") => {}
            (own, promised) => self.to = promised?.or(own),
        }
        self.delimiter = self.delimiter.or(has("tsv").then_some(Character(Some('\t'))));
        Ok(())
    }
}

/// What becomes of a list in a row.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Arrays {
    #[default]
    Columns,
    Json,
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

/// Each with its name, its media type and its extensions.
pub(super) const FORMS: [(Form, &str, &str, &[&str]); 13] = [
    (Form::JsonLines, "jsonl", "application/x-ndjson", &["jsonl", "ndjson"]),
    (Form::Json, "json", "application/json", &["json"]),
    (Form::Csv, "csv", "text/csv", &["csv", "tsv"]),
    (Form::Xml, "xml", "application/xml", &["xml"]),
    (
        Form::Xlsx,
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        &["xlsx"],
    ),
    (Form::Parquet, "parquet", "application/vnd.apache.parquet", &["parquet"]),
    (Form::Edifact, "edifact", "application/EDIFACT", &["edifact", "edi"]),
    (Form::X12, "x12", "application/EDI-X12", &["x12"]),
    (Form::Idoc, "idoc", "text/plain", &["idoc"]),
    (Form::IdocXml, "idoc-xml", "application/xml", &[]),
    (Form::Fixed, "fixed", "text/plain", &["ach"]),
    (Form::Isf, "isf", "application/xml", &["isf"]),
    (Form::Text, "text", "text/plain", &[]),
];

impl Form {
    /// The form that the file's extension promises.
    fn of_file(path: &Path) -> Result<Option<Self>, String> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if ["xls", "xlsb", "ods", "gz", "zip"].contains(&extension.as_str()) {
            return Err(format!(
                "cannot write .{extension}; choose another extension, or name the form"
            ));
        }
        Ok(FORMS.iter().find(|form| form.3.contains(&extension.as_str())).map(|form| form.0))
    }

    #[doc(hidden)]
    pub fn media_type(self) -> &'static str {
        FORMS[self as usize].2
    }

    /// Whether a file of it can take more records once it is whole.
    #[doc(hidden)]
    pub fn can_grow(self) -> bool {
        !matches!(self, Self::Xlsx | Self::Parquet)
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(FORMS[*self as usize].1)
    }
}

impl FromStr for Form {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = FORMS.iter().find(|form| form.1.eq_ignore_ascii_case(name.trim()));
        known.map(|form| form.0).ok_or_else(|| {
            let names = FORMS.map(|form| form.1);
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
