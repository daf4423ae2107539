//! Runs a jq mapping on the records of a batch.

use recordmill_core::decimal::MarksOfText;
use recordmill_core::{Code, Format, quoted};
use recordmill_map::jq::{Batch, RecordInput};
use recordmill_value::{Keys, Value};
use recordmill_writers::Refusal;

use super::batch::{RecordMeta, RecordOrigin};
use crate::read::{FieldSyntax, find_text};
use crate::record::RecordText;

/// The fields with a document's number, where its standard gives that a place.
pub(super) const NUMBER_FIELDS: [(Format, &[&str]); 3] = [
    (Format::Edifact, &["BGM02"]),
    (Format::X12, &["BEG03", "BAK03", "BIG02", "BSN02", "BHT03", "ST02"]),
    (Format::Idoc, &["DOCNUM"]),
];

/// Maps the records of one batch.
pub(super) struct JqMapper<'m, 'b> {
    pub batch: &'m mut Batch<'b>,
    /// The texts of the whole batch.
    pub texts: &'m str,
    pub total_records: u64,
}

impl JqMapper<'_, '_> {
    /// Passes each value that the record is mapped to to `take`.
    #[inline]
    pub fn map(
        &mut self,
        meta: &RecordMeta,
        origin: &RecordOrigin,
        take: impl FnMut(&Value<'_>, MarksOfText<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Some(json) = self.texts.get(meta.text.clone()) else {
            return Err(Refusal::new(Code::MapFailed, "the record's text is not UTF-8"));
        };
        let input = RecordInput {
            padded_json: &self.texts[meta.text.start..],
            json_len: json.len(),
            index: meta.index,
            records: self.total_records,
            ..input_of(origin)
        };
        self.batch.run(&input, take).unwrap_or_else(|cause| {
            let record = describe_record(json.as_bytes(), meta.index, origin.format);
            Err(Refusal::new(Code::MapFailed, format!("the mapping fails on {record}: {cause}")))
        })
    }
}

/// What a mapping knows of all records of one origin. The caller adds the record itself.
#[inline]
pub(super) fn input_of(origin: &RecordOrigin) -> RecordInput<'_> {
    let has_own_keys =
        matches!(origin.format, Some(Format::Csv | Format::Edifact | Format::X12 | Format::Xml));
    RecordInput {
        keys: if has_own_keys { Keys::Distinct } else { Keys::MayRepeat },
        file: &origin.file,
        envelope: origin.context.envelope.as_deref(),
        marks: origin.marks,
        ..RecordInput::default()
    }
}

/// Names a record for a message.
fn describe_record(record: &[u8], index: u64, format: Option<Format>) -> String {
    if let Some((_, fields)) = NUMBER_FIELDS.iter().find(|(standard, _)| Some(*standard) == format)
    {
        for field in *fields {
            if let Some(number) = find_text(RecordText::Slice(record), field, FieldSyntax::Segments)
            {
                return format!("record {index} ({field} {})", quoted(number));
            }
        }
    }
    format!("record {index}")
}
