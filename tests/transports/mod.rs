//! SFTP, S3, inbound HTTP and AS2, against real peers. Each test starts its own on 127.0.0.1.

mod as2;
mod as2_peer;
mod inbound;
mod remote;
mod servers;
mod sftp;

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::jobs::wait_until;
use crate::support::{Process, Scratch};

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn wait_for_port(port: u16) {
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
}

/// Starts `NAME.toml` as a watching job, whose log is `NAME.log`.
fn watch(scratch: &Scratch, name: &str) -> Process {
    Process::start(
        &mut scratch.command(&format!("run {name}.toml")),
        scratch,
        &format!("{name}.log"),
    )
}

fn text_or_nothing(scratch: &Scratch, name: &str) -> String {
    fs::read_to_string(scratch.path(name)).unwrap_or_default()
}

/// The numbers in a text, in their order.
fn sorted_numbers(text: &str) -> Vec<usize> {
    let mut numbers: Vec<usize> =
        text.split(|sign: char| !sign.is_ascii_digit()).flat_map(str::parse).collect();
    numbers.sort();
    numbers
}

/// Kills the command after random times of up to `max_millis`, as often as `RECORDMILL_TEST_KILLS` says.
fn kill_repeatedly(scratch: &Scratch, arguments: &str, max_millis: u32, mut between: impl FnMut()) {
    let kills = std::env::var("RECORDMILL_TEST_KILLS").map_or(30, |kills| kills.parse().unwrap());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for _ in 0..kills {
        let process = Process::start(&mut scratch.command(arguments), scratch, "killed.log");
        std::thread::sleep(Duration::from_millis((random.next_u32() % max_millis).into()));
        drop(process);
        between();
    }
}

#[track_caller]
fn assert_untold(scratch: &Scratch, secret: &str, printed: &str) {
    assert!(!printed.contains(secret), "{printed}");
    for name in ["journal.db", "journal.db-wal"] {
        let bytes = fs::read(scratch.path(&format!(".recordmill/{name}"))).unwrap_or_default();
        assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "{name} has the secret");
    }
}

/// Passes connections on to a port, and can cut one.
struct Relay {
    port: u16,
    /// For each direction, to the server and from it: after how many more bytes it is cut, once.
    cut_after: Arc<[AtomicU64; 2]>,
    passed: Arc<[AtomicU64; 2]>,
}

const UP: usize = 0;
const DOWN: usize = 1;

impl Relay {
    fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            cut_after: Arc::new([u64::MAX; 2].map(AtomicU64::new)),
            passed: Arc::default(),
        };
        let (cut_after, passed) = (relay.cut_after.clone(), relay.passed.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                for (direction, from, to) in [(UP, &client, &server), (DOWN, &server, &client)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let (cut_after, passed) = (cut_after.clone(), passed.clone());
                    std::thread::spawn(move || {
                        copy(from, to, &cut_after[direction], &passed[direction])
                    });
                }
            }
        });
        relay
    }

    fn cut(&self, direction: usize, after: u64) {
        self.passed[direction].store(0, Ordering::Relaxed);
        self.cut_after[direction].store(after, Ordering::Relaxed);
    }

    fn has_cut(&self, direction: usize) -> bool {
        self.cut_after[direction].load(Ordering::Relaxed) == u64::MAX
    }

    fn passed(&self, direction: usize) -> u64 {
        self.passed[direction].load(Ordering::Relaxed)
    }
}

fn copy(mut from: TcpStream, mut to: TcpStream, cut_after: &AtomicU64, passed: &AtomicU64) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 << 10];
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let total = passed.fetch_add(len as u64, Ordering::Relaxed) + len as u64;
        if total > cut_after.load(Ordering::Relaxed) {
            cut_after.store(u64::MAX, Ordering::Relaxed);
            break;
        }
        if to.write_all(&buffer[..len]).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
