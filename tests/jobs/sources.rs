//! The inbox, and a query.

use std::io::Write;

use super::{count, lines, rows, timed, totals};
use crate::database::{Database, Engine, for_each_engine};
use crate::support::{Scratch, orders, project};

#[test]
fn an_inbox_takes_a_file_only_once_it_is_whole() {
    let scratch = Scratch::new()
        .with("job.toml", "input.inbox = 'in'\n[[output]]\nfile = 'out/{input}.jsonl'")
        .with("in/a.csv.part", rows(1))
        .with("in/bad.edi", orders(1, 1, 1).replace("UNZ+1+1'", ""));
    let (growing, held, seen) = (
        scratch.path("in/growing.csv"),
        std::sync::Mutex::new(Some(std::fs::File::create(scratch.path("in/held.csv")).unwrap())),
        std::sync::Mutex::new(0),
    );
    held.lock().unwrap().as_ref().unwrap().write_all(rows(1).as_bytes()).unwrap();
    let (mut job, _, log) = timed(&scratch, move |seconds| {
        if seconds > std::mem::replace(&mut *seen.lock().unwrap(), seconds) && seconds <= 9 {
            std::fs::write(&growing, rows(seconds as usize)).unwrap();
        }
        // Only Linux shows who holds a file open.
        if seconds >= if cfg!(target_os = "linux") { 20 } else { 1 }
            && let Some(mut file) = held.lock().unwrap().take()
        {
            file.write_all(b"2,b\n").unwrap();
        }
        seconds >= 120
    });
    let summary = job.run().unwrap();
    assert_eq!((summary.done, summary.failed, count(&log, "done")), (2, 1, 2));
    assert_eq!([lines(&scratch, "out/growing.jsonl"), lines(&scratch, "out/held.jsonl")], [9, 2]);
    assert_eq!(
        ["in", "in/done", "in/failed"].map(|folder| scratch.list(folder).join(" ")),
        [
            "in/a.csv.part in/done in/failed",
            "in/done/growing.csv in/done/held.csv",
            "in/failed/bad.edi"
        ]
    );
}

#[test]
fn a_source_has_its_own_scope_and_answer_to_failure() {
    let scopes = [
        ("run", "rollback", "failed"),
        ("run", "commit", "done"),
        ("write", "rollback", "failed"),
        ("chunk", "rollback", "failed"),
    ];
    for (commit, on_failure, folder) in scopes {
        let input = format!(
            "input = {{ inbox = 'in', settle = '0s', commit = '{commit}', on_failure = '{on_failure}' }}"
        );
        let scratch = Scratch::new()
            .with(
                "job.toml",
                format!(
                    "{input}\nchunk.size = 2\n[[output]]\nfile = 'out/{{n}}.json'\nper = 'record'"
                ),
            )
            .with("in/a.csv", rows(5))
            .with("out/4.json", "");
        scratch.run("run job.toml --once").ends(1, &["exists"]);
        assert_eq!(scratch.list(&format!("in/{folder}")).len(), 1, "{input}");
        std::fs::remove_file(scratch.path("out/4.json")).unwrap();
        scratch.run("replay job.toml").ends(0, &[]);
        let is_taken = (commit, on_failure) != ("run", "rollback");
        assert_eq!(scratch.list("out").len(), if is_taken { 5 } else { 0 }, "{input}");
        scratch.run("replay job.toml --run 1").ends(0, &[]);
        assert_eq!(scratch.list("out").len(), 5, "{input}");
    }
}

for_each_engine!(a_query_runs_its_after_statement_only_once_the_rows_are_committed);
fn a_query_runs_its_after_statement_only_once_the_rows_are_committed(engine: Engine) {
    let scratch = Scratch::new().with("out.jsonl", "in the way");
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE t (id INTEGER, state TEXT); INSERT INTO t VALUES (1, 'new'), (2, 'new'), (3, 'old')");
    let source = "query = \"SELECT id FROM t WHERE state = 'new' ORDER BY id\"\nafter = \"UPDATE t SET state = 'sent' WHERE id = $1\"\nafter_columns = 'id'";
    scratch.put(
        "job.toml",
        format!("[input]\nurl = '{}'\n{source}\n[[output]]\nfile = 'out.jsonl'", database.url()),
    );
    let states = || database.texts("SELECT state FROM t ORDER BY id").join(" ");
    scratch.run("run job.toml").ends(1, &["exists"]);
    assert_eq!(states(), "new new old");
    std::fs::remove_file(scratch.path("out.jsonl")).unwrap();
    for _ in 0..2 {
        scratch.run("run job.toml").ends(0, &[]);
    }
    assert_eq!(
        (states().as_str(), scratch.text("out.jsonl").as_str(), totals(&scratch)),
        ("sent sent old", "{\"id\":1}\n{\"id\":2}\n", [2, 2, 0, 0, 0])
    );
}

#[test]
fn a_query_whose_rows_cannot_be_marked_delivers_nothing_until_they_can() {
    let scratch = Scratch::new();
    let database = Database::new(Engine::Sqlite, &scratch);
    database
        .execute("CREATE TABLE t (id, n); INSERT INTO t VALUES (1, '1'), (NULL, '2'), (1, 'x')");
    let source =
        "query = 'SELECT * FROM t'\nafter = 'DELETE FROM t WHERE id = $1'\nafter_columns = 'id'";
    let url = database.url();
    let job = format!(
        "map.jq = '.n | dec'\n[input]\nurl = '{url}'\n{source}\n[[output]]\nfile = 'out.jsonl'"
    );
    scratch.put("job.toml", job);
    scratch.run("run job.toml").ends(1, &["no value"]);
    assert!(!scratch.path("out.jsonl").exists());
    database.execute("UPDATE t SET id = 2 WHERE id IS NULL");
    scratch.run("run job.toml").ends(1, &["is marked too"]);
    assert_eq!(scratch.text("out.jsonl"), "1\n2\n");
    scratch.put("mended", "2,\"3\"\n");
    scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "1\n2\n3\n");
}

#[test]
fn the_walk_through_loads_its_database() {
    let scratch = Scratch::new();
    for path in
        ["inbox-to-database/job.toml", "orders-to-csv/lines.jq", "orders-to-csv/customers.csv"]
    {
        scratch.put(path, std::fs::read(project(&format!("examples/{path}"))).unwrap());
    }
    scratch.put(
        "inbox-to-database/inbox/orders.edi",
        std::fs::read(project("examples/orders-to-csv/inputs/orders.edi")).unwrap(),
    );
    scratch.run("run inbox-to-database/job.toml --once").ends(0, &["2 read, 2 committed"]);
    assert_eq!(
        Database::Sqlite(scratch.path("inbox-to-database/erp.db"))
            .texts("SELECT quote(amount) FROM order_lines ORDER BY amount"),
        ["0.3", "50.2", "99.88"]
    );
}

#[test]
fn rows_that_come_again_after_their_statement_are_new() {
    let scratch = Scratch::new();
    let database = Database::sqlite(&scratch);
    scratch.put("job.toml", format!("input = {{ url = '{}', query = 'SELECT * FROM t', after = 'DELETE FROM t WHERE a = $1 AND b = $2', after_columns = ['a', 'b'] }}\n[[output]]\nfile = 'out.jsonl'", database.url()));
    for _ in 0..2 {
        database.execute("CREATE TABLE IF NOT EXISTS t (a, b); INSERT INTO t VALUES ('1', 1.5)");
        scratch.run("run job.toml").ends(0, &[]);
    }
    assert_eq!((lines(&scratch, "out.jsonl"), database.texts("SELECT a FROM t").len()), (2, 0));
}

#[test]
fn a_refused_file_in_a_zip_fails_the_run_before_anything_is_acknowledged() {
    let sound = std::fs::read_to_string(project("examples/order.x12")).unwrap();
    let faulty = sound.replace("SE*4", "SE*9").replace("000000007", "000000008");
    let files =
        [("a.x12", faulty.as_bytes()), ("b.csv", b"n,x\n1,a\n"), ("c.x12", sound.as_bytes())];
    let profile = "records.each = 'message'\nlimits.max_rejects = 0\n\
                   [[output]]\nfile = 'out.jsonl'\n[[output]]\nfile = 'ack.edi'\nack = true";
    let scratch =
        Scratch::new().with("in.zip", crate::containers::zip(&files)).with("job.toml", profile);
    scratch.run("run job.toml in.zip").ends(1, &["b.csv", "--each"]);
    assert!(!scratch.path("ack.edi").exists());
}
