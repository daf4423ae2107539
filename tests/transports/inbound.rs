//! `input.listen`, with curl as the client.

use super::*;
use crate::support::orders;

const OUTPUT: &str = "[[output]]\nfile = 'out.jsonl'\n";

fn job(port: u16, input: &str, rest: &str) -> Scratch {
    Scratch::new()
        .with("job.toml", format!("[input]\nlisten = {port}\npoll = '20ms'\n{input}\n{rest}"))
}

fn start(scratch: &Scratch, port: u16) -> Process {
    let job = watch(scratch, "job");
    wait_for_port(port);
    job
}

/// The status, or 0 if there is no answer.
fn curl(scratch: &Scratch, url: &str, body: &str, flags: &[&str]) -> u16 {
    let mut command = Command::new("curl");
    command.args([
        "-s",
        "--noproxy",
        "*",
        "-o",
        "/dev/null",
        "-w",
        "%{http_code}",
        "--data-binary",
        body,
        url,
    ]);
    let output = command.args(flags).current_dir(scratch.path("")).output().unwrap();
    String::from_utf8(output.stdout).unwrap().parse().unwrap()
}

fn post(scratch: &Scratch, port: u16, body: &str, flags: &[&str]) -> u16 {
    curl(scratch, &format!("http://127.0.0.1:{port}/orders.json"), body, flags)
}

fn wait_for_numbers(scratch: &Scratch, expected: &[usize]) {
    wait_until(|| sorted_numbers(&text_or_nothing(scratch, "out.jsonl")) == expected);
}

#[test]
#[ignore = "needs curl"]
fn a_post_is_an_input_and_a_repeated_key_is_not() {
    let port = free_port();
    let scratch = job(port, "http.max_size = '1KiB'", OUTPUT).with("large", "1".repeat(2000));
    let _job = start(&scratch, port);
    let requests: [(&str, &[&str], u16); 10] = [
        ("[1]", &["-H", "Idempotency-Key: a"], 200),
        ("[1]", &["-H", "Idempotency-Key: a"], 200),
        ("[2]", &["-H", "Idempotency-Key: a"], 422),
        ("[1]", &["-H", "Idempotency-Key: b"], 200),
        ("", &[], 400),
        ("[5]", &["-H", "Content-Range: bytes 0-2/9"], 400),
        ("@large", &[], 413),
        ("@large", &["-H", "Transfer-Encoding: chunked"], 413),
        ("[3]", &["-H", "Origin: http://page.invalid"], 403),
        ("[4]", &["-H", "Transfer-Encoding: chunked"], 200),
    ];
    for (body, flags, status) in requests {
        assert_eq!(post(&scratch, port, body, flags), status, "{body} {flags:?}");
    }
    wait_for_numbers(&scratch, &[1, 1, 4]);
    let status = scratch.run("status job.toml --json").json();
    assert_eq!(
        (&status["runs"][0]["input"], &status["totals"]["read"]),
        (&"orders.json".into(), &3.into())
    );
}

fn answer_to(stream: &mut TcpStream) -> String {
    let mut answer = String::new();
    let _ = stream.read_to_string(&mut answer);
    answer
}

#[test]
fn a_cut_or_slow_body_is_no_input_and_connections_are_bounded() {
    let port = free_port();
    let scratch = job(port, "http = { timeout = '2s', max_connections = 2 }", OUTPUT);
    let _job = start(&scratch, port);
    let begin = |text: &str| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\n{text}").unwrap();
        stream
    };
    let mut cut = begin("[1]");
    cut.shutdown(Shutdown::Write).unwrap();
    assert!(!answer_to(&mut cut).contains(" 200 "));
    let answers =
        [begin("[2]"), begin("[3]"), begin("[4]")].map(|mut stream| answer_to(&mut stream));
    assert!(answers[0].contains(" 408 "), "{answers:?}");
    assert!(answers[2].contains(" 503 ") && answers[2].contains("Retry-After"), "{answers:?}");
    assert!(answer_to(&mut begin("[5]  ")).contains(" 200 "));
    wait_for_numbers(&scratch, &[5]);
}

#[test]
#[ignore = "needs curl"]
fn a_job_that_is_behind_answers_503() {
    let port = free_port();
    let reader =
        "command = ['sh', '-c', 'until [ -e go ]; do sleep 0.01; done; cat']\nhttp.max_waiting = 2";
    let scratch = job(port, reader, OUTPUT);
    let _job = start(&scratch, port);
    assert_eq!(["1", "2", "3"].map(|body| post(&scratch, port, body, &[])), [200, 200, 503]);
    scratch.put("go", "");
    wait_until(|| post(&scratch, port, "3", &[]) == 200);
    wait_for_numbers(&scratch, &[1, 2, 3]);
}

#[test]
#[ignore = "needs curl"]
fn what_was_answered_survives_kills_and_arrives_once() {
    let port = free_port();
    let scratch = job(port, "", OUTPUT);
    let (is_over, count) = (std::sync::atomic::AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let n = count.fetch_add(1, Ordering::Relaxed);
                let key = format!("Idempotency-Key: {n}");
                wait_until(|| post(&scratch, port, &format!("[{n}]"), &["-H", &key]) == 200);
            }
        });
        kill_repeatedly(&scratch, "run job.toml", 250, || {});
        is_over.store(true, Ordering::Relaxed);
        start(&scratch, port)
    });
    scratch.run("run job.toml --once").ends(0, &[]);
    let expected = Vec::from_iter(0..count.into_inner() as usize);
    assert_eq!(sorted_numbers(&scratch.text("out.jsonl")), expected);
}

fn put_certificate(scratch: &Scratch, name: &str) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    scratch.put(&format!("{name}.crt"), made.cert.pem());
    scratch.put(&format!("{name}.key"), made.signing_key.serialize_pem());
}

#[test]
fn beyond_loopback_it_needs_both_tls_and_credentials() {
    for keys in ["", "http.token = 'hush'", "http = { certificate = 'own.crt', key = 'own.key' }"] {
        let scratch = Scratch::new()
            .with("job.toml", format!("[input]\nlisten = '0.0.0.0:0'\n{keys}\n{OUTPUT}"));
        put_certificate(&scratch, "own");
        assert_untold(
            &scratch,
            "hush",
            &scratch.run("run job.toml --once").ends(2, &["needs TLS"]).stderr,
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn the_connection_vouches_for_the_sender() {
    let port = free_port();
    let rest = "[connection]\nnorth.token.file = 'token'\nsouth.client_certificate = 'south.crt'\n\
        [[route]]\nwhen = { connection = 'north', sender = 'A' }\nprofile = 'own.toml'\n\
        [[route]]\nwhen = { connection = 'south', sender = 'S' }\nprofile = 'own.toml'";
    let scratch = job(port, "http = { certificate = 'own.crt', key = 'own.key' }", rest);
    scratch.put("own.toml", format!("map.jq = 'seg(\"BGM\").BGM02'\n{OUTPUT}"));
    scratch.put("token", "a-token-for-north\n");
    ["own", "south", "other"].into_iter().for_each(|name| put_certificate(&scratch, name));
    let _job = start(&scratch, port);

    let post = |body: &str, flags: &[&str]| {
        curl(
            &scratch,
            &format!("https://127.0.0.1:{port}/"),
            body,
            &[flags, &["--cacert", "own.crt"]].concat(),
        )
    };
    let (order, south) = (orders(7, 1, 1), ["--cert", "south.crt", "--key", "south.key"]);
    assert_eq!(post(&order, &[]), 401);
    assert_eq!(post(&order, &["--oauth2-bearer", "wrong"]), 401);
    assert_eq!(post(&order, &["--cert", "other.crt", "--key", "other.key"]), 401);
    assert_eq!(post(&order, &south), 200);
    assert_eq!(
        post(
            "UNB+UNOC:3+A+B+250314:0915+9'UNH+1+CONTRL:D:3:UN'UCI+1+B+A+7'UNT+3+1'UNZ+1+9'",
            &south
        ),
        200
    );
    assert_eq!(post(&order, &["--user", "any:a-token-for-north"]), 200);
    wait_for_numbers(&scratch, &[1, 7]);

    for kind in ["ORDERS", "CONTRL"] {
        let line = format!("no route takes this {kind} from A to B by the connection `south`");
        assert!(scratch.text("job.log").contains(&line), "{kind}");
    }
    assert_untold(&scratch, "a-token-for-north", &scratch.text("job.log"));
}

#[test]
fn each_folder_can_be_a_connection_of_its_own() {
    let job = "input.settle = '0s'\nconnection = { north.inbox = 'n', south.inbox = 's' }\n\
        [[route]]\nwhen.connection = 'north'\nprofile = 'own.toml'";
    let scratch = Scratch::new().with("job.toml", job).with("own.toml", OUTPUT).with("s/a", "[1]");
    scratch.run("run job.toml --once").ends(1, &["by the connection `south`"]);
    scratch.put("n/a", "[1]");
    scratch.run("inspect n/a --profile job.toml --connection north").ends(0, &[]);
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(sorted_numbers(&scratch.text("out.jsonl")), [1]);
    scratch.put("job.toml", job.replace("= 'north'", "= 'nord'"));
    scratch.run("run job.toml --once").ends(2, &["no connection `nord`"]);
}
