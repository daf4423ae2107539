//! A run as the journal stores it, with its progress.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::MAIN_SEPARATOR;
use std::sync::Arc;

use recordmill_engine::read::Bookmark;
use recordmill_engine::transform::Chunker;
use recordmill_settings::{FILE_CONNECTION, INBOX_CONNECTION};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::traffic::Traffic;
use crate::error::{JobError, JobResult};
use crate::fingerprint::Fingerprint;
use crate::output_identity::{OutputIdentity, match_outputs};
use crate::run_state::{RunKind, RunState};

/// The key in an input's metadata that names its connection, unless that is the job's own inbox.
pub const CONNECTION_KEY: &str = "connection";

/// The session of all batches, and of all inputs from a source other than named files.
pub const WATCH_SESSION: u64 = 0;

/// How far one output has come in a run. The journal stores it as JSON.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputProgress {
    /// The ordinal of the last record that the output has passed.
    pub ordinal: u64,
    /// How many of the records up to there were neither filtered out nor rejected.
    #[serde(rename = "kept")]
    pub delivered: u64,
}

impl OutputProgress {
    /// The progress of an output which is to get none of the run's records.
    pub const COMPLETE: Self = Self { ordinal: i64::MAX as u64, delivered: i64::MAX as u64 };
}

/// What has become of the records that a run has read. The journal stores it as JSON.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ReadCounts {
    pub read: u64,
    pub filtered: u64,
    pub rejected: u64,
}

/// A place in the input up to which all outputs have committed. The journal stores it as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// How many records stand before this place.
    pub ordinal: u64,
    /// How many of them the reader did not reject.
    pub index: u64,
    #[serde(rename = "figures")]
    pub counts: ReadCounts,
    pub chunker: Option<Chunker>,
    /// Where the reader can start again, and the number of the next record.
    pub bookmark: Option<(Arc<Bookmark>, u64)>,
    /// With `records.split`: how many parts stand before this place.
    pub parts: u64,
}

/// Which of its parent's rejects a replay takes. The journal stores it as JSON.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplaySelection {
    All,
    One {
        reject: u64,
    },
    /// The run's own input has the mended record in these bytes.
    Mended {
        reject: u64,
        bytes: Range<u64>,
    },
}

/// Which messages a run takes of those that a job sets aside. The journal stores it as JSON.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Admission {
    /// Neither duplicates nor test traffic.
    Checked,
    WithDuplicates,
    All,
    OnlyDuplicates,
    OnlyTests,
}

/// A row of `runs`.
#[derive(Clone)]
pub struct Run {
    /// It is 0 until [`Journal::start_run`] has entered the run.
    pub id: u64,
    pub kind: RunKind,
    pub parent: Option<u64>,
    /// The number of a part or batch, from 1. A replay has its parent's, and other runs have 0.
    pub number: u64,
    /// The input's name.
    pub input: String,
    /// The input's absolute path, by which the journal knows an input whose content has changed.
    pub path: String,
    /// The hash of the input, which also names its kept copy.
    pub content_hash: String,
    /// The identity that the source gave the input, if any. For a route, a hash of its share of the input.
    pub item: Option<String>,
    pub metadata: BTreeMap<String, String>,
    /// Whether another run has the same content, so that this one needs keys of its own.
    pub is_repeat: bool,
    /// How often a process has died during the run, not counting one that has left it as running.
    pub deaths: u32,
    /// The fingerprint of the profile.
    pub fingerprint: String,
    /// The fingerprint of the profile without its outputs.
    pub reading: String,
    pub selection: ReplaySelection,
    /// The profile of its route, as the job's profile names it. It is empty for the job's own.
    pub route: String,
    pub admission: Admission,
    /// Set for records that a table has refused late: the names of the outputs that have them already.
    pub served_outputs: Option<Vec<String>>,
    /// Whether it adds to what an earlier run of its input has delivered. The journal does not store
    /// this, since it follows from the kinds of the run and its parent.
    pub is_addition: bool,
    /// Runs of one session add to each other's output files.
    pub session: u64,
    pub state: RunState,
    /// It is set before the first commit, so that a crash cannot hide that commit.
    pub has_committed: bool,
    /// Whether the source has had its cleanup call. For a replay: whether its rejects are marked.
    pub is_cleaned_up: bool,
    /// The output of each entry of `progress`. It is empty until the run has saved its progress.
    pub outputs: Vec<OutputIdentity>,
    pub progress: Vec<OutputProgress>,
    pub checkpoint: Checkpoint,
    /// The run's partners and message types, which the journal stores when the run ends.
    pub traffic: Traffic,
}

impl Run {
    /// Makes a run that the journal does not know yet.
    pub fn new(kind: RunKind, input: &str, content_hash: &str, fingerprint: &Fingerprint) -> Self {
        Self {
            id: 0,
            kind,
            parent: None,
            number: 0,
            input: input.into(),
            path: String::new(),
            content_hash: content_hash.into(),
            item: None,
            metadata: BTreeMap::new(),
            is_repeat: false,
            deaths: 0,
            fingerprint: fingerprint.whole.clone(),
            reading: fingerprint.reading.clone(),
            selection: ReplaySelection::All,
            route: String::new(),
            admission: Admission::Checked,
            served_outputs: None,
            is_addition: kind.is_addition(),
            outputs: Vec::new(),
            session: 0,
            state: RunState::Running,
            has_committed: false,
            is_cleaned_up: false,
            progress: Vec::new(),
            checkpoint: Checkpoint::default(),
            traffic: Traffic::default(),
        }
    }

    /// Makes a new run of the same input, in the same session.
    pub fn child(&self, kind: RunKind, number: u64) -> Self {
        let whole = self.fingerprint.clone();
        let fingerprint = Fingerprint { whole, reading: self.reading.clone(), outputs: Vec::new() };
        Self {
            parent: Some(self.id),
            number,
            session: self.session,
            is_repeat: self.is_repeat,
            served_outputs: self.served_outputs.clone(),
            traffic: self.traffic.inherited(),
            is_addition: self.is_addition || kind.is_addition(),
            ..Self::new(kind, &self.input, &self.content_hash, &fingerprint)
        }
    }

    /// The name of the connection that its input has come by.
    pub fn connection(&self) -> &str {
        match self.metadata.get(CONNECTION_KEY) {
            Some(name) => name,
            None if self.kind == RunKind::File => FILE_CONNECTION,
            None => INBOX_CONNECTION,
        }
    }

    /// The input's name without its folders, as `$input` has it.
    pub fn name(&self) -> &str {
        self.input.rsplit(['/', MAIN_SEPARATOR]).next().unwrap_or_default()
    }

    /// Puts the run's progress in the order of the present outputs. That of outputs which have gone
    /// follows, in case they come back.
    pub fn adopt_outputs(&mut self, present: &[OutputIdentity]) {
        if self.outputs.is_empty() {
            self.outputs = present.into();
            self.progress.resize(present.len(), OutputProgress::default());
            for (output, progress) in present.iter().zip(&mut self.progress) {
                if self.served_outputs.as_ref().is_some_and(|names| names.contains(&output.name)) {
                    *progress = OutputProgress::COMPLETE;
                }
            }
            return;
        }
        let matches = match_outputs(&self.outputs, present);
        let mut unused = self.outputs.iter().map(|old| old.number + 1).max().unwrap_or(0);
        let mut adopted = Vec::new();
        for (output, old) in present.iter().cloned().zip(&matches) {
            if let Some(old) = *old {
                let OutputIdentity { number, position, .. } = self.outputs[old];
                adopted.push((OutputIdentity { number, position, ..output }, self.progress[old]));
            } else {
                let identity = OutputIdentity { number: unused, position: unused, ..output };
                adopted.push((identity, OutputProgress::default()));
                unused += 1;
            }
        }
        for old in (0..self.outputs.len()).filter(|&old| !matches.contains(&Some(old))) {
            adopted.push((self.outputs[old].clone(), self.progress[old]));
        }
        (self.outputs, self.progress) = adopted.into_iter().unzip();
    }

    pub fn is_in_journal(&self) -> bool {
        self.id != 0
    }

    /// The highest ordinal that any output has committed. The rejections up to there are final.
    pub fn furthest_committed(&self) -> u64 {
        let ordinals = self.progress.iter().map(|progress| progress.ordinal);
        let ordinals = ordinals.filter(|&ordinal| ordinal != OutputProgress::COMPLETE.ordinal);
        ordinals.fold(self.checkpoint.ordinal, u64::max)
    }

    pub(super) const COLUMNS: &str = "id, kind, parent, number, input, path, content, profile, session, \
                           state, has_committed, is_cleaned, progress, point, item, metadata, is_repeat, deaths, \
        reading, selection, outputs, route, admission, served, messages, partners, types";

    /// Reads the values of [`Self::COLUMNS`].
    pub(super) fn from_row(row: &Row<'_>) -> JobResult<Self> {
        let checkpoint = match row.get::<_, Option<String>>(13)? {
            Some(json) => serde_json::from_str(&json)?,
            None => Checkpoint::default(),
        };
        let kind = RunKind::from_name(&row.get::<_, String>(1)?).ok_or(JobError::DamagedJournal)?;
        Ok(Self {
            id: row.get(0)?,
            kind,
            parent: row.get(2)?,
            number: row.get(3)?,
            input: row.get(4)?,
            path: row.get(5)?,
            content_hash: row.get(6)?,
            fingerprint: row.get(7)?,
            session: row.get(8)?,
            state: RunState::from_name(&row.get::<_, String>(9)?)
                .ok_or(JobError::DamagedJournal)?,
            has_committed: row.get(10)?,
            is_cleaned_up: row.get(11)?,
            progress: serde_json::from_str(&row.get::<_, String>(12)?)?,
            checkpoint,
            item: row.get(14)?,
            metadata: serde_json::from_str(&row.get::<_, String>(15)?)?,
            is_repeat: row.get(16)?,
            deaths: row.get(17)?,
            reading: row.get(18)?,
            selection: serde_json::from_str(&row.get::<_, String>(19)?)?,
            outputs: serde_json::from_str(&row.get::<_, String>(20)?)?,
            route: row.get(21)?,
            admission: serde_json::from_str(&row.get::<_, String>(22)?)?,
            served_outputs: serde_json::from_str(&row.get::<_, String>(23)?)?,
            is_addition: kind.is_addition(),
            traffic: Traffic::from_columns(
                row.get(24)?,
                &row.get::<_, String>(25)?,
                &row.get::<_, String>(26)?,
            ),
        })
    }
}
