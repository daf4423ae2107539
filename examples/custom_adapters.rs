//! A job with a source and an output of your own: a queue of files, and a ledger with transactions.
//!
//! Run it with `cargo run --example custom_adapters`.

use std::io::{self, Read};
use std::path::PathBuf;

use recordmill::job::{Commit, Delivery, Item, Job, Next, OnFailure, Outcome, Output, Per, Source};
use recordmill::{Form, Profile};

struct Queue(Vec<PathBuf>);

impl Source for Queue {
    fn begin(&mut self, _rollback: bool) -> io::Result<bool> {
        Ok(true)
    }

    fn next(&mut self) -> io::Result<Next> {
        Ok(self.0.last().map_or(Next::End, |path| Next::Item(Item::new("orders", path))))
    }

    /// A message leaves the queue only now, so a crash before this loses nothing.
    fn cleanup(&mut self, item: &Item, outcome: Outcome) -> io::Result<()> {
        println!("{}: {outcome:?}", item.name);
        self.0.pop();
        Ok(())
    }
}

#[derive(Default)]
struct Ledger {
    rollback: bool,
    pending: Vec<String>,
}

impl Output for Ledger {
    fn begin(&mut self, rollback: bool) -> io::Result<bool> {
        self.rollback = rollback;
        Ok(true)
    }

    fn deliver(&mut self, delivery: &Delivery, document: &mut dyn Read) -> io::Result<()> {
        self.pending.push(format!("{} {}", delivery.key, io::read_to_string(document)?));
        Ok(())
    }

    fn cleanup(&mut self, outcome: Outcome) -> io::Result<()> {
        let keeps = outcome == Outcome::Success || outcome == Outcome::Failure && !self.rollback;
        self.pending.drain(..).filter(|_| keeps).for_each(|entry| print!("booked {entry}"));
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let state = tempfile::tempdir()?;
    let profile = Profile::new().jq(r#"{order: seg("BGM").BGM02}"#).state(state.path());
    let mut job = Job::new(&profile).output(
        Ledger::default(),
        Form::Json,
        Per::Record,
        Commit::Run,
        OnFailure::Rollback,
    );
    let summary = job.run_source(&mut Queue(vec!["examples/orders.edi".into()]))?;
    println!("{} done, {} failed", summary.done, summary.failed);
    Ok(())
}
