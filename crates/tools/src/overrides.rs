//! Settings that are given beside a profile and win over it: the command's flags, and the Python
//! package's keyword arguments.
//!
//! An override that is `None`, `false` or empty leaves the profile's setting as it is.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use recordmill_core::Format;
use recordmill_engine::{Error, Profile};
use recordmill_settings::{Character, Expanded, Form, FormChoice, List, Scalar, Size, ValueError};

/// Loads a profile file or a bundled profile. Without a name, gives the default profile.
pub fn load_profile(name: Option<&Path>) -> Result<Profile, Error> {
    match name {
        Some(name) => Profile::named(name),
        None => Ok(Profile::new()),
    }
}

/// Overrides how inputs are read, cut into records and mapped.
///
/// Each field stands for the profile key of the same name.
#[derive(Default)]
pub struct ProfileOverrides {
    pub format: Option<Format>,
    pub encoding: Option<String>,
    pub delimiter: Option<char>,
    /// Sets `header` to false.
    pub no_header: bool,
    pub skip_rows: Option<u64>,
    pub sheet: Option<String>,
    pub schema: Option<PathBuf>,
    pub url: Option<String>,
    pub query: Option<String>,
    /// The query's parameters. One in single quotes is text, even if it looks like a number.
    pub parameters: Vec<String>,
    pub strict: bool,

    pub each: Option<String>,
    pub table: Vec<String>,
    pub force_single: bool,
    pub group_by: Vec<String>,
    pub new_record_on: Vec<String>,

    pub map: Option<PathBuf>,
    pub jq: Option<String>,

    pub state: Option<PathBuf>,
    pub memory: Option<Size>,
    pub swap_dir: Option<PathBuf>,
    pub threads: Option<NonZeroUsize>,
}

impl ProfileOverrides {
    /// Fails if `encoding` names no character set, or a parameter's type is in doubt.
    pub fn apply(&self, mut profile: Profile) -> Result<Profile, Error> {
        profile = self.apply_database(profile)?;
        profile = self.apply_input(profile)?;
        profile = self.apply_records(profile);
        profile = self.apply_mapping(profile);
        Ok(self.apply_resources(profile))
    }

    fn apply_database(&self, mut profile: Profile) -> Result<Profile, Error> {
        let settings = &mut profile.settings;
        if let Some(query) = &self.query {
            settings.input.query = Some(query.clone());
        }
        if let Some(url) = &self.url {
            settings.input.url = Some(Expanded::literal(url));
            // A path in this address counts from the working folder, not from the profile's.
            settings.folder = PathBuf::new();
        }
        if !self.parameters.is_empty() {
            settings.input.parameters =
                self.parameters.iter().map(|text| query_parameter(text)).collect();
        }
        // PostgreSQL takes a parameter's type from the query.
        if !settings.input.url.as_ref().is_some_and(|url| url.text.starts_with("postgres")) {
            self.parameters.iter().try_for_each(|text| refuse_doubtful_parameter(text))?;
        }
        Ok(profile)
    }

    fn apply_input(&self, mut profile: Profile) -> Result<Profile, Error> {
        if let Some(format) = self.format {
            profile = profile.format(format);
        }
        if let Some(label) = &self.encoding {
            profile = profile.encoding(label)?;
        }
        if let Some(delimiter) = self.delimiter {
            profile = profile.delimiter(delimiter);
        }
        if self.no_header {
            profile = profile.header(false);
        }
        if let Some(rows) = self.skip_rows {
            profile = profile.skip_rows(rows);
        }
        if let Some(sheet) = &self.sheet {
            profile = profile.sheet(sheet);
        }
        if let Some(schema) = &self.schema {
            profile = profile.schema(schema);
        }
        if self.strict {
            profile = profile.strict(true);
        }
        Ok(profile)
    }

    fn apply_records(&self, mut profile: Profile) -> Profile {
        if let Some(each) = &self.each {
            profile = profile.each(each);
        }
        if !self.table.is_empty() {
            profile.settings.records.table = List(self.table.clone());
        }
        if self.force_single {
            profile = profile.force_single(true);
        }
        if !self.group_by.is_empty() {
            profile = profile.group_by(&self.group_by);
        }
        if !self.new_record_on.is_empty() {
            profile = profile.new_record_on(&self.new_record_on);
        }
        profile
    }

    fn apply_mapping(&self, mut profile: Profile) -> Profile {
        if let Some(path) = &self.map {
            profile = profile.map(path);
        }
        if let Some(program) = &self.jq {
            profile = profile.jq(program);
        }
        profile
    }

    fn apply_resources(&self, mut profile: Profile) -> Profile {
        if let Some(folder) = &self.state {
            profile = profile.state(folder);
        }
        if let Some(size) = self.memory {
            profile = profile.memory(size.0);
        }
        if let Some(folder) = &self.swap_dir {
            profile = profile.swap_dir(folder);
        }
        if let Some(threads) = self.threads {
            profile = profile.threads(threads.get());
        }
        profile
    }
}

/// As a number, `1.10` would not equal the text "1.10". As text, it would be above every number.
fn refuse_doubtful_parameter(text: &str) -> Result<(), Error> {
    let shortest = text.trim_end_matches('0').trim_end_matches('.');
    if text.contains('.') && text.ends_with('0') && !Scalar::guessed(shortest.into()).is_text {
        return Err(Error::profile(format!(
            "to SQLite, the parameter {text} may be a number or text; write {shortest} for the number, or \"'{text}'\" for text"
        )));
    }
    Ok(())
}

fn query_parameter(text: &str) -> Scalar {
    let unquoted = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    match unquoted {
        Some(text) => Scalar { text: text.into(), is_text: true },
        None => Scalar::guessed(text.to_owned()),
    }
}

/// Overrides what a conversion writes.
#[derive(Default)]
pub struct WriteOverrides {
    pub to: Option<Form>,
    pub layout: Option<PathBuf>,
    pub chunk_size: Option<NonZeroU64>,
    /// The file that will be written. Its extension chooses the form, unless `to` is given.
    pub output: Option<PathBuf>,
}

impl WriteOverrides {
    /// Fails only if the extension of `output` promises a form that cannot be written.
    pub fn apply(&self, mut profile: Profile) -> Result<Profile, Error> {
        let settings = &mut profile.settings;
        if let Some(size) = self.chunk_size {
            settings.chunk.size = Some(size);
        }
        if let Some(layout) = &self.layout {
            settings.write.layout = Some(layout.clone());
        }
        if let Some(form) = self.to {
            settings.write.to = Some(form);
        }
        if let Some(path) = &self.output {
            let choice =
                if self.to.is_some() { FormChoice::Named } else { FormChoice::ByExtension };
            let adapted = settings.write.adapt_to_file(path, choice);
            adapted.map_err(|error| Error::profile(error.to_string()))?;
        }
        Ok(profile)
    }
}

/// Why a text names no delimiter.
#[derive(Debug, thiserror::Error)]
pub enum DelimiterError {
    #[error(transparent)]
    Invalid(#[from] ValueError),
    #[error("give one sign, such as `;`, or `tab`")]
    Empty,
}

/// Reads a table's delimiter: one sign, or `tab`.
pub fn parse_delimiter(text: &str) -> Result<char, DelimiterError> {
    let character: Character = text.parse()?;
    character.0.ok_or(DelimiterError::Empty)
}
