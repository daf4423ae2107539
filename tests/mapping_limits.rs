//! Whatever a mapping does, it costs only its own record.

use std::io::{BufRead, BufReader};

use crate::database::{Database, Engine, for_each_engine};
use crate::support::{Scratch, orders};

/// Runs `code` on the second of three records, under small limits. The other two must arrive.
#[track_caller]
fn assert_rejects_one_record(code: &str, cause: &str) {
    let scratch = Scratch::new()
        .with("in.jsonl", "1\n2\n3\n")
        .with("p", "limits = { mapping_time = '2s', mapping_memory = '8MiB' }")
        .with("m.jq", format!("if . == 2 then {code} else . end"));
    let ran = scratch.run("convert in.jsonl --profile p --map m.jq");
    assert_eq!(ran.ends(1, &["in.jsonl:2", cause]).stdout, "1\n3\n", "{code}");
}

#[test]
fn a_loop_that_never_ends() {
    for code in ["try (repeat(1) | empty) catch 0", "range(1e18) | empty"] {
        assert_rejects_one_record(code, "limits.mapping_time");
    }
}

#[test]
fn a_value_that_grows_without_end() {
    for code in [
        "[range(4000001000012)] | length",
        "try (\"x\" * 1e12) catch 0",
        "reduce range(99) as $i (\"x\"; . + .)",
        "[] | .[99999999] = 1",
        "repeat({a: 1})",
    ] {
        assert_rejects_one_record(code, "limits.mapping_memory");
    }
}

#[test]
fn recursion_and_nesting_without_end() {
    let scratch = Scratch::new().with("in.jsonl", "1\n");
    for code in [
        "def f: 1 + f; f",
        "reduce range(1000000) as $i (0; [.])",
        "reduce range(1000000) as $i (0; {a: .}) | tojson | empty, error",
    ] {
        scratch.put("m.jq", code);
        scratch.run("convert in.jsonl --map m.jq").ends(1, &["in.jsonl:1"]);
    }
    scratch.put("m.jq", "(".repeat(100_000) + "1" + &")".repeat(100_000));
    scratch.run("convert in.jsonl --map m.jq").ends(2, &["nested"]);
}

#[test]
fn a_record_may_yield_more_than_the_memory_limit() {
    let scratch = Scratch::new().with("in.jsonl", "1\n2\n").with("m.jq", "{n: range(300000)}");
    scratch.run("convert in.jsonl --map m.jq --memory 1MiB -o out.csv").ends(0, &[]);
    let numbers = (0..300_000).chain(0..300_000).map(|number| number.to_string());
    assert!(scratch.text("out.csv").lines().skip(1).eq(numbers));
}

for_each_engine!(a_record_of_many_rows_is_loaded_whole_or_not_at_all);
fn a_record_of_many_rows_is_loaded_whole_or_not_at_all(engine: Engine) {
    let scratch = Scratch::new().with("in.jsonl", "2\n30000\n50000\n");
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE t (n INTEGER CHECK (n < 40000))");
    let output = format!("sql = {{ url = '{}', table = 't' }}", database.url());
    let job = format!("map.jq = '{{n: range(.)}}'\n[[output]]\non_failure = 'commit'\n{output}");
    scratch.put("job.toml", job);
    scratch.run("run job.toml in.jsonl").ends(1, &["in.jsonl:3"]);
    assert_eq!(database.texts("SELECT CAST(count(*) AS text) FROM t"), ["30002"]);
}

#[test]
fn the_loops_of_a_message_with_200_000_lines() {
    let scratch = Scratch::new()
        .with("in.edi", orders(1, 1, 200_000))
        .with("m.jq", r#". as $m | [loops("LIN") | ($m | seg("CUX"), own_seg("BGM") | empty), (seg("QTY").QTY01_2 | dec)] | length, add"#);
    let ran = scratch.run("convert in.edi --map m.jq");
    assert_eq!(ran.ends(0, &[]).stdout, "200000\n20000100000\n");
}

#[cfg(unix)]
#[test]
fn a_signal_stops_a_job_inside_a_mapping() {
    let scratch = Scratch::new().with("inbox/a.jsonl", "1\n").with(
        "job.toml",
        "input.inbox = 'inbox'\nlimits.mapping_time = '1h'\n\
         map.jq = 'debug | repeat(1) | empty'\n[[output]]\nfile = 'out.jsonl'",
    );
    let mut child = scratch.command("run job.toml").spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("DEBUG")));
    let kill = std::process::Command::new("kill").arg(child.id().to_string()).status();
    assert!(kill.unwrap().success());
    child.wait().unwrap();

    // The record is neither lost nor rejected, so a mended mapping gets it.
    scratch.put("job.toml", scratch.text("job.toml").replace("debug | repeat(1) | empty", "."));
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "1\n");
}
