//! Reads an SQLite table's columns, and inserts rows as bound values.

use std::io;

use recordmill_core::column::ColumnType;
use rusqlite::types::ValueRef;

use super::upsert::{KeySpellings, sqlite_statement, update_sqlite};
use super::{LoadError, RowCells, RowKey, TableColumn, TableDefinition, identifier, value_at};
use crate::sql::connection::Connection;
use crate::sql::error::sqlite_error;
use crate::sql::values::sqlite::SqliteConverter;

/// In a STRICT table, `ANY` does what no type does elsewhere.
const COLUMNS: &str = "
    SELECT name,
           iif(upper(type) = 'ANY' AND (SELECT strict FROM pragma_table_list(?1)), '', type),
           iif(dflt_value IS NULL, 'false', 'true')
    FROM pragma_table_info(?1)";

pub(super) fn describe(connection: &mut Connection, name: &str) -> io::Result<TableDefinition> {
    let mut columns = Vec::new();
    for [name, declared, has_default] in connection.texts(COLUMNS, name)? {
        let has_default = has_default == "true";
        columns.push(TableColumn { name, declared, has_default, ..TableColumn::default() });
    }
    Ok(TableDefinition {
        name: name.into(),
        identifier: identifier(name),
        exists: !columns.is_empty(),
        columns,
        ..TableDefinition::default()
    })
}

/// Without a type, SQLite keeps each value as it is given. So only dates and `write.types` give one.
pub(super) fn new_column(name: String, key: &RowKey<'_>) -> TableColumn {
    let declared = match key.declared.or(key.derived.filter(|derived| derived.is_temporal())) {
        Some(ColumnType::Double) => "REAL".into(),
        Some(column_type) => column_type.to_string().to_ascii_uppercase(),
        None => String::new(),
    };
    TableColumn { name, declared, ..TableColumn::default() }
}

pub(super) fn insert(
    connection: &rusqlite::Connection,
    table: &TableDefinition,
    column_indexes: &[usize],
    rows: &[&RowCells<'_>],
) -> io::Result<()> {
    let marks = vec!["?"; column_indexes.len()].join(", ");
    let statement = format!("INSERT INTO {} VALUES ({marks})", table.target(column_indexes));
    let mut statement = connection.prepare_cached(&statement).map_err(sqlite_error)?;
    let mut update = None;
    if !table.key_columns.is_empty() {
        let statement = sqlite_statement(table, column_indexes);
        update = Some(connection.prepare_cached(&statement).map_err(sqlite_error)?);
    }
    let converters: Vec<_> = column_indexes
        .iter()
        .map(|&column_index| SqliteConverter::new(&table.columns[column_index].declared))
        .collect();
    let mut buffer = Vec::new();
    let mut spellings = Vec::new();
    for row in rows {
        spellings.clear();
        for (index, &column_index) in column_indexes.iter().enumerate() {
            let column = &table.columns[column_index];
            let value = value_at(row, column_index);
            let stored = match value {
                Some(value) => converters[index]
                    .convert(value, &mut buffer)
                    .map_err(|refusal| column.refuse(value.text, refusal))?,
                None => ValueRef::Null,
            };
            statement.raw_bind_parameter(index + 1, stored).map_err(sqlite_error)?;
            let Some(update) = &mut update else { continue };
            update.raw_bind_parameter(index + 1, stored).map_err(sqlite_error)?;
            if !table.key_columns.contains(&column_index) {
                continue;
            }
            if stored == ValueRef::Null {
                return Err(LoadError::NoKeyValue(column.name.clone()).into());
            }
            if column.declared.is_empty() && spellings.len() < KeySpellings::MAX_PER_KEY {
                spellings.extend(value.and_then(|value| KeySpellings::of(index + 1, value.text)));
            }
        }
        if let Some(update) = &mut update
            && update_sqlite(connection, update, &spellings).map_err(sqlite_error)?
        {
            continue;
        }
        statement.raw_execute().map_err(sqlite_error)?;
    }
    Ok(())
}
