//! Reads an SQLite table's columns, and inserts rows as bound values.

use std::io;

use rusqlite::types::ValueRef;

use super::{Cells, Column, Definition, identifier, value_at};
use crate::sql::connection::Connection;
use crate::sql::values::sqlite::Converter;

/// In a STRICT table, `ANY` does what no type does elsewhere.
const COLUMNS: &str = "
    SELECT name,
           iif(upper(type) = 'ANY' AND (SELECT strict FROM pragma_table_list(?1)), '', type),
           iif(dflt_value IS NULL, 'false', 'true')
    FROM pragma_table_info(?1)";

pub(super) fn describe(connection: &mut Connection, name: &str) -> io::Result<Definition> {
    let mut columns = Vec::new();
    for [name, declared, has_default] in connection.texts(COLUMNS, name)? {
        let has_default = has_default == "true";
        columns.push(Column { name, declared, has_default, ..Column::default() });
    }
    Ok(Definition {
        name: name.into(),
        identifier: identifier(name),
        exists: !columns.is_empty(),
        columns,
        ..Definition::default()
    })
}

pub(super) fn insert(
    connection: &rusqlite::Connection,
    table: &Definition,
    places: &[usize],
    rows: &[&Cells<'_>],
) -> io::Result<()> {
    let marks = vec!["?"; places.len()].join(", ");
    let statement = format!("INSERT INTO {} VALUES ({marks})", table.target(places));
    let mut statement = connection.prepare_cached(&statement).map_err(io::Error::other)?;
    let converters: Vec<_> =
        places.iter().map(|&place| Converter::new(&table.columns[place].declared)).collect();
    let mut buffer = Vec::new();
    for row in rows {
        for (index, &place) in places.iter().enumerate() {
            let stored = match value_at(row, place) {
                Some(value) => converters[index]
                    .convert(value, &mut buffer)
                    .map_err(|refusal| table.columns[place].refuse(value.text, refusal))?,
                None => ValueRef::Null,
            };
            statement.raw_bind_parameter(index + 1, stored).map_err(io::Error::other)?;
        }
        statement.raw_execute().map_err(io::Error::other)?;
    }
    Ok(())
}
