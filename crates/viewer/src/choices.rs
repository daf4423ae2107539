//! The settings that the page can change: what one record is, and which schema applies.

use std::path::PathBuf;

use recordmill_core::Format;
use recordmill_engine::Profile;
use recordmill_engine::read::{FrameScan, OpenedInput};
use recordmill_settings::{List, Settings};
use serde::{Deserialize, Serialize};

use crate::error::ViewerResult;
use crate::viewed_file::ViewedFile;

/// The page's form, as the user has typed it. An empty text means that the key is not set.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordChoices {
    each: String,
    force_single: bool,
    group_by: String,
    new_record_on: String,
    schema: String,
}

impl RecordChoices {
    /// The profile's settings. If they do not say what a record is, the start of the file does, so
    /// that a large file is not shown as one record.
    pub fn suggested(profile: &Profile, file: &ViewedFile) -> ViewerResult<Self> {
        let Settings { records, input, .. } = &profile.settings;
        let rules = profile.rules()?.into();
        let (_, opened) = FrameScan::begin(file.input(), &rules, &profile.swap_space());
        let mut each = records.each.clone();
        if each.is_none() && !records.force_single {
            each = opened.as_ref().and_then(suggested_each);
        }
        let schema = input.schema.as_ref().map(|path| path.display().to_string());
        Ok(Self {
            each: each.unwrap_or_default(),
            force_single: records.force_single,
            group_by: records.group_by.join(","),
            new_record_on: records.new_record_on.join(","),
            schema: schema.unwrap_or_default(),
        })
    }

    /// The profile with these choices in place of its own, also where a choice is empty.
    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut profile = profile.clone();
        let Settings { records, input, .. } = &mut profile.settings;
        records.each = non_blank(&self.each);
        records.force_single = self.force_single;
        records.group_by = field_list(&self.group_by);
        records.new_record_on = field_list(&self.new_record_on);
        input.schema = non_blank(&self.schema).map(PathBuf::from);
        profile
    }
}

fn suggested_each(input: &OpenedInput) -> Option<String> {
    if input.format == Some(Format::X12) {
        return Some("message".into());
    }
    input.suggested_each.first().cloned()
}

/// What the user has typed, without the blanks round it, unless nothing is left.
pub fn non_blank(text: &str) -> Option<String> {
    let text = text.trim();
    if text.is_empty() { None } else { Some(text.into()) }
}

fn field_list(text: &str) -> List<String> {
    List(text.split(',').filter_map(non_blank).collect())
}
