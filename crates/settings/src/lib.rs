//! A profile's keys, as they are written.
//!
//! Internal to `recordmill`, with no stable API.

mod job;
#[cfg(feature = "json-schema")]
pub mod json_schema;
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
pub use load::InvalidSettings;
pub use mainframe::{Floats, Framing, Occurs, Rdw};
pub use node::{
    Align, Announces, CheckDigit, Condition, Field, FieldType, Match, Node, Sign, Usage,
};
pub use values::{Character, Expanded, Label, List, Period, Scalar, Size};
pub use write::{Arrays, Form, Map, Write};

use recordmill_core::decimal::DecimalMark;
use recordmill_core::{Code, Format, Level};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the profile is for.
    pub description: String,
    /// The folder that relative paths count from. No profile key sets it.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The job's name in the journal.
    pub name: Option<String>,
    /// The folder for the journal and the control numbers.
    pub state: Option<Expanded>,
    /// How the input is read.
    pub input: Input,
    /// The mapping.
    pub map: Map,
    /// Acknowledgements.
    pub ack: Ack,
    /// How records are written.
    pub write: Write,
    /// Chunks of records.
    pub chunk: Chunk,
    /// A job's outputs.
    #[serde(rename = "output")]
    pub outputs: Vec<Output>,
    /// Gathers the records of many inputs into batches.
    pub bucket: Option<Bucket>,
    /// How deliveries are tried again.
    pub retry: Retry,
    /// Where records begin.
    pub records: Records,
    /// Memory, threads and the limits of an input.
    pub limits: Limits,
    /// The level of each code.
    pub diagnostics: BTreeMap<values::CodeName, Level>,
    /// A layout.
    #[serde(rename = "node")]
    pub nodes: Vec<Node>,
}

impl Settings {
    pub fn sets_level_of(&self, code: Code) -> bool {
        self.diagnostics.keys().any(|name| Code::ALL[name.0] == code)
    }

    /// The levels that `[diagnostics]` sets.
    pub fn chosen_levels(&self) -> impl Iterator<Item = (Code, Level)> {
        self.diagnostics.iter().map(|(name, &level)| (Code::ALL[name.0], level))
    }
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// The document type, in place of detection.
    pub format: Option<Format>,
    /// The character set, whatever the input declares.
    pub encoding: Option<Label>,
    /// Every warning is an error.
    pub strict: bool,
    /// A table's delimiter: one sign, or `tab`.
    pub delimiter: Option<Character>,
    /// Empty if quotes are plain text.
    pub quote: Option<Character>,
    /// A backslash if that escapes quotes, or empty if it is plain text.
    pub escape: Option<Character>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// Lines to pass over above a table.
    pub skip_rows: u64,
    /// What the widths of fields count.
    pub widths: Widths,
    /// For a file without line breaks.
    pub record_length: Option<std::num::NonZeroU32>,
    /// What becomes of a line that fits no node.
    pub unmatched: Unmatched,
    pub decimal_mark: Option<DecimalMark>,
    /// XML elements that are always arrays.
    pub arrays: List<String>,
    pub delimiters: Delimiters,
    /// A sign that ends each row.
    pub terminator: Option<Character>,
    /// A regex that begins with the terminator, and says where that ends a row inside a line.
    pub row_end: Option<String>,
    /// The first cell of a row that holds the cells which the row before lacks.
    pub continuation: Option<String>,
    /// A workbook's sheet, by name or number, or `*` for all.
    pub sheet: Option<Scalar>,
    /// EDI schemas, WE60 exports or a copybook, as a file or folder; or `bundled`.
    pub schema: Option<PathBuf>,
    /// How a mainframe file's records are parted.
    pub framing: Option<Framing>,
    pub rdw: Rdw,
    pub occurs: Option<Occurs>,
    pub floats: Option<Floats>,
    /// Which values choose each REDEFINES.
    pub when: BTreeMap<String, List<String>>,
    /// A database: sqlite:PATH or postgres://…
    pub url: Option<Expanded>,
    pub query: Option<String>,
    /// The values of $1, $2 and so on.
    pub parameters: Vec<Scalar>,
    /// A program that turns the input into JSON Lines.
    pub command: Vec<Expanded>,
    /// A folder to watch.
    pub inbox: Option<Expanded>,
    /// How long a file must be unchanged before it is taken.
    pub settle: Option<Period>,
    /// How often to look for input.
    pub poll: Option<Period>,
    /// A statement that marks rows as taken.
    pub after: Option<String>,
    /// The columns that are its parameters.
    pub after_columns: List<String>,
    pub commit: Commit,
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Widths {
    #[default]
    Characters,
    Bytes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Unmatched {
    #[default]
    Error,
    Skip,
}

/// For EDI that declares none.
#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Delimiters {
    pub element: Option<Character>,
    pub component: Option<Character>,
    pub repetition: Option<Character>,
    pub release: Option<Character>,
    pub terminator: Option<Character>,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Records {
    /// What one record is: an envelope, a loop, a node, a JSON path or an XML element.
    pub each: Option<String>,
    /// One record for each input.
    pub force_single: bool,
    /// Starts a record when all these fields change.
    pub new_record_on: List<String>,
    /// Starts a record when any of these fields changes.
    pub group_by: List<String>,
    /// The first top-level node starts no records.
    pub same_matchcodes: bool,
    /// Lines or XML elements in each record.
    pub every: Option<std::num::NonZeroU64>,
    /// Puts the boundary off until a line matches this.
    pub until: Option<String>,
    /// The root of each chunk of XML.
    pub root: Option<String>,
    /// Whether an empty input gives an empty record.
    pub at_least_one: Option<bool>,
    /// Stops after the first interchange.
    pub first_only: bool,
    /// Makes each a run of its own.
    pub split: Option<Split>,
}

impl Records {
    /// Whether `each` names something smaller than a message.
    pub fn may_cut_loops(&self) -> bool {
        let is_envelope = |each: &str| {
            ["message", "group", "interchange"]
                .iter()
                .any(|name| each.trim().eq_ignore_ascii_case(name))
        };
        self.each.as_deref().is_some_and(|each| !is_envelope(each))
    }

    /// The flag of the rule that starts a record when values change, if one is set.
    pub fn watching_flag(&self) -> Option<&'static str> {
        if !self.group_by.is_empty() {
            Some("--group-by")
        } else if !self.new_record_on.is_empty() {
            Some("--new-record-on")
        } else {
            None
        }
    }

    /// The fields of `group_by` or `new_record_on`, each with the value that it must change to.
    pub fn watched(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let keys = self.group_by.iter().map(|field| (field.trim(), None));
        keys.chain(self.new_record_on.iter().map(|rule| match rule.split_once('=') {
            Some((field, value)) => (field.trim(), Some(value)),
            None => (rule.trim(), None),
        }))
    }

    /// The size of token splitting or of XML chunks, unless a stronger option replaces them.
    pub fn chunk_size(&self) -> Option<u64> {
        let replaced = self.force_single || self.watching_flag().is_some();
        self.every.filter(|_| !replaced).map(u64::from)
    }
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Record text that waits in memory. The rest is swapped.
    pub memory: Size,
    pub swap_dir: Option<PathBuf>,
    pub threads: Option<std::num::NonZeroUsize>,
    /// The longest segment, row or value.
    pub value_size: Size,
    /// The deepest nesting.
    pub depth: usize,
    /// The most cells of a row, or values of a segment.
    pub columns: usize,
    /// What XML entities may add.
    pub entity_expansion: Size,
    /// How far gzip and zip may expand.
    pub decompression_ratio: u64,
    /// A run fails if it rejects more records.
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
