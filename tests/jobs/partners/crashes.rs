//! A routed job under kills, against a simple model: each order arrives once, whatever was resent.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

const FILES: usize = 12;

/// `RECORDMILL_TEST_KILLS` sets their number, for a longer search.
#[test]
fn kills_let_no_duplicate_through_and_lose_no_message() {
    let wanted = std::env::var("RECORDMILL_TEST_KILLS").map_or(60, |kills| kills.parse().unwrap());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut kills = 0;
    while kills < wanted {
        for (standard, scope) in
            STANDARDS.into_iter().flat_map(|own| [(own, "run"), (own, "chunk")])
        {
            kills += round(standard, scope, &mut random);
        }
    }
}

/// Returns the number of kills.
fn round(standard: Standard, scope: &str, random: &mut TestRng) -> usize {
    let alert =
        "[[alert]]\ncommand = ['sh', '-c', 'echo $RECORDMILL_KEY >> alerts']\non = 'stranger'";
    let scratch = routed_job(alert, &[("sender = 'N'", "north"), ("sender = 'S'", "south")]);
    append(&scratch, "job.toml", ACKS);
    for name in ["north", "south"] {
        let profile = format!("chunk.size = 2\n{}commit = '{scope}'", orders_to(name));
        scratch.put(&format!("{name}.toml"), profile);
    }
    // Each file has one new interchange from each partner, and resends one of the file before.
    let north = |n: usize| standard.from("N", n + 1).of(&format!("A{n} B{n} C{n}"));
    for n in 1..=FILES {
        let others = [
            standard.from("S", n).of(&format!("S{n}")),
            standard.from("S", n).test().of("T"),
            standard.from("X", n).of("X"),
        ];
        scratch.put(&format!("in/{n:02}"), north(n - 1) + &others.concat() + &north(n));
    }

    let mut kills = 0;
    for _ in 0..14 {
        let mut child =
            scratch.command("run job.toml --once").stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_micros((random.next_u32() % 90_000).into()));
        child.kill().unwrap();
        kills += usize::from(child.wait().unwrap().code().is_none());
    }
    scratch.run("run job.toml --once");

    let sorted = |mut names: Vec<String>| {
        names.sort();
        names
    };
    let found = |name| sorted(delivered(&scratch, name).split(' ').map(String::from).collect());
    let north = (0..=FILES).flat_map(|n| ["A", "B", "C"].map(|name| format!("{name}{n}")));
    let case = format!("{standard:?}, {scope}");
    assert_eq!(found("north"), sorted(north.collect()), "{case}");
    assert_eq!(found("south"), sorted((1..=FILES).map(|n| format!("S{n}")).collect()), "{case}");
    let status = scratch.run("status job.toml --json --limit 999").json();
    let held = status["runs"].as_array().unwrap().iter().filter(|run| run["state"] == "held");
    let alerts = scratch.text("alerts");
    let counts = [
        held.count(),
        status["rejected"].as_array().unwrap().len(),
        BTreeSet::from_iter(alerts.lines()).len(),
        scratch.list("in/done").len(),
    ];
    assert_eq!(counts, [FILES; 4], "{case}");
    assert!(status["runs"].as_array().unwrap().iter().all(|run| run["state"] != "running"));
    if standard != Standard::Idoc {
        for n in 1..=FILES {
            assert_eq!(verdicts(&scratch, &format!("{n:02}")), "A".repeat(7), "{case}");
        }
    }
    kills
}
