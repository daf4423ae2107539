//! `recordmill schema`: imports definitions, or prints a bundled schema or that of profiles.

use std::path::Path;

use recordmill_core::{counted, did_you_mean};
use recordmill_formats::{PROFILE_SCHEMA, SCHEMAS};
use recordmill_tools::escape_controls;
use recordmill_tools::schema_import::import_schemas;

use super::arguments::SchemaCommand;
use super::destination::print_text;
use super::exit::{CommandResult, ExitStatus, UsageError};
use super::terminal::eprint_line;

pub fn run(command: &SchemaCommand) -> CommandResult {
    let text = match command {
        SchemaCommand::Import { source, only, out_dir } => return import(source, only, out_dir),
        SchemaCommand::Profile => PROFILE_SCHEMA,
        SchemaCommand::Print { name } => bundled_schema(name)?,
    };
    print_text(text)?;
    Ok(ExitStatus::Success)
}

/// Succeeds if nothing was left out.
fn import(source: &Path, only: &[String], folder: &Path) -> CommandResult {
    let summary = import_schemas(source, only, folder)?;
    for note in &summary.notes {
        eprint_line(&format!("note: {}", escape_controls(note)));
    }
    for message in &summary.left_out {
        eprint_line(&format!("left out: {}", escape_controls(message)));
    }
    for layout in &summary.layouts {
        eprint_line(&format!("a layout in {}", layout.display()));
    }
    let folder = folder.display();
    if summary.idoc_file_count > 0 {
        let files = counted(summary.idoc_file_count, "file");
        eprint_line(&format!("{files} of IDoc definitions in {folder}"));
    }
    let has_other_results = !summary.layouts.is_empty() || summary.idoc_file_count > 0;
    if summary.schema_count > 0 || !has_other_results {
        eprint_line(&format!("{} in {folder}", counted(summary.schema_count, "schema")));
    }
    Ok(ExitStatus::success_if(summary.left_out.is_empty()))
}

fn bundled_schema(name: &str) -> Result<&'static str, UsageError> {
    if let Some((_, text)) = SCHEMAS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return Ok(text);
    }
    let suggestion = did_you_mean(name, SCHEMAS.iter().map(|(known, _)| *known));
    Err(UsageError::UnknownSchema { name: name.into(), suggestion })
}
