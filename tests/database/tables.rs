//! Which table and column a record reaches, and tables that COPY cannot load.

use super::{Database, Engine, for_each_engine, load};
use crate::support::Scratch;

const OWN_TABLES: &str = "SELECT tablename::text FROM pg_tables
    WHERE schemaname = current_schema AND tablename <> 'recordmill_progress' ORDER BY 1";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_is_found_in_any_case() {
    let database = Database::postgres();
    let url = database.url();
    database.execute(r#"CREATE TABLE ORDERS (id int); CREATE TABLE "Lines" (id int)"#);
    let schema = database.texts("SELECT upper(current_schema)").remove(0);
    for table in ["ORDERS", "Orders", &format!("{schema}.ORDERS"), "lines", r#""Lines""#] {
        load(&url, table, r#"{"ID":1}"#).ends(0, &[]);
    }
    load(&url, "ORDERS", r#"{"other":1}"#).ends(1, &["has no column `other`"]);
    assert_eq!(database.texts(OWN_TABLES), ["Lines", "orders"]);
    assert_eq!(database.texts("SELECT count(*)::text FROM orders"), ["3"]);

    database.execute(r#"CREATE TABLE "LINES" (id int)"#);
    load(&url, "lines", r#"{"id":1}"#).ends(1, &[r#""LINES" or "Lines""#]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_twin_that_a_job_made_is_not_filled_further() {
    let database = Database::postgres();
    load(&database.url(), "ORDERS", r#"{"id":1}"#).ends(0, &[]);
    database.execute("CREATE TABLE orders (id int)");
    load(&database.url(), "ORDERS", r#"{"id":2}"#).ends(1, &[r#""ORDERS" or "orders""#]);
    database.execute(r#"DROP TABLE "ORDERS""#);
    load(&database.url(), "ORDERS", r#"{"other":2}"#).ends(1, &["has no column"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn keys_that_cannot_be_names_keep_their_columns() {
    let database = Database::postgres();
    let start = "ä'\\\\".repeat(20);
    let first = format!(r#"{{"{start}a":1,"xmin":2}}"#);
    let second = format!(r#"{{"{start}b":3}}"#);
    for record in [&first, &second, &second, &first] {
        load(&database.url(), "t", record).ends(0, &[]);
    }
    assert_eq!(database.texts("SELECT t::text FROM t"), ["(1,2,)", "(,,3)", "(,,3)", "(1,2,)"]);
    assert_eq!(database.texts("SELECT sum(xmin_)::text FROM t"), ["4"]);

    let long = "k".repeat(70);
    database.execute(&format!("CREATE TABLE own ({long} int)"));
    load(&database.url(), "own", &format!(r#"{{"{long}":1}}"#)).ends(0, &[]);
    let two = format!("{{\"{long}a\":1}}\n{{\"{long}b\":1}}");
    load(&database.url(), "own", &two).ends(1, &["both cut"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_view_takes_rows_with_the_defaults_and_checks_of_its_table() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE t (id serial, price numeric(5,2), kind text DEFAULT 'a', tags text[]);
         CREATE VIEW v AS SELECT *, price * 2 AS twice FROM t",
    );
    let many = "{\"price\":1.5,\"tags\":[\"x\"]}\n".repeat(20_000);
    load(&database.url(), "v", &format!("{many}{{\"kind\":\"b\",\"price\":null}}")).ends(0, &[]);
    load(&database.url(), "v", r#"{"price":1.005}"#).ends(1, &["rounded"]);
    let last = database.texts("SELECT t::text FROM t WHERE id >= 20000 ORDER BY id");
    assert_eq!(last, ["(20000,1.50,a,{x})", "(20001,,b,)"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn row_level_security_decides_on_each_row() {
    let database = Database::postgres();
    let role = database.texts("SELECT current_schema::text").remove(0);
    database.execute(&format!(
        "CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA {role} TO {role};
         CREATE TABLE t (n int); GRANT INSERT ON t TO {role};
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON t WITH CHECK (n < 10)"
    ));
    let url = database.url().replace("test@", &format!("{role}@"));
    load(&url, "t", "{\"n\":1}\n{\"n\":2}").ends(0, &[]);
    load(&url, "t", "{\"n\":3}\n{\"n\":10}").ends(1, &["row-level security", "in.jsonl:2"]);
    assert_eq!(database.texts("SELECT n::text FROM t"), ["1", "2"]);
}

for_each_engine!(a_record_without_keys_is_a_row_of_defaults);
fn a_record_without_keys_is_a_row_of_defaults(engine: Engine) {
    let scratch = Scratch::new();
    let database = Database::new(engine, &scratch);
    load(&database.url(), "t", "{}\n{}").ends(1, &["without keys"]);
    database.execute("CREATE TABLE t (kind TEXT DEFAULT 'a')");
    load(&database.url(), "t", "{}\n{\"kind\":\"b\"}\n{}").ends(0, &[]);
    assert_eq!(database.texts("SELECT kind FROM t"), ["a", "b", "a"]);
}

#[test]
fn a_placeholder_is_no_name_for_a_table() {
    let scratch = Scratch::new();
    load(&Database::sqlite(&scratch).url(), "{table}", r#"{"table":"a"}"#).ends(2, &["{table}"]);
    assert!(scratch.names().is_empty());
}
