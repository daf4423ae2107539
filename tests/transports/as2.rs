//! AS2 between two of our own jobs, and against `openssl cms`.

use std::sync::LazyLock;

use super::*;
use crate::support::{Ran, orders};

/// Making keys is slow, so all tests share these. `soon` is near its end.
static KEYS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let scratch = Scratch::new();
    for arguments in ["mill", "peer", "soon --days 5"] {
        assert!(
            scratch.run(&format!("keygen {arguments}")).ends(0, &[]).stdout.contains("SHA-256")
        );
    }
    scratch.run("keygen mill").ends(2, &["is there already"]);
    scratch
        .names()
        .into_iter()
        .map(|name| (name.clone(), fs::read(scratch.path(&name)).unwrap()))
        .collect()
});

pub fn with_keys() -> Scratch {
    KEYS.iter().fold(Scratch::new(), |scratch, (name, bytes)| scratch.with(name, bytes))
}

/// A job called `own` that listens, and has an agreement with `other`.
pub fn station(own: &str, port: u16, other: &str, other_url: &str, agreed: &str) -> String {
    let certificate = if agreed.contains("certificate") {
        String::new()
    } else {
        format!("certificate = '{other}.crt'")
    };
    format!(
        "state = '{own}-state'\nretry = {{ attempts = 2, delay = '50ms' }}\n\
         input = {{ listen = {port}, inbox = '{own}-in', settle = '0s', poll = '20ms' }}\n\
         as2 = {{ id = '{own}', certificate = '{own}.crt', key = '{own}.key', url = 'http://127.0.0.1:{port}/' }}\n\
         [[alert]]\ncommand = ['sh', '-c', 'cat >> {own}-alerts']\n\
         [connection.partner.as2]\nid = '{other}'\nurl = '{other_url}'\n{certificate}\n{agreed}\n"
    )
}

pub const SENDS: &str = "[[output]]\nas2 = { connection = 'partner', name = '{input}.edi' }\n";
pub const KEEPS: &str = "[[output]]\nfile = 'got/{input}-{index}.edi'\n";

struct Pair {
    scratch: Scratch,
    ports: [u16; 2],
    /// It stands before the peer.
    relay: Relay,
}

impl Pair {
    fn new(mill_agreed: &str, peer_agreed: &str) -> Self {
        let ports = [free_port(), free_port()];
        let relay = Relay::to(ports[1]);
        let url = |port| format!("http://127.0.0.1:{port}/");
        let mill = station("mill", ports[0], "peer", &url(relay.port), mill_agreed) + SENDS;
        let peer = station("peer", ports[1], "mill", &url(ports[0]), peer_agreed) + KEEPS;
        // The peer would hide a repeat by its content.
        let peer = peer.replace("input = {", "input = { duplicates = 'accept',");
        Self { scratch: with_keys().with("mill.toml", mill).with("peer.toml", peer), ports, relay }
    }

    fn start(&self, name: &str) -> Process {
        let job = watch(&self.scratch, name);
        wait_for_port(self.ports[usize::from(name == "peer")]);
        job
    }

    fn send(&self, number: usize) -> Ran {
        self.scratch.put(&format!("{number}.edi"), orders(number, 1, 1));
        self.scratch.run(&format!("run mill.toml {number}.edi"))
    }

    fn received(&self) -> Vec<String> {
        self.scratch
            .list("got")
            .iter()
            .filter(|name| !name.contains("/."))
            .map(|name| self.scratch.text(name))
            .collect()
    }
}

pub fn receipt(scratch: &Scratch, input: &str) -> String {
    let ran = scratch.run(&format!("trace --input {input} mill.toml --json"));
    let trace = serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap_or_default();
    trace[0]["outputs"][0]["receipt"].as_str().unwrap_or_default().into()
}

#[test]
fn each_agreement_brings_the_document_and_its_receipt() {
    let agreements = [
        ("", "signed MDN"),
        ("sign = 'sha512'\nencrypt = 'aes256'\ncompress = true", "sha-512"),
        ("sign = 'sha1'\nencrypt = '3des'", "sha1"),
        ("sign = 'none'\nencrypt = 'aes192'", "unsigned MDN"),
        ("sign = 'none'\nencrypt = 'none'\ncompress = true", "MIC"),
        ("sign = 'none'\nencrypt = 'none'", "MIC"),
        ("short_digest_names = true\nencrypt = 'none'", "sha256"),
        ("mdn = 'none'", "no MDN"),
    ];
    for (agreed, word) in agreements {
        let pair = Pair::new(agreed, agreed);
        let _peer = pair.start("peer");
        pair.send(1).ends(0, &[]);
        wait_until(|| pair.received() == [orders(1, 1, 1)]);
        assert!(receipt(&pair.scratch, "1.edi").contains(word), "{agreed}");
    }
}

#[test]
fn less_protection_than_was_agreed_is_refused() {
    let cases = [
        ("encrypt = 'none'", "", "insufficient-message-security"),
        ("", "encrypt = 'aes256'", "insufficient-message-security"),
        ("sign = 'sha1'\nencrypt = 'none'", "encrypt = 'none'", "insufficient-message-security"),
        ("sign = 'none'", "", "decryption-failed"),
        ("encrypt = 'none'", "encrypt = 'none'\ncertificate = 'soon.crt'", "authentication-failed"),
        ("certificate = ['soon.crt', 'peer.crt']", "", "decryption-failed"),
    ];
    for (sent, wanted, word) in cases {
        let pair = Pair::new(sent, wanted);
        let _peer = pair.start("peer");
        pair.send(1).ends(1, &["dead-letter", word]);
        assert!(pair.scratch.text("peer.log").contains("request-refused"));
        assert_eq!(pair.scratch.run("status peer.toml --json").json()["totals"]["read"], 0);
    }
}

#[test]
fn a_change_of_certificates_needs_no_pause_and_their_end_is_told() {
    let pair = Pair::new(
        "certificate = ['soon.crt', 'peer.crt']",
        "certificate = ['soon.crt', 'mill.crt']",
    );
    let both = "certificate = ['peer.crt', 'soon.crt'], key = ['peer.key', 'soon.key']";
    pair.scratch.put(
        "peer.toml",
        pair.scratch.text("peer.toml").replace("certificate = 'peer.crt', key = 'peer.key'", both),
    );
    let _peer = pair.start("peer");
    pair.send(1).ends(0, &["soon.crt expires", "within 7 days"]);
    pair.send(2).ends(0, &[]);
    assert_eq!(pair.scratch.text("mill-alerts").matches("certificate-expiring").count(), 1);
    assert!(
        pair.scratch
            .run("check mill.toml")
            .ends(0, &[])
            .stdout
            .contains("warning partner's certificate soon.crt")
    );
}

#[test]
fn an_mdn_by_another_key_does_not_count() {
    let pair = Pair::new("encrypt = 'none'\ncertificate = 'soon.crt'", "encrypt = 'none'");
    let _peer = pair.start("peer");
    pair.send(1).ends(1, &["cannot be trusted"]);
    assert_eq!(pair.scratch.run("status mill.toml --json").json()["totals"]["waiting"], 1);
}

#[test]
fn a_cut_message_or_a_lost_mdn_leads_to_one_delivery() {
    let pair = Pair::new("", "");
    let _peer = pair.start("peer");
    for (number, direction, len) in [(1, UP, 900), (2, DOWN, 0)] {
        pair.relay.cut(direction, len);
        pair.send(number).ends(0, &["retry"]);
    }
    pair.send(3).ends(0, &[]);
    wait_until(|| pair.received() == [1, 2, 3].map(|number| orders(number, 1, 1)));
}

#[test]
fn an_asynchronous_mdn_settles_its_delivery_and_a_missing_one_is_told() {
    let pair = Pair::new("mdn = 'async'\nmdn_deadline = '1s'", "");
    let scratch = &pair.scratch;
    let _peer = pair.start("peer");
    // Nobody listens for the MDN yet, so the peer keeps it.
    pair.send(1).ends(1, &["not sent yet"]);
    assert!(scratch.run("status mill.toml").stdout.contains("1 of them sent, with no MDN yet"));
    wait_until(|| scratch.run("run mill.toml --once").stderr.contains("no MDN has come"));
    assert_eq!(scratch.text("mill-alerts").matches("mdn-missing").count(), 1);

    let _mill = pair.start("mill");
    scratch.put("2.edi", orders(2, 1, 1));
    fs::rename(scratch.path("2.edi"), scratch.path("mill-in/2.edi")).unwrap();
    wait_until(|| {
        ["1.edi", "2.edi"].iter().all(|input| receipt(scratch, input).starts_with("signed MDN"))
    });
    wait_until(|| pair.received().len() == 2);
}

#[test]
fn kills_on_either_side_lose_and_repeat_nothing() {
    let pair = Pair::new("", "");
    let scratch = &pair.scratch;
    scratch.put(
        "mill.toml",
        scratch.text("mill.toml").replace("attempts = 2", "attempts = 99, max_delay = '50ms'"),
    );
    let mut count = 0;
    for (steady, killed) in [("peer", "mill"), ("mill", "peer")] {
        let _steady = pair.start(steady);
        kill_repeatedly(scratch, &format!("run {killed}.toml"), 200, || {
            count += 1;
            scratch.put("mill-in/.draft", orders(count, 1, 1));
            fs::rename(
                scratch.path("mill-in/.draft"),
                scratch.path(&format!("mill-in/{count}.edi")),
            )
            .unwrap();
        });
    }
    let peer = pair.start("peer");
    scratch.run("run mill.toml --once").ends(0, &[]);
    drop(peer);
    scratch.run("run peer.toml --once").ends(0, &[]);
    let [mut received, mut sent] =
        [pair.received(), (1..=count).map(|n| orders(n, 1, 1)).collect()];
    received.sort();
    sent.sort();
    assert_eq!(received, sent);
}

fn shell(scratch: &Scratch, script: &str) -> String {
    let output =
        Command::new("sh").args(["-ec", script]).current_dir(scratch.path("")).output().unwrap();
    Ran::from(output).ends(0, &[]).stdout.clone()
}

#[test]
#[ignore = "needs openssl and curl"]
fn openssl_writes_what_we_read_and_verifies_our_mdn() {
    let pair = Pair::new("", "");
    let (scratch, port) = (&pair.scratch, pair.ports[1]);
    let _peer = pair.start("peer");
    let binary = "Content-Transfer-Encoding: binary\r\n";
    // The flags for signing and for encrypting. With `-stream`, lengths are indefinite.
    let forms = [
        (binary, "-binary -crlfeol", "-aes256 -recip peer.crt"),
        (binary, "-binary -md sha384 -noattr -nocerts", "-aes128 -stream -keyid -recip peer.crt"),
        (
            "",
            "-keyopt rsa_padding_mode:pss -keyopt rsa_pss_saltlen:32",
            "-aes128 -recip peer.crt -keyopt rsa_padding_mode:oaep",
        ),
    ];
    for (number, (header, signing, encrypting)) in (1..).zip(forms) {
        let document = orders(number, 1, 1).replace("'U", "'\nU");
        scratch.put("part", format!("Content-Type: application/edifact\r\n{header}\r\n{document}"));
        let mdn = shell(scratch, &format!(
            "openssl cms -sign -in part -signer mill.crt -inkey mill.key {signing} -out signed
             openssl cms -encrypt -binary -in signed -outform DER -out sealed {encrypting}
             curl -si --noproxy '*' -H Expect: --data-binary @sealed http://127.0.0.1:{port}/ \
               -H 'Content-Type: application/pkcs7-mime' -H 'AS2-From: \"mill\"' -H 'AS2-To: peer' \
               -H 'Message-ID: <{number}@test>' -H 'Disposition-Notification-To: a' \
               -H 'Disposition-Notification-Options: signed-receipt-protocol=optional, pkcs7-signature' |
               tail -n +2 | openssl cms -verify -CAfile peer.crt -partial_chain"
        ));
        assert!(
            mdn.contains("; processed\r\n") && mdn.contains(&format!("<{number}@test>")),
            "{mdn}"
        );
        if number == 1 {
            assert!(
                mdn.contains(shell(scratch, "openssl dgst -sha256 -binary part | base64").trim()),
                "{mdn}"
            );
        }
    }
    wait_until(|| pair.received() == [1, 2, 3].map(|number| orders(number, 1, 1)));

    pair.send(4).ends(0, &[]);
    scratch
        .put("mdn", scratch.run("trace 4.edi mill.toml --original").ends(0, &[]).stdout.as_bytes());
    assert!(
        shell(scratch, "openssl cms -verify -in mdn -CAfile peer.crt -partial_chain")
            .contains("processed")
    );
}

#[test]
#[ignore = "needs openssl"]
fn openssl_reads_what_we_write() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let scratch =
        with_keys().with("mill.toml", station("mill", 0, "peer", &url, "mdn = 'none'") + SENDS);
    scratch.put("a.edi", orders(1, 1, 9000));
    let sender = scratch.command("run mill.toml a.edi").spawn().unwrap();
    let mut stream = std::io::BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> = std::io::BufRead::lines(&mut stream)
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    let len = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; len.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    Ran::from(sender.wait_with_output().unwrap()).ends(0, &[]);
    scratch.put("sealed", body);
    let part = shell(
        &scratch,
        "openssl cms -decrypt -binary -inform DER -in sealed -inkey peer.key -recip peer.crt |
        openssl cms -verify -CAfile mill.crt -partial_chain",
    );
    assert!(part.contains("application/edifact") && part.ends_with(&orders(1, 1, 9000)));
}

#[test]
fn no_damage_to_a_message_gets_through_or_causes_a_panic() {
    use recordmill_as2::{
        Agreement, Content, Document, MessageStamp, Opened, Station, compose, open,
    };
    let pair = Pair::new("compress = true", "");
    let folder = pair.scratch.path("");
    let [mill, peer] = ["mill", "peer"].map(|name| {
        let settings =
            recordmill::Profile::load(folder.join(format!("{name}.toml"))).unwrap().settings;
        let station = Station::load(settings.as2.as_ref().unwrap(), &folder).unwrap();
        Agreement::load(
            station.into(),
            settings.connections["partner"].as2.as_ref().unwrap(),
            &folder,
        )
        .unwrap()
    });
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (mut mill, mut peer) = (mill, peer);
    for encrypt in [recordmill_settings::As2Cipher::Aes128, recordmill_settings::As2Cipher::None] {
        (mill.partner.encrypt, peer.partner.encrypt) = (encrypt, encrypt);
        let document = Document {
            content: Content::of_bytes("one\ntwo"),
            name: "ü.txt",
            media_type: "text/plain",
        };
        let message =
            compose(&mill, document, &MessageStamp::new(Default::default()).unwrap(), &folder)
                .unwrap();
        let sound = message.body.start(u64::MAX).unwrap();
        for attempt in 0..200 {
            let mut bytes = sound.clone();
            let at = random.next_u32() as usize % bytes.len();
            match attempt % 3 {
                _ if attempt == 0 => {}
                0 => bytes.truncate(at),
                _ => bytes[at / (1 + attempt % 7)] = random.next_u32() as u8,
            }
            match open(&peer, &message.headers, Content::of_bytes(bytes), 1 << 20, &folder) {
                Ok(Opened::Document(payload)) => {
                    assert_eq!(
                        (payload.content.start(99).unwrap(), payload.name),
                        (b"one\ntwo".into(), Some("ü.txt".into()))
                    );
                }
                _ => assert!(attempt > 0),
            }
        }
        assert!(
            open(&peer, &message.headers, message.body, 20, &folder).is_err(),
            "it inflates too far"
        );
    }
}
