//! What each kind of output makes of a run.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use recordmill::job::{Commit, Delivery, Job, OnFailure, Outcome, Output, Per};
use recordmill::{Form, Profile};
use serde_json::json;

use super::{INBOX, lines, rows, totals, wait_until};
use crate::database::{Database, Engine, for_each_engine};
use crate::support::{Process, Scratch, orders};

#[test]
fn two_values_never_share_a_file() {
    let scratch = Scratch::new()
        .with("job.toml", "[[output]]\nfile = 'out/{customer}.csv'")
        .with("same.csv", "n,customer\n1,47/1\n2,48\n3,47/1\n")
        .with("other.csv", "n,customer\n1,49/1\n2,49_1\n");
    scratch.run("run job.toml same.csv").ends(0, &[]);
    scratch.run("run job.toml other.csv").ends(1, &[r#""49/1" and "49_1" would share"#]);
    assert_eq!(scratch.list("out"), ["out/47_1.csv", "out/48.csv"]);
}

#[test]
fn an_outputs_mapping_knows_where_the_text_of_a_number_comes_from() {
    let job = r#"
        input.decimal_mark = ","
        map.jq = '[(select(.a != "") | .a), (select(.b != "") | .b | dec | tostring)]'
        [[output]]
        file = "out.jsonl"
        jq = "map(dec)"
    "#;
    let input = "a;b\n1.234;\n;2,345\n1.234;2,345\n3.456;\n";
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", input);
    scratch.run("run job.toml in.csv").ends(1, &["in.csv:4", "thousands separator"]);
    assert_eq!(scratch.text("out.jsonl"), "[1234]\n[2.345]\n[3456]\n");
}

#[test]
fn files_by_run_chunk_and_record() {
    let job = "chunk.size = 2\n[[output]]\nfile = 'out/{input}.csv'\n[[output]]\nfile = 'out/chunk-{index}.json'\nper = 'chunk'\n[[output]]\nfile = 'out/{x}/{index}.json'\nper = 'record'";
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", "n,x\n1,a\n2,../../up\n3,\n");
    scratch.run("run job.toml in.csv").ends(1, &["the file's name needs `x`"]);
    assert_eq!(
        scratch.list("out"),
        ["out/_._.._up", "out/a", "out/chunk-1.json", "out/chunk-2.json", "out/in.csv"]
    );
    assert_eq!(scratch.text("out/in.csv"), "n,x\n1,a\n2,../../up\n");
    assert_eq!(scratch.json("out/a/1.json"), json!({"n": "1", "x": "a"}));
    assert_eq!(
        scratch.json("out/chunk-2.json")["batches"],
        json!([{"items": [null], "header": {"count": 3, "more": false}}])
    );
}

#[test]
fn one_document_takes_all_the_inputs_of_a_command() {
    for name in ["all.json", "all.xml", "all.csv", "all.jsonl"] {
        let scratch = Scratch::new()
            .with(
                "job.toml",
                format!("chunk.size = 2\n[[output]]\nfile = '{name}'\ncommit = 'chunk'"),
            )
            .with("a.csv", rows(5))
            .with("b.csv", rows(3));
        scratch.run("run job.toml a.csv b.csv").ends(0, &[]);
        scratch.run(&format!("convert a.csv b.csv -o plain-{name}")).ends(0, &[]);
        assert_eq!(scratch.text(name), scratch.text(&format!("plain-{name}")));
    }
}

#[test]
fn an_interchange_is_whole_after_each_commit() {
    let scratch = Scratch::new()
        .with("job.toml", "chunk.size = 2\n[[output]]\nfile = 'out.edi'\ncommit = 'chunk'")
        .with("in", orders(1, 5, 1));
    scratch.run("run job.toml in").ends(0, &[]);
    assert_eq!(scratch.text("out.edi"), orders(1, 5, 1));
}

#[test]
fn a_growing_file_takes_no_rows_of_another_spelling() {
    for change in ["write.delimiter = ';'", "write.encoding = 'utf-16le'", "write.to = 'json'"] {
        let job =
            |keys: &str| format!("{keys}\n[[output]]\nfile = 'out.txt'\nif_exists = 'append'");
        let scratch = Scratch::new()
            .with("job.toml", job("write.to = 'csv'"))
            .with("a.csv", rows(1))
            .with("b.csv", rows(2));
        scratch.run("run job.toml a.csv").ends(0, &[]);
        let form = if change.contains("json") { "" } else { "\nwrite.to = 'csv'" };
        scratch.put("job.toml", job(&format!("{change}{form}")));
        scratch.run("run job.toml b.csv").ends(1, &["out.txt", "move it away"]);
        assert_eq!(scratch.text("out.txt"), rows(1));
    }
}

#[test]
fn a_file_that_is_there_fails_grows_or_is_replaced() {
    for (if_exists, status, expected) in
        [("fail", 1, "x,n\nb,0"), ("append", 0, "x,n\nb,0\na,1\n"), ("replace", 0, "n,x\n1,a\n")]
    {
        let scratch = Scratch::new()
            .with("job.toml", format!("[[output]]\nfile = 'out.csv'\nif_exists = '{if_exists}'"))
            .with("in.csv", rows(1))
            .with("out.csv", "x,n\nb,0");
        scratch.run("run job.toml in.csv").ends(status, &[]);
        assert_eq!(scratch.text("out.csv"), expected);
    }
}

#[test]
fn a_profile_that_cannot_work_is_refused_before_any_input() {
    for (output, words) in [
        ("file = 'a.xlsx'\ncommit = 'chunk'", "cannot grow"),
        ("file = 'a.json'\nper = 'record'", "{index}"),
        ("per = 'run'", "exactly one of"),
        ("http.url = '${NO_SUCH_VARIABLE}'", "NO_SUCH_VARIABLE"),
    ] {
        Scratch::new()
            .with("job.toml", format!("[[output]]\n{output}"))
            .run("run job.toml in.csv")
            .ends(2, &[words]);
    }
}

for_each_engine!(names_and_values_stay_text_in_a_table);
fn names_and_values_stay_text_in_a_table(engine: Engine) {
    let scratch = Scratch::new().with(
        "in.jsonl",
        "{\"a\\\"; DROP\":\"x');--\\t\\\\N\",\"n\":0.10}\n{\"late\":{\"b\":1},\"n\":null}\n",
    );
    let database = Database::new(engine, &scratch);
    scratch.put(
        "job.toml",
        format!("[[output]]\nsql = {{ url = '{}', table = 'my \"t' }}", database.url()),
    );
    scratch.run("run job.toml in.jsonl").ends(0, &[]);
    let query = r#"SELECT coalesce("a""; DROP" || CAST(n AS TEXT), replace(CAST(late AS TEXT), ' ', '')) FROM "my ""t""#;
    let decimal = if matches!(database, Database::Sqlite(_)) { "0.1" } else { "0.10" };
    assert_eq!(database.texts(query), [&format!("x');--\t\\N{decimal}"), "{\"b\":1}"]);
}

for_each_engine!(a_table_of_the_users_own_keeps_its_columns_and_defaults);
fn a_table_of_the_users_own_keeps_its_columns_and_defaults(engine: Engine) {
    let scratch = Scratch::new()
        .with("in.jsonl", "{\"ID\":\"\"}\n{\"id\":2,\"kind\":\"b\"}\n")
        .with("other.jsonl", "{\"idd\":3}\n");
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE t (id INTEGER, kind TEXT DEFAULT 'a')");
    scratch.put(
        "job.toml",
        format!("[[output]]\nsql = {{ url = '{}', table = 't' }}", database.url()),
    );
    scratch
        .run("run job.toml in.jsonl other.jsonl")
        .ends(1, &["has no column `idd`; did you mean `id`", "other.jsonl:1"]);
    assert_eq!(database.texts("SELECT kind || coalesce(id, 0) FROM t ORDER BY 1"), ["a0", "b2"]);
}

#[cfg(unix)]
#[test]
fn a_command_gets_each_document_with_its_key() {
    let job = "[[output]]\ncommand = ['sh', '-c', 'echo $RECORDMILL_INDEX ${#RECORDMILL_KEY} $(cat) >> got']\nper = 'record'".replace("${#", "$${#");
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(2));
    scratch.run("run job.toml in.csv").ends(0, &[]);
    assert_eq!(
        scratch.text("got"),
        "1 32 {\"n\":\"1\",\"x\":\"a\"}\n2 32 {\"n\":\"2\",\"x\":\"a\"}\n"
    );
}

#[test]
fn each_interchange_succeeds_or_fails_alone() {
    let input = orders(1, 2, 1) + &orders(2, 2, 1).replace("UNZ+2", "UNZ+3") + &orders(3, 1, 1);
    let scratch = Scratch::new()
        .with("job.toml", "records.split = 'interchange'\n[[output]]\nfile = 'out/{index}.jsonl'")
        .with("in", input);
    for _ in 0..2 {
        scratch.run("run job.toml in").ends(1, &["1 of 3 parts failed"]);
        assert_eq!(scratch.list("out"), ["out/1.jsonl", "out/3.jsonl"]);
        assert_eq!((lines(&scratch, "out/1.jsonl"), totals(&scratch)), (2, [5, 3, 0, 2, 0]));
    }
}

#[test]
fn in_a_job_a_message_that_has_lost_segments_is_rejected() {
    let scratch = Scratch::new()
        .with("job.toml", "records.split = 'message'\n[[output]]\nfile = 'out.jsonl'")
        .with("in", orders(1, 3, 1).replace("UNT+5+2", "UNT+6+2"));
    scratch.run("run job.toml in").ends(1, &["edifact.missing-segments"]);
    assert_eq!((lines(&scratch, "out.jsonl"), totals(&scratch)), (2, [3, 2, 0, 0, 1]));
}

struct Calls(Arc<Mutex<Vec<String>>>);

impl Output for Calls {
    fn begin(&mut self, rollback: bool) -> io::Result<bool> {
        self.0.lock().unwrap().push(format!("begin {rollback}"));
        Ok(true)
    }

    fn deliver(&mut self, delivery: &Delivery, document: &mut dyn Read) -> io::Result<()> {
        self.0.lock().unwrap().push(io::read_to_string(document)?.trim().into());
        let has_failed_before = self.0.lock().unwrap().iter().any(|call| call == "Failure");
        if delivery.index == 4 && !has_failed_before {
            Err(io::Error::other("full"))
        } else {
            Ok(())
        }
    }

    fn cleanup(&mut self, outcome: Outcome) -> io::Result<()> {
        self.0.lock().unwrap().push(format!("{outcome:?}"));
        Ok(())
    }
}

#[test]
fn an_output_of_ones_own_is_called_in_the_order_of_the_contract() {
    for (commit, expected) in [
        (Commit::Write, "1 Success 2 Success 3 Success 4 Failure begin true 4 Success 5 Success"),
        (Commit::Chunk, "1 2 Success 3 4 Failure begin true 3 4 Success 5 Success"),
        (Commit::Run, "1 2 3 4 Failure begin true 1 2 3 4 5 Success"),
    ] {
        let (scratch, calls) = (Scratch::new().with("in.csv", rows(5)), Arc::default());
        let profile = Profile::parse("retry.delay = '0s'")
            .unwrap()
            .jq(".n")
            .chunk_size(2)
            .state(scratch.path("state"));
        let mut job = Job::new(&profile).output(
            Calls(Arc::clone(&calls)),
            Form::Text,
            Per::Record,
            commit,
            OnFailure::Rollback,
        );
        assert!(job.run_files([scratch.path("in.csv")]).unwrap().succeeded());
        assert_eq!(calls.lock().unwrap().join(" "), format!("begin true {expected}"));
    }
}

#[test]
fn sqlite_compares_decimals_as_numbers_and_loses_no_digit() {
    let scratch = Scratch::new()
        .with("job.toml", "[[output]]\nsql = { url = 'sqlite:a.db', table = 'a' }")
        .with(
            "in.jsonl",
            "{\"n\":100.50}\n{\"n\":9.5}\n{\"n\":0.12345678901234567891}\n{\"n\":1e999}\n",
        );
    scratch.run("run job.toml in.jsonl").ends(0, &["4 committed"]);
    assert_eq!(
        Database::Sqlite(scratch.path("a.db")).texts("SELECT quote(n) FROM a ORDER BY n"),
        ["9.5", "100.5", "'0.12345678901234567891'", "'1e999'"]
    );
}

#[test]
#[cfg_attr(windows, ignore = "an open file cannot be moved")]
fn a_running_job_makes_its_sqlite_file_anew() {
    let output =
        "[[output]]\nsql = { url = 'sqlite:d.db', table = 't' }\n[[output]]\nfile = 'out.jsonl'";
    let scratch = Scratch::new()
        .with("job.toml", format!("{INBOX}{output}"))
        .with("in/a.csv", rows(1))
        .with("b.csv", rows(2));
    let _job = Process::start(&mut scratch.command("run job.toml"), &scratch, "log");
    wait_until(|| scratch.path("in/done/a.csv").exists());
    std::fs::rename(scratch.path("d.db"), scratch.path("got.db")).unwrap();
    std::fs::rename(scratch.path("b.csv"), scratch.path("in/b.csv")).unwrap();
    wait_until(|| scratch.path("in/done/b.csv").exists());
    for (name, count) in [("got.db", 1), ("d.db", 2)] {
        let ran = scratch.run(&format!("convert {name} --query select*from`t`"));
        assert_eq!(ran.ends(0, &[]).stdout.lines().count(), count);
    }
}
