//! Outputs with their own mappings, tables with keys, and a connection that breaks.

use super::{INBOX, lines, rows, totals};
use crate::database::{Database, Engine, for_each_engine};
use crate::support::{Ran, Scratch};

for_each_engine!(headers_and_lines_reach_two_tables_together);
fn headers_and_lines_reach_two_tables_together(engine: Engine) {
    let orders = r#"{"id":1,"lines":[1,2]} {"id":2,"lines":[3,-4]} {"id":3,"lines":[5]}"#;
    let scratch = Scratch::new().with("in.jsonl", orders.replace(' ', "\n"));
    let database = Database::new(engine, &scratch);
    database.execute(
        "CREATE TABLE heads (id INTEGER PRIMARY KEY);
         CREATE TABLE lines (id INTEGER REFERENCES heads, n INTEGER CHECK (n > 0))",
    );
    let url = database.url();
    let job = format!(
        "map.jq = '.id *= 10'
         [[output]]\njq = '{{id}}'\nsql = {{ url = '{url}', table = 'heads' }}
         [[output]]\njq = '{{id, n: .lines[]}}'\nsql = {{ url = '{url}', table = 'lines' }}
         [[output]]\njq = '{{n: .lines[]}}'\nfile = 'out/{{n}}.json'\nper = 'record'"
    );
    scratch.put("job.toml", job);
    scratch.run("run job.toml in.jsonl").ends(1, &["in.jsonl:2", "table lines"]);
    assert_eq!(database.texts("SELECT CAST(id AS TEXT) FROM heads ORDER BY id"), ["10", "30"]);
    assert_eq!(
        database.texts("SELECT id || ' ' || n FROM lines ORDER BY n"),
        ["10 1", "10 2", "30 5"]
    );
    assert_eq!(scratch.list("out"), ["out/1.json", "out/2.json", "out/5.json"]);
}

for_each_engine!(a_row_updates_the_one_with_its_key);
fn a_row_updates_the_one_with_its_key(engine: Engine) {
    for table in ["SELECT 1", "CREATE TABLE t (sku VARCHAR(5), n INTEGER, note TEXT)"] {
        let scratch = Scratch::new()
            .with("a.jsonl", "{\"sku\":\"A\\\"\",\"n\":1,\"note\":\"kept\"}\n{\"sku\":\"B\",\"n\":1,\"note\":\"\"}")
            .with("b.jsonl", "{\"sku\":\"A\\\"\",\"n\":2}\n{\"sku\":null,\"n\":9}\n{\"sku\":\"A\\\"\",\"n\":3}");
        let database = Database::new(engine, &scratch);
        database.execute(table);
        let sql = format!("url = '{}', table = 't', key = ['sku']", database.url());
        scratch.put("job.toml", format!("[[output]]\nsql = {{ {sql} }}"));
        scratch.run("run job.toml a.jsonl b.jsonl").ends(1, &["no value for `sku`"]);
        assert_eq!(database.texts("SELECT sku || n || note FROM t ORDER BY 1"), ["A\"3kept", "B1"]);
    }
}

for_each_engine!(only_a_part_of_a_key_may_be_blank);
fn only_a_part_of_a_key_may_be_blank(engine: Engine) {
    let scratch = Scratch::new().with("in.csv", "sku,size,rowid\nA,,1\n,,2\n , ,3\nA,,4\nA,L,5\n");
    let database = Database::new(engine, &scratch);
    let sql = format!("url = '{}', table = 't', key = ['sku', 'size']", database.url());
    scratch.put("job.toml", format!("[[output]]\nsql = {{ {sql} }}"));
    scratch.run("run job.toml in.csv").ends(1, &["`sku, size` is blank", "2 rejected"]);
    assert_eq!(database.texts("SELECT sku || size || rowid FROM t ORDER BY 1"), ["A4", "AL5"]);

    database.execute("CREATE TABLE sized (sku TEXT, size INTEGER)");
    scratch.put("job.toml", format!("[[output]]\nsql = {{ {} }}", sql.replace("'t'", "'sized'")));
    scratch.put("sized.csv", "sku,size\nA,\nA,1\n");
    scratch.run("run job.toml sized.csv").ends(1, &["no value for `size`", "1 rejected"]);
}

#[test]
fn a_number_and_its_text_are_one_key_in_a_column_without_a_type() {
    let rows = r#"{"k":"7","v":"a"} {"k":8,"v":"b"} {"k":7,"v":"c"} {"k":"8","v":"d"} {"k":"07","v":"e"} {"k":1.5,"v":"f"} {"k":"1.5","v":"g"}"#;
    let scratch = Scratch::new().with("in.jsonl", rows.replace(' ', "\n"));
    let database = Database::new(Engine::Sqlite, &scratch);
    let sql = format!("url = '{}', table = 't', key = ['k']", database.url());
    scratch.put("job.toml", format!("[[output]]\nsql = {{ {sql} }}"));
    scratch.run("run job.toml in.jsonl").ends(0, &[]);
    assert_eq!(database.texts("SELECT k || v FROM t ORDER BY 1"), ["07e", "1.5g", "7c", "8d"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connection_that_breaks_is_made_again() {
    let scratch = Scratch::new().with("in/a.csv", rows(3));
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE t (n int, x text); CREATE SEQUENCE tries;
         CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF nextval('tries') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(9); END IF;
           RETURN NEW; END $$;
         CREATE TRIGGER dies BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION die()",
    );
    let output = format!("sql = {{ url = '{}', table = 't' }}", database.url());
    scratch.put("job.toml", format!("{INBOX}retry.delay = '0s'\n[[output]]\n{output}"));
    let ran = Ran::from(scratch.command("run job.toml --once").output().unwrap());
    ran.ends(0, &["its rows wait in the outbox"]);
    assert_eq!(database.texts("SELECT x FROM t").len(), 3);
}

#[test]
fn outputs_can_be_added_and_moved_in_the_middle_of_a_run() {
    let output = |name: &str| {
        format!(
            "[[output]]\nname = '{name}'\nfile = '{name}/{{n}}.json'\nper = 'record'\ncommit = 'write'\n"
        )
    };
    let scratch = Scratch::new()
        .with("job.toml", output("a") + &output("b"))
        .with("in.csv", rows(5))
        .with("b/3.json", "in the way");
    scratch.run("run job.toml in.csv").ends(1, &["exists"]);
    std::fs::remove_file(scratch.path("b/3.json")).unwrap();
    scratch.put("job.toml", output("c") + &output("b") + &output("a"));
    scratch.run("run job.toml in.csv").ends(0, &[]);
    assert_eq!(["a", "b", "c"].map(|name| scratch.list(name).len()), [5; 3]);
    assert_eq!((lines(&scratch, "b/3.json"), totals(&scratch)), (1, [5, 5, 0, 0, 0]));
}

#[test]
fn no_document_is_sent_if_every_record_is_rejected() {
    let job = "map.jq = 'error'\nchunk.size = 9\n[[output]]\nfile = 'out/a.csv'\n[[output]]\nfile = 'out/{index}.json'\nper = 'chunk'";
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(2));
    scratch.run("run job.toml in.csv").ends(1, &["2 rejected"]);
    assert!(scratch.list("out").is_empty());
}
