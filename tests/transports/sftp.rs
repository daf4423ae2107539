//! What is SFTP's own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::remote::job;
use super::servers::{RemoteServer, Sshd};
use super::*;

#[test]
#[ignore = "needs OpenSSH"]
fn only_a_known_host_key_is_accepted() {
    let server = Sshd::start();
    server.put("a.csv", "n,x\n1,a\n");
    let scratch = Scratch::new();
    let convert = |keys: &str| {
        scratch.put(
            "p.toml",
            format!("input.sftp = {{ key = {:?}, {keys} }}", server.home.path("user")),
        );
        let mut command =
            scratch.command(&format!("convert {} --profile p.toml", server.address("a.csv")));
        crate::support::Ran::from(command.env("HOME", scratch.path("")).output().unwrap())
    };
    let shown = server.fingerprint("host");
    convert("timeout = '9s'").ends(1, &["is unknown", &shown]);
    convert(&format!("fingerprint = '{}'", server.fingerprint("user")))
        .ends(1, &["is not the one", &shown]);
    convert(&format!("fingerprint = '{}'", server.fingerprint("host-ecdsa"))).ends(0, &[]);

    let host = format!("[127.0.0.1]:{}", server.relay().port);
    let line =
        |pattern: &str, key: &str| format!("{pattern} {}", server.home.text(&format!("{key}.pub")));
    let files = [
        (line(&host, "host-ecdsa"), 0),
        (format!("# note\nbroken\n{}", line("other,[127.0.0.?]:*", "host")), 0),
        (line(&format!("*,!{host}"), "host"), 1),
        (line(&host, "user"), 1),
        (line(&host, "host") + &line("@revoked *", "host"), 1),
    ];
    for (text, status) in files {
        scratch.put("known", text);
        convert("known_hosts = 'known'").ends(status, if status == 1 { &["SHA256:"] } else { &[] });
    }
    scratch.put(".ssh/known_hosts", line(&host, "host"));
    let hashed = Command::new("ssh-keygen")
        .arg("-Hf")
        .arg(scratch.path(".ssh/known_hosts"))
        .output()
        .unwrap();
    assert!(hashed.status.success());
    convert("timeout = '9s'").ends(0, &[]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn each_kind_of_key_logs_in_and_wrong_credentials_are_tried_once() {
    let server = Sshd::start();
    server.put("in/a.csv", "n,x\n1,a\n");
    let settings = |keys: String| {
        format!("sftp = {{ fingerprint = '{}', {keys} }}\n", server.fingerprint("host"))
    };
    for kind in ["rsa", "ecdsa"] {
        let key = server.make_key(kind, kind, "a phrase");
        job(&server, &settings(format!("key = {key:?}, passphrase = 'a phrase'")))
            .run("check job.toml")
            .ends(0, &[]);
        job(&server, &settings(format!("key = {key:?}")))
            .run("run job.toml --once")
            .ends(2, &["passphrase"]);
    }
    let scratch = job(&server, &settings("password = 'not-the-password'".into()));
    let ran = scratch.run("run job.toml --once");
    assert_untold(&scratch, "not-the-password", &ran.ends(1, &["refuses the password"]).stderr);
    assert_eq!(server.home.text("log").matches("Failed password").count(), 1);
    assert_eq!(server.list("in"), ["a.csv"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_file_is_taken_only_once_it_has_stopped_growing_or_has_its_marker() {
    let server = Sshd::start();
    let scratch = job(&server, &server.settings());
    scratch.put("job.toml", scratch.text("job.toml").replace("'0s'", "'3s'"));
    server.put("in/a.csv", "n,x\n");
    let watching = watch(&scratch, "job");
    let mut file = fs::File::options().append(true).open(server.file("in/a.csv")).unwrap();
    for n in 0..40 {
        std::thread::sleep(Duration::from_millis(100));
        writeln!(file, "{n},a").unwrap();
    }
    wait_until(|| server.list("out") == ["a.jsonl"]);
    assert_eq!(sorted_numbers(&server.get("out/a.jsonl")), Vec::from_iter(0..40));
    drop(watching);

    let scratch = job(&server, &server.settings_with("marker = '.ok'"));
    for (name, content) in [("b.csv", "n,x\n1,a\n"), ("b.csv.ok", ""), ("c.csv", "n,x\n2,a\n")] {
        server.put(&format!("marked/{name}"), content);
    }
    scratch.put("job.toml", scratch.text("job.toml").replace("/~/in", "/~/marked"));
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(
        [server.list("marked").join(" "), server.list("out").join(" ")],
        ["c.csv", "a.jsonl b.jsonl b.jsonl.ok"]
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_upload_that_goes_on_after_its_file_was_taken_is_reported() {
    let server = Sshd::start();
    let scratch = job(&server, &server.settings());
    scratch.put("job.toml", scratch.text("job.toml").replace("'0s'", "'200ms'"));
    server.put("in/a.csv", "n,x\n1,a");
    let mut upload = fs::File::options().append(true).open(server.file("in/a.csv")).unwrap();
    let _watching = watch(&scratch, "job");
    wait_until(|| server.file("in/done/a.csv").exists());
    writeln!(upload, "b").unwrap();
    wait_until(|| scratch.text("job.log").contains("a.csv has grown since its first 7 bytes"));
}

#[test]
#[ignore = "needs OpenSSH"]
fn another_jobs_claim_is_reported_and_left_alone() {
    let server = Sshd::start();
    server.put("in/.claimed-0123456789ab-a.csv", "n,x\n1,a\n");
    let scratch = job(&server, &server.settings());
    scratch.run("run job.toml --once").ends(0, &["another job has claimed", "ab-a.csv"]);
    assert!(scratch.run("check job.toml").stdout.contains("1 that a job has claimed"));
    assert_eq!(server.list("out"), [""; 0]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_mailbox_that_forbids_renaming_works_through_a_setting() {
    let server = Sshd::with_flags("-P rename,posix-rename,mkdir,stat,lstat,fstat");
    server.put("in/a.csv", "n,x\n1,a\n");
    server.put("out/.keep", "");
    job(&server, &server.settings()).run("run job.toml --once").ends(1, &["sftp.rename = false"]);

    let scratch = job(&server, &server.settings_with("rename = false"));
    for _ in 0..2 {
        scratch.run("run job.toml --once").ends(0, &[]);
    }
    assert_eq!(
        (server.get("out/a.jsonl"), server.list("in")),
        ("1\n".into(), vec!["a.csv".into()])
    );
    assert_eq!(scratch.run("status job.toml --json").json()["runs"].as_array().unwrap().len(), 1);
    scratch.put(
        "job.toml",
        scratch.text("job.toml").replace("[input]", "[input]\nafter_reading = 'delete'"),
    );
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(server.list("in"), [""; 0]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn names_are_bytes_and_never_paths() {
    let server = Sshd::start();
    server.put("in/a\\..\\b.csv", "n,x\n1,a\n");
    server.put("in/c\nd.csv", "n,x\n2,a\n");
    fs::write(server.file("in").join(OsStr::from_bytes(b"M\xFCller.csv")), "n,x\n3,a\n").unwrap();
    job(&server, &server.settings()).run("run job.toml --once").ends(0, &["is left alone"]);
    assert_eq!(server.list("out"), ["M\u{FFFD}ller.jsonl"]);
    assert!(server.file("in/done").join(OsStr::from_bytes(b"M\xFCller.csv")).exists());
    assert_eq!(server.list("in").len(), 2);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_file_that_the_partner_fetches_at_once_is_not_sent_again_after_a_kill() {
    let server = Sshd::start();
    let output = format!(
        "file = '{}'\nper = 'record'\n{}",
        server.address("out/{index}.json"),
        server.settings()
    );
    let rows: String = (0..600).map(|n| format!("{n},a\n")).collect();
    let scratch = Scratch::new().with("job.toml", format!("map.jq = '.n'\n[[output]]\n{output}"));
    scratch.put("in.csv", format!("n,x\n{rows}"));
    let mut fetched = String::new();
    let mut fetch = || {
        // A killed client's last requests may still be on their way.
        std::thread::sleep(Duration::from_millis(20));
        for name in server.list("out").iter().filter(|name| !name.starts_with('.')) {
            fetched += &server.get(&format!("out/{name}"));
            fs::remove_file(server.file(&format!("out/{name}"))).unwrap();
        }
    };
    kill_repeatedly(&scratch, "run job.toml in.csv", 300, &mut fetch);
    scratch.run("run job.toml in.csv").ends(0, &[]);
    fetch();
    assert_eq!(sorted_numbers(&fetched), Vec::from_iter(0..600));
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_failed_file_does_not_block_its_name_and_an_old_marker_vouches_for_nothing() {
    let server = Sshd::start();
    let scratch = job(&server, &format!("after_reading = 'delete'\n{}", server.settings()));
    for (content, status) in [("", 1), ("n,x\n1,a\n", 0)] {
        server.put("in/a.csv", content);
        scratch.run("run job.toml --once").ends(status, &[]);
    }
    assert_eq!(["in", "in/failed", "out"].map(|folder| server.list(folder).len()), [0, 1, 1]);

    let scratch = job(&server, &server.settings_with("marker = '.ok', rename = false"));
    server.put("in/b.csv.ok", "");
    server.put("in/b.csv", "n,x\n2,a\n");
    let marker = fs::File::open(server.file("in/b.csv.ok")).unwrap();
    marker.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(9)).unwrap();
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(server.list("out"), ["a.jsonl"]);
}
