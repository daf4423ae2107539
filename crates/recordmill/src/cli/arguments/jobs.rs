//! The arguments of the subcommands that run a job or look into its journal.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};
use recordmill_settings::Period;

use super::reading::ProfileFlags;

#[derive(Args)]
pub struct RunArgs {
    /// The job's profile
    pub profile: PathBuf,
    /// The inputs [default: the profile's inbox or query]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// End when the inbox or query has nothing more
    #[arg(long)]
    pub once: bool,
    /// Deliver inputs again from their start, even those that are done
    #[arg(long, conflicts_with = "resume")]
    pub restart: bool,
    /// Records in each chunk
    #[arg(long, value_name = "N")]
    pub chunk_size: Option<NonZeroU64>,
    #[command(flatten)]
    pub job: JobArgs,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// The job's profile, as it is now
    pub profile: PathBuf,
    /// Only the rejected record with this number
    #[arg(long, value_name = "N", conflicts_with = "run")]
    pub reject: Option<u32>,
    /// Deliver the record in this file in its place
    #[arg(long, value_name = "MENDED", requires = "reject")]
    pub with: Option<PathBuf>,
    /// Only what this run has not delivered, which is all of a skipped or refused input
    #[arg(long, value_name = "N")]
    pub run: Option<u32>,
    #[command(flatten)]
    pub job: JobArgs,
}

/// What `run` and `replay` share.
#[derive(Args)]
pub struct JobArgs {
    /// Go on after the committed records, although the input or the profile has changed
    #[arg(long)]
    pub resume: bool,
    /// The form of the log, which goes to standard error
    #[arg(long, value_name = "FORM", default_value = "text")]
    pub log: LogFormat,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub flags: ProfileFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// What `status`, `trace`, `dismiss` and `prune` share.
#[derive(Args)]
pub struct JournalArgs {
    /// The job's profile [default: all jobs of the state folder]
    pub profile: Option<PathBuf>,
    /// The folder of the journal [default: .recordmill beside the profile, or here]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct StatusArgs {
    #[command(flatten)]
    pub journal: JournalArgs,
    /// How many of the latest runs, rejected records and dead letters to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: u32,
    /// Print the original bytes of the rejected record with this number
    #[arg(long, value_name = "N", conflicts_with = "json")]
    pub original: Option<u32>,
}

#[derive(Args)]
pub struct TraceArgs {
    /// An output file, a table, an address or an idempotency key
    pub delivery: String,
    #[command(flatten)]
    pub journal: JournalArgs,
    /// Only this record of it, from 1
    #[arg(long, value_name = "N")]
    pub record: Option<u32>,
}

#[derive(Args)]
pub struct DismissArgs {
    /// The number of the rejected record, as `status` shows it
    #[arg(value_name = "N")]
    pub reject: String,
    /// Why it is not to be delivered. This stays on record
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub reason: String,
    #[command(flatten)]
    pub journal: JournalArgs,
}

#[derive(Args)]
pub struct PruneArgs {
    #[command(flatten)]
    pub journal: JournalArgs,
    /// Remove the runs that ended longer ago. Their inputs are no longer known as done
    #[arg(long, value_name = "TIME", default_value = "30d")]
    pub older_than: Period,
    /// Also remove failed runs, and those with rejected records
    #[arg(long)]
    pub rejected: bool,
}
