//! The arguments of the subcommands that run a job or look into its journal.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Args, ValueEnum};
use recordmill_settings::Period;

use super::reading::ProfileFlags;

#[derive(Args, Clone)]
pub struct RunArgs {
    /// The job's profile
    pub profile: PathBuf,
    /// The inputs [default: the profile's inboxes, listener or query]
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
    /// Only what this run has not delivered, which is all of a skipped, refused or held input
    #[arg(long, value_name = "N")]
    pub run: Option<u32>,
    #[command(flatten)]
    pub job: JobArgs,
}

// What `run` and `replay` share.
#[derive(Args, Clone)]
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

// What the subcommands share that look into the state folder.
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
    /// An output file, a table, an address or an idempotency key; or else an input's name
    #[arg(value_name = "NAME", required_unless_present_any = ["key", "input"])]
    pub delivery: Option<String>,
    /// Find documents by one of the `[journal] keys`, as in po=A-2
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_key, conflicts_with_all = ["input", "record"])]
    pub key: Option<(String, String)>,
    /// Find inputs by their name, path or hash, even if an output has that name too
    #[arg(long, value_name = "NAME", conflicts_with = "record")]
    pub input: Option<String>,
    #[command(flatten)]
    pub journal: JournalArgs,
    /// Only this record of it, from 1
    #[arg(long, value_name = "N")]
    pub record: Option<u32>,
    /// Print the delivery's MDN as it came
    #[arg(long, conflicts_with_all = ["json", "key", "input"])]
    pub original: bool,
}

fn parse_key(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("give a key and its value, as in po=A-2")?;
    Ok((name.trim().into(), value.trim().into()))
}

#[derive(Args)]
pub struct AcksArgs {
    #[command(flatten)]
    pub journal: JournalArgs,
    /// Only the messages that are waiting, overdue or rejected
    #[arg(long)]
    pub open: bool,
}

#[derive(Args)]
pub struct CountersArgs {
    #[command(flatten)]
    pub journal: JournalArgs,
    /// Set the number that was used last, as in --set ISA QUILLMART BIGBOX 4711
    #[arg(long, num_args = 4, value_names = ["ENVELOPE", "SENDER", "RECEIVER", "NUMBER"], action = ArgAction::Set)]
    pub set: Vec<String>,
    /// Allow a lower number than the present one
    #[arg(long, requires = "set")]
    pub force: bool,
}

#[derive(Args)]
pub struct DismissArgs {
    /// The number of a rejected record, or the key of a dead letter, as `status` shows them
    #[arg(value_name = "N")]
    pub item: String,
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
    /// Also remove failed and held runs, and those with rejected records or overdue acknowledgements
    #[arg(long)]
    pub rejected: bool,
}

#[derive(Args)]
pub struct CheckArgs {
    /// The job's profile
    pub profile: PathBuf,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[cfg(feature = "as2")]
#[derive(Args)]
pub struct KeygenArgs {
    /// Your AS2 id
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub id: String,
    /// Write NAME.key and NAME.crt [default: the id]
    #[arg(short, long, value_name = "NAME")]
    pub output: Option<PathBuf>,
    /// How long the certificate is valid
    #[arg(long, value_name = "N", default_value_t = 1095, value_parser = clap::value_parser!(u16).range(1..))]
    pub days: u16,
}
