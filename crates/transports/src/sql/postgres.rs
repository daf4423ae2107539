//! PostgreSQL. Values travel as text, so that no number passes through a float.

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use base64::Engine;
use bytes::BytesMut;
use jiff::SignedDuration;
use jiff::fmt::temporal::Pieces;
use postgres::config::{ChannelBinding, Host, SslMode};
use postgres::error::SqlState;
use postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, NoTls, SimpleQueryMessage, Statement};
use recordmill_definitions::table::typed::TypedRow;
use recordmill_settings::Scalar;

use crate::sql::error::{SqlError, check_parameter_count, postgres_error};
use crate::sql::header::HeaderRow;
use crate::sql::tls::Tls;
use crate::sql::url::Url;

/// About how many bytes one fetch should bring.
const FETCH_BYTES: usize = 2 << 20;

const MAX_NAMES_TRIED: usize = 10_000;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn connect(url: &Url, max_wait: Option<Duration>) -> io::Result<Client> {
    let mut config = url.config().map_err(SqlError::Url)?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_channel_binding() == ChannelBinding::Prefer
        && std::env::var("PGCHANNELBINDING").is_ok_and(|value| value == "require")
    {
        config.channel_binding(ChannelBinding::Require);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(max_wait.unwrap_or(CONNECT_TIMEOUT));
    }
    if config.get_hosts().is_empty() {
        // The driver starts TLS only with a host's name.
        for address in config.get_hostaddrs().to_vec() {
            config.host(&address.to_string());
        }
    }

    let tls = Tls::new(url)?;
    let uses_network = !config.get_hostaddrs().is_empty()
        || config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
    if !uses_network {
        // PostgreSQL offers no TLS on a Unix socket, and libpq asks for none there.
        return config.ssl_mode(SslMode::Disable).connect(NoTls).map_err(postgres_error);
    }
    let error = match config.ssl_mode(tls.driver_mode()).connect(tls.connector()?) {
        Ok(client) => return Ok(client),
        Err(error) => error,
    };
    // A server may offer TLS, and yet admit this user only without it.
    let is_not_admitted = error.as_db_error().is_some_and(|server_error| {
        *server_error.code() == SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            && server_error.message().contains("pg_hba.conf")
    });
    if is_not_admitted
        && tls.driver_mode() == SslMode::Prefer
        && let Ok(client) = config.ssl_mode(SslMode::Disable).connect(NoTls)
    {
        return Ok(client);
    }
    Err(postgres_error(error))
}

/// Prepares a statement inside the open transaction. The caller drops it before that ends.
///
/// Behind a pooler such as PgBouncer, the server's session is ours for one transaction only, and
/// other clients may have left statements in it. Each try takes the driver's next name.
pub fn prepare(client: &mut Client, statement: &str) -> io::Result<Statement> {
    client.batch_execute("SAVEPOINT recordmill_prepare").map_err(postgres_error)?;
    for _ in 0..MAX_NAMES_TRIED {
        match client.prepare(statement) {
            Ok(prepared) => {
                client.batch_execute("RELEASE recordmill_prepare").map_err(postgres_error)?;
                return Ok(prepared);
            }
            Err(error) if error.code() == Some(&SqlState::DUPLICATE_PSTATEMENT) => {
                client.batch_execute("ROLLBACK TO recordmill_prepare").map_err(postgres_error)?;
            }
            Err(error) => return Err(postgres_error(error)),
        }
    }
    Err(SqlError::PooledSessionFull.into())
}

/// Runs a statement that has no name, so nothing stays behind in a pooled session.
pub fn execute(client: &mut Client, statement: &str, values: &[AsText<'_>]) -> io::Result<u64> {
    client.execute_typed(statement, &untyped(values)).map_err(postgres_error)
}

/// Lets the server choose each parameter's type from the statement.
pub fn untyped<'a>(values: &'a [AsText<'_>]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    values.iter().map(|value| (value as &(dyn ToSql + Sync), Type::UNKNOWN)).collect()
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
    url: &Url,
    query: &str,
    parameters: &[Scalar],
    header: HeaderRow,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut client = connect(url, None)?;
    let begin = "BEGIN READ ONLY;
        SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601;
        SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex";
    client.batch_execute(begin).map_err(postgres_error)?;
    let statement = prepare(&mut client, query)?;
    check_parameter_count(statement.params().len(), parameters.len())?;
    let values: Vec<_> = parameters.iter().map(|parameter| AsText(&parameter.text)).collect();
    execute(&mut client, &format!("DECLARE records NO SCROLL CURSOR FOR {query}"), &values)?;

    let mut line = TypedRow::default();
    if header == HeaderRow::With {
        statement.columns().iter().for_each(|column| line.push_text(column.name()));
        line.write_to(out)?;
    }
    // The size of the rows is not known yet, so the first fetch is small.
    let mut wanted = 4;
    loop {
        let mut rows = 0;
        let mut bytes = 1;
        for message in
            client.simple_query(&format!("FETCH {wanted} FROM records")).map_err(postgres_error)?
        {
            let SimpleQueryMessage::Row(row) = message else { continue };
            for (index, column) in statement.columns().iter().enumerate() {
                let value = row.try_get(index).map_err(postgres_error)?;
                bytes += 32 + value.map_or(0, str::len);
                add_cell(column.type_(), value, &mut line);
            }
            line.write_to(out)?;
            rows += 1;
        }
        if rows < wanted {
            return end_query(client, statement);
        }
        wanted = (FETCH_BYTES * rows / bytes).clamp(1, 4 * wanted);
    }
}

/// Ends the transaction without leaving a prepared statement in a pooled session.
pub fn end_query(mut client: Client, statement: Statement) -> io::Result<()> {
    let column_types = statement.columns().iter().map(|column| column.type_());
    let mut types = column_types.chain(statement.params());
    if types.any(|kind| Type::from_oid(kind.oid()).is_none()) {
        // The driver has looked this type up with statements that it never closes. A pooler
        // discards the session of a client that leaves inside a transaction.
        return Ok(());
    }
    drop(statement);
    client.batch_execute("COMMIT").map_err(postgres_error)
}

fn add_cell(kind: &Type, value: Option<&str>, line: &mut TypedRow) {
    let Some(text) = value else { return line.push_null() };
    let numbers =
        [Type::INT2, Type::INT4, Type::INT8, Type::OID, Type::NUMERIC, Type::FLOAT4, Type::FLOAT8];
    match *kind {
        Type::BOOL => line.push_boolean(text == "t"),
        // NaN and Infinity are no JSON numbers.
        _ if numbers.contains(kind) && text.ends_with(|last: char| last.is_ascii_digit()) => {
            line.push_number(text)
        }
        Type::TIMESTAMP => line.push_text(text.replacen(' ', "T", 1)),
        Type::TIMESTAMPTZ => {
            line.push_text(in_utc(text).unwrap_or_else(|| text.replacen(' ', "T", 1)))
        }
        Type::BPCHAR => line.push_text(text.trim_end_matches(' ')),
        Type::BYTEA => {
            let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            let bytes: Vec<_> = (2..text.len()).step_by(2).filter_map(byte).collect();
            line.push_text(base64::engine::general_purpose::STANDARD.encode(bytes));
        }
        _ => line.push_text(text),
    }
}

/// The session keeps its own zone, since a query's days and months depend on that. Gives `None`
/// for `infinity`, and for a year outside 1 to 9999.
fn in_utc(text: &str) -> Option<String> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time()?);
    let offset = SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into());
    Some(format!("{}Z", local.checked_sub(offset).ok()?))
}
