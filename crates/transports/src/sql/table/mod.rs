//! Loads rows into a table: finds each key's column, and makes what is missing.

mod postgres;
mod sqlite;
mod upsert;

use std::io;

use recordmill_core::column::ColumnType;
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{JsonKind, did_you_mean, quoted, same_name};

use crate::sql::connection::{Connection, Driver};
use crate::sql::error::SqlError;
use crate::sql::values::time::has_type;
use crate::sql::values::{CellValue, UnfitValue};

/// A key of the rows, with what is known of its values. A new column gets its type from that.
pub struct RowKey<'a> {
    pub name: &'a str,
    /// From `write.types`.
    pub declared: Option<ColumnType>,
    /// From the mapping or the input's definition.
    pub derived: Option<ColumnType>,
    /// As `derived`, but the values may prove it wrong.
    pub likely: Option<ColumnType>,
}

impl RowKey<'_> {
    /// Takes a likely type of dates or times for certain, if these first values all have it.
    fn settled_by<'v>(&self, mut values: impl Iterator<Item = (JsonKind, &'v [u8])>) -> Self {
        let confirmed = self.likely.filter(|&likely| {
            likely.is_temporal()
                && values.all(|(kind, text)| kind == JsonKind::Null || has_type(text, likely))
        });
        Self { derived: self.derived.or(confirmed), ..*self }
    }
}

/// One row that is to be loaded.
pub struct SqlRow<'a> {
    /// Each cell has the index of its key, and its JSON type and text.
    pub cells: Vec<(usize, (JsonKind, &'a [u8]))>,
    /// What the row's input says about numbers that are still text.
    pub marks: DecimalMarks,
}

/// A row with a slot for each column. A slot is empty if the record lacks the key.
type RowCells<'a> = [Option<CellValue<'a>>];

#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error("the row has no value for `{0}`, which is part of the table's key")]
    NoKeyValue(String),
    #[error("the row's key `{0}` is blank, so it would replace any other row with a blank key")]
    BlankKey(String),
    #[error("the table `{table}` has no column `{key}`{suggestion}")]
    NoColumn { table: String, key: String, suggestion: String },
    #[error("a record has two keys for the column `{0}`")]
    TwoKeys(String),
    #[error(
        "the keys `{0}` and `{1}` are both cut to one column's name; rename one in the mapping"
    )]
    CutAlike(String, String),
    #[error(
        "a record without keys cannot make the table `{0}`; create it first, or filter the record out"
    )]
    NoKeys(String),
    #[error("`{name}` could mean {candidates}; write the one that is meant in double quotes")]
    AmbiguousName { name: String, candidates: String },
    #[error("the column `{column}` ({declared}) cannot take {value}: {refusal}")]
    Refused { column: String, declared: String, value: String, refusal: UnfitValue },
}

impl LoadError {
    /// Whether the table may still take other rows.
    pub(super) fn is_of_row(&self) -> bool {
        matches!(
            self,
            Self::NoKeyValue(_) | Self::BlankKey(_) | Self::TwoKeys(_) | Self::Refused { .. }
        )
    }
}

impl From<LoadError> for io::Error {
    fn from(error: LoadError) -> Self {
        Self::other(error)
    }
}

#[derive(Default)]
struct TableColumn {
    name: String,
    /// The key that a job made the column for, if that could not be its name.
    key: Option<String>,
    /// The type. For a domain, it is the type underneath.
    declared: String,
    /// PostgreSQL's letter for the type's family.
    category: String,
    has_default: bool,
}

impl TableColumn {
    fn refuse(&self, value: &str, refusal: UnfitValue) -> io::Error {
        let column = self.name.clone();
        let declared = self.declared.clone();
        LoadError::Refused { column, declared, value: quoted(value), refusal }.into()
    }
}

/// What the database says of a table. One that is still to be made has no columns.
#[derive(Default)]
struct TableDefinition {
    /// As the database spells it.
    name: String,
    /// As a statement must spell it.
    identifier: String,
    exists: bool,
    /// Whether a job has made it. Only such a table gets further columns.
    is_made_by_job: bool,
    columns: Vec<TableColumn>,
    /// The columns by which a row replaces another. Without any, each row is added.
    key_columns: Vec<usize>,
    postgres: postgres::PostgresDetails,
}

pub struct TableLoader {
    name: String,
    key: Vec<String>,
    definition: Option<TableDefinition>,
}

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The entry in the table of progress which says that a job has made `table`.
fn owner_mark(table: &str) -> String {
    format!("table {table}")
}

impl TableLoader {
    /// In PostgreSQL, a dot parts the schema from the table.
    pub fn new(name: &str, key: &[String]) -> Self {
        Self { name: name.into(), key: key.into(), definition: None }
    }

    /// After an error, the caller must roll back. The columns are then read anew.
    pub fn load(
        &mut self,
        connection: &mut Connection,
        keys: &[RowKey<'_>],
        rows: &[SqlRow<'_>],
    ) -> io::Result<()> {
        let mut definition = match self.definition.take() {
            Some(definition) => definition,
            None => TableDefinition::read(connection, &self.name)?,
        };
        definition.load(connection, &self.key, keys, rows)?;
        self.definition = Some(definition);
        Ok(())
    }

    /// Reads the columns anew before the next load.
    pub fn forget(&mut self) {
        self.definition = None;
    }
}

impl TableDefinition {
    fn read(connection: &mut Connection, name: &str) -> io::Result<Self> {
        let mut definition = match connection.driver {
            Driver::Sqlite(_) => sqlite::describe(connection, name)?,
            Driver::Postgres(_) => postgres::describe(connection, name)?,
        };
        definition.is_made_by_job =
            !definition.exists || connection.progress(&owner_mark(&definition.name))? > 0;
        Ok(definition)
    }

    fn load(
        &mut self,
        connection: &mut Connection,
        table_key: &[String],
        keys: &[RowKey<'_>],
        rows: &[SqlRow<'_>],
    ) -> io::Result<()> {
        let column_indexes = self.columns_of_keys(connection, keys, rows)?;
        if !self.exists && !rows.is_empty() {
            return Err(LoadError::NoKeys(self.name.clone()).into());
        }
        let width = self.columns.len().max(1);
        let mut cells = vec![None; width * rows.len()];
        for (row, cells) in rows.iter().zip(cells.chunks_mut(width)) {
            for &(key, (kind, text)) in &row.cells {
                let text = str::from_utf8(text).map_err(SqlError::CellEncoding)?;
                let value = CellValue { kind, text, marks: row.marks };
                if cells[column_indexes[key]].replace(value).is_some() {
                    return Err(LoadError::TwoKeys(keys[key].name.into()).into());
                }
            }
        }

        if self.key_columns.is_empty() && !rows.is_empty() {
            self.find_key_columns(connection, table_key)?;
        }
        for row in cells.chunks(width) {
            self.check_key(row, table_key)?;
        }

        // A column is named only for the rows that fill it, if it has a default or a value to keep.
        let is_named = |row: &RowCells<'_>, column_index: usize| {
            row[column_index].is_some()
                || table_key.is_empty() && !self.columns[column_index].has_default
        };
        let all = 0..self.columns.len();
        let rows: Vec<&RowCells<'_>> = cells.chunks(width).collect();
        for rows in
            rows.chunk_by(|a, b| all.clone().all(|index| is_named(a, index) == is_named(b, index)))
        {
            let named: Vec<_> =
                all.clone().filter(|&column_index| is_named(rows[0], column_index)).collect();
            self.insert(connection, &named, rows)?;
        }
        Ok(())
    }

    /// One part of a key may be blank, such as an article's variant, but not all of it.
    fn check_key(&self, row: &RowCells<'_>, table_key: &[String]) -> Result<(), LoadError> {
        let mut is_blank = !self.key_columns.is_empty();
        for (&column_index, name) in self.key_columns.iter().zip(table_key) {
            let value = value_at(row, column_index);
            let value = value.ok_or_else(|| LoadError::NoKeyValue(name.clone()))?;
            is_blank &= value.text.trim().is_empty();
        }
        if is_blank { Err(LoadError::BlankKey(table_key.join(", "))) } else { Ok(()) }
    }

    /// Finds the columns of the table's key. A table that a job has made also gets an index on
    /// them.
    fn find_key_columns(&mut self, connection: &mut Connection, key: &[String]) -> io::Result<()> {
        let mut names = Vec::new();
        for name in key {
            let index = self.find_column(connection, name)?;
            let index = index.ok_or_else(|| self.no_column(name))?;
            self.key_columns.push(index);
            names.push(identifier(&self.columns[index].name));
        }
        let names = names.join(", ");
        let mark = format!("index {} ({names})", self.name);
        if key.is_empty() || !self.is_made_by_job || connection.progress(&mark)? > 0 {
            return Ok(());
        }
        let index_name = match connection.driver {
            Driver::Sqlite(_) => format!("IF NOT EXISTS {}", identifier(&mark)),
            Driver::Postgres(_) => String::new(),
        };
        connection.batch(&format!("CREATE INDEX {index_name} ON {} ({names})", self.identifier))?;
        connection.set_progress(&mark, 1)
    }

    fn no_column(&self, key: &str) -> LoadError {
        let suggestion = did_you_mean(key, self.columns.iter().map(|column| column.name.as_str()));
        LoadError::NoColumn { table: self.name.clone(), key: key.into(), suggestion }
    }

    /// Gives the column of each key that the rows use.
    fn columns_of_keys(
        &mut self,
        connection: &mut Connection,
        keys: &[RowKey<'_>],
        rows: &[SqlRow<'_>],
    ) -> io::Result<Vec<usize>> {
        let first_new_column = self.columns.len();
        let mut column_indexes = vec![None; keys.len()];
        for &(key, _) in rows.iter().flat_map(|row| &row.cells) {
            if column_indexes[key].is_some() {
                continue;
            }
            let column_index = match self.find_column(connection, keys[key].name)? {
                Some(column_index) => column_index,
                None => {
                    let cells =
                        rows.iter().flat_map(|row| &row.cells).filter(|(other, _)| *other == key);
                    let values = cells.map(|(_, value)| *value);
                    let row_key = keys[key].settled_by(values.clone());
                    self.add_column(connection, &row_key, values.map(|(kind, _)| kind))?
                }
            };
            column_indexes[key] = Some(column_index);
        }
        self.create_columns(connection, first_new_column)?;
        Ok(column_indexes.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn find_column(&mut self, connection: &mut Connection, key: &str) -> io::Result<Option<usize>> {
        let known_as =
            |column: &TableColumn| column.key.clone().unwrap_or_else(|| column.name.clone());
        if let Some(column_index) = find_name(self.columns.iter().map(known_as), key) {
            return Ok(Some(column_index));
        }
        let name = column_name(connection, key)?;
        let Some(column_index) = find_name(self.columns.iter().map(|column| &column.name), &name)
        else {
            return Ok(None);
        };
        match &self.columns[column_index].key {
            None => {
                self.columns[column_index].key = Some(key.into());
                Ok(Some(column_index))
            }
            Some(_) if self.is_made_by_job => Ok(None),
            Some(_) if name == key => Ok(Some(column_index)),
            Some(other) => Err(LoadError::CutAlike(other.clone(), key.into()).into()),
        }
    }

    fn add_column(
        &mut self,
        connection: &mut Connection,
        row_key: &RowKey<'_>,
        kinds: impl Iterator<Item = JsonKind>,
    ) -> io::Result<usize> {
        let key = row_key.name;
        if !self.is_made_by_job {
            return Err(self.no_column(key).into());
        }
        let name = self.unused_name(column_name(connection, key)?);
        let column = match connection.driver {
            Driver::Sqlite(_) => sqlite::new_column(name, row_key),
            Driver::Postgres(_) => postgres::new_column(name, row_key, kinds),
        };
        self.columns.push(column);
        Ok(self.columns.len() - 1)
    }

    /// Makes the columns from `first` on in the database. A new table gets all in one statement,
    /// since SQLite cannot add one that is named `rowid` later.
    fn create_columns(&mut self, connection: &mut Connection, first: usize) -> io::Result<()> {
        let table = &self.identifier;
        let columns = &self.columns[first..];
        let define =
            |column: &TableColumn| format!("{} {}", identifier(&column.name), column.declared);
        let definitions: Vec<_> = columns.iter().map(define).collect();
        if self.exists {
            for definition in definitions {
                connection.batch(&format!("ALTER TABLE {table} ADD {definition}"))?;
            }
        } else if !definitions.is_empty() {
            connection.batch(&format!("CREATE TABLE {table} ({})", definitions.join(", ")))?;
            connection.set_progress(&owner_mark(&self.name), 1)?;
            self.exists = true;
        }
        for column in columns {
            if let Some(key) = &column.key {
                connection.batch(&postgres::key_comment_statement(table, &column.name, key))?;
            }
        }
        Ok(())
    }

    /// Numbers a name that another key has been cut to.
    fn unused_name(&self, wanted: String) -> String {
        let mut name = wanted.clone();
        let mut number = 1;
        while self.columns.iter().any(|column| column.name == name) {
            number += 1;
            let suffix = format!("_{number}");
            let kept = wanted.floor_char_boundary(postgres::MAX_NAME_BYTES - suffix.len());
            name = format!("{}{suffix}", &wanted[..kept]);
        }
        name
    }

    fn insert(
        &self,
        connection: &mut Connection,
        column_indexes: &[usize],
        rows: &[&RowCells<'_>],
    ) -> io::Result<()> {
        if column_indexes.is_empty() {
            let statement = format!("INSERT INTO {} DEFAULT VALUES", self.identifier);
            return rows.iter().try_for_each(|_| connection.batch(&statement));
        }
        match &mut connection.driver {
            Driver::Sqlite(connection) => sqlite::insert(connection, self, column_indexes, rows),
            Driver::Postgres(client) => postgres::insert(client, self, column_indexes, rows),
        }
    }

    /// The table and some of its columns, as INSERT and COPY name them.
    fn target(&self, column_indexes: &[usize]) -> String {
        let names: Vec<_> =
            column_indexes.iter().map(|&index| identifier(&self.columns[index].name)).collect();
        format!("{} ({})", self.identifier, names.join(", "))
    }
}

/// The name that the database allows for the column of `key`.
fn column_name(connection: &mut Connection, key: &str) -> io::Result<String> {
    match connection.driver {
        Driver::Sqlite(_) => Ok(key.into()),
        Driver::Postgres(_) => postgres::column_name(connection, key),
    }
}

/// Prefers the same spelling to one in another case.
fn find_name(
    mut names: impl Iterator<Item = impl AsRef<str>> + Clone,
    wanted: &str,
) -> Option<usize> {
    let exact = names.clone().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.position(|name| same_name(name.as_ref(), wanted)))
}

/// The value in a column, unless it is missing or null.
fn value_at<'a>(row: &RowCells<'a>, column_index: usize) -> Option<CellValue<'a>> {
    row[column_index].filter(|value| value.kind != JsonKind::Null)
}
