//! What an input's type and layout say of its records, before any is read.

use std::collections::HashSet;

use recordmill_core::column::{ColumnType, FieldTypes, OtherFields, RecordShape, TypeHint};
use recordmill_core::{DocumentType, Format};
use recordmill_parsers::ReadRules;

/// `format` is the input's type, if that is known. `query_columns` are those that a database declares.
pub(crate) fn record_shape(
    rules: &ReadRules,
    format: Option<Format>,
    query_columns: &[(String, TypeHint)],
) -> RecordShape {
    if let Some(tables) = &rules.tables {
        return RecordShape::Row(tables.field_types());
    }
    if let Some(layout) = &rules.layout {
        return RecordShape::Segments(layout.field_types());
    }
    let Some(format) = format.filter(|_| !rules.groups_records()) else {
        return RecordShape::Unknown;
    };
    match format.document_type() {
        DocumentType::Csv => RecordShape::Row(FieldTypes::ALL_TEXT),
        DocumentType::Edifact | DocumentType::X12 | DocumentType::Idoc => {
            RecordShape::Segments(FieldTypes::ALL_TEXT)
        }
        DocumentType::Database if rules.settings.input.header != Some(false) => {
            query_shape(query_columns)
        }
        _ => RecordShape::Unknown,
    }
}

/// The shape of the rows that a table would have had, if it is read as plain rows under these names.
pub(super) fn shape_of_header(
    rules: &ReadRules,
    format: Format,
    names: &[String],
) -> Option<RecordShape> {
    if names.is_empty() || rules.has_layout() || rules.groups_records() {
        return None;
    }
    let hint = match format.document_type() {
        DocumentType::Csv => TypeHint::Known(ColumnType::Text),
        DocumentType::Excel => TypeHint::default(),
        _ => return None,
    };
    let declared = names.iter().map(|name| (name.clone(), hint)).collect();
    Some(RecordShape::Row(FieldTypes { declared, others: OtherFields::Absent }))
}

/// A column whose name is blank, padded or repeated gets another key, and so is left out. One with
/// a dot would be taken for a nested field.
fn query_shape(columns: &[(String, TypeHint)]) -> RecordShape {
    let mut seen = HashSet::new();
    let keeps_name = |(name, _): &&(String, TypeHint)| {
        !name.is_empty() && name.trim() == name && !name.contains('.') && seen.insert(name.clone())
    };
    let declared: Vec<_> = columns.iter().filter(keeps_name).cloned().collect();
    let is_complete = !declared.is_empty() && declared.len() == columns.len();
    let others = if is_complete { OtherFields::Absent } else { OtherFields::Anything };
    RecordShape::Row(FieldTypes { declared, others })
}
