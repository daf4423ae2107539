//! Buckets.

use serde_json::json;

use super::{count, dead_letter_key, lines, rows, timed, totals};
use crate::support::Scratch;

#[test]
fn messages_of_many_inputs_leave_in_batches() {
    let job = "bucket.jq = '{size: length, from: $input}'\n[[output]]\nfile = 'out/{index}-{input}.json'\nper = 'record'";
    let scratch =
        Scratch::new().with("job.toml", job).with("a.csv", rows(1500)).with("b.csv", rows(800));
    scratch.run("run job.toml a.csv b.csv").ends(0, &[]);
    assert_eq!(scratch.list("out"), ["out/1-a.json", "out/2-a.json", "out/3-b.json"]);
    assert_eq!(
        scratch
            .list("out")
            .iter()
            .map(|name| scratch.json(name)["size"].clone())
            .collect::<Vec<_>>(),
        [1000, 1000, 300]
    );
    assert_eq!(totals(&scratch), [2300, 2300, 0, 0, 0]);
    let origins = scratch.run("trace out/2-a.json job.toml --json").json();
    assert_eq!(
        [&origins[0]["file"], &origins[1]["file"], &origins[1]["count"]],
        [&json!("a.csv"), &json!("b.csv"), &json!(500)]
    );
}

#[test]
fn a_batch_holds_no_more_bytes_than_allowed() {
    let scratch = Scratch::new()
        .with("job.toml", "bucket.max_bytes = 10\n[[output]]\nfile = 'out.jsonl'")
        .with("in.jsonl", "1111\n2222\n\"far too long\"\n3333\n");
    scratch.run("run job.toml in.jsonl").ends(1, &["bucket.too-large", "in.jsonl:3"]);
    assert_eq!(
        (scratch.text("out.jsonl").as_str(), totals(&scratch)),
        ("[1111,2222]\n[3333]\n", [4, 3, 0, 0, 1])
    );
}

#[test]
fn the_bucket_waits_for_its_interval_and_outlives_the_process() {
    let scratch = Scratch::new()
        .with(
            "job.toml",
            "input.inbox = 'in'\nbucket.interval = '60s'\n[[output]]\nfile = 'out.jsonl'",
        )
        .with("in/a.csv", rows(2))
        .with("in/b.csv", rows(3));
    timed(&scratch, |seconds| seconds >= 59).0.run().unwrap();
    assert_eq!((lines(&scratch, "out.jsonl"), totals(&scratch)), (0, [5, 0, 0, 5, 0]));
    timed(&scratch, |seconds| seconds >= 61).0.run().unwrap();
    assert_eq!(
        (scratch.json("out.jsonl").as_array().unwrap().len(), totals(&scratch)),
        (5, [5, 5, 0, 0, 0])
    );
}

#[cfg(unix)]
#[test]
fn a_kill_while_joining_loses_no_message() {
    let job = "bucket.command = ['sh', '-c', 'if mkdir killed; then kill -9 $PPID; fi; cat']\n[[output]]\nfile = 'out.jsonl'";
    let scratch = Scratch::new().with("job.toml", job).with("in.jsonl", "1\n2\n");
    assert_eq!(scratch.command("run job.toml in.jsonl").output().unwrap().status.code(), None);
    scratch.run("run job.toml in.jsonl").ends(0, &["skipped"]);
    assert_eq!(scratch.text("out.jsonl"), "[1,2]\n");
}

#[cfg(unix)]
#[test]
fn a_failure_before_joining_puts_the_messages_back() {
    let bucket = "bucket = { interval = '10s', command = ['sh', '-c', 'if mkdir tried 2>&-; then exit 75; fi; cat'] }";
    let scratch = Scratch::new()
        .with("job.toml", format!("input.inbox = 'in'\n{bucket}\n[[output]]\nfile = 'out.jsonl'"))
        .with("in/a.jsonl", "1\n2\n")
        .with("b.jsonl", "3\n");
    let (from, to) = (scratch.path("b.jsonl"), scratch.path("in/b.jsonl"));
    let (mut job, _, log) = timed(&scratch, move |seconds| {
        if seconds == 15 {
            let _ = std::fs::rename(&from, &to);
        }
        seconds >= 90
    });
    job.run().unwrap();
    assert_eq!(
        (scratch.text("out.jsonl").as_str(), count(&log, "requeue"), count(&log, "small-batch")),
        ("[3]\n[1,2]\n", 1, 1)
    );
}

#[test]
fn a_batch_that_cannot_be_joined_waits_for_a_replay() {
    let scratch = Scratch::new()
        .with("job.toml", "bucket.jq = 'error'\n[[output]]\nfile = 'out.jsonl'")
        .with("in.jsonl", "1\n2\n");
    scratch.run("run job.toml in.jsonl").ends(1, &["dead-letter"]);
    assert_eq!(totals(&scratch), [2, 0, 0, 2, 0]);
    scratch.put("job.toml", "bucket.jq = 'add'\n[[output]]\nfile = 'out.jsonl'");
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!((scratch.text("out.jsonl").as_str(), totals(&scratch)), ("3\n", [2, 2, 0, 0, 0]));
}

#[cfg(unix)]
#[test]
fn the_messages_of_a_dismissed_batch_count_as_dismissed() {
    let job = "retry.attempts = 1\nbucket.max_count = 5\n[[output]]\ncommand = ['false']";
    let scratch = Scratch::new().with("job.toml", job).with("a.csv", rows(3));
    scratch.run("run job.toml a.csv").ends(1, &["dead-letter"]);
    let key = dead_letter_key(&scratch);
    scratch.run(&format!("dismiss job.toml {key} --reason cancelled")).ends(0, &[]);
    let status = scratch.run("status job.toml --json").json();
    assert_eq!(["dismissed", "waiting"].map(|count| status["totals"][count].clone()), [3, 0]);
}

#[test]
fn a_failed_batch_can_be_dismissed() {
    let job = "bucket.jq = 'error'\n[[output]]\nfile = 'out.jsonl'";
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(2));
    scratch.run("run job.toml in.csv").ends(1, &["dead-letter"]);
    let status = || scratch.run("status --json").json();
    let dismiss = format!("dismiss {} --reason void", dead_letter_key(&scratch));
    scratch.run(&dismiss).ends(0, &[]);
    scratch.run(&dismiss).ends(1, &[]);
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(status()["dead_letters"], json!([]));
    assert_eq!(status()["dismissed_letters"][0]["reason"], "void");
    assert_eq!(status()["totals"]["dismissed"], 2);
    scratch.run("prune --older-than 0s").ends(0, &[]);
    assert_eq!(status()["totals"]["read"], 0);
}
