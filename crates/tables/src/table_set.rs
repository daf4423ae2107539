//! Chooses the tables that a profile asks for, among its own and the bundled ones.

use std::collections::{BTreeMap, HashSet};

use recordmill_core::column::{ColumnType, FieldTypes, OtherFields, TypeHint};
use recordmill_core::did_you_mean;
use recordmill_formats::TABLES;
use recordmill_settings::{InvalidSettings, Records, Settings, TableDefinition};

use crate::expression::{tags_of_row, tags_of_value};
use crate::program::Program;
use crate::row::ORIGIN_COLUMNS;

/// Where rows may be of several tables, each begins with this key and its table's name.
pub const TABLE_KEY: &str = "table";

pub struct Table {
    pub name: String,
    /// Its index in its set.
    pub index: usize,
    /// Those of its definition, and then those that say where a row came from.
    pub columns: Vec<(String, ColumnType)>,
}

pub struct TableSet {
    pub tables: Vec<Table>,
    /// Whether each row names its table.
    pub is_tagged: bool,
    /// By the type of document.
    pub(crate) programs: BTreeMap<String, Program>,
}

impl TableSet {
    /// Returns nothing if the profile asks for no table.
    pub fn of(settings: &Settings) -> Result<Option<Self>, InvalidSettings> {
        let names = &settings.records.table;
        if names.is_empty() {
            return Ok(None);
        }
        let wants_all = settings.records.wants_all_tables();
        let mut definitions = if wants_all { all_definitions(settings)? } else { Vec::new() };
        for name in names.iter().filter(|name| !name.eq_ignore_ascii_case(Records::ALL_TABLES)) {
            if !definitions.iter().any(|known| is_named(known, name)) {
                definitions.push(find(name, settings)?);
            }
        }
        Self::new(&definitions, wants_all || definitions.len() > 1).map(Some)
    }

    /// The tables that `all` stands for.
    pub fn all(settings: &Settings) -> Result<Self, InvalidSettings> {
        Self::new(&all_definitions(settings)?, true)
    }

    fn new(definitions: &[TableDefinition], is_tagged: bool) -> Result<Self, InvalidSettings> {
        let mut set = Self { tables: Vec::new(), is_tagged, programs: BTreeMap::new() };
        for (index, definition) in definitions.iter().enumerate() {
            if set.find(definition.name.get_ref()).is_some() {
                return Err(InvalidSettings::at(
                    definition.name.span(),
                    "two tables have this name",
                ));
            }
            let table = Table::new(definition, index)?;
            for source in &definition.sources {
                for document in source.documents.iter() {
                    let program = set.programs.entry(document.clone());
                    let program = program.or_insert_with(|| Program::new(document));
                    program.add_source(source, &table, is_tagged)?;
                }
            }
            set.tables.push(table);
        }
        Ok(set)
    }

    /// Refuses a tag in the profile's own tables that none of its source's messages has. `has_tag`
    /// gets a type of message and a tag, and returns nothing if no schema is for that type.
    pub fn check_tags(
        settings: &Settings,
        has_tag: impl Fn(&str, &str) -> Option<bool>,
    ) -> Result<(), InvalidSettings> {
        for source in settings.tables.iter().flat_map(|table| &table.sources) {
            let values = source.values.values().map(|value| (&value.get_ref().from, value.span()));
            let others = source.when.iter().map(|when| (when.get_ref(), when.span()));
            let mut named = vec![(tags_of_row(source.each.get_ref()), source.each.span())];
            named.extend(values.chain(others).map(|(text, span)| (tags_of_value(text), span)));
            for (tags, span) in named {
                let is_missing = |tag: &&String| {
                    source.documents.iter().all(|document| has_tag(document, tag) == Some(false))
                };
                if let Some(tag) = tags.iter().find(is_missing) {
                    let documents = source.documents.join(" or ");
                    return Err(InvalidSettings::at(
                        span,
                        format!("the schema of {documents} has no segment {tag}"),
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.name.eq_ignore_ascii_case(name.trim()))
    }

    /// Takes its table's name out of a row, and returns that table's index with the rest.
    pub fn untag<'j>(&self, json: &'j mut [u8]) -> (usize, &'j [u8]) {
        if !self.is_tagged {
            return (0, json);
        }
        let name_start = TABLE_KEY.len() + r#"{"":""#.len();
        // A table's name has no comma, and nothing to escape.
        let Some(comma) = json.iter().position(|&byte| byte == b',') else { return (0, json) };
        let name = &json[name_start..comma - 1];
        let index = self.tables.iter().position(|table| table.name.as_bytes() == name);
        json[comma] = b'{';
        (index.unwrap_or_default(), &json[comma..])
    }

    /// The types of document that any of the tables is made from.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.programs.keys().map(String::as_str)
    }

    pub fn has_document(&self, document: &str) -> bool {
        self.programs.contains_key(document)
    }

    /// The indexes of the tables that are made from a type of document.
    pub fn tables_of(&self, document: &str) -> Vec<usize> {
        let sources = self.programs.get(document).map_or(&[][..], |program| &program.sources);
        let mut tables: Vec<usize> = sources.iter().map(|source| source.table).collect();
        tables.dedup();
        tables
    }

    /// The fields that a row of any of the tables may have.
    pub fn field_types(&self) -> FieldTypes {
        let mut declared: Vec<(String, TypeHint)> = Vec::new();
        if self.is_tagged {
            declared.push((TABLE_KEY.into(), TypeHint::Known(ColumnType::Text)));
        }
        for (name, column_type) in self.tables.iter().flat_map(|table| &table.columns) {
            let hint = TypeHint::Known(*column_type);
            match declared.iter_mut().find(|(known, _)| known == name) {
                Some((_, known_hint)) => *known_hint = known_hint.or(hint),
                None => declared.push((name.clone(), hint)),
            }
        }
        let others = if self.is_tagged { OtherFields::Text } else { OtherFields::Absent };
        FieldTypes { declared, others }
    }
}

impl Table {
    fn new(definition: &TableDefinition, index: usize) -> Result<Self, InvalidSettings> {
        let name = definition.name.get_ref();
        if !is_plain_name(name) || name.eq_ignore_ascii_case(Records::ALL_TABLES) {
            let message = "a table's name takes letters, digits and `_`, and cannot be `all`";
            return Err(InvalidSettings::at(definition.name.span(), message));
        }
        let mut taken: HashSet<String> = ORIGIN_COLUMNS.map(|(name, _)| name.into()).into();
        taken.insert(TABLE_KEY.into());
        let mut columns = Vec::new();
        for column in &definition.columns {
            let invalid = |message: String| InvalidSettings::at(column.span(), message);
            let written = column.get_ref().trim();
            let (name, type_name) = written.split_once(' ').unwrap_or((written, "text"));
            if !is_plain_name(name) {
                return Err(invalid("a column's name takes letters, digits and `_`".into()));
            }
            if !taken.insert(name.to_lowercase()) {
                return Err(invalid(format!("the table has a column `{name}` already")));
            }
            let column_type = type_name.parse().map_err(|error| invalid(format!("{error}")))?;
            if matches!(column_type, ColumnType::Timestamp | ColumnType::TimestampWithZone) {
                return Err(invalid("a table has no timestamps; take `date` or `text`".into()));
            }
            columns.push((name.into(), column_type));
        }
        columns.extend(ORIGIN_COLUMNS.map(|(name, column_type)| (name.into(), column_type)));
        Ok(Self { name: name.clone(), index, columns })
    }

    /// A jq program that takes this table's rows from those of several, without its name.
    pub fn selection_in_jq(&self) -> String {
        let members: Vec<String> =
            self.columns.iter().map(|(name, _)| format!(r#""{name}": ."{name}""#)).collect();
        format!(r#"select(.{TABLE_KEY} == "{}") | {{{}}}"#, self.name, members.join(", "))
    }

    pub fn field_types(&self) -> FieldTypes {
        let known =
            |(name, column_type): &(String, _)| (name.clone(), TypeHint::Known(*column_type));
        FieldTypes {
            declared: self.columns.iter().map(known).collect(),
            others: OtherFields::Absent,
        }
    }
}

/// Such a name is safe in JSON, jq, SQL and a path.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn is_named(definition: &TableDefinition, name: &str) -> bool {
    definition.name.get_ref().eq_ignore_ascii_case(name.trim())
}

/// The profile's own tables, or else the bundled ones.
fn all_definitions(settings: &Settings) -> Result<Vec<TableDefinition>, InvalidSettings> {
    if !settings.tables.is_empty() {
        return Ok(settings.tables.clone());
    }
    let mut definitions = Vec::new();
    for (_, text) in TABLES {
        definitions.extend(Settings::from_toml(text)?.tables);
    }
    Ok(definitions)
}

/// The profile's own table of this name, or else the bundled one.
fn find(name: &str, settings: &Settings) -> Result<TableDefinition, InvalidSettings> {
    if let Some(own) = settings.tables.iter().find(|own| is_named(own, name)) {
        return Ok(own.clone());
    }
    if let Some((_, text)) =
        TABLES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
        && let Some(bundled) = Settings::from_toml(text)?.tables.pop()
    {
        return Ok(bundled);
    }
    let own_names = settings.tables.iter().map(|own| own.name.get_ref().as_str());
    let suggestion = did_you_mean(name, own_names.chain(TABLES.iter().map(|(name, _)| *name)));
    Err(format!("no table is named `{name}`{suggestion}").into())
}
