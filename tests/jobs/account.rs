//! `status`, `replay`, `trace` and `prune`.

use super::{rows, totals};
use crate::support::Scratch;

fn job(mapping: &str) -> String {
    format!("map.jq = '{mapping}'\n[[output]]\nfile = 'out.jsonl'")
}

#[test]
fn a_rejected_record_is_kept_until_a_replay_delivers_it() {
    let scratch = Scratch::new()
        .with("job.toml", job("select(.n != \"2\") | .n | tonumber"))
        .with("in.csv", b"n,x\n1,a\n2,a\n3 ,a\nx4,\"\xE9\"\ny5,a\n6,a,b\n");
    scratch.run("run job.toml in.csv").ends(1, &["3 rejected"]);
    std::fs::remove_file(scratch.path("in.csv")).unwrap();
    assert_eq!(totals(&scratch), [6, 2, 1, 0, 3]);
    let rejected = &scratch.run("status --json").json()["rejected"];
    assert_eq!([&rejected[0]["code"], &rejected[2]["code"]], ["map.failed", "csv.long-row"]);
    assert_eq!(
        scratch
            .command(&format!("status --original {}", rejected[0]["id"]))
            .output()
            .unwrap()
            .stdout,
        b"x4,\"\xE9\""
    );
    assert!(scratch.run("status").stdout.contains("in.csv:7, bytes"));

    scratch.put("job.toml", job(".n | ltrimstr(\"x\") | tonumber"));
    scratch.run("replay job.toml").ends(1, &[]);
    assert_eq!(
        (scratch.text("out.jsonl").as_str(), totals(&scratch)),
        ("1\n3\n4\n", [6, 3, 1, 0, 2])
    );
    scratch.put("job.toml", job(".n"));
    for _ in 0..2 {
        scratch.run("replay job.toml").ends(1, &["csv.long-row"]);
    }
    assert_eq!(
        (scratch.text("out.jsonl").as_str(), totals(&scratch)),
        ("1\n3\n4\n\"y5\"\n", [6, 4, 1, 0, 1])
    );

    assert_eq!(scratch.run("prune job.toml --older-than 0s --json").json()["runs"], 0);
    assert_eq!(scratch.run("prune job.toml --older-than 0s --rejected --json").json()["inputs"], 1);
    assert_eq!((totals(&scratch), scratch.list(".recordmill/inputs").len()), ([0; 5], 0));
}

#[test]
fn a_line_of_the_output_leads_to_its_bytes() {
    let input = rows(30_000);
    let scratch = Scratch::new()
        .with("job.toml", job("select($index % 2 == 0)"))
        .with("a.csv", rows(4))
        .with("b.csv", &input);
    scratch.run("run job.toml a.csv b.csv").ends(0, &[]);
    let origin = &scratch.run("trace out.jsonl job.toml --record 14002 --json").json()[0];
    let [start, end] = ["start", "end"].map(|key| origin[key].as_u64().unwrap() as usize);
    assert_eq!((origin["file"].as_str().unwrap(), &input[start..end]), ("b.csv", "28000,a"));
    scratch.run("trace other.jsonl job.toml").ends(1, &["no such delivery"]);

    assert_eq!(scratch.run("prune job.toml --json").json()["runs"], 0);
    assert_eq!(scratch.run("prune job.toml --older-than 0s --json").json()["runs"], 2);
}

#[test]
fn a_record_that_an_output_has_passed_stays_rejected_until_its_replay() {
    let job =
        |mapping: &str| format!("limits.max_rejects = 1\n{}\non_failure = 'commit'", job(mapping));
    let scratch = Scratch::new()
        .with("job.toml", job(".n | tonumber | if . % 3 == 2 then error end"))
        .with("in.csv", rows(6));
    scratch.run("run job.toml in.csv").ends(1, &["max_rejects"]);
    scratch.put("job.toml", job(".n | tonumber"));
    scratch.run("run job.toml in.csv --resume").ends(1, &["1 rejected"]);
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(
        (scratch.text("out.jsonl").as_str(), totals(&scratch)),
        ("1\n3\n4\n5\n6\n2\n", [6, 6, 0, 0, 0])
    );
}

#[test]
fn a_replay_never_takes_the_place_of_what_its_run_has_delivered() {
    let outputs = "chunk.size = 9\ninput = { inbox = 'in', settle = '0s' }\n[[output]]\nfile = 'out/{input}.jsonl'\nif_exists = 'replace'\n[[output]]\nfile = 'out/{index}.json'\nper = 'chunk'\n[[output]]\nfile = 'out/a.xlsx'";
    let scratch = Scratch::new()
        .with("job.toml", format!("map.jq = 'if $index == 2 then error end'\n{outputs}"))
        .with("in/a.csv", rows(3));
    scratch.run("run job.toml --once").ends(1, &["1 rejected"]);
    scratch.put("job.toml", outputs);
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(
        scratch.list("out"),
        ["out/1.json", "out/1.replay-2.json", "out/a.jsonl", "out/a.replay-2.xlsx", "out/a.xlsx"]
    );
    assert_eq!((super::lines(&scratch, "out/a.jsonl"), totals(&scratch)), (3, [3, 3, 0, 0, 0]));
}

#[test]
fn a_restart_leaves_nothing_of_the_earlier_run_to_replay() {
    let scratch = Scratch::new()
        .with("job.toml", job("if $index == 2 then error end") + "\nif_exists = 'replace'")
        .with("in.csv", rows(3));
    scratch.run("run job.toml in.csv").ends(1, &[]);
    scratch.run("run job.toml in.csv --restart --jq .").ends(0, &[]);
    scratch.run("replay job.toml --jq .").ends(0, &[]);
    assert_eq!((super::lines(&scratch, "out.jsonl"), totals(&scratch)), (3, [3, 3, 0, 0, 0]));
}
