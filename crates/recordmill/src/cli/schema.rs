//! `recordmill schema`.

mod directory;
mod maps;

use std::fs;

use recordmill_core::{counted, did_you_mean};
use recordmill_formats::SCHEMAS;
use recordmill_parsers::schema::Loader;

use super::arguments::Schema;
use super::destination::Destination;
use super::run::Failure;
use super::terminal;

/// What an import has made, and what it has had to leave.
#[derive(Default)]
struct Imported {
    files: Vec<(String, String)>,
    flaws: Vec<String>,
}

/// Says whether every message was imported.
pub fn run(schema: &Schema) -> Result<bool, Failure> {
    let (source, folder) = match schema {
        Schema::Import { source, out_dir } => (source, out_dir),
        Schema::Profile => {
            return Destination::stdout()
                .write_with(|out| out.write_all(recordmill_formats::PROFILE_SCHEMA.as_bytes()))
                .map(|()| true);
        }
        Schema::Print { name } => {
            let found = SCHEMAS.iter().find(|known| known.0.eq_ignore_ascii_case(name));
            let (_, text) = found.ok_or_else(|| {
                Failure::Usage(format!(
                    "no schema is named `{name}`{}",
                    did_you_mean(name, SCHEMAS.iter().map(|known| known.0))
                ))
            })?;
            return Destination::stdout()
                .write_with(|out| out.write_all(text.as_bytes()))
                .map(|()| true);
        }
    };
    let is_maps = source.is_dir()
        || source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
    let imported = if is_maps { maps::import(source) } else { directory::import(source) };
    let Imported { files, mut flaws } = imported
        .map_err(|cause| Failure::Run(format!("cannot import {}: {cause}", source.display())))?;
    fs::create_dir_all(folder).map_err(|error| Failure::writing(folder, &error))?;
    let mut loader = Loader::default();
    for (name, text) in files {
        let path = folder.join(format!("{name}.toml"));
        fs::write(&path, text).map_err(|error| Failure::writing(&path, &error))?;
        // One that does not load would make the whole folder useless.
        if let Err(why) = loader.add(&path) {
            flaws.push(format!("{name}: {why}"));
            fs::remove_file(&path).map_err(|error| Failure::writing(&path, &error))?;
        }
    }
    flaws.iter().for_each(|flaw| terminal::say(&format!("left out: {}", terminal::harmless(flaw))));
    terminal::say(&format!(
        "{} in {}",
        counted(loader.schemas.messages.len() as u64, "schema"),
        folder.display()
    ));
    Ok(flaws.is_empty())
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
