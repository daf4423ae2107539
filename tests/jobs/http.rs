//! An HTTP output, against a server that misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::{INBOX, count, dead_letter_key, rows, timed, totals, wait_until};
use crate::support::{Ran, Scratch};

/// The key and the body of each request.
type Requests = Arc<Mutex<Vec<(String, String)>>>;

/// Gives these answers, and then 200. It hangs up on `drop`, and says nothing on `hang`.
fn server(answers: &'static [&'static str]) -> (String, Requests) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let (url, seen) = (format!("http://{}/in", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        let mut hung = Vec::new();
        for (stream, answer) in
            listener.incoming().zip(answers.iter().chain(std::iter::repeat(&"200 OK")))
        {
            let mut reader = BufReader::new(stream.unwrap());
            let head: Vec<_> = reader
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let header = |name: &str| {
                head.iter().find_map(|line| line.strip_prefix(name)).unwrap().to_owned()
            };
            let body = std::io::read_to_string(
                reader.by_ref().take(header("content-length: ").parse().unwrap()),
            )
            .unwrap();
            seen.lock().unwrap().push((header("idempotency-key: "), body));
            match *answer {
                "drop" => {}
                "hang" => hung.push(reader),
                _ => write!(
                    reader.get_mut(),
                    "HTTP/1.1 {answer}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
                )
                .unwrap(),
            }
        }
    });
    (url, requests)
}

#[test]
fn transient_failures_are_tried_again_with_growing_delays_and_one_key() {
    let (url, requests) = server(&[
        "500 Oops",
        "drop",
        "hang",
        "408 Slow",
        "429 Many\r\nretry-after: 77",
        "503 Later\r\nretry-after: Tue Nov 14 22:16:32 2023",
    ]);
    let scratch = Scratch::new()
        .with(
            "job.toml",
            format!("retry.attempts = 7\n[[output]]\nhttp = {{ url = '{url}', timeout = '2s' }}"),
        )
        .with("in.csv", rows(2));
    let (mut job, time, log) = timed(&scratch, |_| false);
    assert!(job.run_files([scratch.path("in.csv")]).unwrap().succeeded());
    assert_eq!(
        time.sleeps.lock().unwrap().iter().map(|sleep| sleep.as_secs()).collect::<Vec<_>>(),
        [1, 2, 4, 8, 77, 100]
    );
    let requests = requests.lock().unwrap();
    assert!(
        requests.len() == 7
            && requests.iter().all(|request| *request == requests[0])
            && count(&log, "retry") == 6
    );
    assert_eq!(requests[0].1, scratch.run("convert in.csv").stdout);
}

#[test]
fn a_refusal_is_a_dead_letter_at_once_and_replay_sends_it() {
    let (url, requests) = server(&["200 OK", "400 Bad", "500 Oops", "500 Oops"]);
    let scratch = Scratch::new().with("job.toml", format!("retry = {{ attempts = 2, delay = '0s' }}\n[[output]]\nhttp.url = '{url}'\nper = 'record'")).with("in.csv", rows(4));
    scratch.run("run job.toml in.csv").ends(1, &["dead-letter", "400"]);
    assert_eq!((requests.lock().unwrap().len(), totals(&scratch)), (5, [4, 2, 0, 2, 0]));
    let key = dead_letter_key(&scratch);
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(totals(&scratch), [4, 4, 0, 0, 0]);
    assert_eq!(requests.lock().unwrap().iter().filter(|request| request.0 == key).count(), 2);
    assert_eq!(scratch.run(&format!("trace {key} job.toml --json")).json()[0]["file"], "in.csv");
}

#[test]
fn a_watching_job_tries_dead_letters_again_by_itself() {
    let (url, requests) = server(&["404 Gone"]);
    let scratch = Scratch::new()
        .with(
            "job.toml",
            format!("{INBOX}retry.dead_letter_every = '1s'\n[[output]]\nhttp.url = '{url}'"),
        )
        .with("in/a.csv", rows(2));
    let mut job = scratch.command("run job.toml").spawn().unwrap();
    wait_until(|| requests.lock().unwrap().len() == 2 && totals(&scratch) == [2, 2, 0, 0, 0]);
    job.kill().unwrap();
    job.wait().unwrap();
}

#[test]
fn a_server_that_is_down_is_probed_once_and_then_gets_all_in_order() {
    let (url, requests) = server(&["503 Later", "503 Later"]);
    let job = format!(
        "retry = {{ attempts = 2, delay = '0s' }}\nmap.jq = '.n | dec'\n[[output]]\nhttp.url = '{url}'\nper = 'record'"
    );
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(9));
    scratch.run("run job.toml in.csv").ends(1, &["9 not sent"]);
    assert_eq!(scratch.run("status job.toml --json").json()["outbox"][0]["waiting"], 8);
    scratch.run("run job.toml in.csv").ends(0, &[]);
    let bodies: String = requests.lock().unwrap().iter().map(|(_, body)| body.trim()).collect();
    assert_eq!(bodies, "11123456789");
    assert_eq!(scratch.run(&format!("trace {url} job.toml --json")).json()[0]["receipt"], "200 OK");
}

/// The head of the one request that a job makes, with `PLACE` for the server in its address and variables.
fn request_head(url: &str, variables: &[(&str, &str)]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let place = listener.local_addr().unwrap().to_string();
    let job = format!("[[output]]\nhttp.url = '{}'", url.replace("PLACE", &place));
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(1));
    let mut command = scratch.command("run job.toml in.csv");
    command
        .env_clear()
        .envs(variables.iter().map(|(name, value)| (name, value.replace("PLACE", &place))));
    let child = command.spawn().unwrap();
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> =
        stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    stream.read_line(&mut String::new()).unwrap();
    stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    Ran::from(child.wait_with_output().unwrap()).ends(0, &[]);
    head.join("\n").replace(&place, "PLACE")
}

#[test]
fn proxies_and_credentials_are_taken_as_curl_takes_them() {
    let direct = request_head("http://edi:p%40ss@PLACE/in", &[("HTTPS_PROXY", "http://PLACE")]);
    assert!(direct.starts_with("POST /in ") && direct.contains("Basic ZWRpOnBAc3M="), "{direct}");
    let forwarded = request_head("http://PLACE/in", &[("http_proxy", "http://PLACE")]);
    assert!(forwarded.starts_with("POST http://PLACE/in "), "{forwarded}");

    let scratch = Scratch::new().with("job.toml", "[[output]]\nhttp.url = 'http://127.0.0.1:9/'");
    let mut command = scratch.command("run job.toml in.csv");
    command.env_clear().env("ALL_PROXY", "socks5://127.0.0.1:9");
    Ran::from(command.output().unwrap()).ends(2, &["ALL_PROXY"]);
}

#[test]
fn nothing_is_sent_for_a_scope_that_is_undone() {
    let (url, requests) = server(&[]);
    let scratch = Scratch::new()
        .with(
            "job.toml",
            format!("limits.max_rejects = 0\n[[output]]\nhttp.url = '{url}'\nper = 'record'"),
        )
        .with("in.csv", rows(3) + "4,a,b\n");
    scratch.run("run job.toml in.csv").ends(1, &["max_rejects"]);
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn a_secret_stands_in_no_log_and_no_journal() {
    let (url, _) = server(&["403 No"]);
    let scratch = Scratch::new().with("job.toml", format!("[[output]]\nhttp = {{ url = '{url}/${{TOKEN}}', headers.authorization = '${{TOKEN}}' }}")).with("in.csv", rows(1));
    let ran = Ran::from(
        scratch
            .command("run job.toml in.csv --log json")
            .env("TOKEN", "hush-hush")
            .output()
            .unwrap(),
    );
    assert!(
        ran.ends(1, &["403"]).stderr.lines().all(|line| serde_json::from_str::<serde_json::Value>(
            line
        )
        .unwrap()["level"]
            .is_string())
    );
    let stored = scratch
        .list(".recordmill")
        .iter()
        .flat_map(|name| std::fs::read(scratch.path(name)).unwrap_or_default())
        .collect::<Vec<_>>();
    assert!(!(ran.stderr + &String::from_utf8_lossy(&stored)).contains("hush-hush"));
}

#[test]
fn a_password_with_a_slash_is_not_shown() {
    // The scheme is refused, so the message names the address and nothing is sent.
    let job = "[[output]]\nhttp.url = 'ftp://user:hush/hush@127.0.0.1/in'";
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", rows(1));
    let ran = scratch.run("run job.toml in.csv");
    assert!(!ran.ends(2, &["ftp://127.0.0.1/in"]).stderr.contains("hush"));
}
