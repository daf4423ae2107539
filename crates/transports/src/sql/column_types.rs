//! The types that a database declares for the columns of a query.

use std::io;
use std::path::Path;

use postgres::types::Type;
use recordmill_core::column::{ColumnType, TypeHint};

use super::error::{postgres_error, sqlite_error};
use super::url::Url;

/// What PostgreSQL adds to a type's modifier.
const MODIFIER_OFFSET: i32 = 4;

pub fn of_sqlite(path: &Path, query: &str) -> io::Result<Vec<(String, TypeHint)>> {
    let connection = super::sqlite::open_read_only(path)?;
    let statement = connection.prepare(query).map_err(sqlite_error)?;
    let hints =
        statement.columns().map(|column| (column.name().into(), sqlite_hint(column.decl_type())));
    Ok(hints.collect())
}

/// SQLite lets any column hold any value, so its types are only likely.
fn sqlite_hint(declared: Option<&str>) -> TypeHint {
    let declared = declared.unwrap_or_default().to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    TypeHint::Likely(match declared.parse() {
        _ if has(&["int", "bool"]) => ColumnType::Integer,
        _ if has(&["char", "clob", "text"]) => ColumnType::Text,
        _ if has(&["real", "floa", "doub"]) => ColumnType::Double,
        Ok(named) => named,
        Err(_) => return TypeHint::Open,
    })
}

pub fn of_postgres(url: &Url, query: &str) -> io::Result<Vec<(String, TypeHint)>> {
    let mut client = super::postgres::connect(url, None)?;
    client.batch_execute("BEGIN READ ONLY").map_err(postgres_error)?;
    let statement = super::postgres::prepare(&mut client, query)?;
    let columns = statement.columns().iter();
    let hints = columns.map(|column| {
        (column.name().into(), postgres_hint(column.type_(), column.type_modifier()))
    });
    let hints = hints.collect();
    super::postgres::end_query(client, statement)?;
    Ok(hints)
}

/// A type that has `NaN` or `infinity` is only likely, since those are read as text.
fn postgres_hint(kind: &Type, modifier: i32) -> TypeHint {
    match *kind {
        Type::BOOL => TypeHint::Known(ColumnType::Boolean),
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => TypeHint::Known(ColumnType::Integer),
        Type::FLOAT4 | Type::FLOAT8 => TypeHint::Likely(ColumnType::Double),
        Type::NUMERIC if modifier < MODIFIER_OFFSET => TypeHint::Likely(ColumnType::DECIMAL),
        Type::NUMERIC => {
            let size = modifier - MODIFIER_OFFSET;
            let declared = format!("decimal({},{})", size >> 16, size & 0xFFFF);
            declared.parse().map_or(TypeHint::Open, TypeHint::Likely)
        }
        Type::DATE => TypeHint::Likely(ColumnType::Date),
        Type::TIMESTAMP => TypeHint::Likely(ColumnType::Timestamp),
        Type::TIMESTAMPTZ => TypeHint::Likely(ColumnType::TimestampWithZone),
        _ => TypeHint::Known(ColumnType::Text),
    }
}
