//! Finds a PostgreSQL table and its columns, and loads rows by COPY or by INSERT.

use std::borrow::Cow;
use std::io::{self, Write};

use postgres::Client;
use postgres::types::{ToSql, Type};
use recordmill_core::{JsonKind, quoted};

use super::{
    LoadError, RowCells, RowKey, TableColumn, TableDefinition, identifier, owner_mark, value_at,
};
use crate::sql::connection::Connection;
use crate::sql::error::{SqlError, postgres_error};
use crate::sql::postgres::{AsText, prepare, untyped};
use crate::sql::values::UnfitValue;
use crate::sql::values::postgres::{PostgresConverter, SessionZone};
use recordmill_core::column::ColumnType;

pub(super) const MAX_NAME_BYTES: usize = 63;
/// The driver counts a statement's parameters in 16 bits.
const MAX_PARAMETERS: usize = 30_000;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
/// A column's comment keeps the key that could not be its name, after these words.
const KEY_NOTE: &str = "recordmill key: ";

/// Gives the schemas of a name in any case, and whether each is spelled as asked.
const SCHEMAS: &str = "
    SELECT nspname::text, (nspname = $1::text::name)::text FROM pg_namespace
    WHERE lower(nspname::text) = lower($1::text::name::text)";

/// Gives the tables of a name in any case, whether each is spelled as asked, its schema, and
/// whether it is found without that.
const TABLES: &str = "
    SELECT relname::text, (relname = $1::text::name)::text, nspname::text,
           pg_table_is_visible(class.oid)::text
    FROM pg_class class JOIN pg_namespace namespace ON namespace.oid = relnamespace
    WHERE lower(relname::text) = lower($1::text::name::text)
      AND relkind IN ('r', 'p', 'v', 'm', 'f')";

/// Follows domains and arrays down to each column's plain type. A view's column may have a default
/// in the table behind it.
const COLUMNS: &str = "
    WITH RECURSIVE types (number, depth, id, modifier, is_array) AS (
        SELECT attnum, 0, atttypid, atttypmod, false FROM pg_attribute
        WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT number, depth + 1,
               CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END,
               is_array OR typtype <> 'd'
        FROM types JOIN pg_type ON pg_type.oid = id
        WHERE typtype = 'd' OR typinput = 'array_in'::regproc)
    SELECT DISTINCT ON (number)
           attname::text,
           format_type(id, modifier) || CASE WHEN is_array THEN '[]' ELSE '' END,
           plain.typcategory::text,
           (atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL OR relkind = 'v')::text,
           col_description(attrelid, attnum)
    FROM types
    JOIN pg_attribute ON attrelid = to_regclass($1::text) AND attnum = number
    JOIN pg_class ON pg_class.oid = attrelid
    JOIN pg_type plain ON plain.oid = id
    JOIN pg_type own ON own.oid = atttypid
    ORDER BY number, depth DESC";

/// COPY refuses views and row-level security, and passes over rules.
const NEEDS_INSERT: &str = "
    SELECT (relkind = 'v' OR row_security_active(oid)
            OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = pg_class.oid AND ev_type = '3'))::text
    FROM pg_class WHERE oid = to_regclass($1::text)";

const SETTING: &str = "SELECT setting, source FROM pg_settings WHERE name = $1::text";

#[derive(Clone, Copy, Default)]
enum LoadMethod {
    #[default]
    Copy,
    Insert,
}

#[derive(Default)]
pub(super) struct PostgresDetails {
    method: LoadMethod,
    session_zone: SessionZone,
}

pub(super) fn describe(connection: &mut Connection, name: &str) -> io::Result<TableDefinition> {
    let mut definition = find_table(connection, name)?;
    let table = &definition.identifier;
    for [name, declared, category, has_default, comment] in connection.texts(COLUMNS, table)? {
        let key = comment.strip_prefix(KEY_NOTE).map(String::from);
        let has_default = has_default == "true";
        definition.columns.push(TableColumn { name, key, declared, category, has_default });
    }
    if connection.texts::<1>(NEEDS_INSERT, table)? == [["true"]] {
        definition.postgres.method = LoadMethod::Insert;
    }
    for [zone, source] in connection.texts(SETTING, "TimeZone")? {
        let zone = zone.strip_prefix("Etc/").unwrap_or(&zone);
        if matches!(zone, "UTC" | "GMT" | "UCT" | "Universal" | "Zulu") {
            definition.postgres.session_zone = SessionZone::Utc;
        } else if source == "client" {
            definition.postgres.session_zone = SessionZone::Chosen;
        }
    }
    Ok(definition)
}

/// A schema's or a table's name from the profile. In double quotes, it keeps its case.
struct WrittenName<'a> {
    text: &'a str,
    is_quoted: bool,
}

/// A schema or a table whose name is the wanted one in some case.
struct NameCandidate {
    name: String,
    is_exact: bool,
}

impl<'a> WrittenName<'a> {
    fn new(written: &'a str) -> Self {
        let inner = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Self { text: inner.unwrap_or(written), is_quoted: inner.is_some() }
    }

    /// Takes the same spelling, else the lower case that SQL would mean, else the only one there is.
    fn choose(&self, candidates: &[NameCandidate]) -> Result<Option<String>, LoadError> {
        let exact = candidates.iter().find(|candidate| candidate.is_exact);
        if exact.is_some() || self.is_quoted {
            return Ok(exact.map(|candidate| candidate.name.clone()));
        }
        match (lower_case_candidate(candidates), candidates) {
            (Some(candidate), _) | (None, [candidate]) => Ok(Some(candidate.name.clone())),
            (None, []) => Ok(None),
            (None, _) => Err(self.ambiguous(candidates)),
        }
    }

    fn ambiguous(&self, candidates: &[NameCandidate]) -> LoadError {
        let mut names: Vec<_> =
            candidates.iter().map(|candidate| identifier(&candidate.name)).collect();
        names.sort();
        LoadError::AmbiguousName { name: self.text.into(), candidates: names.join(" or ") }
    }
}

fn lower_case_candidate(candidates: &[NameCandidate]) -> Option<&NameCandidate> {
    candidates
        .iter()
        .find(|candidate| !candidate.name.bytes().any(|byte| byte.is_ascii_uppercase()))
}

/// Fills in a definition's names, and whether the table exists.
fn find_table(connection: &mut Connection, written: &str) -> io::Result<TableDefinition> {
    let (schema, table) = match written.split_once('.') {
        Some((schema, table)) if schema.ends_with('"') || !schema.starts_with('"') => {
            (Some(find_schema(connection, &WrittenName::new(schema))?), WrittenName::new(table))
        }
        _ => (None, WrittenName::new(written)),
    };
    let full_name = |table: &str| match &schema {
        Some(schema) => format!("{schema}.{table}"),
        None => table.to_owned(),
    };

    let mut candidates = Vec::new();
    for [name, is_exact, table_schema, is_visible] in connection.texts(TABLES, table.text)? {
        if schema.as_ref().map_or(is_visible == "true", |schema| *schema == table_schema) {
            candidates.push(NameCandidate { name, is_exact: is_exact == "true" });
        }
    }
    let found = table.choose(&candidates)?;
    // A job may once have made `"ORDERS"` beside the `orders` that its user meant.
    if let Some(chosen) = &found
        && !table.is_quoted
        && lower_case_candidate(&candidates).is_some_and(|other| other.name != *chosen)
        && connection.progress(&owner_mark(&full_name(chosen)))? > 0
    {
        return Err(table.ambiguous(&candidates).into());
    }

    // The server cuts a long name by itself, so the mark of ownership keeps the whole one.
    let is_exact = |name: &str| {
        candidates.iter().any(|candidate| candidate.is_exact && candidate.name == name)
    };
    let name = found.as_deref().filter(|name| !is_exact(name)).unwrap_or(table.text);
    Ok(TableDefinition {
        name: full_name(name),
        identifier: match &schema {
            Some(schema) => format!("{}.{}", identifier(schema), identifier(name)),
            None => identifier(name),
        },
        exists: found.is_some(),
        ..TableDefinition::default()
    })
}

fn find_schema(connection: &mut Connection, schema: &WrittenName<'_>) -> io::Result<String> {
    let mut candidates = Vec::new();
    for [name, is_exact] in connection.texts(SCHEMAS, schema.text)? {
        candidates.push(NameCandidate { name, is_exact: is_exact == "true" });
    }
    Ok(schema.choose(&candidates)?.unwrap_or_else(|| schema.text.into()))
}

/// Cuts a long key as the server does, and keeps clear of the columns that every table has.
pub(super) fn column_name(connection: &mut Connection, key: &str) -> io::Result<String> {
    if SYSTEM_COLUMNS.contains(&key) {
        return Ok(format!("{key}_"));
    }
    if key.len() <= MAX_NAME_BYTES {
        return Ok(key.into());
    }
    let cut = connection.texts::<1>("SELECT $1::text::name::text", key)?.pop();
    Ok(cut.map_or_else(|| key.into(), |[name]| name))
}

/// A column for a key whose first values are of these kinds.
pub(super) fn new_column(
    name: String,
    key: &RowKey<'_>,
    kinds: impl Iterator<Item = JsonKind>,
) -> TableColumn {
    let types = kinds.filter_map(|kind| match kind {
        JsonKind::Null => None,
        JsonKind::Text => Some("text"),
        JsonKind::Number => Some("numeric"),
        JsonKind::Bool => Some("boolean"),
        JsonKind::Object | JsonKind::Array => Some("jsonb"),
    });
    let declared = match (key.declared, key.derived) {
        (Some(declared), _) => type_name(declared),
        // This holds every number as it is, with its own decimal places.
        (None, Some(ColumnType::Decimal { .. } | ColumnType::Double)) => "numeric".into(),
        (None, Some(derived)) => type_name(derived),
        (None, None) => {
            types.reduce(|a, b| if a == b { a } else { "text" }).unwrap_or("text").into()
        }
    };
    TableColumn {
        key: (name != key.name).then(|| key.name.into()),
        name,
        category: if declared == "text" { "S" } else { "" }.into(),
        declared,
        has_default: false,
    }
}

/// The type as `format_type` spells it.
fn type_name(column_type: ColumnType) -> String {
    match column_type {
        ColumnType::Integer => "bigint".into(),
        ColumnType::Double => "double precision".into(),
        ColumnType::Decimal { precision, scale } => format!("numeric({precision},{scale})"),
        ColumnType::Timestamp => "timestamp without time zone".into(),
        ColumnType::TimestampWithZone => "timestamp with time zone".into(),
        ColumnType::Text | ColumnType::Boolean | ColumnType::Date => column_type.to_string(),
    }
}

/// The statement that notes which key a column is for. COMMENT takes no parameters.
pub(super) fn key_comment_statement(table: &str, column: &str, key: &str) -> String {
    let key = key.replace('\\', "\\\\").replace('\'', "''");
    format!("COMMENT ON COLUMN {table}.{} IS E'{KEY_NOTE}{key}'", identifier(column))
}

pub(super) fn insert(
    client: &mut Client,
    table: &TableDefinition,
    column_indexes: &[usize],
    rows: &[&RowCells<'_>],
) -> io::Result<()> {
    let mut converters = Vec::new();
    for column in column_indexes.iter().map(|&column_index| &table.columns[column_index]) {
        let zone = table.postgres.session_zone;
        let mut converter = PostgresConverter::new(&column.declared, &column.category, zone);
        converter.is_guessed = table.is_made_by_job;
        converters.push(converter);
    }

    let mut values = Vec::with_capacity(rows.len() * column_indexes.len());
    for row in rows {
        for (&column_index, converter) in column_indexes.iter().zip(&mut converters) {
            let column = &table.columns[column_index];
            let converted = match value_at(row, column_index) {
                Some(value) => converter
                    .convert(value)
                    .map_err(|refusal| column.refuse(value.text, refusal))?,
                None => None,
            };
            if converted.is_none() && table.key_columns.contains(&column_index) {
                return Err(LoadError::NoKeyValue(column.name.clone()).into());
            }
            values.push(converted);
        }
    }
    for (&column_index, converter) in column_indexes.iter().zip(&converters) {
        verify_on_server(client, &table.columns[column_index], converter)?;
    }

    if !table.key_columns.is_empty() {
        return super::upsert::load_postgres(client, table, column_indexes, &values);
    }
    let target = table.target(column_indexes);
    match table.postgres.method {
        LoadMethod::Copy => copy(client, &target, column_indexes.len(), &values),
        LoadMethod::Insert => insert_values(client, &target, column_indexes.len(), &values),
    }
}

/// Refuses a value that only the server can tell would change.
fn verify_on_server(
    client: &mut Client,
    column: &TableColumn,
    converter: &PostgresConverter,
) -> io::Result<()> {
    let Some((query, values)) = converter.verification_query() else { return Ok(()) };
    let rows = client
        .query_typed(&query, &untyped(&[AsText(&values)]))
        .map_err(|source| SqlError::PostgresColumn { column: column.name.clone(), source })?;
    let Some(row) = rows.first() else { return Ok(()) };
    let given: &str = row.try_get(0).map_err(postgres_error)?;
    let stored: &str = row.try_get(1).map_err(postgres_error)?;
    Err(column.refuse(given, UnfitValue::Changed(quoted(stored))))
}

fn copy(
    client: &mut Client,
    target: &str,
    width: usize,
    values: &[Option<Cow<'_, str>>],
) -> io::Result<()> {
    let mut data = Vec::new();
    for row in values.chunks(width) {
        for value in row {
            match value {
                Some(text) => escape_for_copy(text, &mut data),
                None => data.extend_from_slice(b"\\N"),
            }
            data.push(b'\t');
        }
        data.pop();
        data.push(b'\n');
    }
    let statement = prepare(client, &format!("COPY {target} FROM STDIN"))?;
    let mut writer = client.copy_in(&statement).map_err(postgres_error)?;
    writer.write_all(&data)?;
    writer.finish().map(drop).map_err(postgres_error)
}

fn escape_for_copy(text: &str, data: &mut Vec<u8>) {
    for byte in text.bytes() {
        match byte {
            b'\\' => data.extend_from_slice(b"\\\\"),
            b'\n' => data.extend_from_slice(b"\\n"),
            b'\r' => data.extend_from_slice(b"\\r"),
            b'\t' => data.extend_from_slice(b"\\t"),
            _ => data.push(byte),
        }
    }
}

fn insert_values(
    client: &mut Client,
    target: &str,
    width: usize,
    values: &[Option<Cow<'_, str>>],
) -> io::Result<()> {
    for values in values.chunks(MAX_PARAMETERS / width * width) {
        let mut texts = Vec::new();
        let mut tuples = Vec::new();
        for row in values.chunks(width) {
            let mut marks = Vec::new();
            for value in row {
                texts.push(value.as_deref().map(AsText));
                marks.push(format!("${}", texts.len()));
            }
            tuples.push(format!("({})", marks.join(", ")));
        }
        // COPY, too, takes a given value for an identity column.
        let statement =
            format!("INSERT INTO {target} OVERRIDING SYSTEM VALUE VALUES {}", tuples.join(", "));
        let parameters: Vec<_> =
            texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::UNKNOWN)).collect();
        client.execute_typed(&statement, &parameters).map_err(postgres_error)?;
    }
    Ok(())
}
