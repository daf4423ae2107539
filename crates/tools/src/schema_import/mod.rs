//! Imports definitions into a folder of schemas, IDoc definitions and layouts.
//!
//! Every file that stays in the folder has been loaded once, because a single schema that does
//! not load would make the whole folder useless.

mod sheets;

use std::fs;
use std::path::{Path, PathBuf};

use recordmill_definitions::import::{FileKind, ImportError, Selection, import};
use recordmill_definitions::layout::Layout;
use recordmill_definitions::schema::SchemaLoader;
use recordmill_settings::{InvalidSettings, Settings};

use crate::WriteError;

/// What an import has written, and what it could not.
#[derive(Default)]
pub struct ImportSummary {
    /// The number of EDI messages.
    pub schema_count: u64,
    pub idoc_file_count: u64,
    /// The profiles, each with a layout.
    pub layouts: Vec<PathBuf>,
    /// A line for each file, message or field that was left out, with its name and the reason.
    pub left_out: Vec<String>,
    /// A line for each kind of detail that could not be expressed, or was assumed.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SchemaImportError {
    #[error("cannot import {}: {source}", path.display())]
    Read { path: PathBuf, source: ImportError },
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Imports the definitions in a file, a folder or a zip into `folder`.
///
/// With texts in `only`, it takes only the files that have one of them in their path.
pub fn import_schemas(
    source: &Path,
    only: &[String],
    folder: &Path,
) -> Result<ImportSummary, SchemaImportError> {
    let imported = import(source, &Selection::new(only), sheets::read)
        .map_err(|error| SchemaImportError::Read { path: source.into(), source: error })?;
    fs::create_dir_all(folder).map_err(|source| WriteError::new(folder, source))?;

    let mut summary = ImportSummary {
        left_out: imported.left_out,
        notes: imported.notes.lines(),
        ..ImportSummary::default()
    };
    let mut loader = SchemaLoader::default();
    for file in imported.files {
        let name = file.name;
        let path = folder.join(format!("{name}.{}", file.extension));
        if file.kind == FileKind::Layout
            && let Err(reason) = check_layout(&file.content)
        {
            summary.left_out.push(format!("{name}: {reason}"));
            continue;
        }
        // The file may have been edited since an earlier import.
        if fs::read(&path).is_ok_and(|present| present != file.content) {
            let reason = "is there with other content; delete it to import it anew";
            summary.left_out.push(format!("{name}: {} {reason}", path.display()));
            continue;
        }
        fs::write(&path, file.content).map_err(|source| WriteError::new(&path, source))?;
        match file.kind {
            FileKind::IdocDefinitions => summary.idoc_file_count += 1,
            FileKind::Layout => summary.layouts.push(path),
            FileKind::Schema => {
                if let Err(reason) = loader.add(&path) {
                    summary.left_out.push(format!("{name}: {reason}"));
                    fs::remove_file(&path).map_err(|source| WriteError::new(&path, source))?;
                }
                // Only the count is needed, and many releases together would take much memory.
                summary.schema_count += loader.schemas.messages.len() as u64;
                loader.schemas.messages.clear();
            }
        }
    }
    Ok(summary)
}

fn check_layout(profile: &[u8]) -> Result<Layout, InvalidSettings> {
    Layout::new(&Settings::from_toml(&String::from_utf8_lossy(profile))?)
}
