//! Reads the fields that chunks and file names take from a record.

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, quoted};
use recordmill_settings::Chunk;
use recordmill_writers::{OutputValue, Refusal, ValueText};

use super::batch::{ChunkFields, RecordMeta, RecordOrigin};
use crate::read::{FieldSyntax, FieldValue, Rejection, find_text, find_value};
use crate::record::RecordText;

/// The longest value that may stand in a file's name.
const MAX_NAME_FIELD_LEN: usize = 200;

/// Whether chunks read anything from their records.
pub(super) fn has_chunk_fields(settings: &Chunk) -> bool {
    settings.batch.is_some() || settings.amount.is_some()
}

/// Sets a sound record's `chunk_fields`, and rejects it if its amount is no number. Returns the
/// name of the first field that it lacks.
pub(super) fn read_chunk_fields<'a>(
    settings: &'a Chunk,
    record: RecordText<'_>,
    origin: &RecordOrigin,
    meta: &mut RecordMeta,
) -> Option<&'a str> {
    if meta.rejected.is_some() || !has_chunk_fields(settings) {
        return None;
    }
    let mut missing = None;
    let mut read = |field: &'a Option<String>| {
        let field = field.as_deref()?;
        let value = find_field(record, field, origin);
        if value.is_none() {
            missing.get_or_insert(field);
        }
        value
    };
    let mut fields =
        ChunkFields { batch_id: read(&settings.batch).map(|id| id.text), amount: None };
    if let Some(amount) = read(&settings.amount)
        && !amount.text.trim().is_empty()
    {
        // A JSON number has a decimal point, whatever the input's text uses.
        let marks = if amount.is_string { origin.marks } else { DecimalMarks::default() };
        match marks.parse(amount.text.as_bytes()) {
            Ok(number) => fields.amount = Some(number),
            Err(error) => meta
                .reject(Code::ChunkAmount, format!("the amount {} {error}", quoted(amount.text))),
        }
    }
    meta.chunk_fields = Some(Box::new(fields));
    missing
}

pub(super) fn missing_chunk_field(field: &str) -> Rejection {
    Rejection::new(
        Code::FieldUnseen,
        format!("the record has no field `{field}`, which the chunks need"),
    )
}

/// Reads a field for a file's name from the mapped value, or else from the record that it came from.
pub(super) fn read_name_field(
    field: &str,
    value: OutputValue<'_>,
    record: RecordText<'_>,
    origin: &RecordOrigin,
) -> Result<String, Refusal> {
    let in_value = match value.json {
        ValueText::Slice(json) => find_text(RecordText::Slice(json), field, FieldSyntax::Segments),
        ValueText::Spooled(_) => None,
    };
    match in_value.or_else(|| find_field(record, field, origin).map(|value| value.text)) {
        Some(text) if !text.trim().is_empty() && text.len() <= MAX_NAME_FIELD_LEN => Ok(text),
        Some(_) | None => Err(Refusal::new(
            Code::WriteValue,
            format!(
                "the file's name needs `{field}`, which is missing, blank or longer than {MAX_NAME_FIELD_LEN} bytes"
            ),
        )),
    }
}

/// Looks in the record as its type suggests, then in any segments that it has, and then in what
/// precedes it.
fn find_field(record: RecordText<'_>, field: &str, origin: &RecordOrigin) -> Option<FieldValue> {
    let syntax = FieldSyntax::of(origin.format);
    if let Some(value) = find_value(record, field, syntax) {
        return Some(value);
    }
    if syntax != FieldSyntax::Segments
        && let Some(value) = find_value(record, field, FieldSyntax::Segments)
    {
        return Some(value);
    }
    let envelope = origin.context.envelope.as_ref()?;
    find_value(RecordText::Slice(envelope.as_bytes()), field, FieldSyntax::Path)
}
