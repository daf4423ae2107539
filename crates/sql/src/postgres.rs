//! PostgreSQL. Values travel as text, so that no number passes through a float.

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use base64::Engine;
use bytes::BytesMut;
use postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Config, SimpleQueryMessage};
use recordmill_core::settings::Scalar;
use recordmill_parsers::TypedRow;

use crate::check_parameters;
use crate::tls::Tls;

/// What one fetch should bring.
const FETCHED: usize = 2 << 20;

pub fn connect(url: &str) -> io::Result<Client> {
    let (url, tls) = Tls::take_from(url)?;
    let mut config: Config = url.parse().map_err(failure)?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(30));
    }
    config.connect(tls.connector()?).map_err(failure)
}

/// The server's own words are in the error's source.
pub fn failure(error: postgres::Error) -> io::Error {
    let cause = error.source().map(|cause| cause.to_string());
    io::Error::other(match (error.as_db_error(), cause) {
        (Some(refusal), _) => format!("PostgreSQL: {}", refusal.message()),
        (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
        (None, None) => format!("PostgreSQL: {error}"),
    })
}

/// A parameter that the server reads as whatever type the statement wants.
#[derive(Debug)]
pub struct AsText<'a>(pub &'a str);

impl ToSql for AsText<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

pub fn query(
    url: &str,
    query: &str,
    parameters: &[Scalar],
    header: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut client = connect(url)?;
    let mut transaction = client.build_transaction().read_only(true).start().map_err(failure)?;
    let spellings =
        "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL TimeZone = UTC;
                     SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex";
    transaction.batch_execute(spellings).map_err(failure)?;
    let statement = transaction.prepare(query).map_err(failure)?;
    check_parameters(statement.params().len(), parameters.len())?;
    let values = parameters.iter().map(|parameter| AsText(&parameter.text));
    let cursor = format!("DECLARE records NO SCROLL CURSOR FOR {query}");
    transaction.query_raw(cursor.as_str(), values).map(drop).map_err(failure)?;

    let (mut line, mut wanted) = (TypedRow::default(), 4);
    if header {
        statement.columns().iter().for_each(|column| line.text(column.name()));
        line.write_to(out)?;
    }
    loop {
        let (mut rows, mut bytes) = (0, 1);
        for message in
            transaction.simple_query(&format!("FETCH {wanted} FROM records")).map_err(failure)?
        {
            let SimpleQueryMessage::Row(row) = message else { continue };
            for (index, column) in statement.columns().iter().enumerate() {
                let value = row.try_get(index).map_err(failure)?;
                bytes += 32 + value.map_or(0, str::len);
                add(column.type_(), value, &mut line);
            }
            line.write_to(out)?;
            rows += 1;
        }
        if rows < wanted {
            return transaction.commit().map_err(failure);
        }
        wanted = (FETCHED * rows / bytes).clamp(1, 4 * wanted);
    }
}

fn add(kind: &Type, value: Option<&str>, line: &mut TypedRow) {
    let Some(text) = value else { return line.bare("null") };
    let numbers =
        [Type::INT2, Type::INT4, Type::INT8, Type::OID, Type::NUMERIC, Type::FLOAT4, Type::FLOAT8];
    match *kind {
        Type::BOOL => line.bare(if text == "t" { "true" } else { "false" }),
        // NaN and Infinity are no JSON numbers.
        _ if numbers.contains(kind) && text.ends_with(|last: char| last.is_ascii_digit()) => {
            line.bare(text)
        }
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            line.text(text.replacen(' ', "T", 1).replace("+00", "Z"))
        }
        Type::BPCHAR => line.text(text.trim_end_matches(' ')),
        Type::BYTEA => {
            let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            let bytes: Vec<_> = (2..text.len()).step_by(2).filter_map(byte).collect();
            line.text(base64::engine::general_purpose::STANDARD.encode(bytes));
        }
        _ => line.text(text),
    }
}
