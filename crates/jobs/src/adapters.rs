//! The traits for a program's own sources and outputs, and the order in which a job calls them.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How a scope has ended, as a cleanup call reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The scope has succeeded.
    Success,
    /// The scope has failed. Undo it if rollback was wanted, and else keep it.
    Failure,
    /// The job is stopping, and will do this scope again. Undo it.
    Stopped,
}

/// One input of a source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Item {
    /// The input's name. It stands in the journal, in `$input` and in `{input}`.
    pub name: String,
    /// A file that must stay as it is until the cleanup call.
    pub path: PathBuf,
}

impl Item {
    /// The input `name`, whose bytes are in the file at `path`.
    pub fn new(name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), path: path.into() }
    }
}

/// A source's answer when the job asks for the next input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Next {
    /// An input to run on.
    Item(Item),
    /// Nothing now. Ask again after this time.
    Wait(Duration),
    /// Nothing more.
    End,
}

/// Where a job's inputs come from.
///
/// The calls come on one thread, in this order:
///
/// 1. [`begin`](Source::begin), once.
/// 2. [`next`](Source::next), until it gives [`Next::End`] or the job is stopped.
/// 3. After each item, and before `next` is called again, one [`cleanup`](Source::cleanup), if
///    `begin` has asked for those. With `input.commit = "run"` it follows the last commit of every
///    output. With `"write"` it comes once the job has its own copy of the item, and with `"chunk"`
///    after the first chunk.
///
/// If the process dies, the cleanup call is lost: offer the item again. The job knows it by its
/// content, and goes on with it or skips it. An error from any call ends the job.
pub trait Source {
    /// Starts the source. `rollback` is whether `input.on_failure` asks to undo an item that fails.
    /// Returns whether the source wants cleanup calls.
    fn begin(&mut self, rollback: bool) -> io::Result<bool>;

    /// Gives the next input. The call must not block for long, since buckets and retries wait for
    /// it.
    fn next(&mut self) -> io::Result<Next>;

    /// Takes the item's outcome.
    fn cleanup(&mut self, item: &Item, outcome: Outcome) -> io::Result<()>;
}

/// Describes one document that is handed to an output.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The idempotency key, which is the same whenever this document is delivered again.
    pub key: String,
    /// The input's name.
    pub input: String,
    /// The number of its record or chunk, from 1, or else that of its run.
    pub index: u64,
    /// The document's media type, such as `application/json`.
    pub media_type: String,
}

/// Where a job's records go.
///
/// For each run, which is one input, the calls come on one thread, in this order:
///
/// 1. [`begin`](Output::begin).
/// 2. [`deliver`](Output::deliver) for each document of a scope. A scope is one delivery, one chunk
///    or the whole run, by [`Commit`](crate::Commit).
/// 3. [`cleanup`](Output::cleanup) at the end of each scope that has had a delivery, if `begin` has
///    asked for that. Then the next scope begins with step 2.
///
/// An error from any call fails the run. The journal notes a scope just after its cleanup call. If
/// the process dies between the two, the scope comes again, with the same [`Delivery::key`]s.
pub trait Output {
    /// Starts a run. `rollback` is whether a scope that fails is to be undone. Returns whether the
    /// output wants cleanup calls.
    fn begin(&mut self, rollback: bool) -> io::Result<bool>;

    /// Takes one whole document.
    fn deliver(&mut self, delivery: &Delivery, document: &mut dyn Read) -> io::Result<()>;

    /// Takes the scope's outcome.
    fn cleanup(&mut self, outcome: Outcome) -> io::Result<()>;
}
