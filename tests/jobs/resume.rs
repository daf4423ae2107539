//! Going on after a kill, a stop or a change.

use std::cell::Cell;
use std::io::{self, Read};
use std::process::Stdio;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use recordmill::job::{Commit, Delivery, Job, OnFailure, Outcome, Output, Per};
use recordmill::{Form, Profile};

use super::{lines, rows, totals};
use crate::database::{Database, Engine, for_each_engine};
use crate::support::{Ran, Scratch, orders, project};

fn job(database: &Database) -> String {
    format!("chunk = {{ size = 150, batch = 'x', amount = 'n' }}\nmap.jq = 'select($index % 97 > 0) | if $index % 1000 == 0 then error else . + {{at: $index}} end'
        [[output]]\nfile = 'out/all.json'\ncommit = 'chunk'\n[[output]]\nfile = 'out/all.csv'\ncommit = 'write'\n[[output]]\nfile = 'out/{{index}}.json'\nper = 'chunk'\ncommit = 'chunk'
        [[output]]\nsql = {{ url = '{}', table = 't' }}\ncommit = 'chunk'", database.url())
}

fn results(
    scratch: &Scratch,
    database: &Database,
) -> (Vec<(String, String)>, Vec<String>, [u64; 5]) {
    (
        scratch.list("out").into_iter().map(|name| (scratch.text(&name), name)).collect(),
        database.texts("SELECT n || ' ' || at FROM t ORDER BY at"),
        totals(scratch),
    )
}

for_each_engine!(a_hundred_kills_leave_the_same_outputs);
fn a_hundred_kills_leave_the_same_outputs(engine: Engine) {
    let fresh = || {
        let scratch = Scratch::new()
            .with("in.csv", rows(6000).replace(",a\n", &format!(",{}\n", "a".repeat(100))));
        let database = Database::new(engine, &scratch);
        (scratch.with("job.toml", job(&database)), database)
    };
    let ((scratch, database), start) = (fresh(), Instant::now());
    scratch.run("run job.toml in.csv").ends(1, &["6 rejected"]);
    let (whole, expected) = (start.elapsed(), results(&scratch, &database));
    assert_eq!(expected.2, [6000, 5933, 61, 0, 6]);
    let (mut random, mut kills, mut rounds) =
        (TestRng::deterministic_rng(RngAlgorithm::ChaCha), 0, 0);
    while kills < 100 {
        let ((scratch, database), mut longest) = (fresh(), whole / 6);
        loop {
            let mut child =
                scratch.command("run job.toml in.csv").stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(longest.mul_f64(f64::from(random.next_u32()) / f64::from(u32::MAX)));
            child.kill().unwrap();
            if child.wait().unwrap().code().is_some() {
                break;
            }
            (kills, longest) = (kills + 1, longest.mul_f64(1.05));
        }
        assert!(results(&scratch, &database) == expected, "round {rounds}");
        rounds += 1;
    }
}

/// Stops the job once it has had this many chunks.
struct Breaks(Rc<Cell<usize>>, Arc<AtomicBool>);

impl Output for Breaks {
    fn begin(&mut self, _: bool) -> io::Result<bool> {
        Ok(false)
    }

    fn deliver(&mut self, _: &Delivery, _: &mut dyn Read) -> io::Result<()> {
        self.0.set(self.0.get().saturating_sub(1));
        self.1.store(self.0.get() == 0, Ordering::Relaxed);
        Ok(())
    }

    fn cleanup(&mut self, _: Outcome) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn each_type_goes_on_from_a_bookmark() {
    let sample = |path: &str, times| std::fs::read(project(path)).unwrap().repeat(times);
    let many = |each: &dyn Fn(usize) -> String| (0..40).map(each).collect::<String>();
    let nacha = Scratch::new()
        .with("in.jsonl", crate::types::payments().repeat(15))
        .run("convert in.jsonl --profile nacha --to fixed")
        .stdout;
    let xml = many(&|n| {
        format!("<p:g n='{n}'><h>&e;{n}</h><i>{n}</i><note>{n}</note><i><p:x/></i></p:g>\n")
    });
    let inputs: [(&str, Vec<u8>); 12] = [
        ("", many(&|n| orders(n, 3, 2).replace("PO", "Pé")).chars().map(|c| c as u8).collect()),
        (
            "records.each = 'message'\ninput.duplicates = 'accept'",
            sample("tests/samples/claims.x12", 20),
        ),
        ("input.duplicates = 'accept'", sample("tests/samples/parcels.idoc", 10)),
        (
            "",
            format!("Title\nn;x\n{}", many(&|n| format!("{n};\"é\n{n}\"\n")))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        ),
        (
            "records.new_record_on = 'n'",
            format!("n,x\n{}", many(&|n| format!("{n},a\n{n},b\n{n},c\n"))).into(),
        ),
        (
            "records.group_by = ['n', 'x']",
            format!("n,x\n{}", many(&|n| format!("{n},a\n{n},a\n{n},b\n"))).into(),
        ),
        ("records.every = 3", rows(100).into()),
        (include_str!("../../examples/stock.toml"), sample("examples/stock.txt", 20)),
        ("", nacha.into()),
        ("", many(&|n| format!("{{\"n\":{n}}}\n")).into()),
        (
            "records.each = 'g.i'",
            format!(
                "{{\"id\":7,\"g\":[{}{{}}]}}",
                many(&|n| format!("{{\"h\":{n},\"i\":[{{\"n\":{n}}},{{\"m\":{n}}}]}},"))
            )
            .into(),
        ),
        (
            "records.each = 'i'",
            format!("<!DOCTYPE r [<!ENTITY e 'E'>]><r xmlns:p='urn:p'><id>7</id>{xml}</r>").into(),
        ),
    ];
    for (reading, input) in inputs {
        let scratch = Scratch::new().with("in", &input).with("job.toml", format!("map.jq = '[$index, $envelope, .]'\noutput = [{{ file = 'out.jsonl', commit = 'chunk' }}]\n{reading}"));
        let (profile, left) = (
            Profile::load(scratch.path("job.toml")).unwrap().window_size(150).chunk_size(3),
            Rc::new(Cell::new(0)),
        );
        let stop = Arc::<AtomicBool>::default();
        let (mut job, mut bytes) = (
            Job::new(&profile).stop_on(stop.clone()).output(
                Breaks(left.clone(), stop.clone()),
                Form::Json,
                Per::Chunk,
                Commit::Chunk,
                OnFailure::Rollback,
            ),
            Vec::new(),
        );
        loop {
            left.set(2);
            stop.store(false, Ordering::Relaxed);
            if job.run_files([scratch.path("in")]).unwrap().failed == 0 {
                break;
            }
            let journal =
                rusqlite::Connection::open(scratch.path(".recordmill/journal.db")).unwrap();
            bytes.push(
                journal
                    .query_row(
                        "SELECT coalesce(point ->> '$.bookmark[0].byte', 0) FROM runs",
                        [],
                        |row| row.get::<_, u64>(0),
                    )
                    .unwrap(),
            );
            assert!(bytes.len() < 100, "{reading}");
        }
        assert_eq!(
            scratch.text("out.jsonl"),
            scratch.run("convert in --profile job.toml").stdout,
            "{reading}"
        );
        assert!(
            bytes.last() > Some(&(input.len() as u64 / 2)),
            "{reading}: {bytes:?} of {}",
            input.len()
        );
    }
}

#[test]
fn a_changed_input_or_profile_is_not_resumed_blindly() {
    let job =
        "chunk.size = 2\nlimits.max_rejects = 0\n[[output]]\nfile = 'out.jsonl'\ncommit = 'chunk'";
    let scratch =
        Scratch::new().with("job.toml", job).with("in.csv", rows(8).replace("6,a", "6,a,b"));
    scratch.run("run job.toml in.csv").ends(1, &["max_rejects"]);
    scratch.run("run job.toml in.csv --jq .n").ends(1, &["the profile has changed"]);
    scratch.put("in.csv", rows(8));
    scratch.run("run job.toml in.csv").ends(1, &["the input has changed", "--resume"]);
    assert_eq!(lines(&scratch, "out.jsonl"), 4);
    scratch.run("run job.toml in.csv --resume").ends(0, &[]);
    assert_eq!(
        (scratch.text("out.jsonl"), totals(&scratch)),
        (scratch.run("convert in.csv").stdout, [8, 8, 0, 0, 0])
    );

    scratch.put("copy.csv", rows(8));
    scratch.run("run job.toml copy.csv").ends(0, &["already done"]);
    std::fs::remove_file(scratch.path("out.jsonl")).unwrap();
    scratch.run("run job.toml copy.csv --restart").ends(0, &[]);
    assert_eq!(lines(&scratch, "out.jsonl"), 8);
}

#[cfg(unix)]
#[test]
fn a_second_process_is_turned_away_and_a_signal_stops_the_first() {
    for signal in ["-TERM", "-INT"] {
        let job = "chunk.size = 1\n[[output]]\nfile = 'out.jsonl'\ncommit = 'chunk'\n[[output]]\ncommand = ['sh', '-c', 'touch begun; until [ -e go ]; do sleep 0.01; done']\ncommit = 'chunk'";
        let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(9));
        let child = scratch.command("run job.toml in.csv").spawn().unwrap();
        while !scratch.path("begun").exists() {
            std::thread::sleep(Duration::from_millis(5));
        }
        scratch.run("run job.toml in.csv").ends(1, &["already running"]);
        assert!(
            std::process::Command::new("sh")
                .arg("-c")
                .arg(format!("kill {signal} {}", child.id()))
                .status()
                .unwrap()
                .success()
        );
        scratch.put("go", "");
        Ran::from(child.wait_with_output().unwrap()).ends(1, &["not sent"]);
        scratch.run("run job.toml in.csv").ends(0, &[]);
        assert_eq!(totals(&scratch), [9, 9, 0, 0, 0]);
        assert_eq!(lines(&scratch, "out.jsonl"), 9);
    }
}

#[test]
fn a_journal_of_a_newer_release_is_refused_untouched() {
    let scratch = Scratch::new()
        .with("job.toml", "[[output]]\nfile = '{input}.jsonl'")
        .with("in.csv", rows(1));
    scratch.run("run job.toml in.csv").ends(0, &[]);
    let path = scratch.path(".recordmill/journal.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&path).unwrap();
    for command in ["run job.toml in.csv", "status job.toml", "prune job.toml"] {
        scratch.run(command).ends(1, &["version 99", "newer release"]);
    }
    assert!(std::fs::read(&path).unwrap() == before);
}

#[test]
fn a_command_that_is_given_again_keeps_what_its_finished_inputs_delivered() {
    let scratch = Scratch::new()
        .with(
            "job.toml",
            "limits.max_rejects = 0\n[[output]]\nfile = 'out.jsonl'\nif_exists = 'replace'",
        )
        .with("a.csv", rows(1) + "1,2,3\n")
        .with("b.csv", rows(2))
        .with("c.csv", rows(4));
    scratch.run("run job.toml a.csv b.csv").ends(1, &[]);
    scratch.put("a.csv", rows(1));
    scratch.run("run job.toml c.csv a.csv b.csv").ends(0, &["skipped"]);
    assert_eq!((lines(&scratch, "out.jsonl"), totals(&scratch)), (7, [7, 7, 0, 0, 0]));
}
