//! The keys under `[map]` and `[write]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use recordmill_core::column::ColumnType;
use serde::Deserialize;

use crate::form::{Form, UnwritableExtension};
use crate::values::{Character, Delimiters, Label, List, Scalar};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Map {
    /// A .jq or .xsl file.
    pub file: Option<PathBuf>,
    /// A jq program.
    pub jq: Option<String>,
    /// The CSV files for `lookup`, by name.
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
    /// The form to write.
    pub to: Option<Form>,
    pub encoding: Option<Label>,
    pub line_end: Option<String>,
    pub delimiter: Option<Character>,
    /// Whether a table begins with the names of its columns.
    pub header: Option<bool>,
    /// The columns to write, in their order.
    pub columns: List<String>,
    /// The types of columns, by name.
    pub types: BTreeMap<String, ColumnType>,
    pub arrays: Arrays,
    /// Writes text that a spreadsheet would run as a formula unchanged.
    pub keep_formulas: bool,
    pub sheet: Option<String>,
    pub root: Option<String>,
    pub element: Option<String>,
    pub namespaces: BTreeMap<String, String>,
    /// A profile with the layout to write by.
    pub layout: Option<PathBuf>,
    /// WE60 exports to write IDocs by; or EDI schemas, or `bundled`, that each message must fit.
    pub schema: Option<PathBuf>,
    pub delimiters: Delimiters,
    /// Values for the envelopes' headers, by position.
    pub envelope: BTreeMap<String, Scalar>,
    /// Takes control numbers from the counters in the state folder.
    pub renumber: bool,
}

/// X12 files are often named after their transaction set. A number may also be a mere serial, so
/// these count only where no form is named.
const TRANSACTION_SET_EXTENSIONS: [&str; 27] = [
    "204", "210", "214", "270", "271", "276", "277", "278", "810", "820", "824", "832", "834",
    "835", "837", "846", "850", "852", "855", "856", "860", "865", "940", "945", "990", "997",
    "999",
];

/// Whether `write.to` was chosen for a particular output file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FormChoice {
    /// The user named the form for this very file, so its extension does not matter.
    Named,
    /// `write.to` is at most the profile's default, which the file's extension overrides.
    ByExtension,
}

impl Write {
    /// Takes the form and the delimiter that an output file's extension promises.
    pub fn adapt_to_file(
        &mut self,
        path: &Path,
        choice: FormChoice,
    ) -> Result<(), UnwritableExtension> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        // These extensions serve several forms.
        let fits_extension = matches!(
            (self.to, extension.as_str()),
            (Some(Form::X12), "edi") | (Some(Form::IdocXml | Form::Isf), "xml")
        );
        if choice == FormChoice::ByExtension
            && !fits_extension
            && let Some(promised) = Form::for_extension(&extension)?
        {
            self.to = Some(promised);
        }
        if TRANSACTION_SET_EXTENSIONS.contains(&extension.as_str()) {
            self.to.get_or_insert(Form::X12);
        }
        if extension == "tsv" {
            self.delimiter.get_or_insert(Character(Some('\t')));
        }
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
