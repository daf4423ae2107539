//! Reads the fields that chunks and file names take from a record.

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, quoted};
use recordmill_parsers::ReadRules;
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
    rules: &'a ReadRules,
    record: RecordText<'_>,
    origin: &RecordOrigin,
    meta: &mut RecordMeta,
) -> Option<&'a str> {
    let settings = &rules.settings.chunk;
    if meta.rejected.is_some() || !has_chunk_fields(settings) {
        return None;
    }
    let mut reader = ChunkFieldReader {
        batch: settings.batch.as_deref(),
        amount: settings.amount.as_deref(),
        origin,
        fields: ChunkFields { batch_id: None, amount: None },
        has_amount: false,
    };
    let outcome =
        if rules.joins_records_later() { reader.read_items(record) } else { reader.read(record) };
    if let Err(rejection) = outcome {
        meta.rejected = Some(rejection);
        reader.fields.amount = None;
    }
    let missing_batch = settings.batch.as_deref().filter(|_| reader.fields.batch_id.is_none());
    let missing_amount = settings.amount.as_deref().filter(|_| !reader.has_amount);
    meta.chunk_fields = Some(Box::new(reader.fields));
    missing_batch.or(missing_amount)
}

/// Takes the first value of the batch's field, and adds up the amounts.
struct ChunkFieldReader<'a> {
    batch: Option<&'a str>,
    amount: Option<&'a str>,
    origin: &'a RecordOrigin,
    fields: ChunkFields,
    /// Whether the amount's field has been found, even if it is blank.
    has_amount: bool,
}

impl ChunkFieldReader<'_> {
    fn read(&mut self, record: RecordText<'_>) -> Result<(), Rejection> {
        if let Some(field) = self.batch
            && self.fields.batch_id.is_none()
        {
            self.fields.batch_id = find_field(record, field, self.origin).map(|id| id.text);
        }
        let Some(field) = self.amount else { return Ok(()) };
        // A header may have a field of the same name, which would count once for each of its lines.
        let own = find_value(record, field, FieldSyntax::OwnSegments);
        let Some(amount) = own.or_else(|| find_field(record, field, self.origin)) else {
            return Ok(());
        };
        self.has_amount = true;
        if amount.text.trim().is_empty() {
            return Ok(());
        }
        // A JSON number has a decimal point, whatever the input's text uses.
        let marks = if amount.is_string { self.origin.marks } else { DecimalMarks::default() };
        let number = marks.parse(amount.text.as_bytes()).map_err(|error| {
            Rejection::new(
                Code::ChunkAmount,
                format!("the amount {} {error}", quoted(&amount.text)),
            )
        })?;
        *self.fields.amount.get_or_insert_default() += number;
        Ok(())
    }

    /// Reads each member of `{"items":[…]}`. A field may be named with or without that key.
    fn read_items(&mut self, record: RecordText<'_>) -> Result<(), Rejection> {
        self.batch = self.batch.map(path_in_item);
        self.amount = self.amount.map(path_in_item);
        let mut cursor = record.cursor();
        cursor.value();
        cursor.member();
        while let Some(item) = cursor.value() {
            if item.is_container()
                && let Some(json) = cursor.read_container(item, usize::MAX)
            {
                self.read(RecordText::Slice(json))?;
            }
            cursor.release();
        }
        Ok(())
    }
}

fn path_in_item(path: &str) -> &str {
    path.strip_prefix("items.").or(path.strip_prefix("items/")).unwrap_or(path)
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
