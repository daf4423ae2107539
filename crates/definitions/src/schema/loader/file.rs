//! A schema file as it is written, and the chain of files that it extends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::{Charset, Format};
use recordmill_formats::SCHEMAS;
use recordmill_settings::List;
use serde::Deserialize;

use super::error::SchemaError;
use crate::schema::business_rules::RuleSpec;

/// Bundled schemas have paths in this folder, without an extension.
const BUNDLED: &str = "bundled";
/// A longer chain of files is taken for a circle.
const MAX_CHAIN_LEN: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "struct File")]
pub(super) struct SchemaFile {
    pub standard: Option<Format>,
    #[serde(rename = "type")]
    pub message_type: Option<String>,
    pub versions: Option<List<String>>,
    extends: Option<String>,
    pub structure: Option<String>,
    pub change: BTreeMap<String, String>,
    pub add: BTreeMap<String, String>,
    pub segments: HashMap<String, toml::Table>,
    /// The dictionary of data elements, by their numbers.
    pub elements: HashMap<String, ElementSpec>,
    #[serde(rename = "rule")]
    pub rules: Vec<RuleSpec>,
    /// The files that rules look codes up in, by name.
    pub tables: BTreeMap<String, PathBuf>,
}

/// What a file says of an element. What it leaves out, the file that it extends decides.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "struct Spec")]
pub(super) struct ElementSpec {
    pub element: Option<String>,
    pub name: Option<String>,
    pub required: Option<bool>,
    pub unused: Option<bool>,
    pub repeats: Option<usize>,
    pub format: Option<String>,
    pub codes: Option<Arc<HashSet<String>>>,
    pub pattern: Option<String>,
    pub dated_by: Option<String>,
}

impl ElementSpec {
    /// Takes from `base` what this one leaves out.
    pub fn or(self, base: Self) -> Self {
        Self {
            element: self.element.or(base.element),
            name: self.name.or(base.name),
            required: self.required.or(base.required),
            unused: self.unused.or(base.unused),
            repeats: self.repeats.or(base.repeats),
            format: self.format.or(base.format),
            codes: self.codes.or(base.codes),
            pattern: self.pattern.or(base.pattern),
            dated_by: self.dated_by.or(base.dated_by),
        }
    }
}

pub(super) fn bundled_path(name: &str) -> PathBuf {
    Path::new(BUNDLED).join(name)
}

/// Parses each file once, and keeps it. So a file's address can stand for the file.
#[derive(Default)]
pub(super) struct FileCache(HashMap<PathBuf, Rc<SchemaFile>>);

impl FileCache {
    /// The file at `path`, then the one that it extends, and so on.
    pub fn read_chain(&mut self, path: &Path) -> Result<Vec<Rc<SchemaFile>>, SchemaError> {
        let mut chain = vec![self.read(path)?];
        let mut path = path.to_owned();
        while let Some(base) = chain.last().and_then(|file| file.extends.as_deref()) {
            path = match base {
                BUNDLED => {
                    let message_type = chain.iter().find_map(|file| file.message_type.as_ref());
                    bundled_path(
                        &message_type.ok_or(SchemaError::ExtendsWithoutType)?.to_lowercase(),
                    )
                }
                "edifact" | "x12" => bundled_path(base),
                _ => path.with_file_name(base),
            };
            match self.read(&path) {
                Ok(file) => chain.push(file),
                Err(error) => return Err(SchemaError::InBase { path, source: Box::new(error) }),
            }
            if chain.len() > MAX_CHAIN_LEN {
                return Err(SchemaError::CircularExtends);
            }
        }
        Ok(chain)
    }

    pub fn read(&mut self, path: &Path) -> Result<Rc<SchemaFile>, SchemaError> {
        if let Some(file) = self.0.get(path) {
            return Ok(file.clone());
        }
        let parsed = match path.strip_prefix(BUNDLED) {
            Ok(name) if name.extension().is_none() => {
                let bundled = SCHEMAS.iter().find(|(known, _)| Path::new(known) == name);
                let (_, text) = bundled.ok_or(SchemaError::NotBundled)?;
                toml::from_str(text)
            }
            _ => toml::from_str(&Charset::decode_file(&fs::read(path)?)),
        };
        let mut file: SchemaFile = parsed.map_err(|error| SchemaError::Toml(Box::new(error)))?;
        for table in file.tables.values_mut() {
            *table = path.parent().unwrap_or(path).join(&*table);
        }
        let file = Rc::new(file);
        self.0.insert(path.into(), file.clone());
        Ok(file)
    }
}
