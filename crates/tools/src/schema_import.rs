//! Imports a standard's definitions into a folder of schema files.
//!
//! Every file that stays in the folder has been loaded once, because a single schema that does
//! not load would make the whole folder useless.

use std::fs;
use std::path::{Path, PathBuf};

use recordmill_definitions::import::{ImportError, ImportedSchema, import};
use recordmill_definitions::schema::SchemaLoader;

use crate::WriteError;

/// What an import has written, and what it could not.
pub struct ImportSummary {
    pub schema_count: u64,
    /// A line for each message that was left out, with its name and the reason.
    pub left_out: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SchemaImportError {
    #[error("cannot import {}: {source}", path.display())]
    Read { path: PathBuf, source: ImportError },
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Writes a schema into `folder` for each message of a UN/EDIFACT directory or of pyx12's maps.
pub fn import_schemas(standard: &Path, folder: &Path) -> Result<ImportSummary, SchemaImportError> {
    let imported = import(standard)
        .map_err(|source| SchemaImportError::Read { path: standard.into(), source })?;
    fs::create_dir_all(folder).map_err(|source| WriteError::new(folder, source))?;

    let mut left_out = imported.left_out;
    let mut loader = SchemaLoader::default();
    for ImportedSchema { name, text } in imported.files {
        let path = folder.join(format!("{name}.toml"));
        fs::write(&path, text).map_err(|source| WriteError::new(&path, source))?;
        if let Err(reason) = loader.add(&path) {
            left_out.push(format!("{name}: {reason}"));
            fs::remove_file(&path).map_err(|source| WriteError::new(&path, source))?;
        }
    }
    Ok(ImportSummary { schema_count: loader.schemas.messages.len() as u64, left_out })
}
