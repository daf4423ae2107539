//! An output that is sick, and acknowledgements.

use super::{INBOX, rows, wait_until};
use crate::support::{Scratch, orders};

const SICK: &str =
    "[[output]]\nfile = 'out/{input}.jsonl'\n[[output]]\ncommand = ['false']\nper = 'record'";

#[cfg(unix)]
#[test]
fn a_sick_output_holds_up_no_other_and_no_input() {
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}retry.delay = '1h'\n{SICK}"));
    let mut job = scratch.command("run job.toml").spawn().unwrap();
    for number in 1..=3 {
        scratch.put("next", rows(number));
        std::fs::create_dir_all(scratch.path("in")).unwrap();
        std::fs::rename(scratch.path("next"), scratch.path(&format!("in/{number}.csv"))).unwrap();
        wait_until(|| scratch.path(&format!("out/{number}.jsonl")).exists());
    }
    job.kill().unwrap();
    job.wait().unwrap();
}

#[cfg(unix)]
#[test]
fn a_full_queue_leaves_inputs_in_the_inbox() {
    let job = format!("{INBOX}retry = {{ attempts = 1, max_queued = 2 }}\n{SICK}");
    let scratch = Scratch::new().with("job.toml", job).with("in/a.csv", rows(5));
    scratch.run("run job.toml --once").ends(1, &[]);
    scratch.put("in/b.csv", rows(1));
    scratch.run("run job.toml --once").ends(1, &["retry.max_queued"]);
    assert_eq!(scratch.list("in"), ["in/b.csv", "in/done"]);
}

#[test]
fn a_run_that_the_partners_data_fails_is_answered_as_rejected() {
    let outputs =
        "[[output]]\nfile = 'out/{input}.jsonl'\n[[output]]\nack = true\nfile = 'ack/{input}.edi'";
    let scratch = Scratch::new()
        .with("job.toml", format!("{INBOX}{outputs}"))
        .with("in/cut.edi", orders(1, 1, 1) + &orders(2, 1, 1).replace("UNZ+1+2'", ""))
        .with("in/number.edi", orders(5, 1, 1).replace("UNZ+1+5", "UNZ+1+6"))
        .with("in/ours.edi", orders(3, 1, 1))
        .with("out/ours.jsonl", "in the way")
        .with("in/sound.edi", orders(4, 1, 1));
    scratch.run("run job.toml --once").ends(1, &[]);
    assert_eq!(scratch.list("ack"), ["ack/cut.edi", "ack/number.edi", "ack/sound.edi"]);
    assert_eq!(scratch.list("out"), ["out/ours.jsonl", "out/sound.jsonl"]);
    let answer = scratch.text("ack/cut.edi");
    assert!(
        answer.contains("UCM+1+ORDERS:D:96A:UN+4'") && answer.contains("UCI+2+A+B+4"),
        "{answer}"
    );
    assert!(scratch.text("ack/sound.edi").contains("UCM+1+ORDERS:D:96A:UN+7'"));
}

#[test]
fn a_large_document_waits_in_a_file_and_leaves_none_behind() {
    let job = "retry.attempts = 1\nlimits.max_rejects = 0\n\
        [[output]]\ncommand = ['sh', '-c', 'test -f up && cat > got']\nto = 'csv'";
    let content = crate::support::table(300_000);
    let scratch = Scratch::new().with("job.toml", job).with("a.csv", &content);
    scratch.put("bad.csv", content.clone() + "1,2,3\n");
    scratch.run("run job.toml bad.csv a.csv").ends(1, &["dead-letter"]);
    assert_eq!(scratch.list(".recordmill/outbox").len(), 1);
    scratch.put("up", "");
    scratch.run("run job.toml a.csv");
    scratch.run("replay job.toml");
    assert!(scratch.text("got") == content);
    assert_eq!(scratch.list(".recordmill/outbox").len(), 0);
}

#[cfg(unix)]
#[test]
fn a_dismissed_dead_letter_is_never_sent_and_lets_the_others_go() {
    let job = "retry.attempts = 1\n[[output]]\ncommand = ['sh', '-c', 'test -f up && cat >> got']\nper = 'record'";
    let scratch = Scratch::new().with("job.toml", job).with("a.csv", rows(3));
    scratch.run("run job.toml a.csv").ends(1, &["dead-letter"]);
    let key = super::dead_letter_key(&scratch);
    assert!(scratch.run("status job.toml").stdout.contains(&key));

    let dismiss = format!("dismiss job.toml {key} --reason cancelled");
    scratch.run(&dismiss).ends(0, &[]);
    assert!(scratch.run(&dismiss).stderr.contains("no dead letter has the key"));
    scratch.put("up", "");
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(scratch.text("got").replace(|letter: char| !letter.is_ascii_digit(), ""), "23");
    let status = scratch.run("status job.toml --json").json();
    assert_eq!(status["dismissed_letters"][0]["reason"], "cancelled");
    assert_eq!(
        ["delivered", "dismissed", "waiting"].map(|count| &status["totals"][count]),
        [2, 1, 0]
    );
}
