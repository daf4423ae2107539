use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::returning::{after_sending, answer};
use super::*;
use crate::jobs::wait_until;

const ALERT: &str = "[[alert]]\ncommand = ['sh', '-c', 'cat >> alerts']\n";

fn alerts(scratch: &Scratch) -> Vec<Value> {
    let text = std::fs::read_to_string(scratch.path("alerts")).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn events(scratch: &Scratch) -> Vec<String> {
    alerts(scratch).iter().map(|alert| alert["event"].as_str().unwrap().into()).collect()
}

#[test]
fn each_event_is_told_once() {
    let scratch = after_sending(Standard::X12, "");
    append(&scratch, "job.toml", ALERT);
    scratch.run("run job.toml --once").ends(0, &[]);
    scratch.put("send.toml", "ack.deadline = '0s'\n".to_owned() + &scratch.text("send.toml"));
    std::fs::remove_file(scratch.path("sent")).unwrap();
    scratch.run("run send.toml invoices.csv --restart").ends(0, &[]);
    let orders = |number| Standard::X12.from("N", number);
    let steps = [
        (orders(1).of("A"), "ack-overdue"),
        (orders(1).of("A").replace('\n', ""), "duplicate"),
        (orders(1).of("A"), "duplicate"),
        (orders(2).of("B=x"), "rejection"),
        (orders(3).of("C").replace("850", "860"), "stranger"),
        (answer("N", "AK1*IN*1~AK9*R*3*3*0~"), "ack-rejected"),
        (answer("N", "AK1*IN*3~AK9*A*3*3*3~"), "ack-unmatched"),
    ];
    let mut expected = Vec::new();
    for (input, event) in steps {
        take(&scratch, "a", input);
        scratch.run("run job.toml --once");
        expected.push(event);
        assert_eq!(events(&scratch), expected);
    }
    let rejection = &alerts(&scratch)[3];
    assert_eq!(
        (&rejection["input"], &rejection["rejected"][0]["code"]),
        (&"a".into(), &"map.failed".into())
    );
}

#[test]
fn a_failed_run_and_a_dead_letter_are_told_to_those_who_ask() {
    let job = "retry.attempts = 1\nlimits.max_rejects = 0\nmap.jq = '.n | dec'\n[[output]]\ncommand = ['false']\n";
    let on = "on = ['failed-run', 'dead-letter']";
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}{job}{ALERT}{on}"));
    take(&scratch, "a.csv", "n,x\nx,a\n").ends(1, &[]);
    take(&scratch, "b.csv", "n,x\n1,a\n").ends(1, &[]);
    scratch.run("run job.toml --once");
    assert_eq!(events(&scratch), ["failed-run", "dead-letter"]);
}

#[test]
fn an_alert_waits_in_the_outbox_and_holds_up_no_input() {
    let scratch = plain_job(Standard::Edifact, "retry.attempts = 1");
    append(
        &scratch,
        "job.toml",
        "[[alert]]\ncommand = ['sh', '-c', 'test -f up && cat >> alerts']",
    );
    take(&scratch, "a", Standard::Edifact.from("N", 1).of("A=x"));
    take(&scratch, "b", Standard::Edifact.from("N", 2).of("B"));
    assert_eq!((delivered(&scratch, "out"), events(&scratch).len()), ("B".into(), 0));
    scratch.put("up", "");
    take(&scratch, "c", Standard::Edifact.from("N", 1).of("C=x"));
    assert_eq!(events(&scratch), ["rejection"; 2]);
}

struct KilledOnDrop(std::process::Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_watching_job_serves_metrics_and_its_health_on_loopback() {
    let scratch = plain_job(
        Standard::Edifact,
        "metrics.listen = 0\nretry = { attempts = 1, delay = '10ms' }",
    );
    append(&scratch, "job.toml", "[[output]]\ncommand = ['test', '-f', 'up']\nper = 'record'");
    let mut job = KilledOnDrop(scratch.command("run job.toml").spawn().unwrap());
    let mut log = BufReader::new(job.0.stderr.take().unwrap()).lines();
    let line = log.find(|line| line.as_ref().unwrap().contains("/metrics")).unwrap().unwrap();
    let address = line.split('/').nth(2).unwrap();
    assert!(address.starts_with("127.0.0.1:"));
    std::thread::spawn(move || log.count());
    let get = |path: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    assert!(get("/health").contains(" 200 ") && get("/other").contains(" 404 "));

    scratch.put("a", Standard::Edifact.from("N", 1).of("A B=x C"));
    std::fs::rename(scratch.path("a"), scratch.path("in/a")).unwrap();
    wait_until(|| get("/health").contains(" 503 "));
    scratch.put("up", "");
    wait_until(|| get("/health").contains(" 200 "));
    let lines =
        ["records_total{outcome=\"committed\"} 2", "rejected_records 1", "waiting_deliveries 0"];
    wait_until(|| {
        lines.iter().all(|line| get("/metrics").contains(&format!("\nrecordmill_{line}\n")))
    });
}
