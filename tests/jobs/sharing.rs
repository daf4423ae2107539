//! Jobs that share an inbox, a file, a state folder or a partner.

use std::collections::BTreeSet;

use super::{INBOX, lines, rows};
use crate::support::Scratch;

#[test]
fn two_jobs_take_each_file_once_and_append_to_one_file() {
    let job = format!("{INBOX}[[output]]\nfile = 'all.csv'\nif_exists = 'append'");
    let scratch = Scratch::new().with("a.toml", &job).with("b.toml", &job);
    for number in 0..300 {
        scratch.put(&format!("in/{number}.csv"), format!("n,x\n{number},a\n"));
    }
    let jobs =
        ["a", "b"].map(|name| scratch.command(&format!("run {name}.toml --once")).spawn().unwrap());
    let threads = jobs.map(|job| std::thread::spawn(|| job.wait_with_output().unwrap()));
    for thread in threads {
        crate::support::Ran::from(thread.join().unwrap()).ends(0, &[]);
    }
    let distinct = scratch.text("all.csv").lines().collect::<BTreeSet<_>>().len();
    assert_eq!((lines(&scratch, "all.csv"), distinct), (301, 301));
}

#[test]
fn two_profiles_of_one_name_are_two_jobs() {
    let job = "state = '../state'\n[[output]]\nfile = 'out.jsonl'";
    let scratch =
        Scratch::new().with("a/job.toml", job).with("b/job.toml", job).with("in.csv", rows(2));
    for folder in ["a", "b", "a", "b"] {
        scratch.run(&format!("run {folder}/job.toml in.csv")).ends(0, &[]);
        assert_eq!(lines(&scratch, &format!("{folder}/out.jsonl")), 2);
    }
}

#[test]
fn profiles_share_control_numbers_unless_they_name_a_state_folder() {
    let scratch = Scratch::new().with("in.edi", crate::support::orders(1, 1, 1));
    for (folder, profile) in [("a", ""), ("b", ""), ("c", "state = '.recordmill'")] {
        scratch.put(&format!("{folder}/p.toml"), profile);
    }
    let next = |folder: &str| {
        let answer = scratch.run(&format!("ack in.edi --profile {folder}/p.toml")).stdout;
        answer.trim_end().trim_end_matches('\'').rsplit('+').next().unwrap().to_owned()
    };
    assert_eq!(["a", "b", "a", "c", "c", "c", "c", "c"].map(next).join(" "), "1 2 3 1 2 3 4 5");
    // A counter that is further on carries the shared one with it.
    scratch.put("c/p.toml", "");
    assert_eq!(["c", "a"].map(next), ["6", "7"]);
}

#[test]
fn a_name_of_the_greatest_length_can_come_twice() {
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}[[output]]\nfile = 'out.jsonl'"));
    for count in 1..=2 {
        scratch.put(&format!("in/{}.csv", "n".repeat(251)), rows(count));
        scratch.run("run job.toml --once").ends(0, &[]);
    }
    assert_eq!(scratch.list("in/done").len(), 2);
}
