//! Loads what `input.schema` names. Each file is told by its content.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use recordmill_core::Charset;

use crate::idoc::IdocDefinitions;
use crate::layout::Copybook;

#[derive(Default)]
pub struct LoadedSchemas {
    pub idoc: Option<Arc<IdocDefinitions>>,
    pub copybook: Option<Copybook>,
    pub edi: Option<Arc<crate::schema::Schemas>>,
}

impl LoadedSchemas {
    pub fn load(path: &Path) -> Result<Self, String> {
        let flaw = |path: &Path, why: &dyn std::fmt::Display| {
            format!("the schema {}: {why}", path.display())
        };
        let (mut schemas, mut idoc) = (Self::default(), None::<IdocDefinitions>);
        let (mut loader, is_bundled) =
            (crate::schema::SchemaLoader::default(), path == Path::new("bundled"));
        if is_bundled {
            loader.add_bundled()?;
        }
        for file in
            if is_bundled { Vec::new() } else { files(path).map_err(|cause| flaw(path, &cause))? }
        {
            if crate::schema::is_schema(&file) {
                loader.add(&file).map_err(|why| flaw(&file, &why))?;
                continue;
            }
            let bytes = fs::read(&file).map_err(|cause| flaw(&file, &cause))?;
            let text = Charset::decode_file(&bytes);
            if IdocDefinitions::is_export(&text) {
                idoc.get_or_insert_default().add(&text).map_err(|why| flaw(&file, &why))?;
            } else if file == path {
                schemas.copybook = Some(
                    Copybook::parse(&text)
                        .map_err(|why| flaw(&file, &format!("as a copybook, {why}")))?,
                );
            }
        }
        schemas.idoc = idoc.map(Arc::new);
        schemas.edi = Some(loader.schemas).filter(|edi| !edi.messages.is_empty()).map(Arc::new);
        Ok(schemas)
    }
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}
