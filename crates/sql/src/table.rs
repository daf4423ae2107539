//! Loads rows into a table: by bound values in SQLite, and by COPY in PostgreSQL.

use std::io::{self, Write};

use recordmill_core::{Kind, decimal, did_you_mean, same_name};
use rusqlite::types::ValueRef;

use crate::connection::{Connection, Link};
use crate::postgres::failure;

type Cell<'a> = (Kind, &'a [u8]);

/// Cells, each with the number of its name.
pub type Row<'a> = Vec<(usize, Cell<'a>)>;

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Text,
    /// Each value as it is given, as a column without a type does in SQLite.
    Anything,
    Other,
}

struct Column {
    name: String,
    holds: Holds,
    has_default: bool,
}

pub struct Table {
    name: String,
    quoted: String,
    columns: Vec<Column>,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Table {
    /// In PostgreSQL, a dot parts the schema from the table.
    pub fn new(name: &str, connection: &Connection) -> Self {
        let quoted = match (name.split_once('.'), &connection.link) {
            (Some((schema, table)), Link::Postgres(_)) => {
                format!("{}.{}", quoted(schema), quoted(table))
            }
            _ => quoted(name),
        };
        Self { name: name.into(), quoted, columns: Vec::new() }
    }

    /// Reads the columns anew before the next load.
    pub fn forget(&mut self) {
        self.columns.clear();
    }

    pub fn load(
        &mut self,
        connection: &mut Connection,
        names: &[String],
        rows: &[Row<'_>],
    ) -> io::Result<()> {
        let (mut places, mut cells) = (vec![None; names.len()], Vec::new());
        if self.columns.is_empty() {
            self.read_columns(connection)?;
        }
        for &(name, _) in rows.iter().flatten() {
            if places[name].is_none() {
                let kinds =
                    rows.iter().flatten().filter(|cell| cell.0 == name).map(|cell| cell.1.0);
                places[name] = Some(
                    self.place_of(&names[name])
                        .map_or_else(|| self.add_column(connection, &names[name], kinds), Ok)?,
                );
            }
        }
        let width = self.columns.len();
        for row in rows {
            let start = cells.len();
            cells.resize(start + width, None);
            for &(name, cell) in row {
                if cells[start + places[name].unwrap_or(0)].replace(cell).is_some() {
                    return Err(io::Error::other(format!(
                        "a record has two keys for the column `{}`",
                        names[name]
                    )));
                }
            }
        }
        // A column that has a default is named only for the rows that fill it.
        let is_named = |row: &[Option<Cell<'_>>], place: usize| {
            row[place].is_some() || !self.columns[place].has_default
        };
        let rows: Vec<_> = cells.chunks(width.max(1)).collect();
        for rows in
            rows.chunk_by(|a, b| (0..width).all(|place| is_named(a, place) == is_named(b, place)))
        {
            self.insert(
                connection,
                &(0..width).filter(|&place| is_named(rows[0], place)).collect::<Vec<_>>(),
                rows,
            )?;
        }
        Ok(())
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| column.name == name)
            .or_else(|| self.columns.iter().position(|column| same_name(&column.name, name)))
    }

    fn read_columns(&mut self, connection: &mut Connection) -> io::Result<()> {
        let rows = match connection.link {
            Link::Sqlite(_) => connection.texts("SELECT name, CASE WHEN type = '' THEN 'any' WHEN type LIKE '%CHAR%' OR type LIKE '%TEXT%' OR type LIKE '%CLOB%' THEN 'true' ELSE '' END, iif(dflt_value IS NULL, '', 'true') FROM pragma_table_info(?1)", &self.name),
            Link::Postgres(_) => connection.texts(
                "SELECT attname::text, (typcategory = 'S')::text, (atthasdef OR attidentity <> '')::text FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
                 WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped ORDER BY attnum", &self.quoted),
        };
        self.columns = rows?
            .into_iter()
            .map(|[name, is_text, has_default]| Column {
                name,
                holds: match is_text.as_str() {
                    "true" => Holds::Text,
                    "any" => Holds::Anything,
                    _ => Holds::Other,
                },
                has_default: has_default == "true",
            })
            .collect();
        Ok(())
    }

    /// Only a table that a job has made gets further columns.
    fn add_column(
        &mut self,
        connection: &mut Connection,
        name: &str,
        kinds: impl Iterator<Item = Kind>,
    ) -> io::Result<usize> {
        let own = format!("table {}", self.name);
        if !self.columns.is_empty() && connection.progress(&own)? == 0 {
            let nearest =
                did_you_mean(name, self.columns.iter().map(|column| column.name.as_str()));
            return Err(io::Error::other(format!(
                "the table `{}` has no column `{name}`{nearest}",
                self.name
            )));
        }
        let kind = kinds.filter(|&kind| kind != Kind::Null).map(|kind| match kind {
            Kind::Number => "numeric",
            Kind::Bool => "boolean",
            Kind::Object | Kind::Array => "jsonb",
            _ => "text",
        });
        // Without a type, SQLite keeps each value as it is given.
        let kind = if matches!(connection.link, Link::Sqlite(_)) {
            ""
        } else {
            kind.reduce(|a, b| if a == b { a } else { "text" }).unwrap_or("text")
        };
        let column = format!("{} {kind}", quoted(name));
        connection.batch(&if self.columns.is_empty() {
            format!("CREATE TABLE {} ({column})", self.quoted)
        } else {
            format!("ALTER TABLE {} ADD {column}", self.quoted)
        })?;
        connection.set_progress(&own, 1)?;
        self.columns.push(Column {
            name: name.into(),
            holds: match kind {
                "text" => Holds::Text,
                "" => Holds::Anything,
                _ => Holds::Other,
            },
            has_default: false,
        });
        Ok(self.columns.len() - 1)
    }

    fn insert(
        &self,
        connection: &mut Connection,
        places: &[usize],
        rows: &[&[Option<Cell<'_>>]],
    ) -> io::Result<()> {
        let names = places
            .iter()
            .map(|&place| quoted(&self.columns[place].name))
            .collect::<Vec<_>>()
            .join(", ");
        // A blank is no number and no date.
        let is_null = |place: usize, (kind, text): &Cell<'_>| {
            *kind == Kind::Null || text.is_empty() && self.columns[place].holds == Holds::Other
        };
        let cells = |row: usize| {
            places.iter().map(move |&place| rows[row][place].filter(|cell| !is_null(place, cell)))
        };
        match &mut connection.link {
            Link::Sqlite(connection) => {
                let statement = format!(
                    "INSERT INTO {} ({names}) VALUES ({})",
                    self.quoted,
                    vec!["?"; places.len()].join(", ")
                );
                let mut statement =
                    connection.prepare_cached(&statement).map_err(io::Error::other)?;
                (0..rows.len())
                    .try_for_each(|row| {
                        let holds = places.iter().map(|&place| self.columns[place].holds);
                        statement
                            .execute(rusqlite::params_from_iter(cells(row).zip(holds).map(bound)))
                            .map(drop)
                    })
                    .map_err(io::Error::other)
            }
            Link::Postgres(client) => {
                let mut text = Vec::new();
                for row in 0..rows.len() {
                    cells(row).for_each(|cell| copied(cell, &mut text));
                    text.pop();
                    text.push(b'\n');
                }
                let mut copy = client
                    .copy_in(&format!("COPY {} ({names}) FROM STDIN", self.quoted))
                    .map_err(failure)?;
                copy.write_all(&text)?;
                copy.finish().map(drop).map_err(failure)
            }
        }
    }
}

/// A number that is no integer goes as text, for its column to convert. A column without a type
/// would compare that as text, so it gets a float wherever that loses no digit.
fn bound((cell, holds): (Option<Cell<'_>>, Holds)) -> ValueRef<'_> {
    match cell {
        None => ValueRef::Null,
        Some((Kind::Bool, text)) => ValueRef::Integer((text == b"true").into()),
        Some((Kind::Number, text)) => {
            let number = str::from_utf8(text).unwrap_or_default();
            let is_exact = |float: &f64| {
                holds == Holds::Anything
                    && decimal::parse(text).is_some_and(|given| {
                        decimal::parse(format!("{float:e}").as_bytes()) == Some(given)
                    })
            };
            let float = || number.parse().ok().filter(is_exact).map(ValueRef::Real);
            number
                .parse()
                .ok()
                .map(ValueRef::Integer)
                .or_else(float)
                .unwrap_or(ValueRef::Text(text))
        }
        Some((_, text)) => ValueRef::Text(text),
    }
}

fn copied(cell: Option<Cell<'_>>, out: &mut Vec<u8>) {
    out.extend_from_slice(if cell.is_none() { b"\\N" } else { b"" });
    for byte in cell.map_or(&[][..], |cell| cell.1) {
        out.extend_from_slice(match byte {
            b'\\' => b"\\\\",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            b'\t' => b"\\t",
            _ => std::slice::from_ref(byte),
        });
    }
    out.push(b'\t');
}
