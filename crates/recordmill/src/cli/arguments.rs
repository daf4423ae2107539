//! The command line.

use recordmill_settings::Form;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use recordmill_core::Format;
use recordmill_engine::{Error, Profile};
use recordmill_settings::{Character, Expanded, Scalar, Size};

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

/// Reads EDIFACT, X12, IDoc, CSV, fixed-length, JSON, XML, Excel and more as records.
#[derive(Parser)]
#[command(name = "recordmill", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write the records of the files, mapped or not, as JSON or in another form
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert(Convert),
    /// Say what a file is, what it holds and what is wrong with it
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(Inspect),
    /// Cut a file into valid smaller files of its own type
    #[command(after_help = SPLIT_EXAMPLES)]
    Split(Split),
    /// Check the files strictly, against --schema if given, and show every fault
    Validate(Inspect),
    /// Write the 997, 999, TA1 or CONTRL that answers the files
    Ack(Ack),
    /// Print the files for a person: a segment a line, with names and faults
    Show(Reading),
    /// Open a file, or a job's account, in a local page
    View(super::view::View),
    /// Make schemas from the standards that you own
    #[command(subcommand)]
    Schema(Schema),
    /// Run a job: read, map and deliver, with transactions and a journal
    Run(super::jobs::Run),
    /// Show a job's runs, their figures and the rejected records
    Status(super::jobs::Status),
    /// Send rejected records and dead letters again
    Replay(super::jobs::Replay),
    /// Find the input file and bytes behind a delivery
    Trace(super::jobs::Trace),
    /// Remove old runs from the journal
    Prune(super::jobs::Prune),
    /// Check profiles against sample inputs and expected outputs
    Test(Test),
    /// Write a commented starter profile for a sample file
    Init(Init),
    /// List the bundled profiles, or print one as a start for your own
    Formats(Formats),
    /// Print the completions for a shell
    Completions {
        #[arg(value_name = "SHELL")]
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    Man {
        /// The folder for the pages
        #[arg(long, value_name = "DIR")]
        out_dir: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Split {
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
    pub reading: Reading,
}

#[derive(Args)]
pub struct Init {
    /// Write the profile to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Formats {
    /// The profile to print
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Convert {
    /// Write to this file, which appears only when it is complete [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// jsonl, json, csv, xml, xlsx, parquet, edifact, x12, idoc, idoc-xml, fixed, isf or text [default: by the extension of OUT, else jsonl]
    #[arg(long, value_name = "FORM")]
    pub to: Option<Form>,
    /// The layout to write by: a profile, or the name of a bundled one
    #[arg(long, value_name = "FILE")]
    pub layout: Option<PathBuf>,
    /// Write one document for each N records
    #[arg(long, value_name = "N")]
    pub chunk_size: Option<NonZeroU64>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Ack {
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Which answer X12 gets [default: 999 for a guide of version 5010 or later, else 997]
    #[arg(long, value_parser = ["997", "999", "ta1"], ignore_case = true)]
    pub kind: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Subcommand)]
pub enum Schema {
    /// Turn a UN/EDIFACT directory, or pyx12's HIPAA maps, into schemas
    Import {
        /// The directory's zip as it is published, or pyx12's folder `map`, or one map in it
        source: PathBuf,
        /// The folder for the schemas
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
pub struct Test {
    /// A folder of profiles, each `profile.toml` beside its `inputs` and `expected`
    pub dir: PathBuf,
    /// Make the present results the expected ones
    #[arg(long)]
    pub update: bool,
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
    #[arg(required_unless_present_any = ["url", "profile"], conflicts_with = "url", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Also write the report, as JSON, to this file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// A profile in TOML, or the name of a bundled one. Flags override it
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// What overrides a profile.
#[derive(Args)]
pub struct Flags {
    /// csv, fixed, edifact, x12, idoc, json, xml, excel, cargo-imp, bwa or database [default: detected]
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
    /// A workbook's sheet, by name or number [default: the first that is visible and filled]
    #[arg(long, value_name = "SHEET", help_heading = "Input")]
    sheet: Option<String>,
    /// A file or folder of EDI schemas, WE60 exports or a COBOL copybook; or `bundled`
    #[arg(long, value_name = "PATH", help_heading = "Input")]
    schema: Option<PathBuf>,
    /// Read a database in place of files: sqlite:PATH or postgres://…
    #[arg(long, value_name = "URL", help_heading = "Input")]
    url: Option<String>,
    /// The query for --url, or for files that are SQLite databases
    #[arg(long, value_name = "SQL", help_heading = "Input")]
    query: Option<String>,
    /// The value of $1; give it again for $2, and so on
    #[arg(long = "param", value_name = "VALUE", help_heading = "Input")]
    parameters: Vec<String>,
    /// Make every warning an error
    #[arg(long, help_heading = "Input")]
    strict: bool,

    /// What one record is: message, group or interchange; a loop's tag; a layout's node; a JSON path; an XML tag
    #[arg(long, value_name = "WHAT", help_heading = "Records")]
    each: Option<String>,
    /// Make one record of each input
    #[arg(long, help_heading = "Records")]
    force_single: bool,
    /// Start a record when any of these fields changes
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Records")]
    group_by: Vec<String>,
    /// Start a record only when all these fields change (for any, use --group-by); FIELD=V also needs the new value to be V
    #[arg(long, value_name = "A,B=V", value_delimiter = ',', help_heading = "Records")]
    new_record_on: Vec<String>,

    /// Map each record with this .jq or .xsl file
    #[arg(long, value_name = "FILE", help_heading = "Mapping", conflicts_with = "jq")]
    map: Option<PathBuf>,
    /// Map each record with this jq program
    #[arg(long, value_name = "EXPR", help_heading = "Mapping", allow_hyphen_values = true)]
    jq: Option<String>,
    /// The folder for the journal and control numbers [default: .recordmill beside the profile, else your data folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    state: Option<PathBuf>,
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
    pub fn profile(&self) -> Result<Profile, Error> {
        self.flags.over(self.profile.as_deref().map_or_else(|| Ok(Profile::new()), Profile::named)?)
    }
}

impl Flags {
    pub fn over(&self, mut profile: Profile) -> Result<Profile, Error> {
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

        let input = &mut profile.settings.input;
        input.query = self.query.clone().or(input.query.take());
        if let Some(url) = &self.url {
            input.url = Some(Expanded::literal(url));
            profile.settings.folder = PathBuf::new();
        }
        if !self.parameters.is_empty() {
            let parameter = |text: &String| match text
                .strip_prefix('\'')
                .and_then(|text| text.strip_suffix('\''))
            {
                Some(text) => Scalar { text: text.into(), is_text: true },
                None => Scalar::guessed(text.clone()),
            };
            profile.settings.input.parameters = self.parameters.iter().map(parameter).collect();
        }
        profile = set(profile, self.sheet.as_ref(), Profile::sheet);
        profile = set(profile, self.schema.as_ref(), Profile::schema);
        if let Some(label) = &self.encoding {
            profile = profile.encoding(label)?;
        }
        profile = set(profile, self.from, Profile::format);
        profile = set(profile, self.map.as_ref(), Profile::map);
        profile = set(profile, self.jq.as_ref(), Profile::jq);
        profile = set(profile, self.state.as_ref(), Profile::state);
        profile = set(profile, self.delimiter, Profile::delimiter);
        profile = set(profile, self.no_header.then_some(false), Profile::header);
        profile = set(profile, self.skip_rows, Profile::skip_rows);
        profile = set(profile, self.strict.then_some(true), Profile::strict);
        profile = set(profile, self.each.as_ref(), Profile::each);
        profile = set(profile, self.force_single.then_some(true), Profile::force_single);
        if !self.group_by.is_empty() {
            profile = profile.group_by(&self.group_by);
        }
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
