//! The settings that the page can change: what one record is, and which schema and profile apply.

use recordmill_core::Format;
use recordmill_engine::Profile;
use recordmill_engine::read::{FrameScan, OpenedInput};
use recordmill_settings::{List, Settings};
use serde::{Deserialize, Serialize};

use crate::error::ViewerResult;
use crate::viewed_file::{ViewedFile, typed_path};

/// A JSON or XML file up to this size is shown whole, so that nothing of it is hidden.
const MAX_WHOLE_LEN: u64 = 128 << 10;
/// About how many times its size a compressed file holds.
const COMPRESSION_RATIO: u64 = 10;

/// The flags that the engine's messages name, and the page's boxes that stand for them.
const BOX_NAMES: [(&str, &str); 6] = [
    ("--each", "“One record is”"),
    ("--force-single", "“Force single”"),
    ("--group-by", "“Group by”"),
    ("--new-record-on", "“New record on”"),
    ("--schema", "“Schema”"),
    ("--table", "“Table”"),
];

/// The page's form, as the user has typed it. An empty text means that the key is not set.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordChoices {
    /// Whether the profile and the flags that the viewer was started with apply.
    pub uses_profile: bool,
    /// Whether the file is read by a layout that is learned from it.
    pub learns_layout: bool,
    each: String,
    force_single: bool,
    group_by: String,
    new_record_on: String,
    schema: String,
    /// A table takes the place of the rules above.
    table: String,
}

impl RecordChoices {
    pub fn of(profile: &Profile) -> Self {
        let Settings { records, input, .. } = &profile.settings;
        let schema = input.schema.as_ref().map(|path| path.display().to_string());
        Self {
            uses_profile: true,
            learns_layout: false,
            each: records.each.clone().unwrap_or_default(),
            force_single: records.force_single,
            group_by: join_fields(&records.group_by),
            new_record_on: join_fields(&records.new_record_on),
            schema: schema.unwrap_or_default(),
            table: join_fields(&records.table),
        }
    }

    /// No rules, and no schema.
    pub fn empty(uses_profile: bool) -> Self {
        Self { uses_profile, ..Self::default() }
    }

    /// If nothing says what a record is, the start of the file does, so that a large file is not
    /// shown as one record.
    pub fn with_suggestion(self, base: &Profile, file: &ViewedFile) -> ViewerResult<Self> {
        if !self.each.is_empty() || self.force_single || !self.table.is_empty() {
            return Ok(self);
        }
        let profile = self.apply(base);
        let rules = profile.rules()?.into();
        let (_, opened) = FrameScan::begin(file.input(), &rules, &profile.swap_space());
        let each = opened.and_then(|opened| suggested_each(&opened, file));
        Ok(Self { each: each.unwrap_or_default(), ..self })
    }

    /// The profile with these choices in place of its own, also where a choice is empty.
    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut profile = profile.clone();
        let Settings { records, input, .. } = &mut profile.settings;
        records.table = split_fields(&self.table);
        let rules = if records.table.is_empty() { self } else { &Self::default() };
        let learned_each = records.each.take().filter(|_| rules.learns_layout);
        records.each = non_blank(&rules.each).or(learned_each);
        records.force_single = rules.force_single;
        records.group_by = split_fields(&rules.group_by);
        records.new_record_on = split_fields(&rules.new_record_on);
        input.schema = non_blank(&self.schema).as_deref().map(typed_path);
        profile
    }
}

fn suggested_each(input: &OpenedInput, file: &ViewedFile) -> Option<String> {
    if input.format == Some(Format::X12) {
        return Some("message".into());
    }
    let len = if input.is_plain { file.size } else { file.size * COMPRESSION_RATIO };
    // The record that a job has rejected is shown as that job has cut it.
    if len <= MAX_WHOLE_LEN || file.reject.is_some() {
        return None;
    }
    input.suggested_each.first().cloned()
}

/// The message with the page's boxes in place of the command's flags.
pub fn with_box_names(message: &str) -> String {
    BOX_NAMES.iter().fold(message.into(), |message, (flag, name)| message.replace(flag, name))
}

/// What the user has typed, without the blanks around it, unless nothing is left.
pub fn non_blank(text: &str) -> Option<String> {
    let text = text.trim();
    if text.is_empty() { None } else { Some(text.into()) }
}

/// Splits a list at its commas. A name that has one stands in double quotes.
fn split_fields(text: &str) -> List<String> {
    let mut fields = vec![String::new()];
    let mut is_quoted = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_doubled = is_quoted && character == '"' && characters.next_if_eq(&'"').is_some();
        if character == '"' && !is_doubled {
            is_quoted = !is_quoted;
        } else if character == ',' && !is_quoted {
            fields.push(String::new());
        } else if let Some(field) = fields.last_mut() {
            field.push(character);
        }
    }
    List(fields.iter().filter_map(|field| non_blank(field)).collect())
}

fn join_fields(fields: &[String]) -> String {
    let written = |field: &String| {
        if field.contains([',', '"']) {
            format!("\"{}\"", field.replace('"', "\"\""))
        } else {
            field.clone()
        }
    };
    fields.iter().map(written).collect::<Vec<_>>().join(",")
}
