//! Each type of column with values that it gives back, and values that it would change.

use super::{Database, load, read};
use crate::support::{Ran, Scratch};

/// Each line has a type, a value, and what a query then gives or `!` and words of the refusal.
const POSTGRES: &str = r#"
integer | "12" | 12
integer | " 007" | 7
integer | 2.0 | 2
integer | 1e3 | 1000
integer | "" | null
integer | 2.5 | !whole number
smallint | 32768 | !range
bigint | -9223372036854775808 | -9223372036854775808
numeric(10,2) | 12.5 | 12.50
numeric(10,2) | "1.0100" | 1.01
numeric(10,2) | 1.005 | !rounded to 2 decimals
numeric(10,2) | 1e-3 | !rounded
numeric(10,2) | "12,5" | !no number
numeric(3) | 1.5 | !rounded
numeric(3,-1) | 15 | !rounded
numeric | 0.12345678901234567890123 | 0.12345678901234567890123
numeric | "NaN" | "NaN"
price | 1.005 | !rounded
price[] | [1.005] | !rounded
real | 0.1 | 0.1
real | 0.123456789 | !float
real | 16777217 | !come back as
float8 | 0.30000000000000004 | 0.30000000000000004
float8 | 0.12345678901234567891 | !float
float8 | 1e20 | 1e+20
float8 | 1e23 | !come back as
float8 | 9007199254740993 | !come back as
money | 12.5 | "$12.50"
money | "$1,000.00" | "$1,000.00"
money | 1.005 | !come back as
varchar(3) | "äöü" | "äöü"
varchar(3) | "ab   " | !too long
char(3) | "ab" | "ab"
"char" | "ab" | !too long
text | "" | ""
text | 1.50 | "1.50"
text | "a\u0000" | !NUL
boolean | "Y" | true
boolean | 0 | false
boolean | "of" | !neither
date | "2025-03-14" | "2025-03-14"
date | "20250314" | "2025-03-14"
date | "2025-03-14T00:00:00" | "2025-03-14"
date | "03.04.2025" | !2025-03-14
date | "250314" | !spelled
date | "today" | !spelled
date | "2025-03-14T09:15:00" | !time of day
timestamp | "2025-03-14 09:15" | "2025-03-14T09:15:00"
timestamp | "20250314T091500" | "2025-03-14T09:15:00"
timestamp | "2025-03-14T09:15:00+01:00" | !zone would be lost
timestamp | "2025-03-14T09:15:00.1234567" | !seconds
timestamp | "2016-12-31T23:59:60" | !spelled
timestamp(0) | "2025-03-14T09:15:00.5" | !seconds
timestamptz | "2025-03-14T09:15:00.250+01:00" | "2025-03-14T08:15:00.25Z"
timestamptz | "2025-03-14T09:15:00" | "2025-03-14T09:15:00Z"
time | "0915" | "09:15:00"
time | "2025-03-14T09:15:00" | !spelled
time | "09:15Z" | !zone
interval | "P1DT2H" | "P1DT2H"
interval | "P1.55Y" | !whole years
interval | 5 | !spelled
interval day | "1 day 2 hours" | !come back as
bytea | "AP8=" | "AP8="
bytea | "" | ""
bytea | "not Base64" | !Base64
jsonb | {"a":[1.50,{"a":":"}]} | "{\"a\": [1.50, {\"a\": \":\"}]}"
jsonb | "{\"a\":1}" | "{\"a\": 1}"
jsonb | 12 | "12"
jsonb | "12" | !tojson
json | "true" | !tojson
jsonb | "{\"a\":1,\"a\":2}" | !repeated key
text[] | ["a,b","\"\\",null,"NULL",""] | "{\"a,b\",\"\\\"\\\\\",NULL,\"NULL\",\"\"}"
text[] | "{a, \"b,\\\"c\",NULL}" | "{a,\"b,\\\"c\",NULL}"
text[] | "a" | !no list
integer[] | [[1,2.0],[3,"4"]] | "{{1,2},{3,4}}"
integer[] | [] | "{}"
jsonb[] | [[1],{}] | "{[1],\"{}\"}"
varchar(1)[] | ["a "] | !too long
date[] | "{03.04.2025}" | !spelled
daterange | "[2025-03-14,)" | "[2025-03-14,)"
daterange | "[03.04.2025,)" | !spelled
pair | "(1.50,a)" | "(1.50,a)"
pair | "(1.005,a)" | !come back as
mood | "good" | "good"
uuid | "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11" | "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
"#;

const SQLITE: &str = r#"
INTEGER | "12" | 12
INTEGER | 2.0 | 2
INTEGER | "" | null
INTEGER | " " | null
INTEGER | "n/a" | !no number
DECIMAL(10,2) | "12,50" | !no number
INTERVAL | "P1D" | "P1D"
INTEGER | 12345678901234567891 | !float
DECIMAL(10,2) | "12.50" | 12.5
NUMERIC | 0.12345678901234567891 | !float
NUMERIC | "1e999" | !float
REAL | 9007199254740993 | !float
STRING | "007" | !another spelling
STRING | "1e3" | !another spelling
STRING | " 7" | !another spelling
STRING | "" | ""
STRING | "abc" | "abc"
DATE | "2025-03-14" | "2025-03-14"
DATE | "03.10" | !another spelling
DATE | "" | null
TEXT | 1.50 | "1.50"
TEXT | true | "true"
BOOLEAN | true | 1
BLOB | "AP8=" | "AP8="
ANY | "007" | !another spelling
 | "007" | "007"
 | 0.12345678901234567891 | "0.12345678901234567891"
"#;

const SQLITE_STRICT: &str = r#"
ANY | "" | ""
ANY | 1.5 | 1.5
ANY | "007" | "007"
BLOB | "AP8=" | "AP8="
INTEGER | "12" | 12
"#;

fn check(database: &Database, table_options: &str, cases: &str) {
    for case in cases.lines().skip(1) {
        eprintln!("{case}");
        let [declared, value, expected] = case.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{case}");
        };
        let create = format!("CREATE TABLE t (id INTEGER, v {declared}) {table_options}");
        database.execute(&format!("DROP TABLE IF EXISTS t; {create}"));
        let ran = load(&database.url(), "t", &format!("{{\"id\":1}}\n{{\"id\":2,\"v\":{value}}}"));
        if let Some(words) = expected.strip_prefix('!') {
            ran.ends(1, &["column `v`", words, "in.jsonl:2"]);
            assert_eq!(database.texts("SELECT CAST(id AS TEXT) FROM t"), ["1"]);
        } else {
            ran.ends(0, &[]);
            let stored = read(&database.url(), "SELECT id, v FROM t WHERE id = 2").stdout;
            assert_eq!(stored, format!("{{\"id\":2,\"v\":{expected}}}\n"));
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_gives_a_value_back_or_refuses_it() {
    let database = Database::postgres();
    database.execute(
        "CREATE DOMAIN amount AS numeric(10,2); CREATE DOMAIN price AS amount;
         CREATE TYPE pair AS (a numeric(10,2), b text); CREATE TYPE mood AS ENUM ('good')",
    );
    check(&database, "", POSTGRES);
}

#[test]
fn sqlite_gives_a_value_back_or_refuses_it() {
    let scratch = Scratch::new();
    let database = Database::sqlite(&scratch);
    check(&database, "", SQLITE);
    check(&database, "STRICT", SQLITE_STRICT);
    database.execute("CREATE TABLE bytes (v BLOB)");
    load(&database.url(), "bytes", r#"{"v":"AP8="}"#).ends(0, &[]);
    assert_eq!(database.texts("SELECT quote(v) FROM bytes"), ["X'00FF'"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_time_without_a_zone_is_not_put_in_the_servers_own() {
    let database = Database::postgres();
    let role = database.texts("SELECT current_schema::text").remove(0);
    database.execute(&format!(
        "CREATE ROLE {role} LOGIN SUPERUSER; ALTER ROLE {role} SET TimeZone = 'America/Lima';
         CREATE TABLE t (v timestamptz)"
    ));
    let url = database.url().replace("test@", &format!("{role}@"));
    let record = r#"{"v":"2025-03-14T09:15:00"}"#;
    load(&url, "t", record).ends(1, &["names no zone"]);
    let url = format!("{url}%20-cTimeZone%3DEurope/Berlin");
    load(&url, "t", record).ends(0, &[]);
    load(&url, "t", r#"{"v":"2025-03-30T02:30:00"}"#).ends(1, &["come back as"]);
    assert_eq!(read(&url, "SELECT v FROM t").stdout, "{\"v\":\"2025-03-14T08:15:00Z\"}\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_query_counts_days_in_the_sessions_zone_and_gives_moments_in_utc() {
    let url = format!("{}%20-cTimeZone%3DAsia/Kolkata", Database::postgres().url());
    let query = "SELECT at, at::date AS day FROM unnest(ARRAY['2025-04-01 00:30:00.25', \
                 '9999-12-31 23:00', '1850-01-01 00:00', 'infinity']::timestamptz[]) AS at";
    let expected = r#"{"at":"2025-03-31T19:00:00.25Z","day":"2025-04-01"}
{"at":"9999-12-31T17:30:00Z","day":"9999-12-31"}
{"at":"1849-12-31T18:06:32Z","day":"1850-01-01"}
{"at":"infinity","day":"infinity"}
"#;
    assert_eq!(read(&url, query).stdout, expected);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_querys_dates_are_dates_in_a_new_table() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE old (a date, b timestamp, c timestamptz);
         INSERT INTO old VALUES ('2025-03-14', '2025-03-14 09:15', '2025-03-14 09:15Z'), ('infinity', NULL, '-infinity')",
    );
    let url = database.url();
    let job = format!(
        "input = {{ url = '{url}', query = 'SELECT * FROM old' }}\n[[output]]\nsql = {{ url = '{url}', table = 'new' }}"
    );
    Scratch::new().with("job.toml", job).run("run job.toml").ends(0, &["2 committed"]);
    let types =
        "SELECT DISTINCT concat_ws(', ', pg_typeof(a), pg_typeof(b), pg_typeof(c)) FROM new";
    assert_eq!(
        database.texts(types),
        ["date, timestamp without time zone, timestamp with time zone"]
    );
}

#[test]
fn a_decimal_on_the_command_line_is_a_number_to_sqlite() {
    let scratch = Scratch::new();
    let database = Database::sqlite(&scratch);
    database.execute("CREATE TABLE t (v)");
    let doubtful = format!("convert --url {} --query VALUES($1) --param 10.00", database.url());
    scratch.run(&doubtful).ends(2, &["write 10 for the number"]);
    for (parameter, kind) in
        [("4.5", "real"), ("-0.5", "real"), ("04.5", "text"), ("4.", "text"), ("'4.5'", "text")]
    {
        let mut command = scratch.command(&format!("convert --url {}", database.url()));
        command.args(["--query", "SELECT typeof($1) AS kind", &format!("--param={parameter}")]);
        assert_eq!(
            Ran::from(command.output().unwrap()).stdout,
            format!("{{\"kind\":\"{kind}\"}}\n")
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_type_that_a_job_chose_does_not_respell_later_text() {
    let database = Database::postgres();
    load(&database.url(), "t", r#"{"zip":10115}"#).ends(0, &[]);
    load(&database.url(), "t", r#"{"zip":"20095"}"#).ends(0, &[]);
    load(&database.url(), "t", r#"{"zip":"01067"}"#).ends(1, &["another spelling"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_servers_own_refusal_names_the_column() {
    let database = Database::postgres();
    database.execute("CREATE TABLE t (day date)");
    let ran = load(&database.url(), "t", r#"{"day":"2025-02-30"}"#);
    ran.ends(1, &["column day", "2025-02-30", "in.jsonl:1"]);
}
