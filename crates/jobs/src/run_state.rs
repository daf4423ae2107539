//! The kinds and states of runs, with the words that the journal stores for them.
//!
//! The words also stand in the journal's queries and in the output of `status`. They never change.

use std::fmt;

use serde::{Serialize, Serializer};

/// An inbox's file goes behind the others once a process has died this often during its run.
pub const MAX_DEATHS: u32 = 3;

/// What a run reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    /// A file that was given by name.
    File,
    /// A file from the inbox, or an item from a custom source.
    Inbox,
    /// The rows of a query.
    Query,
    /// One message or interchange of an input that `records.split` divides.
    Part,
    /// A batch of the bucket's messages.
    Batch,
    /// The rejected records of an earlier run.
    Replay,
    /// The acknowledgement of an earlier run's input.
    Ack,
    /// The messages of an input that one route takes.
    Route,
    /// The duplicates in an input whose other messages were delivered.
    Duplicates,
    /// The test traffic in such an input.
    Tests,
    /// The answers to the messages that a mapping has rejected.
    Advice,
    /// The records that a table has refused after their rows had waited in the outbox.
    Load,
    /// It reads nothing, and stands for all of a job's alerts.
    Alerts,
}

impl RunKind {
    const ALL: [Self; 13] = [
        Self::File,
        Self::Inbox,
        Self::Query,
        Self::Part,
        Self::Batch,
        Self::Replay,
        Self::Ack,
        Self::Route,
        Self::Duplicates,
        Self::Tests,
        Self::Advice,
        Self::Load,
        Self::Alerts,
    ];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }

    /// The word that is stored and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Inbox => "inbox",
            Self::Query => "query",
            Self::Part => "part",
            Self::Batch => "batch",
            Self::Replay => "replay",
            Self::Ack => "ack",
            Self::Route => "route",
            Self::Duplicates => "duplicates",
            Self::Tests => "tests",
            Self::Advice => "advice",
            Self::Load => "load",
            Self::Alerts => "alerts",
        }
    }

    /// Whether the run's file holds typed rows, and not a document.
    pub(crate) fn has_rows(self) -> bool {
        self == Self::Query
    }

    /// Whether the run reads a whole input that a source gave, and is not derived from other runs.
    pub fn is_from_source(self) -> bool {
        matches!(self, Self::File | Self::Inbox | Self::Query)
    }

    /// Whether no other run counts its records.
    pub(crate) fn has_own_records(self) -> bool {
        !matches!(self, Self::Batch | Self::Ack | Self::Advice | Self::Alerts)
    }

    /// Whether the run delivers what an earlier run of its input has left.
    pub(crate) fn is_addition(self) -> bool {
        matches!(self, Self::Replay | Self::Duplicates | Self::Tests)
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// The run is going on, or its process has died.
    Running,
    /// The job was asked to stop before the run ended, or an output is away for a while.
    Stopped,
    /// Every output has committed all records that were not rejected.
    Done,
    /// The input or an output has failed.
    Failed,
    /// A new run of the same input has taken this run's place.
    Abandoned,
    /// The input was not read, since the job had delivered it before.
    Skipped,
    /// The input was not read, since it cannot or must not be.
    Refused,
    /// It is test traffic, and waits to be released.
    Held,
}

impl RunState {
    const ALL: [Self; 8] = [
        Self::Running,
        Self::Stopped,
        Self::Done,
        Self::Failed,
        Self::Abandoned,
        Self::Skipped,
        Self::Refused,
        Self::Held,
    ];

    /// Whether the run has nothing left to deliver, unless an operator asks for it.
    pub(crate) fn has_ended_well(self) -> bool {
        matches!(self, Self::Done | Self::Skipped | Self::Held)
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }

    /// The word that is stored and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopped => "stopped",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Abandoned => "abandoned",
            Self::Skipped => "skipped",
            Self::Refused => "refused",
            Self::Held => "held",
        }
    }
}

impl fmt::Display for RunKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for RunKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Serialize for RunState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
