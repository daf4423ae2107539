//! What holds alike for SFTP and S3, and what is S3's own.

use super::servers::{Minio, RemoteServer, S3_SECRET, Sshd};
use super::*;
use crate::support::{Ran, table};

macro_rules! for_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            #[ignore = "needs OpenSSH"]
            fn sftp() {
                super::$name::<super::Sshd>();
            }

            #[test]
            #[ignore = "needs MinIO"]
            fn s3() {
                super::$name::<super::Minio>();
            }
        }
    )*};
}

for_both!(
    files_go_from_the_inbox_to_the_output,
    a_name_that_is_taken_makes_a_dead_letter,
    commands_read_and_write_addresses,
    a_cut_download_goes_on_where_it_was,
    a_cut_upload_never_shows,
    a_server_that_restarts_loses_nothing,
    kills_lose_and_repeat_nothing,
);

const QUICK: &str = "retry.delay = '50ms'\nretry.max_delay = '200ms'\nmap.jq = '.n | dec'\n";

/// A job from the server's `in` to its `out`. The output has the inbox's settings.
pub fn job(server: &impl RemoteServer, settings: &str) -> Scratch {
    let (inbox, file) = (server.address("in"), server.address("out/{input}.jsonl"));
    let input = format!("[input]\ninbox = '{inbox}'\nsettle = '0s'\npoll = '50ms'\n{settings}");
    Scratch::new().with("job.toml", format!("{QUICK}{input}[[output]]\nfile = '{file}'\n"))
}

fn files_go_from_the_inbox_to_the_output<S: RemoteServer>() {
    let server = S::start();
    let scratch = job(&server, &server.settings());
    for (name, content) in
        [("a b+ü%41.csv", "n,x\n1,a\n2,a\n"), ("bad.csv", ""), ("c.csv.part", "n,x\n3,a\n")]
    {
        server.put(&format!("in/{name}"), content);
    }
    assert!(scratch.run("check job.toml").ends(0, &[]).stdout.contains("it has 2 files"));
    assert_eq!(server.list("in").len(), 3);
    scratch.run("run job.toml --once").ends(1, &["bad.csv"]);
    assert_eq!(server.get("out/a b+ü%41.jsonl"), "1\n2\n");
    let folders = ["in", "in/done", "in/failed", "out"].map(|folder| server.list(folder).join(","));
    assert_eq!(folders, ["c.csv.part", "a b+ü%41.csv", "bad.csv", "a b+ü%41.jsonl"]);

    for n in [4, 5] {
        server.put("in/d.csv", &format!("n,x\n{n},a\n"));
        scratch.run("run job.toml --once");
    }
    assert_eq!(server.list("in/done").len(), 3);
    assert!(scratch.run("trace d.jsonl").stdout.contains("d.csv"));
    assert_eq!(scratch.list(".recordmill/received"), [""; 0]);
}

fn a_name_that_is_taken_makes_a_dead_letter<S: RemoteServer>() {
    let server = S::start();
    let output =
        format!("[[output]]\nfile = '{}'\n{}", server.address("out/{x}.csv"), server.settings());
    let scratch =
        Scratch::new().with("job.toml", &output).with("in.csv", "n,x\n1,a\n2,../b\n3,a\n");
    server.put("out/a.csv", "theirs");
    scratch.run("run job.toml in.csv").ends(1, &["a.csv exists"]);
    assert_eq!([server.get("out/a.csv"), server.get("out/_._b.csv")], ["theirs", "n,x\n2,../b\n"]);
    scratch.put("job.toml", output + "if_exists = 'replace'");
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(
        (server.get("out/a.csv").as_str(), server.list("out").len()),
        ("n,x\n1,a\n3,a\n", 2)
    );
}

fn commands_read_and_write_addresses<S: RemoteServer>() {
    let server = S::start();
    let scratch = Scratch::new().with("p.toml", format!("[input]\n{}", server.settings()));
    server.put("a.csv", "n,x\n1,a\n");
    let [csv, book, missing] = ["a.csv", "new/b.xlsx", "none.csv"].map(|path| server.address(path));
    let run = |arguments: String| scratch.run(&format!("{arguments} --profile p.toml"));
    run(format!("convert {csv} -o {book}")).ends(0, &[]);
    assert_eq!(run(format!("convert {book}")).stdout, "{\"n\":\"1\",\"x\":\"a\"}\n");
    assert!(run(format!("inspect {book}")).ends(0, &[]).stdout.contains("excel"));
    run(format!("validate {csv}")).ends(0, &[]);
    run(format!("convert {missing} -o {csv}")).ends(1, &["none.csv is not there"]);
    assert_eq!(server.get("a.csv"), "n,x\n1,a\n");
    assert_eq!(server.list("").iter().filter(|name| name.contains("part")).count(), 0);

    scratch.put("p.toml", scratch.text("p.toml") + "[[output]]\nfile = 'out.csv'");
    scratch.run(&format!("run p.toml {csv}")).ends(0, &[]);
    assert_eq!(scratch.text("out.csv"), "n,x\n1,a\n");
}

fn a_cut_download_goes_on_where_it_was<S: RemoteServer>() {
    let (server, content) = (S::start(), table(800_000));
    server.put("in/a.csv", &content);
    let input = format!(
        "[input]\ninbox = '{}'\nsettle = '0s'\n{}",
        server.address("in"),
        server.settings()
    );
    let scratch = Scratch::new()
        .with("job.toml", format!("retry.delay = '0s'\n{input}[[output]]\nfile = 'b.csv'"));
    let convert = format!("convert {} --profile job.toml -o a.csv", server.address("in/a.csv"));
    for (command, output) in [(&*convert, "a.csv"), ("run job.toml --once", "b.csv")] {
        let len = content.len() as u64;
        server.relay().cut(DOWN, len * 3 / 4);
        scratch.run(command).ends(0, &[]);
        assert!(scratch.text(output) == content);
        assert!(server.relay().has_cut(DOWN) && server.relay().passed(DOWN) < len * 3 / 2);
    }
}

fn a_cut_upload_never_shows<S: RemoteServer>() {
    let (server, content) = (S::start(), table(800_000));
    let output =
        format!("[[output]]\nfile = '{}'\n{}", server.address("out/a.csv"), server.settings());
    let scratch = Scratch::new()
        .with("job.toml", format!("retry.attempts = 1\n{output}"))
        .with("a.csv", &content);
    server.relay().cut(UP, content.len() as u64 / 2);
    // S3 sends the one part again at once.
    if scratch.run("run job.toml a.csv").status != 0 {
        assert!(!server.list("out").contains(&"a.csv".into()));
        scratch.run("replay job.toml").ends(0, &[]);
    }
    assert!(server.relay().has_cut(UP) && server.get("out/a.csv") == content);
    assert_eq!(server.list("out"), ["a.csv"]);
}

fn a_server_that_restarts_loses_nothing<S: RemoteServer>() {
    let mut server = S::start();
    let scratch = job(&server, &server.settings());
    scratch.put(
        "job.toml",
        scratch.text("job.toml") + "[[alert]]\ncommand = ['sh', '-c', 'cat >> alerts']",
    );
    server.put("in/a.csv", "n,x\n1,a\n");
    let _job = watch(&scratch, "job");
    wait_until(|| server.list("out") == ["a.jsonl"]);
    server.stop();
    wait_until(|| text_or_nothing(&scratch, "alerts").contains("connection-down"));
    server.resume();
    server.put("in/b.csv", "n,x\n2,a\n");
    wait_until(|| server.list("out") == ["a.jsonl", "b.jsonl"] && server.list("in").is_empty());
    assert_eq!(scratch.run("status job.toml --json").json()["totals"]["read"], 2);
}

fn kills_lose_and_repeat_nothing<S: RemoteServer>() {
    let server = S::start();
    let scratch = job(&server, &server.settings());
    scratch.put("job.toml", scratch.text("job.toml").replace("{input}", "{input}-{index}"));
    let mut count = 0;
    kill_repeatedly(&scratch, "run job.toml", 400, || {
        server.put(&format!("in/{count}.csv"), &format!("n,x\n{count},a\n"));
        count += 1;
    });
    scratch.run("run job.toml --once").ends(0, &[]);
    let delivered: String =
        server.list("out").iter().map(|name| server.get(&format!("out/{name}"))).collect();
    assert_eq!(sorted_numbers(&delivered), Vec::from_iter(0..count));
    assert_eq!((server.list("in").len(), server.list("in/done").len()), (0, count));
    assert_eq!(scratch.run("status job.toml --json").json()["totals"]["delivered"], count);
}

#[test]
#[ignore = "needs MinIO"]
fn s3_follows_a_listing_through_its_pages_and_remembers_what_it_leaves() {
    let (server, files) = (Minio::start(), Scratch::new());
    (0..1100).for_each(|n| files.put(&format!("{n}.csv"), format!("n,x\n{n},a\n")));
    server.rclone(&["copy", "--transfers=8", files.path("").to_str().unwrap(), ":s3:bucket/in"]);
    let job = "map.jq = '.n'\ninput = { inbox = 's3://bucket/in/', after_reading = 'leave' }\n[[output]]\nfile = 'out'";
    let scratch = Scratch::new().with("job.toml", job);
    let run = || {
        Ran::from(scratch.command("run job.toml --once").envs(server.variables()).output().unwrap())
    };
    run().ends(0, &[]);
    server.put("in/0.csv", "n,x\n1100,a\n");
    assert_eq!(run().ends(0, &[]).stderr.lines().count(), 1);
    assert_eq!(sorted_numbers(&scratch.text("out")), Vec::from_iter(0..=1100));
}

#[test]
#[ignore = "needs MinIO"]
fn s3_knows_its_own_object_after_a_lost_answer_and_leaves_no_parts() {
    let server = Minio::start();
    let output = format!("[[output]]\nfile = 's3://bucket/{{input}}.csv'\n{}", server.settings());
    let scratch = Scratch::new().with("job.toml", output).with("small.csv", "n,x\n1,a\n");
    // The first answer tells the region, and the second is that to the upload.
    server.relay().cut(DOWN, 500);
    scratch.run("run job.toml small.csv").ends(0, &[]);
    assert!(server.relay().has_cut(DOWN));

    let content = table(1_500_000);
    scratch.put("large.csv", &content);
    server.relay().cut(UP, u64::MAX);
    let job = Process::start(&mut scratch.command("run job.toml large.csv"), &scratch, "log");
    wait_until(|| server.relay().passed(UP) > 1 << 20);
    drop(job);
    assert!(server.has_unfinished_upload());
    scratch.run("run job.toml large.csv").ends(0, &[]);
    assert!(server.get("large.csv") == content);
    assert!(!server.has_unfinished_upload());
}

#[test]
#[ignore = "needs MinIO"]
fn s3_names_wrong_keys_and_buckets_and_tells_no_secret() {
    let server = Minio::start();
    let wrong_secret =
        server.settings().replace("secret_key.file", "secret_key = 'not-the-secret' } #");
    let scratch = job(&server, &wrong_secret);
    let ran = scratch.run("run job.toml --once");
    assert_untold(
        &scratch,
        "not-the-secret",
        &ran.ends(1, &["SignatureDoesNotMatch", "check the access key"]).stderr,
    );
    assert!(
        scratch
            .run("check job.toml")
            .ends(1, &[])
            .stdout
            .contains("FAILED  the inbox s3://bucket/in")
    );

    let scratch = job(&server, &server.settings());
    scratch.put("job.toml", scratch.text("job.toml").replace("//bucket", "//other"));
    let ran = scratch.run("run job.toml --once");
    assert_untold(&scratch, S3_SECRET, &ran.ends(1, &["there is no bucket other"]).stderr);
}

#[test]
fn wrong_settings_are_refused_without_their_secrets() {
    let faults = [
        ("input.inbox = 'sftp://me:hush/hush@127.0.0.1:1/in'", "%2F"),
        ("input.inbox = 'sftp://me:a@:b/hush@127.0.0.1:1/in'", "%2F"),
        ("input.listen = 0\nconnection = { a.token = 'hush', b.token = 'hush' }", "share a token"),
        (
            "[[output]]\nack = true\nas2.connection = 'a'\n[connection]\na.inbox = 'a'\nb.inbox = 'b'",
            "every connection",
        ),
        ("input.inbox = 'sftp://127.0.0.1:1/in'", "sftp://user@host"),
        (
            "input = { inbox = 'sftp://me@127.0.0.1:1/in', sftp = { password = 'hush', kye = 'a' } }",
            "kye",
        ),
        ("input = { inbox = 'sftp://me@127.0.0.1:1/in', sftp.password.file = 'gone' }", "gone"),
        (
            "[[output]]\nfile = 'sftp://me:hush@127.0.0.1:1/a.csv'\nif_exists = 'append'",
            "cannot grow",
        ),
        (
            "input.inbox = 'in'\n[[output]]\nfile = 'sftp://me:hush@127.0.0.1:1/a.csv'\nper = 'record'",
            "{index}",
        ),
    ];
    for (text, word) in faults {
        let text = if text.starts_with("[[") {
            format!("input.inbox = 'in'\n{text}")
        } else {
            text.into()
        };
        let scratch = Scratch::new().with("job.toml", format!("{text}\n[[output]]\nfile = 'out'"));
        assert_untold(
            &scratch,
            "hush",
            &scratch.run("run job.toml --once").ends(2, &[word]).stderr,
        );
    }
}
