//! The keys of a job: its outputs, chunks, buckets and retries.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use serde::Deserialize;

use crate::connections::{As2Output, S3, Sftp};
use crate::form::Form;
use crate::values::{Expanded, List, Period, Size};
use crate::write::Write;

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Chunk {
    /// Records in each chunk.
    pub size: Option<NonZeroU64>,
    /// The field whose change begins a batch.
    pub batch: Option<String>,
    /// The field that a batch's header sums up.
    pub amount: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Interchange,
    Message,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Output {
    /// The name by which the journal knows it, wherever it stands among the outputs.
    pub name: Option<String>,
    /// The ready-made table whose rows it gets, such as `claims`.
    pub table: Option<String>,
    /// A jq program for this output alone. It runs after the profile's mapping.
    pub jq: Option<String>,
    /// The same from a .jq or .xsl file.
    pub map: Option<PathBuf>,
    /// A file name or an sftp:// or s3:// address, which may hold {input}, {index} and any {FIELD}.
    pub file: Option<Expanded>,
    /// How to log in at an sftp:// address.
    pub sftp: Option<Sftp>,
    /// How to reach an s3:// address.
    pub s3: Option<S3>,
    /// A partner that gets each document by AS2.
    pub as2: Option<As2Output>,
    /// A database table that gets the records as rows.
    pub sql: Option<Sql>,
    /// An address that gets each document.
    pub http: Option<Http>,
    /// A program that gets each document.
    pub command: Vec<Expanded>,
    /// Whether the output gets the input's acknowledgement, and not its records.
    pub ack: bool,
    /// Whether the output gets the messages that the mapping has rejected, to answer them.
    pub rejections: bool,
    /// With `false`, no acknowledgement is awaited for the EDI that it gets, as for an archive's copy.
    pub expect_ack: Option<bool>,
    /// The form to write.
    pub to: Option<Form>,
    /// Replaces the profile's [write] for this output.
    pub write: Option<Write>,
    pub per: Per,
    pub commit: Commit,
    pub on_failure: OnFailure,
    /// What becomes of a file that this delivery did not begin.
    pub if_exists: IfExists,
    pub timeout: Option<Period>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Sql {
    pub url: Expanded,
    pub table: Expanded,
    /// The columns by which a row updates the one that the table has.
    #[serde(default)]
    pub key: List<String>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub url: Expanded,
    pub method: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Expanded>,
    pub timeout: Option<Period>,
}

/// What becomes of an input or a message that the job has delivered before.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Duplicates {
    #[default]
    Skip,
    Accept,
}

/// What one delivery holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Per {
    /// All records.
    #[default]
    Run,
    /// One chunk document.
    Chunk,
    /// One record.
    Record,
}

/// When the source is told that its data has been delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Commit {
    /// After each delivery.
    Write,
    /// After the chunk's last output.
    Chunk,
    /// After the last output of the last chunk.
    #[default]
    Run,
}

/// What becomes of the open scope when a run fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnFailure {
    /// It is undone.
    #[default]
    Rollback,
    /// It is kept.
    Commit,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum IfExists {
    #[default]
    Fail,
    Append,
    Replace,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Bucket {
    /// How often batches are made.
    pub interval: Period,
    /// The most records in one batch.
    pub max_count: NonZeroU32,
    /// The largest size of one batch.
    pub max_bytes: Size,
    pub jq: Option<String>,
    pub command: Vec<Expanded>,
    pub timeout: Period,
}

impl Default for Bucket {
    fn default() -> Self {
        Self {
            interval: Period::seconds(60),
            max_count: const { NonZeroU32::new(1000).unwrap() },
            max_bytes: Size(100_000_000),
            jq: None,
            command: Vec::new(),
            timeout: Period::seconds(300),
        }
    }
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// How often a delivery is tried.
    pub attempts: NonZeroU32,
    /// The first wait between two tries.
    pub delay: Period,
    /// The longest wait between two tries.
    pub max_delay: Period,
    pub requeue_after: Period,
    pub dead_letter_every: Period,
    /// No new input is taken while an output has this many deliveries waiting.
    pub max_queued: NonZeroU64,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: const { NonZeroU32::new(5).unwrap() },
            delay: Period::seconds(1),
            max_delay: Period::seconds(300),
            requeue_after: Period::seconds(60),
            dead_letter_every: Period::seconds(900),
            max_queued: const { NonZeroU64::new(100_000).unwrap() },
        }
    }
}
