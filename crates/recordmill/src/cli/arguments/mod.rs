//! The command line, as clap reads it.
//!
//! Here and in the submodules, the doc comment of a variant or a field is its text in `--help`, in
//! the man pages and in the completions. A field's name is the name of its flag or its value.

mod jobs;
mod reading;

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use recordmill_engine::{Error, Profile};
use recordmill_settings::{AckKind, Form};
use recordmill_tools::overrides::WriteOverrides;

#[cfg(feature = "as2")]
pub use jobs::KeygenArgs;
pub use jobs::{
    AcksArgs, CheckArgs, CountersArgs, DismissArgs, JobArgs, JournalArgs, LogFormat, PruneArgs,
    ReplayArgs, RunArgs, StatusArgs, TraceArgs,
};
use reading::ProfileFlags;
pub use reading::ReadArgs;

const EXAMPLES: &str = "\
Examples:
  recordmill inspect orders.edi
  recordmill convert orders.edi -o orders.jsonl

Exit status:
  0  every record was delivered; warnings are allowed
  1  a record was rejected, or the input could not be read
  2  the flags or the profile are wrong";

const CONVERT_EXAMPLES: &str = "\
Examples:
  recordmill convert orders.edi                       one line of JSON for each message
  recordmill convert claims.x12 --each message        the same for X12
  recordmill convert catalog.xml.gz --each article    one for each <article>
  recordmill convert lines.csv --group-by order       the rows of one order together
  recordmill convert stock.txt --profile stock.toml   fixed-length, by a layout
  recordmill convert orders.edi --map lines.jq -o lines.csv
  recordmill convert orders.jsonl --to edifact
  cat *.edi | recordmill convert - -o all.json --report report.json";

const SPLIT_EXAMPLES: &str = "\
Examples:
  recordmill split orders.edi --out-dir parts                      a file for each message
  recordmill split claims.x12 --each message --chunk-size 500 --out-dir parts
  recordmill split lines.csv --group-by order --out-dir parts      a file for each order";

const INSPECT_EXAMPLES: &str = "\
Examples:
  recordmill inspect unknown.dat
  recordmill inspect claims.x12 --each message --json";

const REDACT_EXAMPLES: &str = "\
Examples:
  recordmill redact claims.837 -o example.837
  recordmill redact claims.837 --schema bundled --shrink balance.claim -o example.837
  recordmill redact orders.csv --map orders.jq --shrink --keep status -o example.csv

Exit status:
  0  the result has the same faults
  1  it is written, but has other faults; or the file cannot be redacted";

/// Reads EDIFACT, X12, IDoc, CSV, fixed-length, JSON, XML, Excel and more as records.
#[derive(Parser)]
#[command(name = "recordmill", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Subcommands,
}

// Building the arguments of every subcommand would be a third of the time of a small job.
// A doc comment on a struct of arguments would then replace the subcommand's own in its help.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Subcommands {
    /// Write the records of the files, mapped or not, as JSON or in another form
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert(ConvertArgs),
    /// Say what a file is, what it holds and what is wrong with it
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(InspectArgs),
    /// Cut a file into valid smaller files of its own type
    #[command(after_help = SPLIT_EXAMPLES)]
    Split(SplitArgs),
    /// Check the files strictly, against --schema if given, and show every fault
    Validate(ValidateArgs),
    /// Write the 997, 999, TA1 or CONTRL that answers the files
    Ack(AckArgs),
    /// Print the files for a person: a segment a line, with names and faults
    Show(ReadArgs),
    /// Open a file, or a job's account, in a local page
    View(ViewArgs),
    /// Make schemas from the standards that you own
    #[command(subcommand)]
    Schema(SchemaCommand),
    /// Run a job: read, map and deliver, with transactions and a journal
    Run(RunArgs),
    /// Try each connection of a job, without moving data
    Check(CheckArgs),
    /// Make a key and a certificate for AS2
    #[cfg(feature = "as2")]
    Keygen(KeygenArgs),
    /// Show a job's runs, their figures and the rejected records
    Status(StatusArgs),
    /// Send rejected records and dead letters again
    Replay(ReplayArgs),
    /// Close a rejected record or a dead letter without delivering it
    Dismiss(DismissArgs),
    /// Follow a document by its number, an input to its outputs, or a delivery back to its inputs
    Trace(TraceArgs),
    /// List the EDI messages that were sent, and what partners have answered
    Acks(AcksArgs),
    /// Show or set control numbers
    Counters(CountersArgs),
    /// Remove old runs from the journal
    Prune(PruneArgs),
    /// Check profiles against sample inputs and expected outputs
    Test(TestArgs),
    /// Learn a commented profile from sample files
    Init(InitArgs),
    /// Write a copy of a file that has its faults, and none of its data
    #[command(after_help = REDACT_EXAMPLES)]
    Redact(RedactArgs),
    /// List the bundled profiles, or print one as a start for your own
    Formats {
        /// The profile to print
        name: Option<String>,
    },
    /// Print the completions for a shell
    Completions {
        #[arg(value_name = "SHELL")]
        shell: Shell,
    },
    /// Print the man page, or write one for each command
    Man {
        /// The folder for the pages
        #[arg(long, value_name = "DIR")]
        out_dir: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct SplitArgs {
    /// The folder for the parts, which are numbered after their input
    #[arg(long, value_name = "DIR")]
    pub out_dir: PathBuf,
    /// Records in each part [default: 1]
    #[arg(long, value_name = "N")]
    pub chunk_size: Option<NonZeroU64>,
    /// XML: put the records under a new root of this name, not under their ancestors
    #[arg(long, value_name = "NAME")]
    pub root: Option<String>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Args)]
pub struct InitArgs {
    /// Write the profile to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.required_unless_present("shrink")))]
pub struct RedactArgs {
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Also keep the values of these elements, segments, fields, columns or keys, such as CLM05,SV101_2
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub keep: Vec<String>,
    /// Cut the file down to the least that shows the first fault with this code [default: the first error]
    #[arg(long, value_name = "CODE")]
    pub shrink: Option<Option<String>>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Args)]
pub struct ConvertArgs {
    /// Write to this file, which appears only when it is complete. With --table, also a folder or an SQLite file (.db) [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// jsonl, json, csv, xml, xlsx, parquet, edifact, x12, idoc, idoc-xml, fixed, isf or text [default: by the extension of OUT, else jsonl]
    #[arg(long, value_name = "FORM")]
    pub to: Option<Form>,
    /// The layout to write by: a profile, or the name of a bundled one
    #[arg(long, value_name = "FILE")]
    pub layout: Option<PathBuf>,
    /// Say how much of the time only one thread could work
    #[arg(long, hide = true)]
    pub serial_time: bool,
    /// Write one document for each N records
    #[arg(long, value_name = "N")]
    pub chunk_size: Option<NonZeroU64>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

impl ConvertArgs {
    /// Applies the flags for writing.
    pub fn apply_to(&self, profile: Profile) -> Result<Profile, Error> {
        let overrides = WriteOverrides {
            to: self.to,
            layout: self.layout.clone(),
            chunk_size: self.chunk_size,
            output: self.output.clone(),
        };
        overrides.apply(profile)
    }
}

#[derive(Args)]
pub struct AckArgs {
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Which answer X12 gets [default: 999 for a guide of version 5010 or later, else 997]
    #[arg(long, ignore_case = true)]
    pub kind: Option<AckKindArg>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AckKindArg {
    #[value(name = "997")]
    Functional,
    #[value(name = "999")]
    Implementation,
    #[value(name = "ta1")]
    Interchange,
}

impl From<AckKindArg> for AckKind {
    fn from(kind: AckKindArg) -> Self {
        match kind {
            AckKindArg::Functional => Self::Functional,
            AckKindArg::Implementation => Self::Implementation,
            AckKindArg::Interchange => Self::Interchange,
        }
    }
}

#[derive(Subcommand)]
pub enum SchemaCommand {
    /// Turn a standard's or another tool's definitions into schemas or a layout
    Import {
        /// A file, folder, zip or wheel: a UN/EDIFACT directory, pyx12's maps, BizTalk's or SAP's
        /// XSD, SEF, Bots' grammars, or a table of fields in CSV or Excel
        source: PathBuf,
        /// Take only the files with this text in their path, such as 004010; may be repeated
        #[arg(long, value_name = "TEXT")]
        only: Vec<String>,
        /// The folder for the result
        #[arg(short, long, value_name = "DIR", alias = "output")]
        out_dir: PathBuf,
    },
    /// Print the JSON Schema of profiles, for an editor
    Profile,
    /// Print a bundled schema as a start for your own
    Print {
        /// Such as ORDERS or 850
        name: String,
    },
}

#[derive(Args)]
pub struct TestArgs {
    /// A folder of profiles, each `profile.toml` beside its `inputs` and `expected`
    pub dir: PathBuf,
    /// Make the present results the expected ones
    #[arg(long)]
    pub update: bool,
}

#[derive(Args)]
pub struct InspectArgs {
    /// Show the routes for inputs that come by this connection
    #[arg(long, value_name = "NAME", default_value = recordmill_settings::INBOX_CONNECTION)]
    pub connection: String,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Args)]
pub struct ValidateArgs {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Args)]
pub struct ViewArgs {
    /// The input; - is standard input [default: chosen in the page]
    pub file: Option<PathBuf>,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Only print the address, and open no browser
    #[arg(long)]
    pub no_open: bool,
    /// A profile in TOML, or the name of a bundled one. Flags override it
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    #[command(flatten)]
    pub flags: ProfileFlags,
}
