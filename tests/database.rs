//! Queries as input, and what the tests of jobs need of databases.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Scratch, provided};

pub enum Database {
    Sqlite(std::path::PathBuf),
    Postgres(String),
}

impl Database {
    pub fn sqlite(scratch: &Scratch) -> Self {
        Self::Sqlite(scratch.path("test.db"))
    }

    /// A schema of its own on the test server.
    pub fn postgres() -> Option<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (url, schema) = (
            provided("RECORDMILL_TEST_POSTGRES")?,
            format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)),
        );
        let database = Self::Postgres(format!("{url}?options=-csearch_path%3D{schema}"));
        database
            .execute(&format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}"));
        Some(database)
    }

    pub fn both(scratch: &Scratch) -> impl Iterator<Item = Self> + use<> {
        [Some(Self::sqlite(scratch)), Self::postgres()].into_iter().flatten()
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

#[test]
fn a_join_gives_one_order_a_record() {
    let scratch = Scratch::new();
    for database in Database::both(&scratch) {
        database.execute("CREATE TABLE lines (id INTEGER, sku TEXT, who TEXT); INSERT INTO lines VALUES (1, 'a\"b', 'O''Hara'), (1, NULL, 'O''Hara'), (2, '', 'O''Hara'), (3, 'c', 'x')");
        let query = "query = 'SELECT id, sku FROM lines WHERE who = $1 AND id < $2 ORDER BY id, sku IS NULL'\nparameters = [\"O'Hara\", 9]";
        scratch.put(
            "p.toml",
            format!(
                "[input]\nurl = '{}'\n{query}\n[records]\nnew_record_on = 'id'",
                database.url()
            ),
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
}

#[test]
fn postgres_gives_exact_numbers_through_a_cursor() {
    let Some(database) = Database::postgres() else { return };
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
fn postgres_is_reached_by_tls_and_its_certificate_is_checked() {
    let (Some(url), Some(root)) =
        (provided("RECORDMILL_TEST_POSTGRES"), provided("RECORDMILL_TEST_POSTGRES_CA"))
    else {
        return;
    };
    let ask = |options: &str| {
        let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        Scratch::new()
            .with("p.toml", format!("input = {{ url = '{url}?{options}', query = '{query}' }}"))
            .run("convert --profile p.toml")
    };
    assert_eq!(
        ask(&format!("sslmode=verify-full&sslrootcert={root}")).ends(0, &[]).json(),
        json!({"ssl": true})
    );
    assert_eq!(ask("sslmode=require").json(), json!({"ssl": true}));
    assert_eq!(ask("sslmode=disable").json(), json!({"ssl": false}));
    ask("sslmode=verify-full").ends(1, &["certificate"]);
}
