//! Makes whole tables in an SQLite file, all in one transaction.

use std::io;
use std::path::Path;

use recordmill_core::column::ColumnType;
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{JsonCursor, JsonKind, quoted};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::error::sqlite_error;
use super::sqlite::LOCK_TIMEOUT;
use super::table::identifier;
use super::values::sqlite::SqliteConverter;
use super::values::{CellValue, UnfitValue};

#[derive(Debug, thiserror::Error)]
#[error("the column `{column}` cannot take {}: {cause}", quoted(value))]
pub struct RefusedRow {
    column: String,
    value: String,
    cause: UnfitValue,
}

struct NewTable {
    insert: String,
    columns: Vec<(String, SqliteConverter)>,
}

/// Dropping it undoes all that it has done.
pub struct NewTables {
    connection: Connection,
    tables: Vec<NewTable>,
}

impl NewTables {
    pub fn open(path: &Path) -> io::Result<Self> {
        let connection = Connection::open(path).map_err(sqlite_error)?;
        connection.busy_timeout(LOCK_TIMEOUT).map_err(sqlite_error)?;
        connection.execute_batch("BEGIN IMMEDIATE").map_err(sqlite_error)?;
        Ok(Self { connection, tables: Vec::new() })
    }

    /// Adds an empty table, in place of any that has its name.
    pub fn create(&mut self, name: &str, columns: &[(String, ColumnType)]) -> io::Result<()> {
        let name = identifier(name);
        let mut definitions = Vec::new();
        let mut converters = Vec::new();
        for (column, column_type) in columns {
            let declared = column_type.to_string().to_ascii_uppercase();
            definitions.push(format!("{} {declared}", identifier(column)));
            converters.push((column.clone(), SqliteConverter::new(&declared)));
        }
        let definitions = definitions.join(", ");
        let statements =
            format!("DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({definitions})");
        self.connection.execute_batch(&statements).map_err(sqlite_error)?;

        let marks = vec!["?"; columns.len()].join(", ");
        let insert = format!("INSERT INTO {name} VALUES ({marks})");
        self.tables.push(NewTable { insert, columns: converters });
        self.connection.set_prepared_statement_cache_capacity(self.tables.len());
        Ok(())
    }

    /// `json` is an object with a plain value for each column, in their order.
    pub fn insert(&mut self, table: usize, json: &[u8]) -> io::Result<Result<(), RefusedRow>> {
        let NewTable { insert, columns } = &self.tables[table];
        let mut statement = self.connection.prepare_cached(insert).map_err(sqlite_error)?;
        let mut cursor = JsonCursor::new(json);
        cursor.value();
        let mut blob = Vec::new();
        for (index, (column, converter)) in columns.iter().enumerate() {
            let Some((_, token)) = cursor.member() else { break };
            let text = String::from_utf8_lossy(cursor.text(token));
            let value = CellValue { kind: token.kind, text: &text, marks: DecimalMarks::default() };
            let stored = match token.kind {
                JsonKind::Null => Ok(ValueRef::Null),
                _ => converter.convert(value, &mut blob),
            };
            match stored {
                Ok(stored) => {
                    statement.raw_bind_parameter(index + 1, stored).map_err(sqlite_error)?
                }
                Err(cause) => {
                    return Ok(Err(RefusedRow {
                        column: column.clone(),
                        value: text.into(),
                        cause,
                    }));
                }
            }
        }
        statement.raw_execute().map_err(sqlite_error)?;
        Ok(Ok(()))
    }

    pub fn commit(self) -> io::Result<()> {
        self.connection.execute_batch("COMMIT").map_err(sqlite_error)
    }
}
