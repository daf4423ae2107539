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
