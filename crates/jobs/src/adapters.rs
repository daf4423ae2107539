//! The traits for a program's own sources and outputs, and the order in which a job calls them.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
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
    /// What tells it from the source's other items, such as a message's id. With an id, an item is
    /// skipped only if the job has done that very item. Without one, its bytes decide.
    pub id: Option<String>,
    /// What else the source knows of it. The journal keeps this, and `status --json` shows it.
    pub metadata: BTreeMap<String, String>,
}

impl Item {
    /// The input `name`, whose bytes are in the file at `path`.
    pub fn new(name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), path: path.into(), id: None, metadata: BTreeMap::new() }
    }
}

/// A record of an item that no output has got. The journal keeps it for a replay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rejected {
    /// Its number among the item's records, from 1.
    pub number: u64,
    /// Where it stands in the item, after any decompression.
    pub bytes: Range<u64>,
    /// The diagnostic's code, such as `map.failed`.
    pub code: String,
    /// The reason, for people to read.
    pub message: String,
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

    /// Is called before the cleanup call, for each record of the item that has been rejected so far.
    fn rejected(&mut self, _item: &Item, _record: &Rejected) -> io::Result<()> {
        Ok(())
    }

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
    /// The file name, for an output that gives its documents one.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// Where a job's records go.
///
/// Documents wait in the journal's outbox from their commit until the output has taken them. The
/// calls come on the job's thread, in this order:
///
/// 1. [`begin`](Output::begin), before the first document of each run, which is one input.
/// 2. [`deliver`](Output::deliver) for each document of a scope. A scope is one delivery, one chunk
///    or the whole run, by [`Commit`](crate::Commit).
/// 3. [`cleanup`](Output::cleanup) at the end of each scope, if `begin` has asked for that. Then the
///    next scope begins with step 2.
///
/// After an error from any call, the scope is tried again from step 1 as `[retry]` says, and at
/// last becomes a dead letter. Of a scope that the output does not undo, only the rest comes again.
/// The journal notes a scope just after its cleanup call. If the process dies between the two, the
/// scope comes again, with the same [`Delivery::key`]s.
pub trait Output {
    /// Starts a run. `rollback` is whether a scope that fails is to be undone. Returns whether the
    /// output wants cleanup calls.
    fn begin(&mut self, rollback: bool) -> io::Result<bool>;

    /// Takes one whole document.
    fn deliver(&mut self, delivery: &Delivery, document: &mut dyn Read) -> io::Result<()>;

    /// Takes the scope's outcome.
    fn cleanup(&mut self, outcome: Outcome) -> io::Result<()>;
}
