//! A profile's keys, as they are written.

mod job;
mod load;
mod mainframe;
mod node;
mod values;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

pub use job::{
    Ack, AckKind, Bucket, Chunk, Commit, Http, IfExists, OnFailure, Output, Per, Retry, Split, Sql,
};
pub use load::Invalid;
pub use mainframe::{Floats, Framing, Occurs, Rdw};
pub use node::{Align, CheckDigit, Condition, Field, FieldType, Match, Node, Sign, Usage};
pub use values::{Character, DecimalMark, Expanded, Label, List, Period, Scalar, Size};
pub use write::{Arrays, Form, Map, Write};

use crate::{Code, Format, Level, Levels};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the profile is for.
    pub description: String,
    /// The folder that relative paths count from. No profile key sets it.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The job's name in the journal.
    pub name: Option<String>,
    pub state: Option<Expanded>,
    pub input: Input,
    pub map: Map,
    pub ack: Ack,
    pub write: Write,
    pub chunk: Chunk,
    #[serde(rename = "output")]
    pub outputs: Vec<Output>,
    pub bucket: Option<Bucket>,
    pub retry: Retry,
    pub records: Records,
    pub limits: Limits,
    pub diagnostics: BTreeMap<values::CodeName, Level>,
    #[serde(rename = "node")]
    pub nodes: Vec<Node>,
    /// Whether to keep what precedes each JSON or XML record. No profile key sets it.
    #[serde(skip)]
    pub keep_envelopes: bool,
    /// Whether to keep each record's own text, and what it stands in. No profile key sets it.
    #[serde(skip)]
    pub keep_source: bool,
    /// How much input a batch takes, if not the engine's own choice. No profile key sets it.
    #[serde(skip)]
    pub window_size: Option<usize>,
    /// Whether the layout or schema may be meant for a writer alone. No profile key sets it.
    #[serde(skip)]
    pub shares_definitions: bool,
    /// Whether a job reads, and so may want to go on from the middle later. No profile key sets it.
    #[serde(skip)]
    pub in_job: bool,
    /// How closely EDI is checked. No profile key sets it.
    #[serde(skip)]
    pub scrutiny: Scrutiny,
    /// Whether a record with an error is given out all the same, if it has a text. No profile key sets it.
    #[serde(skip)]
    pub shows_rejected: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scrutiny {
    /// Envelopes, and the order of segments.
    #[default]
    Structure,
    /// Each element and control number too.
    Elements,
    /// Each fault is worded, and the text of EDI records is not wanted.
    Verdict,
    /// Headers and trailers are told as well.
    Answer,
}

impl Settings {
    pub fn sets_level_of(&self, code: Code) -> bool {
        self.diagnostics.keys().any(|name| Code::ALL[name.0] == code)
    }

    pub fn levels(&self) -> Levels {
        let chosen = self.diagnostics.iter().map(|(name, &level)| (Code::ALL[name.0], level));
        // What an acknowledgement rejects, its job must not deliver.
        let is_judged = |code: &&Code| {
            code.name().starts_with("schema.") && code.scope() == crate::Scope::Record
                || matches!(
                    code,
                    Code::UntCount | Code::UntReference | Code::SeCount | Code::SeReference
                )
        };
        let judged = Code::ALL
            .iter()
            .filter(is_judged)
            .filter(|_| self.outputs.iter().any(|output| output.ack) && self.in_job)
            .map(|&code| (code, Level::Error));
        let mut levels = Levels::new(judged.chain(chosen), self.input.strict);
        levels.keeps_records = self.shows_rejected;
        levels.words_all = self.scrutiny >= Scrutiny::Elements && !self.in_job;
        levels
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub format: Option<Format>,
    pub encoding: Option<Label>,
    pub strict: bool,
    pub delimiter: Option<Character>,
    pub quote: Option<Character>,
    pub header: Option<bool>,
    pub skip_rows: u64,
    pub widths: Widths,
    pub record_length: Option<std::num::NonZeroU32>,
    pub unmatched: Unmatched,
    pub decimal_mark: Option<DecimalMark>,
    pub arrays: List<String>,
    pub delimiters: Delimiters,
    pub terminator: Option<Character>,
    pub sheet: Option<Scalar>,
    pub schema: Option<PathBuf>,
    pub framing: Option<Framing>,
    pub rdw: Rdw,
    pub occurs: Option<Occurs>,
    pub floats: Option<Floats>,
    pub when: BTreeMap<String, List<String>>,
    pub url: Option<Expanded>,
    pub query: Option<String>,
    pub parameters: Vec<Scalar>,
    pub command: Vec<Expanded>,
    pub inbox: Option<Expanded>,
    pub settle: Option<Period>,
    pub poll: Option<Period>,
    pub after: Option<String>,
    pub after_columns: List<String>,
    pub commit: Commit,
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Widths {
    #[default]
    Characters,
    Bytes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unmatched {
    #[default]
    Error,
    Skip,
}

/// For EDI that declares none.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delimiters {
    pub element: Option<Character>,
    pub component: Option<Character>,
    pub repetition: Option<Character>,
    pub release: Option<Character>,
    pub terminator: Option<Character>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Records {
    pub each: Option<String>,
    pub force_single: bool,
    pub new_record_on: List<String>,
    pub same_matchcodes: bool,
    pub every: Option<std::num::NonZeroU64>,
    pub until: Option<String>,
    pub root: Option<String>,
    pub at_least_one: Option<bool>,
    pub first_only: bool,
    pub split: Option<Split>,
}

impl Records {
    /// The fields of "new record if value changes", each with the value that it must change to.
    pub fn watched(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.new_record_on.iter().map(|rule| match rule.split_once('=') {
            Some((field, value)) => (field.trim(), Some(value)),
            None => (rule.trim(), None),
        })
    }

    /// The size of token splitting or of XML chunks, unless a stronger option replaces them.
    pub fn chunk_size(&self) -> Option<u64> {
        let replaced = self.force_single || !self.new_record_on.is_empty();
        self.every.filter(|_| !replaced).map(u64::from)
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub memory: Size,
    pub swap_dir: Option<PathBuf>,
    pub threads: Option<std::num::NonZeroUsize>,
    pub value_size: Size,
    pub depth: usize,
    pub columns: usize,
    pub entity_expansion: Size,
    pub decompression_ratio: u64,
    pub max_rejects: Option<u64>,
}

impl Limits {
    /// Plans count in 32 bits, and escaping can make a value six times as long.
    pub const MOST_VALUE_SIZE: usize = 512 << 20;
    const MOST_DEFAULT_THREADS: usize = 8;

    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(|| cores().min(Self::MOST_DEFAULT_THREADS), usize::from)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: Size(32 << 20),
            swap_dir: None,
            threads: None,
            value_size: Size(64 << 20),
            depth: 512,
            columns: 50_000,
            entity_expansion: Size(16 << 20),
            decompression_ratio: 500,
            max_rejects: None,
        }
    }
}
