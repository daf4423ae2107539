//! Makes the profile that the page offers for download.
//!
//! It is the profile that the viewer began with, in which each key that a flag or the page can
//! change is set to its present value, or removed. Paths become absolute, so that it runs from anywhere.

use std::path::{self, Path};

use recordmill_engine::{Profile, Reader};
use recordmill_settings::{Scalar, Settings};
use toml::{Table, Value};

use crate::error::ViewerResult;
use crate::preview::with_mapping;

/// The keys whose paths count from the profile's folder. `*` is any key of a table.
const PATH_KEYS: [&str; 9] = [
    "state",
    "input.inbox",
    "input.url",
    "map.tables.*",
    "limits.swap_dir",
    "output.file",
    "output.sql.url",
    "route.profile",
    "connection.*.inbox",
];

/// The profile as TOML. `jq` is the mapping in the page's editor, which may be empty.
///
/// It fails where `convert` would refuse the result.
pub fn export_profile(profile: &Profile, jq: &str) -> ViewerResult<String> {
    let text = profile_text(&with_mapping(profile.clone(), jq))?;
    Reader::new([], &Profile::parse(&text)?)?;
    Ok(text)
}

/// The keys in which the profile and its flags differ from the default.
pub fn profile_text(profile: &Profile) -> ViewerResult<String> {
    let settings = &profile.settings;
    let mut document: Table = profile.text().parse()?;
    if let Some(file) = &settings.file {
        let folder = file.parent().unwrap_or(&settings.folder);
        for (key, value) in &mut document {
            make_paths_absolute(value, key, folder);
        }
    }
    if let Some(table) = table_mut(&mut document, "input") {
        export_input(settings, table);
    }
    if let Some(table) = table_mut(&mut document, "records") {
        export_records(settings, table);
    }
    if let Some(table) = table_mut(&mut document, "map") {
        set(table, "file", settings.map.file.as_deref().map(absolute));
        set(table, "jq", settings.map.jq.clone());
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
    let schema =
        |path: &Path| if path == Path::new("bundled") { "bundled".into() } else { absolute(path) };
    set(table, "schema", input.schema.as_deref().map(schema));
    set(table, "strict", unless_default(input.strict));
    set(table, "query", input.query.clone());
    // The profile's own parameters and address stay as they are written if a variable in them may hold a secret.
    if !table.get("parameters").is_some_and(|written| written.to_string().contains("${")) {
        let parameters: Vec<_> = input.parameters.iter().map(parameter).collect();
        set(table, "parameters", unless_default(parameters));
    }
    if let Some(url) = &input.url
        && (url.written == url.text || !table.contains_key("url"))
    {
        set(table, "url", Some(absolute_location(&url.text, &settings.folder)));
    }
}

fn parameter(scalar: &Scalar) -> Value {
    match scalar.text.parse() {
        Ok(value) if !scalar.is_text => value,
        _ => scalar.text.clone().into(),
    }
}

fn export_records(settings: &Settings, table: &mut Table) {
    let records = &settings.records;
    set(table, "each", records.each.clone());
    set(table, "table", unless_default(records.table.to_vec()));
    set(table, "force_single", unless_default(records.force_single));
    set(table, "group_by", unless_default(records.group_by.to_vec()));
    set(table, "new_record_on", unless_default(records.new_record_on.to_vec()));
}

/// `key` has the keys that lead to `value`, with dots between them.
fn make_paths_absolute(value: &mut Value, key: &str, folder: &Path) {
    match value {
        Value::Table(table) => {
            for (name, value) in table {
                let is_free_name = matches!(key, "map.tables" | "connection");
                make_paths_absolute(
                    value,
                    &format!("{key}.{}", if is_free_name { "*" } else { name }),
                    folder,
                );
            }
        }
        Value::Array(items) => {
            for item in items {
                make_paths_absolute(item, key, folder);
            }
        }
        Value::String(text) if PATH_KEYS.contains(&key) => *text = absolute_location(text, folder),
        Value::String(text)
            if may_name_file(key) && !text.is_empty() && folder.join(&*text).exists() =>
        {
            *text = absolute(&folder.join(&*text));
        }
        _ => {}
    }
}

/// Whether the key may name a file. Its value may also be a bundled name or a plain argument.
fn may_name_file(key: &str) -> bool {
    let last = key.rsplit('.').next().unwrap_or_default();
    let is_own_file = matches!(key, "output.map")
        || key.ends_with("write.layout")
        || key.ends_with("write.schema");
    let is_credential =
        key.contains("sftp.") || key.contains("as2.") || key.starts_with("connection.");
    is_own_file
        || last == "command"
        || is_credential && (matches!(last, "key" | "known_hosts") || last.ends_with("certificate"))
}

/// A path or an SQLite address from `folder`. Another address, or a text that begins with a variable, stays.
fn absolute_location(text: &str, folder: &Path) -> String {
    if text.starts_with("${") || text.contains("://") {
        return text.into();
    }
    match text.strip_prefix("sqlite:") {
        Some(path) => format!("sqlite:{}", absolute_location(path, folder)),
        None => absolute(&folder.join(text)),
    }
}

fn absolute(path: &Path) -> String {
    path::absolute(path).unwrap_or(path.into()).display().to_string()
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
