//! Two jobs on one inbox, under kills and a disk that fills up, against a simple model: each sound
//! row reaches each output, and each refused one is rejected once.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{INBOX, rows, wait_until};
use crate::database::Database;
use crate::support::Scratch;

const FILES: usize = 30;
const ROWS: usize = 10;
const JOBS: [&str; 2] = ["a", "b"];

/// `RECORDMILL_TEST_KILLS` sets their number, for a longer search.
#[test]
fn kills_and_a_full_disk_lose_and_repeat_nothing() {
    let wanted = std::env::var("RECORDMILL_TEST_KILLS").map_or(90, |kills| kills.parse().unwrap());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut kills = 0;
    while kills < wanted {
        for scope in ["run", "chunk", "write"] {
            kills += round(scope, None, &mut random);
        }
    }
}

#[test]
fn kills_lose_and_repeat_no_row_that_waits_for_its_database() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for scope in ["run", "chunk", "write"] {
        round(scope, Some(FILES / 2), &mut random);
    }
}

/// With `outage`, the database is locked until so many files are done. Returns the number of kills.
fn round(scope: &str, outage: Option<usize>, random: &mut TestRng) -> usize {
    let scratch = Scratch::new();
    let database = Database::sqlite(&scratch);
    database.execute("CREATE TABLE t (n INTEGER CHECK (n % 37 > 0))");
    for job in JOBS {
        let outputs = [
            format!("file = 'out/{job}.jsonl'"),
            format!("sql = {{ url = '{}', table = 't' }}", database.url()),
            format!("command = ['sh', '-c', 'cat >> sent-{job}']"),
        ];
        let outputs = outputs.map(|output| format!("[[output]]\n{output}\ncommit = '{scope}'\n"));
        let settings = "input.commit = 'chunk'\nchunk.size = 4\nmap.jq = '{n: (.n | dec)}'\n";
        scratch.put(&format!("{job}.toml"), format!("{INBOX}{settings}{}", outputs.concat()));
    }
    for file in 0..FILES {
        let rows: String = (0..ROWS).map(|row| format!("{},a\n", file * ROWS + row)).collect();
        scratch.put(&format!("in/{file}.csv"), format!("n,x\n{rows}"));
    }
    if let Some(files) = outage {
        let _lock = database.lock("t");
        let mut child = scratch.command("run a.toml --once").stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| scratch.path("in/done").exists() && scratch.list("in/done").len() >= files);
        child.kill().unwrap();
        child.wait().unwrap();
    }

    let mut collected = String::new();
    let mut kills = 0;
    for attempt in 0..12 {
        // The limit on a file's size is in blocks, and makes the journal's writes fail.
        let limit = if attempt % 4 == 3 { "300" } else { "unlimited" };
        let children = JOBS.map(|job| {
            let script = format!("ulimit -f {limit}; exec \"$0\" run {job}.toml --once");
            let mut command = Command::new("sh");
            command
                .args(["-c", &script, env!("CARGO_BIN_EXE_recordmill")])
                .current_dir(scratch.path(""));
            command.stderr(Stdio::null()).spawn().unwrap()
        });
        for mut child in children {
            std::thread::sleep(Duration::from_micros((random.next_u32() % 25_000).into()));
            child.kill().unwrap();
            kills += usize::from(child.wait().unwrap().code().is_none());
            collected += &collect(&scratch);
        }
    }
    let mut rejected = 0;
    for job in JOBS {
        scratch.run(&format!("run {job}.toml --once"));
        let totals = &scratch.run(&format!("status {job}.toml --json")).json()["totals"];
        assert_eq!(totals["waiting"], 0, "{scope}");
        rejected += totals["rejected"].as_u64().unwrap() as usize;
    }
    collected += &collect(&scratch);

    let expected: Vec<usize> = (0..FILES * ROWS).filter(|n| n % 37 > 0).collect();
    let sorted = |text: &str| {
        let digits = text.split(|sign: char| !sign.is_ascii_digit());
        let mut numbers: Vec<usize> = digits.filter_map(|digits| digits.parse().ok()).collect();
        numbers.sort();
        numbers
    };
    // A row that is refused after an outage has reached the other outputs.
    let is_judged = |n: &usize| outage.is_none() || !n.is_multiple_of(37);
    let mut filed = sorted(&collected);
    assert!(filed.is_sorted_by(|a, b| a < b), "{scope}");
    filed.retain(is_judged);
    assert_eq!(filed, expected, "{scope}");
    assert_eq!(
        sorted(&database.texts("SELECT CAST(n AS TEXT) FROM t").join(" ")),
        expected,
        "{scope}"
    );
    let sent = JOBS.map(|job| {
        std::fs::read_to_string(scratch.path(&format!("sent-{job}"))).unwrap_or_default()
    });
    assert_eq!(
        BTreeSet::from_iter(sorted(&sent.concat()).into_iter().filter(is_judged)),
        BTreeSet::from_iter(expected.clone()),
        "{scope}"
    );
    assert_eq!(
        (rejected, scratch.list("in/done").len()),
        (FILES * ROWS - expected.len(), FILES),
        "{scope}"
    );
    kills
}

/// Takes the growing files away, as their consumer would.
fn collect(scratch: &Scratch) -> String {
    let mut text = String::new();
    for name in scratch.list("out").iter().filter(|name| name.ends_with(".jsonl")) {
        if std::fs::rename(scratch.path(name), scratch.path("taken")).is_ok() {
            text += &scratch.text("taken");
        }
    }
    text
}

#[test]
fn an_input_whose_run_keeps_dying_goes_behind_the_others() {
    let reader =
        "input.command = ['sh', '-c', 'read line; [ $line != 1 ] || kill -9 $PPID; echo $line']";
    let scratch = Scratch::new()
        .with("job.toml", format!("{INBOX}{reader}\n[[output]]\nfile = 'out.jsonl'"))
        .with("in/a", "1\n");
    for attempt in 0..4 {
        if attempt == 1 {
            scratch.put("in/a", "2\n");
        }
        assert_eq!(scratch.command("run job.toml --once").output().unwrap().status.code(), None);
    }
    assert_eq!(scratch.text("out.jsonl"), "2\n");
    assert!(scratch.run("status job.toml").stdout.contains("goes behind the other inputs"));
}

#[test]
fn a_journal_that_cannot_grow_is_named() {
    let scratch = Scratch::new()
        .with("job.toml", "[[output]]\ncommand = ['true']")
        .with("in.csv", rows(60_000));
    let mut command = Command::new("sh");
    command.args([
        "-c",
        "ulimit -f 800; exec \"$0\" run job.toml in.csv",
        env!("CARGO_BIN_EXE_recordmill"),
    ]);
    let ran = crate::support::Ran::from(command.current_dir(scratch.path("")).output().unwrap());
    ran.ends(1, &["journal.db"]);
}
