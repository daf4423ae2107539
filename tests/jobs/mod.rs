//! Jobs, through the command and the library.

mod account;
mod buckets;
#[cfg(unix)]
mod crashes;
mod http;
// Only on Linux does `SSL_CERT_FILE` replace the system's roots.
#[cfg(target_os = "linux")]
mod https;
mod operator;
mod outages;
mod outbox;
mod outputs;
mod partners;
mod resume;
mod sharing;
mod sources;
mod tables;
mod transactions;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use recordmill::Profile;
use recordmill::job::{Clock, Job};
use serde_json::Value;

use crate::support::Scratch;

/// The rows `1,a` to `count,a`.
fn rows(count: usize) -> String {
    std::iter::once("n,x\n".into()).chain((1..=count).map(|n| format!("{n},a\n"))).collect()
}

fn lines(scratch: &Scratch, name: &str) -> usize {
    if scratch.path(name).exists() { scratch.text(name).lines().count() } else { 0 }
}

/// Ends the test if `is_met` does not come to hold.
#[track_caller]
pub fn wait_until(is_met: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !is_met() {
        assert!(start.elapsed() < Duration::from_secs(120), "it has not happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

const INBOX: &str = "input.inbox = 'in'\ninput.settle = '0s'\n";

/// Read, delivered, filtered, waiting and rejected.
fn totals(scratch: &Scratch) -> [u64; 5] {
    let status: Value = scratch.run("status job.toml --json").ends(0, &[]).json();
    ["read", "delivered", "filtered", "waiting", "rejected"]
        .map(|key| status["totals"][key].as_u64().unwrap())
}

fn dead_letter_key(scratch: &Scratch) -> String {
    let status = scratch.run("status job.toml --json").json();
    status["dead_letters"][0]["key"].as_str().unwrap().into()
}

/// Time that passes only when the job sleeps. `on_sleep` gets the seconds so far, and says whether to stop.
struct Time {
    passed: Mutex<Duration>,
    sleeps: Mutex<Vec<Duration>>,
    on_sleep: Box<dyn Fn(u64) -> bool + Send + Sync>,
    stop: Arc<AtomicBool>,
}

impl Clock for Time {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000) + *self.passed.lock().unwrap()
    }

    fn sleep(&self, time: Duration) {
        self.sleeps.lock().unwrap().push(time);
        let mut passed = self.passed.lock().unwrap();
        *passed += time;
        self.stop.fetch_or((self.on_sleep)(passed.as_secs()), Ordering::Relaxed);
    }
}

type Log = Arc<Mutex<Vec<&'static str>>>;

/// The folder's job, its time, and the names of its events.
fn timed(
    scratch: &Scratch,
    on_sleep: impl Fn(u64) -> bool + Send + Sync + 'static,
) -> (Job, Arc<Time>, Log) {
    let time = Arc::new(Time {
        passed: Mutex::default(),
        sleeps: Mutex::default(),
        on_sleep: Box::new(on_sleep),
        stop: Arc::default(),
    });
    let (log, profile) = (Log::default(), Profile::load(scratch.path("job.toml")).unwrap());
    let own = log.clone();
    (
        Job::new(&profile)
            .clock(time.clone())
            .stop_on(time.stop.clone())
            .on_event(move |event| own.lock().unwrap().push(event.event)),
        time,
        log,
    )
}

fn count(log: &Log, event: &str) -> usize {
    log.lock().unwrap().iter().filter(|&&own| own == event).count()
}
