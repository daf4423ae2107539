//! Queries as input, and what the tests of jobs need of databases.

mod addresses;
mod pooler;
mod tables;
mod tls;
mod values;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Ran, Scratch, required};

/// Makes a module of two tests from a function that takes an `Engine`.
macro_rules! for_each_engine {
    ($test:ident) => {
        mod $test {
            #[test]
            fn sqlite() {
                super::$test($crate::database::Engine::Sqlite);
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$test($crate::database::Engine::Postgres);
            }
        }
    };
}
pub(crate) use for_each_engine;

/// A variable that `.ci/databases` sets.
/// Loads JSON Lines into `table`, by a job of its own.
fn load(url: &str, table: &str, records: &str) -> Ran {
    Scratch::new()
        .with("job.toml", format!("[[output]]\nsql = {{ url = '{url}', table = '{table}' }}"))
        .with("in.jsonl", format!("{records}\n"))
        .run("run job.toml in.jsonl")
}

fn read(url: &str, query: &str) -> Ran {
    let scratch = Scratch::new();
    let mut command = scratch.command("convert");
    command.args(["--url", url, "--query", query]).output().unwrap().into()
}

#[derive(Clone, Copy)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub enum Database {
    Sqlite(std::path::PathBuf),
    Postgres(String),
}

impl Database {
    pub fn new(engine: Engine, scratch: &Scratch) -> Self {
        match engine {
            Engine::Sqlite => Self::sqlite(scratch),
            Engine::Postgres => Self::postgres(),
        }
    }

    pub fn sqlite(scratch: &Scratch) -> Self {
        Self::Sqlite(scratch.path("test.db"))
    }

    /// A schema of its own on the test server.
    pub fn postgres() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let url = required("RECORDMILL_TEST_POSTGRES");
        let schema =
            format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let database = Self::Postgres(format!("{url}?options=-csearch_path%3D{schema}"));
        database
            .execute(&format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}"));
        database
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(path) => format!("sqlite:{}", path.display()),
            Self::Postgres(url) => url.clone(),
        }
    }

    pub fn execute(&self, statements: &str) {
        match self {
            Self::Sqlite(path) => {
                rusqlite::Connection::open(path).unwrap().execute_batch(statements).unwrap()
            }
            Self::Postgres(url) => postgres::Client::connect(url, postgres::NoTls)
                .unwrap()
                .batch_execute(statements)
                .unwrap(),
        }
    }

    /// Nothing can write to the table until the result is dropped.
    pub fn lock(&self, table: &str) -> Box<dyn Send> {
        match self {
            Self::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path).unwrap();
                connection.execute_batch("BEGIN EXCLUSIVE").unwrap();
                Box::new(connection)
            }
            Self::Postgres(url) => {
                let mut client = postgres::Client::connect(url, postgres::NoTls).unwrap();
                client.batch_execute(&format!("BEGIN; LOCK TABLE {table}")).unwrap();
                Box::new(client)
            }
        }
    }

    /// The query's one column, which is text.
    pub fn texts(&self, query: &str) -> Vec<String> {
        match self {
            Self::Sqlite(path) => rusqlite::Connection::open(path)
                .unwrap()
                .prepare(query)
                .unwrap()
                .query_map([], |row| row.get(0))
                .unwrap()
                .map(Result::unwrap)
                .collect(),
            Self::Postgres(url) => postgres::Client::connect(url, postgres::NoTls)
                .unwrap()
                .query(query, &[])
                .unwrap()
                .iter()
                .map(|row| row.get(0))
                .collect(),
        }
    }
}

for_each_engine!(a_join_gives_one_order_a_record);
fn a_join_gives_one_order_a_record(engine: Engine) {
    let scratch = Scratch::new();
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE lines (id INTEGER, sku TEXT, who TEXT); INSERT INTO lines VALUES (1, 'a\"b', 'O''Hara'), (1, NULL, 'O''Hara'), (2, '', 'O''Hara'), (3, 'c', 'x')");
    let query = "query = 'SELECT id, sku FROM lines WHERE who = $1 AND id < $2 ORDER BY id, sku IS NULL'\nparameters = [\"O'Hara\", 9]";
    scratch.put(
        "p.toml",
        format!("[input]\nurl = '{}'\n{query}\n[records]\nnew_record_on = 'id'", database.url()),
    );
    let expected = json!([{"items": [{"id": 1, "sku": "a\"b"}, {"id": 1, "sku": null}]}, {"items": [{"id": 2, "sku": ""}]}]);
    assert_eq!(scratch.run("convert --profile p.toml --to json").ends(0, &[]).json(), expected);
    scratch.put(
        "p.toml",
        format!(
            "input = {{ url = '{}', query = 'SELECT nothing_there FROM lines' }}",
            database.url()
        ),
    );
    scratch.run("convert --profile p.toml").ends(1, &["nothing_there"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_gives_exact_numbers_through_a_cursor() {
    let database = Database::postgres();
    let query = "SELECT 12345678901234567890.1230 AS n, timestamptz '2025-03-14 10:00+01' AS t, true AS b FROM generate_series(1, 100000)";
    let scratch = Scratch::new()
        .with("p.toml", format!("input = {{ url = '{}', query = \"{query}\" }}", database.url()));
    assert!(
        scratch.run("convert --profile p.toml").stdout
            == "{\"n\":12345678901234567890.1230,\"t\":\"2025-03-14T09:00:00Z\",\"b\":true}\n"
                .repeat(100_000)
    );
}

#[test]
fn reading_waits_for_a_locked_sqlite_file() {
    let scratch = Scratch::new();
    let holder = rusqlite::Connection::open(scratch.path("test.db")).unwrap();
    holder.execute_batch("CREATE TABLE t (n); BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)").unwrap();
    let url = Database::sqlite(&scratch).url();
    let reader = std::thread::spawn(move || read(&url, "SELECT n FROM t"));
    // The driver by itself gives up after five seconds.
    std::thread::sleep(std::time::Duration::from_secs(7));
    holder.execute_batch("COMMIT").unwrap();
    assert_eq!(reader.join().unwrap().ends(0, &[]).json(), json!({"n": 1}));
}

fn text_whose_point_may_group_thousands_is_not_loaded_as_a_number(engine: Engine) {
    let scratch = Scratch::new().with("in.csv", "amount;note\n1.234;1.234\n");
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE t (amount DECIMAL(9, 3), note TEXT)");
    let output = format!("[[output]]\nsql = {{ url = '{}', table = 't' }}", database.url());
    scratch.put("job.toml", &output);
    scratch.run("run job.toml in.csv").ends(1, &["groups thousands"]);
    scratch.put("point.toml", format!("input.decimal_mark = '.'\n{output}"));
    scratch.run("run point.toml in.csv").ends(0, &[]);
    assert_eq!(database.texts("SELECT CAST(amount AS TEXT) FROM t"), ["1.234"]);
}

for_each_engine!(text_whose_point_may_group_thousands_is_not_loaded_as_a_number);
