//! `recordmill schema`.

use std::fs;

use recordmill_core::{counted, did_you_mean};
use recordmill_definitions::import::{Imported, ImportedSchema, import};
use recordmill_definitions::schema::SchemaLoader;
use recordmill_formats::SCHEMAS;

use super::arguments::Schema;
use super::destination::Destination;
use super::run::Failure;
use super::terminal;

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
    let Imported { files, left_out: mut flaws } = import(source)
        .map_err(|cause| Failure::Run(format!("cannot import {}: {cause}", source.display())))?;
    fs::create_dir_all(folder).map_err(|error| Failure::writing(folder, &error))?;
    let mut loader = SchemaLoader::default();
    for ImportedSchema { name, text } in files {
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
