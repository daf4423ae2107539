//! The arguments that all subcommands which read inputs share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use recordmill_core::Format;
use recordmill_engine::{Error, Profile};
use recordmill_settings::Size;
use recordmill_tools::overrides::{ProfileOverrides, load_profile, parse_delimiter};

// The inputs, and how to read them.
#[derive(Args)]
pub struct ReadArgs {
    /// The inputs: files, sftp:// or s3:// addresses, or - for standard input. gzip and zip are opened
    #[arg(required_unless_present_any = ["url", "profile"], conflicts_with = "url", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Also write the report, as JSON, to this file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// A profile in TOML, or the name of a bundled one. Flags override it
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    flags: ProfileFlags,
}

// The flags that override a profile.
#[derive(Args, Clone)]
pub struct ProfileFlags {
    /// csv, fixed, edifact, x12, idoc, json, xml, excel, cargo-imp, bwa or database [default: detected]
    #[arg(long, value_name = "TYPE", help_heading = "Input")]
    from: Option<Format>,
    /// Such as utf-8 or windows-1252 [default: declared, else detected]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    encoding: Option<String>,
    /// A table's delimiter: one sign, or `tab` [default: detected]
    #[arg(long, value_name = "SIGN", help_heading = "Input", value_parser = parse_delimiter)]
    delimiter: Option<char>,
    /// The table's first row is data; keys are c1, c2, …
    #[arg(long, help_heading = "Input")]
    no_header: bool,
    /// Pass over this many lines above the table
    #[arg(long, value_name = "N", help_heading = "Input")]
    skip_rows: Option<u64>,
    /// A workbook's sheet, by name or number, or `*` for all sheets [default: the first visible sheet that yields a record]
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

    /// What one record is: message, group or interchange; a loop's tag or name; a layout's node; a JSON path; an XML tag
    #[arg(long, value_name = "WHAT", help_heading = "Records")]
    each: Option<String>,
    /// Make the rows of a ready-made table, such as claims or lines; or of `all`. `inspect` names a file's tables
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Records")]
    table: Vec<String>,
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
    pub state: Option<PathBuf>,
    /// Hold this much of the records in memory, and swap the rest [default: 32MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Resources")]
    memory: Option<Size>,
    /// Swap to this folder [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    swap_dir: Option<PathBuf>,
    /// [default: one for each core, up to 16]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    threads: Option<NonZeroUsize>,
}

impl ReadArgs {
    /// The profile that is named, or the default one, with the flags applied.
    pub fn load_profile(&self) -> Result<Profile, Error> {
        self.flags.apply(load_profile(self.profile.as_deref())?)
    }
}

impl ProfileFlags {
    pub fn apply(&self, profile: Profile) -> Result<Profile, Error> {
        let overrides = ProfileOverrides {
            format: self.from,
            encoding: self.encoding.clone(),
            delimiter: self.delimiter,
            no_header: self.no_header,
            skip_rows: self.skip_rows,
            sheet: self.sheet.clone(),
            schema: self.schema.clone(),
            url: self.url.clone(),
            query: self.query.clone(),
            parameters: self.parameters.clone(),
            strict: self.strict,
            each: self.each.clone(),
            table: self.table.clone(),
            force_single: self.force_single,
            group_by: self.group_by.clone(),
            new_record_on: self.new_record_on.clone(),
            map: self.map.clone(),
            jq: self.jq.clone(),
            state: self.state.clone(),
            memory: self.memory,
            swap_dir: self.swap_dir.clone(),
            threads: self.threads,
        };
        overrides.apply(profile)
    }
}
