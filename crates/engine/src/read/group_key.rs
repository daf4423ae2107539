//! Finds where `--group-by` and `--new-record-on` begin a group, in an input without a layout.

use recordmill_core::{Code, Format, same_name};
use recordmill_settings::Records;

use super::lookup::{FieldSyntax, find_text};
use crate::record::RecordText;

/// Watches some fields from one record to the next.
pub struct GroupKey {
    fields: Vec<WatchedField>,
    /// How many fields must change: one for `--group-by`, and all for `--new-record-on`.
    changes_needed: usize,
    syntax: FieldSyntax,
    /// Whether the fields of some record have been read.
    has_previous: bool,
}

struct WatchedField {
    name: String,
    /// If set, only a change to this value counts.
    trigger: Option<String>,
    previous: Option<String>,
    /// Whether any record has had the field.
    was_seen: bool,
}

impl WatchedField {
    /// Takes the field's value in the next record, and says whether that counts as a change.
    fn update(&mut self, value: Option<String>) -> bool {
        let text = value.as_deref().unwrap_or_default();
        let has_changed =
            value != self.previous && self.trigger.as_deref().is_none_or(|trigger| trigger == text);
        self.was_seen |= value.is_some();
        self.previous = value;
        has_changed
    }
}

impl GroupKey {
    pub fn new(records: &Records, format: Option<Format>) -> Self {
        let mut fields = Vec::new();
        for (name, trigger) in records.watched_fields() {
            fields.push(WatchedField {
                name: name.into(),
                trigger: trigger.map(Into::into),
                previous: None,
                was_seen: false,
            });
        }
        let changes_needed = if records.group_by.is_empty() { fields.len() } else { 1 };
        Self { fields, changes_needed, syntax: FieldSyntax::of(format), has_previous: false }
    }

    /// Whether the settings name any field. If not, no record begins a group.
    pub fn watches_any(&self) -> bool {
        !self.fields.is_empty()
    }

    /// Takes the next record, and says whether it begins a group other than the first.
    pub fn starts_group(&mut self, record: RecordText<'_>) -> bool {
        let values = self.values_in(record);
        self.update(values)
    }

    /// Whether a record that is rejected for `code` still shows which group it belongs to.
    pub(super) fn is_readable_in(&self, record: RecordText<'_>, code: Code) -> bool {
        if self.values_in(record).contains(&None) {
            return false;
        }
        let shifts_cells = matches!(
            code,
            Code::CsvLongRow | Code::CsvUnclosedQuote | Code::CsvInnerQuote | Code::CsvEscapedQuote
        );
        !shifts_cells || self.is_unchanged(record) || self.fills_first_cells(record)
    }

    /// Whether the row begins with the fields, so that no damaged cell stands before them.
    fn fills_first_cells(&self, row: RecordText<'_>) -> bool {
        let mut cursor = row.cursor();
        cursor.value();
        for _ in &self.fields {
            let Some((key, _)) = cursor.member() else { return false };
            let key = String::from_utf8_lossy(cursor.text(key));
            if !self.fields.iter().any(|field| same_name(&key, &field.name)) {
                return false;
            }
        }
        true
    }

    /// Whether the record has all the values of the one before it.
    pub(super) fn is_unchanged(&self, record: RecordText<'_>) -> bool {
        self.fields
            .iter()
            .all(|field| find_text(record, &field.name, self.syntax) == field.previous)
    }

    /// The fields that no record has had. There are none before the first record.
    pub(super) fn unseen_fields(&self) -> impl Iterator<Item = &str> {
        let unseen = self.fields.iter().filter(|field| self.has_previous && !field.was_seen);
        unseen.map(|field| field.name.as_str())
    }

    fn values_in(&self, record: RecordText<'_>) -> Vec<Option<String>> {
        self.fields.iter().map(|field| find_text(record, &field.name, self.syntax)).collect()
    }

    fn update(&mut self, values: Vec<Option<String>>) -> bool {
        if values.is_empty() {
            return false;
        }
        let mut changes = 0;
        for (field, value) in self.fields.iter_mut().zip(values) {
            if field.update(value) {
                changes += 1;
            }
        }
        let starts_group = self.has_previous && changes >= self.changes_needed;
        self.has_previous = true;
        starts_group
    }
}
