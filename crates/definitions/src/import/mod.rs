//! Makes schema files from a UN/EDIFACT directory, or from pyx12's maps of the HIPAA guides.

mod directory;
mod directory_messages;
mod directory_segments;
mod outcome;
mod pattern;
mod pyx12;
mod pyx12_segments;
mod toml_text;
mod xml;

use std::path::Path;

pub use outcome::{ImportError, Imported, ImportedSchema};

/// A folder or an XML file holds pyx12's maps. Anything else is taken for a directory's zip file.
pub fn import(source: &Path) -> Result<Imported, ImportError> {
    let is_xml = source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
    if source.is_dir() || is_xml { pyx12::import(source) } else { directory::import(source) }
}
