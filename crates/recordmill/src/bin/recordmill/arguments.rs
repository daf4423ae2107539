//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use recordmill::{Error, Format, Profile};
use recordmill_core::settings::{Character, Size};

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
  recordmill convert lines.csv --new-record-on order  the rows of one order together
  recordmill convert stock.txt --profile stock.toml   fixed-length, by a layout
  cat *.edi | recordmill convert - -o all.json --report report.json";

const INSPECT_EXAMPLES: &str = "\
Examples:
  recordmill inspect unknown.dat
  recordmill inspect claims.x12 --each message --json";

/// Reads EDIFACT, X12, IDoc, CSV, fixed-length, JSON and XML as records.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write the records of the files as JSON
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert(Convert),
    /// Say what a file is, what it holds and what is wrong with it
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(Inspect),
}

#[derive(Args)]
pub struct Convert {
    /// Write to this file, which appears only when it is complete [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// The output's form [default: by the extension of OUT, else jsonl]
    #[arg(long, value_name = "FORM", ignore_case = true)]
    pub to: Option<Form>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Jsonl,
    Json,
}

#[derive(Args)]
pub struct Inspect {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Reading {
    /// The inputs; - is standard input. gzip and zip are opened
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Also write the report, as JSON, to this file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// A profile in TOML, with layouts, limits and more. Flags override it
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,

    /// csv, fixed, edifact, x12, idoc, json or xml [default: detected]
    #[arg(long, value_name = "TYPE", help_heading = "Input")]
    from: Option<Format>,
    /// Such as utf-8 or windows-1252 [default: declared, else detected]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    encoding: Option<String>,
    /// A table's delimiter: one sign, or `tab` [default: detected]
    #[arg(long, value_name = "SIGN", help_heading = "Input", value_parser = delimiter)]
    delimiter: Option<char>,
    /// The table's first row is data; keys are c1, c2, …
    #[arg(long, help_heading = "Input")]
    no_header: bool,
    /// Pass over this many lines above the table
    #[arg(long, value_name = "N", help_heading = "Input")]
    skip_rows: Option<u64>,
    /// Make every warning an error
    #[arg(long, help_heading = "Input")]
    strict: bool,

    /// What one record is: message, group or interchange; a layout's node; a JSON path; an XML tag
    #[arg(long, value_name = "WHAT", help_heading = "Records")]
    each: Option<String>,
    /// Make one record of each input
    #[arg(long, help_heading = "Records")]
    force_single: bool,
    /// Start a record when all these fields change; FIELD=V also needs the new value to be V
    #[arg(long, value_name = "A,B=V", value_delimiter = ',', help_heading = "Records")]
    new_record_on: Vec<String>,

    /// Hold this much of the records in memory, and swap the rest [default: 32MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Resources")]
    memory: Option<Size>,
    /// Swap to this folder [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    swap_dir: Option<PathBuf>,
    /// [default: one for each core, up to 8]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    threads: Option<NonZeroUsize>,
}

fn delimiter(text: &str) -> Result<char, String> {
    text.parse::<Character>()?.0.ok_or_else(|| "give one sign, such as `;`, or `tab`".into())
}

impl Reading {
    /// The profile, with the flags laid over it.
    pub fn profile(&self) -> Result<Profile, Error> {
        fn set<T>(
            profile: Profile,
            value: Option<T>,
            setter: impl FnOnce(Profile, T) -> Profile,
        ) -> Profile {
            match value {
                Some(value) => setter(profile, value),
                None => profile,
            }
        }
        let mut profile =
            self.profile.as_ref().map_or_else(|| Ok(Profile::new()), Profile::load)?;
        if let Some(label) = &self.encoding {
            profile = profile.encoding(label)?;
        }
        profile = set(profile, self.from, Profile::format);
        profile = set(profile, self.delimiter, Profile::delimiter);
        profile = set(profile, self.no_header.then_some(false), Profile::header);
        profile = set(profile, self.skip_rows, Profile::skip_rows);
        profile = set(profile, self.strict.then_some(true), Profile::strict);
        profile = set(profile, self.each.as_ref(), Profile::each);
        profile = set(profile, self.force_single.then_some(true), Profile::force_single);
        profile = set(
            profile,
            Some(&self.new_record_on).filter(|fields| !fields.is_empty()),
            Profile::new_record_on,
        );
        profile = set(profile, self.memory.map(|size| size.0), Profile::memory);
        profile = set(profile, self.swap_dir.as_ref(), Profile::swap_dir);
        Ok(set(profile, self.threads.map(NonZeroUsize::get), Profile::threads))
    }
}
