//! Where each column's type comes from.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use recordmill_core::column::{ColumnType, ExpectedColumns, TypeHint};

use super::selection::ColumnSelection;
use crate::options::WriterOptions;

/// A column's type with its source, from the strongest to the weakest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColumnRule {
    /// From `write.types`. Only here is text converted to the type.
    Declared(ColumnType),
    /// From the mapping, the layout or the database.
    Derived(ColumnType),
    /// From a job's earlier files.
    Kept(ColumnType),
    /// The values decide, but they are likely to be of this type.
    Likely(ColumnType),
    /// The values decide.
    #[default]
    Open,
}

impl ColumnRule {
    /// The type, if no value can change it.
    pub fn fixed_type(self) -> Option<ColumnType> {
        match self {
            Self::Declared(fixed) | Self::Derived(fixed) | Self::Kept(fixed) => Some(fixed),
            Self::Likely(_) | Self::Open => None,
        }
    }

    /// Three bytes for a row's frame: the source, and then a decimal's precision and scale. Any
    /// other type has 0 there, which is no precision, and its index in [`PLAIN_TYPES`].
    pub(super) fn to_bytes(self) -> [u8; 3] {
        let (source, column_type) = match self {
            Self::Declared(column_type) => (0, column_type),
            Self::Derived(column_type) => (1, column_type),
            Self::Kept(column_type) => (2, column_type),
            Self::Likely(column_type) => (3, column_type),
            Self::Open => (4, ColumnType::Text),
        };
        match column_type {
            ColumnType::Decimal { precision, scale } => [source, precision, scale],
            plain => {
                let index = PLAIN_TYPES.iter().position(|known| *known == plain).unwrap_or(0);
                [source, 0, index as u8]
            }
        }
    }

    pub(super) fn from_bytes([source, precision, scale]: [u8; 3]) -> Self {
        let column_type = match precision {
            0 => PLAIN_TYPES[usize::from(scale)],
            _ => ColumnType::Decimal { precision, scale },
        };
        match source {
            0 => Self::Declared(column_type),
            1 => Self::Derived(column_type),
            2 => Self::Kept(column_type),
            3 => Self::Likely(column_type),
            _ => Self::Open,
        }
    }
}

const PLAIN_TYPES: [ColumnType; 7] = [
    ColumnType::Text,
    ColumnType::Boolean,
    ColumnType::Integer,
    ColumnType::Double,
    ColumnType::Date,
    ColumnType::Timestamp,
    ColumnType::TimestampWithZone,
];

/// The types that were inferred for one output's earlier files, by column.
#[derive(Default)]
pub struct KeptTypes(Mutex<KeptState>);

#[derive(Default)]
struct KeptState {
    all: BTreeMap<String, ColumnType>,
    unsaved: Vec<(String, ColumnType)>,
}

impl KeptTypes {
    pub fn load(&self, types: impl IntoIterator<Item = (String, ColumnType)>) {
        self.lock().all.extend(types);
    }

    /// The types that have been added since the last call.
    pub fn take_unsaved(&self) -> Vec<(String, ColumnType)> {
        std::mem::take(&mut self.lock().unsaved)
    }

    pub(super) fn get(&self, name: &str) -> Option<ColumnType> {
        self.lock().all.get(name).copied()
    }

    /// A column keeps the first type that it gets.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "only Parquet infers types"))]
    pub(super) fn add(&self, name: &str, column_type: ColumnType) {
        let mut state = self.lock();
        if !state.all.contains_key(name) {
            state.all.insert(name.into(), column_type);
            state.unsaved.push((name.into(), column_type));
        }
    }

    fn lock(&self) -> MutexGuard<'_, KeptState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// All that a writer knows of its columns before it has a row.
pub(super) struct ColumnRules {
    /// The setting `write.columns`.
    pub listed: Vec<String>,
    listed_set: HashSet<String>,
    /// The setting `write.types`.
    pub declared: BTreeMap<String, ColumnType>,
    /// What holds for any input. A value may bring what holds for its own.
    pub expected: Arc<ExpectedColumns>,
    pub kept: Option<Arc<KeptTypes>>,
    /// A selection takes the place of all other rules.
    pub selection: Option<Arc<ColumnSelection>>,
}

impl ColumnRules {
    pub fn new(options: &WriterOptions<'_>) -> Self {
        let listed = options.write.columns.to_vec();
        Self {
            listed_set: listed.iter().cloned().collect(),
            listed,
            declared: options.write.types.clone(),
            expected: options.expected.clone(),
            kept: options.kept_types.clone(),
            selection: options.selection.clone(),
        }
    }

    /// Whether the user has given any column a type, to which its text is then converted.
    pub(super) fn has_chosen_types(&self) -> bool {
        !self.declared.is_empty() || self.selection.is_some()
    }

    pub fn is_declared(&self, name: &str) -> bool {
        match &self.selection {
            Some(selection) => selection.find(name).is_some(),
            None => self.declared.contains_key(name),
        }
    }

    pub fn allows(&self, name: &str) -> bool {
        self.selection.is_some() || self.listed.is_empty() || self.listed_set.contains(name)
    }

    pub fn rule(&self, name: &str, expected: &ExpectedColumns) -> ColumnRule {
        if let Some(selection) = &self.selection {
            let column = selection.find(name);
            return column
                .map_or(ColumnRule::Open, |column| ColumnRule::Declared(column.column_type));
        }
        if let Some(&declared) = self.declared.get(name) {
            return ColumnRule::Declared(declared);
        }
        let kept = || self.kept.as_ref()?.get(name).map(ColumnRule::Kept);
        match expected.hint(name) {
            TypeHint::Known(known) => ColumnRule::Derived(known),
            TypeHint::Likely(likely) => kept().unwrap_or(ColumnRule::Likely(likely)),
            TypeHint::Open => kept().unwrap_or_default(),
        }
    }

    /// All of the table's columns, if they are known before its first row.
    pub fn complete_names<'a>(&'a self, expected: &'a ExpectedColumns) -> Option<&'a [String]> {
        if !self.listed.is_empty() {
            return Some(&self.listed);
        }
        if expected.is_complete { Some(&expected.names) } else { None }
    }
}
