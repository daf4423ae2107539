//! SQLite, which is built in.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use recordmill_definitions::table::typed::TypedRow;
use recordmill_settings::Scalar;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, OpenFlags, Statement};

use crate::sql::error::{check_parameter_count, sqlite_error};
use crate::sql::header::HeaderRow;

/// How long reading and writing wait for a file that another process has locked.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

pub fn open_read_only(path: &Path) -> io::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .map_err(sqlite_error)?;
    connection.busy_timeout(LOCK_TIMEOUT).map_err(sqlite_error)?;
    Ok(connection)
}

pub fn query(
    path: &Path,
    query: &str,
    parameters: &[Scalar],
    header: HeaderRow,
    out: &mut dyn Write,
) -> io::Result<()> {
    let connection = open_read_only(path)?;
    let mut statement = connection.prepare(query).map_err(sqlite_error)?;
    bind(&mut statement, parameters)?;
    let columns = statement.column_count();
    let mut line = TypedRow::default();
    if header == HeaderRow::With {
        statement.column_names().for_each(|name| line.push_text(name));
        line.write_to(out)?;
    }
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next().map_err(sqlite_error)? {
        for index in 0..columns {
            match row.get_ref(index).map_err(sqlite_error)? {
                ValueRef::Null => line.push_null(),
                ValueRef::Integer(number) => line.push_number(&number.to_string()),
                ValueRef::Real(number) => line.push_float(number),
                ValueRef::Text(text) => line.push_text(text),
                ValueRef::Blob(bytes) => {
                    line.push_text(base64::engine::general_purpose::STANDARD.encode(bytes))
                }
            }
        }
        line.write_to(out)?;
    }
    Ok(())
}

/// SQLite has no booleans, so those become 1 and 0.
fn number_or_boolean(text: &str) -> Value {
    if let Ok(integer) = text.parse() {
        Value::Integer(integer)
    } else if let Ok(real) = text.parse() {
        Value::Real(real)
    } else {
        Value::Integer((text == "true").into())
    }
}

pub fn bind(statement: &mut Statement<'_>, parameters: &[Scalar]) -> io::Result<()> {
    check_parameter_count(statement.parameter_count(), parameters.len())?;
    for index in 1..=parameters.len() {
        // To SQLite, `$2` is a name, and gets the next free number.
        let number =
            statement.parameter_name(index).and_then(|name| name[1..].parse::<usize>().ok());
        let parameter = number.and_then(|number| parameters.get(number.checked_sub(1)?));
        let value = match parameter.unwrap_or(&parameters[index - 1]) {
            Scalar { text, is_text: true } => Value::Text(text.clone()),
            Scalar { text, .. } => number_or_boolean(text),
        };
        statement.raw_bind_parameter(index, value).map_err(sqlite_error)?;
    }
    Ok(())
}
