//! `recordmill schema`: imports EDI schemas, or prints a bundled one or that of profiles.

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
        SchemaCommand::Import { source, out_dir } => return import(source, out_dir),
        SchemaCommand::Profile => PROFILE_SCHEMA,
        SchemaCommand::Print { name } => bundled_schema(name)?,
    };
    print_text(text)?;
    Ok(ExitStatus::Success)
}

/// Succeeds if every message was imported.
fn import(standard: &Path, folder: &Path) -> CommandResult {
    let summary = import_schemas(standard, folder)?;
    for message in &summary.left_out {
        eprint_line(&format!("left out: {}", escape_controls(message)));
    }
    eprint_line(&format!("{} in {}", counted(summary.schema_count, "schema"), folder.display()));
    Ok(ExitStatus::success_if(summary.left_out.is_empty()))
}

fn bundled_schema(name: &str) -> Result<&'static str, UsageError> {
    if let Some((_, text)) = SCHEMAS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return Ok(text);
    }
    let suggestion = did_you_mean(name, SCHEMAS.iter().map(|(known, _)| *known));
    Err(UsageError::UnknownSchema { name: name.into(), suggestion })
}
