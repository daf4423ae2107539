//! Runs a jq mapping on one record after the other.

use std::iter;
use std::sync::Arc;

use recordmill_core::{Code, Format, JsonBuffer, quoted};
use recordmill_map::jq::{Program, RecordVariables, Runner};
use recordmill_writers::Refusal;

use super::batch::RecordOrigin;
use crate::read::{FieldSyntax, find_text};
use crate::record::RecordText;

/// The buffer of values shrinks to this capacity after a large record.
const MAX_KEPT_CAPACITY: usize = 1 << 20;

/// One thread's jq runner, with the buffers that it uses again for each record.
pub(super) struct JqMapper {
    runner: Runner,
    /// The JSON of the latest record's values, back to back.
    values: JsonBuffer,
    value_ends: Vec<usize>,
}

impl JqMapper {
    pub fn new(program: &Arc<Program>) -> Self {
        Self {
            runner: Runner::new(program.clone()),
            values: JsonBuffer::default(),
            value_ends: Vec::new(),
        }
    }

    /// Maps the record with this index, and returns the JSON of each of its values.
    #[inline]
    pub fn map(
        &mut self,
        record: &[u8],
        index: u64,
        total_records: u64,
        origin: &RecordOrigin,
    ) -> Result<impl Iterator<Item = &[u8]> + use<'_>, Refusal> {
        let variables = RecordVariables {
            index,
            records: total_records,
            input: origin.name(),
            envelope: origin.context.envelope.as_deref(),
            marks: origin.marks,
        };
        self.values.reset(MAX_KEPT_CAPACITY);
        self.value_ends.clear();
        if let Err(cause) =
            self.runner.run(record, &variables, &mut self.values, &mut self.value_ends)
        {
            let record = describe_record(record, index, origin.format);
            return Err(Refusal::new(
                Code::MapFailed,
                format!("the mapping fails on {record}: {cause}"),
            ));
        }
        let values = self.values.as_bytes();
        let starts = iter::once(&0).chain(&self.value_ends);
        Ok(starts.zip(&self.value_ends).map(move |(&start, &end)| &values[start..end]))
    }
}

/// Names a record for a message, with its document's number where the standard gives that a place.
fn describe_record(record: &[u8], index: u64, format: Option<Format>) -> String {
    const NUMBER_FIELDS: [(Format, &[&str]); 3] = [
        (Format::Edifact, &["BGM02"]),
        (Format::X12, &["BEG03", "BAK03", "BIG02", "BSN02", "BHT03", "ST02"]),
        (Format::Idoc, &["DOCNUM"]),
    ];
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
