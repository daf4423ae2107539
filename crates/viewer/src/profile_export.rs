//! Makes the profile that the page offers for download.
//!
//! It is the profile that the viewer began with, in which each key that a flag or the page can
//! change is set to its present value, or removed. All other keys stay as they are.

use std::path::Path;

use recordmill_engine::Profile;
use recordmill_settings::Settings;
use toml::{Table, Value};

use crate::choices::non_blank;
use crate::error::ViewerResult;

/// The profile as TOML. `jq` is the mapping in the page's editor, which may be empty.
pub fn export_profile(profile: &Profile, jq: &str) -> ViewerResult<String> {
    let settings = &profile.settings;
    let mut document: Table = profile.text().parse()?;
    if let Some(table) = table_mut(&mut document, "input") {
        export_input(settings, table);
    }
    if let Some(table) = table_mut(&mut document, "records") {
        export_records(settings, table);
    }
    if let Some(table) = table_mut(&mut document, "map") {
        export_mapping(settings, jq, table);
    }
    document.retain(|_, value| !value.as_table().is_some_and(Table::is_empty));
    Ok(document.to_string())
}

fn export_input(settings: &Settings, table: &mut Table) {
    let input = &settings.input;
    set(table, "format", input.format.map(|format| format.to_string()));
    set(table, "encoding", input.encoding.map(|label| label.0.name().to_string()));
    set(table, "delimiter", input.delimiter.and_then(|sign| sign.0).map(String::from));
    set(table, "header", input.header);
    set(table, "skip_rows", unless_default(input.skip_rows as i64));
    set(table, "sheet", input.sheet.as_ref().map(|sheet| sheet.text.clone()));
    set(table, "schema", input.schema.as_deref().map(|path| relative_path(path, settings)));
    set(table, "strict", unless_default(input.strict));
}

fn export_records(settings: &Settings, table: &mut Table) {
    let records = &settings.records;
    set(table, "each", records.each.clone());
    set(table, "force_single", unless_default(records.force_single));
    set(table, "group_by", unless_default(records.group_by.to_vec()));
    set(table, "new_record_on", unless_default(records.new_record_on.to_vec()));
}

/// A program in the editor takes the place of the profile's mapping file.
fn export_mapping(settings: &Settings, jq: &str, table: &mut Table) {
    let jq = non_blank(jq);
    let file = if jq.is_some() { None } else { settings.map.file.as_deref() };
    set(table, "file", file.map(|path| relative_path(path, settings)));
    set(table, "jq", jq);
}

/// The table of this name, which is added if it is missing.
fn table_mut<'a>(document: &'a mut Table, name: &str) -> Option<&'a mut Table> {
    document.entry(name).or_insert(Table::new().into()).as_table_mut()
}

/// Sets the key, or removes it if there is no value.
fn set(table: &mut Table, key: &str, value: Option<impl Into<Value>>) {
    match value {
        Some(value) => table.insert(key.into(), value.into()),
        None => table.remove(key),
    };
}

fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
    if value == T::default() { None } else { Some(value) }
}

/// The path as a profile gives it, counting from the profile's folder.
fn relative_path(path: &Path, settings: &Settings) -> String {
    path.strip_prefix(&settings.folder).unwrap_or(path).display().to_string()
}
