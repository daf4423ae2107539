//! Makes schemas from a UN/EDIFACT directory, or from pyx12's maps of the HIPAA guides.

mod directory;
mod maps;

use std::io;
use std::path::Path;

/// What an import has made, and what it has had to leave.
#[derive(Default)]
pub struct Imported {
    pub files: Vec<ImportedSchema>,
    pub left_out: Vec<String>,
}

pub struct ImportedSchema {
    pub name: String,
    pub text: String,
}

/// A folder or an XML file holds maps. Anything else is taken for a directory.
pub fn import(source: &Path) -> io::Result<Imported> {
    let is_xml = source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
    if source.is_dir() || is_xml { maps::import(source) } else { directory::import(source) }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text.replace(char::is_control, " ")).to_string()
}

/// A line `key = { … }`, without the members that are empty.
fn table(key: &str, members: &[(&str, String)]) -> String {
    let members: Vec<_> = members
        .iter()
        .filter(|(_, value)| !["", "\"\"", "false", "[]"].contains(&value.as_str()))
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    format!("{key} = {{ {} }}\n", members.join(", "))
}

fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", items.into_iter().map(quoted).collect::<Vec<_>>().join(", "))
}
