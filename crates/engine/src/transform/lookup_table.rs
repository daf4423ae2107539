//! Loads the look-up tables of a jq mapping.
//!
//! A table is read as any other input, so it may be of any type and in any character set.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, JsonCursor, quoted};
use recordmill_map::jq::LookupTable;

use crate::diagnostic::{Diagnostic, Severity};
use crate::error::Error;
use crate::input::Input;
use crate::profile::Profile;
use crate::read::RecordStream;

#[derive(Debug, thiserror::Error)]
pub(super) enum LookupTableError {
    #[error(transparent)]
    Read(#[from] Error),
    #[error("two rows of {} have the key {}", path.display(), quoted(key))]
    DuplicateKey { path: PathBuf, key: Vec<u8> },
    #[error("{0}")]
    Fault(Box<Diagnostic>),
}

/// Reads a table whose first column holds the keys. A row may be repeated, but a key may not be
/// used for two different rows.
pub(super) fn load(path: &Path) -> Result<LookupTable, LookupTableError> {
    let mut stream = RecordStream::of_one(Input::file(path), &Profile::new())?;
    let mut rows = HashMap::<Vec<u8>, Vec<u8>>::new();
    let mut marks = DecimalMarks::default();
    while let Some(entry) = stream.next_entry()? {
        let Ok(text) = entry.text else { continue };
        marks = entry.input.decimal_marks();
        let mut row = Vec::new();
        text.write_to(&mut row)?;
        let key = first_value(&row).unwrap_or_default();
        if rows.get(&key).is_some_and(|earlier| *earlier != row) {
            return Err(LookupTableError::DuplicateKey { path: path.into(), key });
        }
        rows.insert(key, row);
    }
    for diagnostic in stream.report().diagnostics {
        if diagnostic.severity == Severity::Error || diagnostic.code == Code::InputEmpty.name() {
            return Err(LookupTableError::Fault(Box::new(diagnostic)));
        }
    }
    Ok(LookupTable::new(rows, marks))
}

/// The value of the row's first column, without padding.
fn first_value(row: &[u8]) -> Option<Vec<u8>> {
    let mut cursor = JsonCursor::new(row);
    cursor.value()?;
    let (_, value) = cursor.member()?;
    Some(cursor.text(value).trim_ascii().into())
}
