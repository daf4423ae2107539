//! Loads rows by a key: each updates the table's row with its key, or else is added.
//!
//! No statement here needs a unique index, so any table or updatable view can have a key.

use std::borrow::Cow;
use std::io;

use postgres::Client;
use rusqlite::Statement;
use rusqlite::types::ValueRef;

use super::{TableDefinition, identifier};
use crate::sql::postgres::{AsText, execute};

/// SQLite's UPDATE. Its parameters are those of the INSERT for the same columns.
pub(super) fn sqlite_statement(table: &TableDefinition, column_indexes: &[usize]) -> String {
    let mut assignments = Vec::new();
    let mut conditions = Vec::new();
    for (number, index) in (1..).zip(column_indexes) {
        let equation = format!("{} = ?{number}", identifier(&table.columns[*index].name));
        if table.key_columns.contains(index) {
            conditions.push(equation.clone());
        }
        assignments.push(equation);
    }
    let assignments = assignments.join(", ");
    format!("UPDATE {} SET {assignments} WHERE {}", table.identifier, conditions.join(" AND "))
}

/// Updates the row with the bound key, and returns whether there was one.
///
/// A column without a type keeps `1001` and `"1001"` apart, but a workbook's number is the same key as a
/// CSV file's text. So `spellings` has both for each such parameter, and every mix of them is tried.
pub(super) fn update_sqlite(
    connection: &rusqlite::Connection,
    update: &mut Statement<'_>,
    spellings: &[KeySpellings],
) -> rusqlite::Result<bool> {
    let Some((first, rest)) = spellings.split_first() else {
        // The statement's own count leaves out what a view's trigger changes.
        let changes_before = connection.total_changes();
        update.raw_execute()?;
        return Ok(connection.total_changes() > changes_before);
    };
    update.raw_bind_parameter(first.parameter, &first.text)?;
    if update_sqlite(connection, update, rest)? {
        return Ok(true);
    }
    update.raw_bind_parameter(first.parameter, first.number)?;
    update_sqlite(connection, update, rest)
}

/// A part of a key that may be stored as a number or as its text.
pub(super) struct KeySpellings {
    parameter: usize,
    number: ValueRef<'static>,
    text: String,
}

impl KeySpellings {
    /// Each such part doubles the tries, so a key's further ones must match as they are.
    pub const MAX_PER_KEY: usize = 4;

    pub fn of(parameter: usize, text: &str) -> Option<Self> {
        let (number, spelling) = match text.parse::<i64>() {
            Ok(integer) => (ValueRef::Integer(integer), integer.to_string()),
            Err(_) => {
                let float = text.parse::<f64>().ok().filter(|float| float.fract().abs() > 0.0)?;
                (ValueRef::Real(float), float.to_string())
            }
        };
        (spelling == text).then_some(Self { parameter, number, text: spelling })
    }
}

/// Loads all rows in one statement, which takes an array for each column. Of several rows with one
/// key, the last counts.
pub(super) fn load_postgres(
    client: &mut Client,
    table: &TableDefinition,
    column_indexes: &[usize],
    values: &[Option<Cow<'_, str>>],
) -> io::Result<()> {
    let width = column_indexes.len();
    let arrays: Vec<String> =
        (0..width).map(|column| array_literal(values[column..].iter().step_by(width))).collect();
    let parameters: Vec<_> = arrays.iter().map(|array| AsText(array)).collect();
    execute(client, &postgres_statement(table, column_indexes), &parameters).map(drop)
}

fn postgres_statement(table: &TableDefinition, column_indexes: &[usize]) -> String {
    let mut arrays = Vec::new();
    let mut names = Vec::new();
    let mut casts = Vec::new();
    let mut keys = Vec::new();
    let mut conditions = Vec::new();
    let mut assignments = Vec::new();
    for (number, index) in (1..).zip(column_indexes) {
        let column = &table.columns[*index];
        let name = identifier(&column.name);
        arrays.push(format!("${number}::text[]"));
        names.push(format!("c{number}"));
        casts.push(format!("c{number}::{} AS c{number}", without_length(&column.declared)));
        if table.key_columns.contains(index) {
            keys.push(format!("c{number}"));
            conditions.push(format!("stored.{name} = given.c{number}"));
        } else {
            assignments.push(format!("{name} = given.c{number}"));
        }
    }
    let [arrays, names, casts, keys] = [arrays, names, casts, keys].map(|list| list.join(", "));
    let conditions = conditions.join(" AND ");
    let stored = format!("{} AS stored", table.identifier);
    let found = if assignments.is_empty() {
        format!("SELECT given.n FROM given, {stored} WHERE {conditions}")
    } else {
        let assignments = assignments.join(", ");
        format!("UPDATE {stored} SET {assignments} FROM given WHERE {conditions} RETURNING given.n")
    };
    format!(
        "WITH given AS (
            SELECT DISTINCT ON ({keys}) *
            FROM (SELECT {casts}, n FROM unnest({arrays}) WITH ORDINALITY AS texts ({names}, n)) typed
            ORDER BY {keys}, n DESC
        ), found AS ({found})
        INSERT INTO {} OVERRIDING SYSTEM VALUE
        SELECT {names} FROM given WHERE NOT EXISTS (SELECT FROM found WHERE found.n = given.n) ORDER BY n",
        table.target(column_indexes)
    )
}

/// A cast to a type with a length cuts a longer value, whereas the column itself refuses it.
fn without_length(declared: &str) -> String {
    let array = if declared.ends_with("[]") { "[]" } else { "" };
    match declared.split_once('(') {
        Some(("character", _)) => format!("bpchar{array}"),
        Some(("character varying", _)) => format!("varchar{array}"),
        Some(("bit" | "bit varying", _)) => format!("varbit{array}"),
        _ => declared.into(),
    }
}

fn array_literal<'a>(values: impl Iterator<Item = &'a Option<Cow<'a, str>>>) -> String {
    let items: Vec<String> = values
        .map(|value| match value {
            Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
            None => "NULL".into(),
        })
        .collect();
    format!("{{{}}}", items.join(","))
}
