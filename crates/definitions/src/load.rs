//! Loads what `input.schema` names: a file, a folder of files, or `bundled`.
//!
//! A `.toml` file is an EDI schema. Any other is an export of IDoc definitions if it looks like
//! one. Otherwise it is a copybook if it was named itself, and is passed over in a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use recordmill_core::Charset;
use thiserror::Error;

use crate::idoc::{IdocDefinitions, IdocExportError};
use crate::layout::{Copybook, CopybookError};
use crate::schema::{SchemaError, SchemaLoader, Schemas};

#[derive(Default)]
pub struct LoadedSchemas {
    pub idoc: Option<Arc<IdocDefinitions>>,
    pub copybook: Option<Copybook>,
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
    #[error("the schema {}: as a copybook, {source}", path.display())]
    Copybook { path: PathBuf, source: CopybookError },
}

impl LoadedSchemas {
    pub fn load(named: &Path) -> Result<Self, LoadError> {
        let mut edi = SchemaLoader::default();
        let mut idoc: Option<IdocDefinitions> = None;
        let mut copybook = None;
        let files = if named == Path::new("bundled") {
            edi.add_bundled().map_err(LoadError::Bundled)?;
            Vec::new()
        } else {
            list_files(named).map_err(|source| LoadError::Read { path: named.into(), source })?
        };
        for path in files {
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                edi.add(&path).map_err(|source| LoadError::Edi { path, source })?;
                continue;
            }
            let bytes =
                fs::read(&path).map_err(|source| LoadError::Read { path: path.clone(), source })?;
            let text = Charset::decode_file(&bytes);
            if IdocDefinitions::is_export(&text) {
                let definitions = idoc.get_or_insert_default();
                definitions.add(&text).map_err(|source| LoadError::Idoc { path, source })?;
            } else if path == named {
                let parsed = Copybook::parse(&text);
                copybook = Some(parsed.map_err(|source| LoadError::Copybook { path, source })?);
            }
        }
        let edi = if edi.schemas.messages.is_empty() { None } else { Some(Arc::new(edi.schemas)) };
        Ok(Self { idoc: idoc.map(Arc::new), copybook, edi })
    }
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
