//! The settings that the page can change, and the profile that they make.

use recordmill_settings::{List, Settings};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::Attempt;
use crate::source::Source;
use recordmill_core::Format;
use recordmill_engine::Profile;
use recordmill_engine::read::FrameScan;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    each: String,
    force_single: bool,
    group_by: String,
    new_record_on: String,
    schema: String,
}

impl Choices {
    /// The profile's own. If it names no rule, a file that would be one record is cut as its start suggests.
    pub fn suggested(profile: &Profile, source: &Source) -> Attempt<Self> {
        let Settings { records, input, .. } = &profile.settings;
        let (_, opened) =
            FrameScan::begin(source.input(), &profile.rules()?.into(), &profile.swap_space());
        let suggested = opened.filter(|_| !records.force_single).and_then(|opened| {
            if opened.format == Some(Format::X12) {
                Some("message".into())
            } else {
                opened.suggested_each.first().cloned()
            }
        });
        Ok(Self {
            each: records.each.clone().or(suggested).unwrap_or_default(),
            force_single: records.force_single,
            group_by: records.group_by.join(","),
            new_record_on: records.new_record_on.join(","),
            schema: input
                .schema
                .as_ref()
                .map(|path| path.display().to_string())
                .unwrap_or_default(),
        })
    }

    pub fn over(&self, profile: &Profile) -> Profile {
        let (mut profile, filled) = (profile.clone(), |text: &str| {
            Some(text.trim().to_owned()).filter(|text| !text.is_empty())
        });
        let Settings { records, input, .. } = &mut profile.settings;
        (records.each, records.force_single, input.schema) =
            (filled(&self.each), self.force_single, filled(&self.schema).map(Into::into));
        records.group_by = List(self.group_by.split(',').filter_map(filled).collect());
        records.new_record_on = List(self.new_record_on.split(',').filter_map(filled).collect());
        profile
    }
}

/// The text of the profile that the viewer began with, with what flags and the page have changed.
pub fn profile_text(profile: &Profile, jq: &str) -> Attempt<String> {
    let mut all: Table = profile.text().parse()?;
    let Settings { input, records, folder, map, .. } = &profile.settings;
    let (text, flag) = (
        |text: Option<String>| text.map(Value::from),
        |is_set: bool| is_set.then_some(true.into()),
    );
    let path =
        |path: &std::path::Path| path.strip_prefix(folder).unwrap_or(path).display().to_string();
    let jq = Some(jq.trim().to_owned()).filter(|jq| !jq.is_empty());
    let keys = [
        ("input", "format", text(input.format.map(|format| format.to_string()))),
        ("input", "encoding", text(input.encoding.map(|label| label.0.name().into()))),
        ("input", "delimiter", text(input.delimiter.and_then(|sign| sign.0).map(Into::into))),
        ("input", "header", input.header.map(Value::from)),
        ("input", "skip_rows", (input.skip_rows > 0).then_some((input.skip_rows as i64).into())),
        ("input", "sheet", text(input.sheet.as_ref().map(|sheet| sheet.text.clone()))),
        ("input", "schema", text(input.schema.as_deref().map(path))),
        ("input", "strict", flag(input.strict)),
        ("records", "each", text(records.each.clone())),
        ("records", "force_single", flag(records.force_single)),
        (
            "records",
            "group_by",
            (!records.group_by.is_empty()).then(|| records.group_by.to_vec().into()),
        ),
        (
            "records",
            "new_record_on",
            (!records.new_record_on.is_empty()).then(|| records.new_record_on.to_vec().into()),
        ),
        ("map", "file", text(map.file.as_deref().filter(|_| jq.is_none()).map(path))),
        ("map", "jq", text(jq)),
    ];
    for (table, key, value) in keys {
        let Value::Table(table) = all.entry(table).or_insert(Table::new().into()) else { continue };
        match value {
            Some(value) => table.insert(key.into(), value),
            None => table.remove(key),
        };
    }
    all.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
    Ok(all.to_string())
}
