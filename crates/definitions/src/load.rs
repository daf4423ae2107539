//! Loads what `input.schema` names: a file, a folder of files, or `bundled`.
//!
//! A `.toml` file is an EDI schema. Any other holds IDoc definitions if it looks like a WE60
//! export, an IDoc's XML Schema or a list of segments. Otherwise it is a copybook if it was named
//! itself, and is passed over in a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use recordmill_core::Charset;
use thiserror::Error;

use crate::idoc::{
    IdocDefinitions, IdocExportError, IdocXsdError, ListHeader, SegmentList, SegmentListError,
};
use crate::layout::{Copybook, CopybookError};
use crate::schema::{SchemaError, SchemaLoader, Schemas};

#[derive(Clone, Default)]
pub struct LoadedSchemas {
    pub idoc: Option<Arc<IdocDefinitions>>,
    pub copybook: Option<Arc<Copybook>>,
    pub edi: Option<Arc<Schemas>>,
}

#[derive(Debug, Error)]
pub enum LoadError {
    #[error("{0}")]
    Bundled(#[source] SchemaError),
    #[error("the schema {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("the schema {}: {source}", path.display())]
    Edi { path: PathBuf, source: SchemaError },
    #[error("the schema {}: {source}", path.display())]
    Idoc { path: PathBuf, source: IdocExportError },
    #[error("the schema {}: {source}", path.display())]
    IdocXsd { path: PathBuf, source: IdocXsdError },
    #[error("the schema {}: {source}", path.display())]
    SegmentList { path: PathBuf, source: SegmentListError },
    #[error("the schema {name} is in another tool's form; convert it with `recordmill schema import {name} -o DIR`", name = path.display())]
    NeedsImport { path: PathBuf },
    #[error("the schema {}: as a copybook, {source}", path.display())]
    Copybook { path: PathBuf, source: CopybookError },
}

impl LoadedSchemas {
    pub fn load(named: &Path) -> Result<Self, LoadError> {
        Self::load_after(SchemaLoader::default(), named)
    }

    /// Loads `named`, and the bundled schemas for the messages that it has none for.
    pub fn load_over_bundled(named: Option<&Path>) -> Result<Self, LoadError> {
        let bundled = Path::new("bundled");
        let Some(named) = named.filter(|named| *named != bundled) else {
            return Self::load(bundled);
        };
        let mut edi = SchemaLoader::default();
        edi.add_bundled().map_err(LoadError::Bundled)?;
        Self::load_after(edi, named)
    }

    fn load_after(mut edi: SchemaLoader, named: &Path) -> Result<Self, LoadError> {
        let mut idoc: Option<IdocDefinitions> = None;
        let mut lists = Vec::new();
        let mut copybook = None;
        let files = if named == Path::new("bundled") {
            edi.add_bundled().map_err(LoadError::Bundled)?;
            Vec::new()
        } else {
            list_files(named).map_err(|source| LoadError::Read { path: named.into(), source })?
        };
        for path in files {
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                match edi.add(&path) {
                    // An import may put a layout into the same folder as schemas.
                    Err(_) if path != named && is_layout(&path) => {}
                    added => added.map_err(|source| LoadError::Edi { path, source })?,
                }
                continue;
            }
            let bytes =
                fs::read(&path).map_err(|source| LoadError::Read { path: path.clone(), source })?;
            let text = Charset::decode_file(&bytes);
            if IdocDefinitions::is_export(&text) {
                let definitions = idoc.get_or_insert_default();
                definitions.add(&text).map_err(|source| LoadError::Idoc { path, source })?;
                continue;
            }
            if IdocDefinitions::is_xsd(&text) {
                let definitions = idoc.get_or_insert_default();
                definitions.add_xsd(&text).map_err(|source| LoadError::IdocXsd { path, source })?;
                continue;
            }
            let header = if path == named { ListHeader::Optional } else { ListHeader::Required };
            match SegmentList::parse(&text, header) {
                Err(source) => return Err(LoadError::SegmentList { path, source }),
                Ok(Some(list)) => lists.push(list),
                Ok(None) if path != named => {}
                Ok(None) if needs_import(&text) => return Err(LoadError::NeedsImport { path }),
                Ok(None) => {
                    let parsed = Copybook::parse(&text);
                    copybook = Some(parsed.map_err(|source| LoadError::Copybook { path, source })?);
                }
            }
        }
        for list in lists {
            idoc.get_or_insert_default().add_list(list);
        }
        let edi = if edi.schemas.messages.is_empty() { None } else { Some(Arc::new(edi.schemas)) };
        Ok(Self { idoc: idoc.map(Arc::new), copybook: copybook.map(Arc::new), edi })
    }
}

fn is_layout(path: &Path) -> bool {
    fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line.trim() == "[[node]]"))
}

/// Whether the text begins as XML, SEF, a Bots grammar, a zip or a workbook does.
fn needs_import(text: &str) -> bool {
    let starts = ["<?xml", "<xs", ".VER", ".INI", "PK\x03\x04"];
    starts.iter().any(|start| text.starts_with(start)) || text.contains("botsconfig import")
}

/// The files of a folder in the order of their names, or else the path itself.
fn list_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let file = entry?.path();
        if file.is_file() {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}
