//! What is known of a document before its first record.

use std::sync::Arc;

use recordmill_core::column::{RecordShape, TypeHint};
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Format, NameCounts};
use recordmill_parsers::ReadRules;

use super::bookmark::Resumption;
use super::loops::LoopSelector;
use super::record_shape::record_shape;

/// A document that is being read. Each file in a zip, and each sheet, counts as an input here.
#[derive(Clone)]
pub struct OpenedInput {
    pub name: String,
    /// Counts the inputs of a run from 0.
    pub number: u64,
    /// Counts the files of a run from 0. The sheets of one workbook share a number, so it does not
    /// depend on the settings.
    pub file_number: u64,
    /// The rules for this input. They differ from the profile's if a layout was detected.
    pub rules: Arc<ReadRules>,
    /// Absent if the input is empty or of no known type.
    pub format: Option<Format>,
    /// The bundled profile that fits it, if it has tables and is no EDI. It need not be read by that.
    pub fitting_profile: Option<&'static str>,
    /// Whether it has no lines, and no text to show.
    pub is_binary: bool,
    /// Whether its bytes are those of the input itself, so that an offset in them can be found again.
    pub is_plain: bool,
    /// The length of its byte order mark.
    pub bom_len: u64,
    /// How its first line ends.
    pub line_end: &'static [u8],
    /// What separates its cells, if it is a table.
    pub delimiter: Option<char>,
    /// The values for `--each` that its start calls for.
    pub suggested_each: Vec<String>,
    /// What a database declares of its columns, if it is a query's rows.
    pub(super) query_columns: Vec<(String, TypeHint)>,
    /// The parts of the file that are not read, such as other sheets.
    pub(super) left_out: NameCounts,
    /// What is added to the message of a fault that costs a record.
    pub(super) rejection_note: Option<&'static str>,
    /// Set if loops are its records, in place of whole messages.
    pub(super) loop_selector: Option<LoopSelector>,
    /// Set if reading begins in its middle.
    pub(super) resumption: Option<Resumption>,
}

impl OpenedInput {
    pub(super) fn new(name: String, number: u64, rules: &Arc<ReadRules>) -> Self {
        Self {
            name,
            number,
            file_number: number,
            rules: rules.clone(),
            format: None,
            fitting_profile: None,
            is_binary: false,
            is_plain: false,
            bom_len: 0,
            line_end: b"",
            delimiter: None,
            suggested_each: Vec::new(),
            query_columns: Vec::new(),
            left_out: NameCounts::default(),
            rejection_note: None,
            loop_selector: None,
            resumption: None,
        }
    }

    pub(crate) fn record_shape(&self) -> RecordShape {
        record_shape(&self.rules, self.format, &self.query_columns)
    }

    /// For a workbook, `input.sheet`, or empty text if that is not set. Its offsets hold only under that.
    pub fn sheet_setting(&self) -> Option<&str> {
        let sheet = self.rules.settings.input.sheet.as_ref();
        (self.format == Some(Format::Excel)).then(|| sheet.map_or("", |sheet| &sheet.text))
    }

    /// How a lone separator before three digits is read in its text.
    pub fn decimal_marks(&self) -> DecimalMarks {
        DecimalMarks::of(self.format, self.delimiter, self.rules.settings.input.decimal_mark)
    }
}
