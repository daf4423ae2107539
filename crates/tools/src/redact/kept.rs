//! The list of what has been left unchanged, for a person to check.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::escape_controls;

const MAX_NAMES: usize = 1000;
const MAX_VALUES: usize = 20;
const MAX_TEXT_LEN: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeptKind {
    Tag,
    Name,
    Code,
    Count,
    Amount,
    Requested,
}

impl KeptKind {
    fn title(self) -> &'static str {
        match self {
            Self::Tag => "tags",
            Self::Name => "names of columns, keys and elements",
            Self::Code => "qualifiers, codes and versions",
            Self::Count => "counts and line numbers",
            Self::Amount => "amounts that their totals left no room to change",
            Self::Requested => "named by --keep",
        }
    }
}

/// By kind, the names of fields with their values. A value is noted only for a code.
#[derive(Default)]
pub struct KeptValues(BTreeMap<KeptKind, BTreeMap<Vec<u8>, BTreeSet<Vec<u8>>>>);

impl KeptValues {
    pub fn note(&mut self, kind: KeptKind, name: impl AsRef<[u8]>) {
        self.values_of(kind, name.as_ref());
    }

    pub fn note_code(&mut self, name: impl AsRef<[u8]>, code: &[u8]) {
        if let Some(codes) = self.values_of(KeptKind::Code, name.as_ref())
            && codes.len() <= MAX_VALUES
            && !codes.contains(code)
        {
            codes.insert(code.into());
        }
    }

    fn values_of(&mut self, kind: KeptKind, name: &[u8]) -> Option<&mut BTreeSet<Vec<u8>>> {
        let names = self.0.entry(kind).or_default();
        let name = &name[..name.len().min(MAX_TEXT_LEN)];
        if names.len() <= MAX_NAMES && !names.contains_key(name) {
            names.insert(name.into(), BTreeSet::new());
        }
        names.get_mut(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A line for each kind.
impl fmt::Display for KeptValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text: &Vec<u8>| escape_controls(&String::from_utf8_lossy(text));
        for (kind, names) in &self.0 {
            let mut entries = Vec::new();
            for (name, values) in names {
                let values = joined(values.iter().map(shown).collect(), MAX_VALUES, " ");
                entries.push(if values.is_empty() {
                    shown(name)
                } else {
                    format!("{} ({values})", shown(name))
                });
            }
            writeln!(f, "  {}: {}", kind.title(), joined(entries, MAX_NAMES, ", "))?;
        }
        Ok(())
    }
}

fn joined(mut entries: Vec<String>, max_count: usize, separator: &str) -> String {
    if entries.len() > max_count {
        entries[max_count] = "and more".into();
    }
    entries.join(separator)
}
