//! Makes schemas, IDoc definitions and layouts from what a standard or another tool publishes.
//!
//! A UN/EDIFACT directory and pyx12's maps are each read as a whole. All other sources are read
//! file by file, in `importer`. There `biztalk`, `sef` and `bots` each give a `message::Message`,
//! and `releases` writes those as schemas.

mod biztalk;
mod bots;
mod directory;
mod directory_messages;
mod directory_segments;
mod file_names;
mod importer;
mod layout_table;
mod message;
mod outcome;
mod pattern;
mod pyx12;
mod pyx12_segments;
mod releases;
mod sef;
mod segment;
mod segment_text;
mod source;
mod toml_text;
mod xml;

use std::path::Path;

pub use importer::{FileError, SheetReader};
pub use outcome::{FileKind, ImportError, Imported, ImportedFile};
pub use source::Selection;

use importer::Importer;
use source::Source;

/// Imports a file, a folder or a zip. The kind of each file is told by its content.
pub fn import(
    path: &Path,
    only: &Selection,
    read_sheets: SheetReader,
) -> Result<Imported, ImportError> {
    let source = Source::open(path)?;
    if let Some(folder) = pyx12::find_folder(&source) {
        return pyx12::import(&source, &folder, only);
    }
    let mut importer = Importer::new(&source, read_sheets);
    let mut left_out = Vec::new();
    for path in source.paths().iter().filter(|path| only.includes(path)) {
        match importer.add(path) {
            Ok(()) => {}
            Err(error) if source.is_single_file() => return Err(ImportError::File(error)),
            Err(error) => left_out.push(format!("{path}: {error}")),
        }
    }
    let mut imported = importer.finish();
    imported.left_out.append(&mut left_out);
    let may_be_directory = source.paths().iter().any(|path| directory::may_hold_segments(path));
    if imported.files.is_empty() && source.is_zip() && may_be_directory {
        return directory::import(path);
    }
    if imported.files.is_empty() && imported.left_out.is_empty() {
        return Err(if only.is_everything() {
            ImportError::NothingKnown
        } else {
            ImportError::NothingSelected
        });
    }
    Ok(imported)
}
