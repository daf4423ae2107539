//! AS2 against django-pyas2, in both directions.

use super::as2::{KEEPS, SENDS, receipt, station, with_keys};
use super::*;
use crate::support::{Ran, orders, project, required};

struct Peer {
    scratch: Scratch,
    port: u16,
    own_port: u16,
}

impl Peer {
    /// `theirs` is the agreement in the peer's words, as JSON.
    fn new(ours: &str, theirs: &str, output: &str) -> Self {
        let (port, own_port) = (free_port(), free_port());
        let profile =
            station("mill", own_port, "peer", &format!("http://127.0.0.1:{port}/as2receive"), ours);
        let peer =
            Self { scratch: with_keys().with("mill.toml", profile + output), port, own_port };
        peer.run(&["agree", &format!("http://127.0.0.1:{own_port}/"), theirs]);
        peer
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(required("RECORDMILL_TEST_AS2_PYTHON"));
        command.arg("-B").arg(project("tests/transports/as2_peer.py")).arg(self.port.to_string());
        command.args(arguments).current_dir(self.scratch.path("")).env("NO_PROXY", "*");
        command
    }

    fn run(&self, arguments: &[&str]) -> String {
        Ran::from(self.command(arguments).output().unwrap()).ends(0, &[]).stdout.clone()
    }

    fn start_both(&self) -> [Process; 2] {
        let both = [
            Process::start(&mut self.command(&["serve"]), &self.scratch, "peer.log"),
            watch(&self.scratch, "mill"),
        ];
        [self.port, self.own_port].into_iter().for_each(wait_for_port);
        both
    }
}

const AGREEMENTS: [(&str, &str); 4] = [
    (
        "",
        r#"{"signature": "sha256", "encryption": "aes_128_cbc", "mdn_mode": "SYNC", "mdn_sign": "sha256"}"#,
    ),
    (
        "compress = true\nencrypt = 'aes256'\nmdn = 'async'",
        r#"{"signature": "sha256", "encryption": "aes_256_cbc", "compress": true, "mdn_mode": "ASYNC", "mdn_sign": "sha256"}"#,
    ),
    (
        "sign = 'sha1'\nencrypt = '3des'",
        r#"{"signature": "sha1", "encryption": "tripledes_192_cbc", "mdn_mode": "SYNC", "mdn_sign": "sha1"}"#,
    ),
    ("sign = 'none'\nencrypt = 'none'", r#"{"mdn_mode": "SYNC"}"#),
];

#[test]
#[ignore = "needs django-pyas2"]
fn the_peer_takes_our_messages() {
    for (ours, theirs) in AGREEMENTS {
        let peer = Peer::new(ours, theirs, &format!("{SENDS}write.line_end = \"\\n\""));
        let _running = peer.start_both();
        peer.scratch.put("mill-in/.draft", orders(1, 1, 1));
        fs::rename(peer.scratch.path("mill-in/.draft"), peer.scratch.path("mill-in/a.edi"))
            .unwrap();
        wait_until(|| {
            peer.run(&["report"]).contains("IN S")
                && receipt(&peer.scratch, "a.edi").contains("processed")
        });
        let report = peer.run(&["report"]);
        assert_eq!(report.replace('\n', ""), format!("IN S {}", orders(1, 1, 1)), "{ours}");
    }
}

#[test]
#[ignore = "needs django-pyas2"]
fn the_peer_accepts_our_mdns() {
    for (ours, theirs) in AGREEMENTS {
        let peer = Peer::new(ours, theirs, KEEPS);
        let _running = peer.start_both();
        peer.scratch.put("data/a.edi", orders(1, 1, 1).replace("'U", "'\nU"));
        peer.run(&["send", "a.edi"]);
        wait_until(|| peer.run(&["report"]).starts_with("OUT S"));
        wait_until(|| text_or_nothing(&peer.scratch, "got/a-1.edi") == orders(1, 1, 1));
    }
}
