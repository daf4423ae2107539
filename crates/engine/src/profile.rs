//! How to read: the settings of a profile file, and those that flags can override.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, fs};

use jiff::Timestamp;
use recordmill_core::{Format, did_you_mean};
use recordmill_formats::{PROFILES, TABLES};
use recordmill_parsers::{ReadOptions, ReadRules, ValidationLevel};
use recordmill_settings::{
    Character, Expanded, Form, InvalidSettings, Label, List, Scalar, Settings, Size, Write,
};
use recordmill_store::SwapSpace;

use crate::error::{Error, ErrorKind};
use crate::parser::Parser;
use crate::profile_text::{self, ProfileText};

/// How inputs are read and cut into records. The default detects everything.
///
/// Each setter stands for the profile key of the same name. Layouts, limits and the levels of
/// diagnostics are set in TOML.
///
/// ```
/// use recordmill::Profile;
///
/// let profile = Profile::parse("diagnostics.'x12.se-count' = 'error'")?.each("message");
/// # Ok::<(), recordmill::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Profile {
    #[doc(hidden)]
    pub settings: Settings,
    /// The switches that the product sets for itself, and no profile file can.
    #[doc(hidden)]
    pub options: ReadOptions,
    #[doc(hidden)]
    pub parser: Option<Arc<dyn Parser>>,
    /// The TOML that the settings came from.
    pub(crate) text: Option<Arc<ProfileText>>,
    /// A fixed time for the headers that writers make, where results must be repeatable.
    #[doc(hidden)]
    pub now: Option<Timestamp>,
}

impl Profile {
    /// The default profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a profile file. A relative path in it counts from the file's folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let toml = fs::read_to_string(path).map_err(|cause| {
            Error::profile(format!("cannot read the profile {name}: {cause}")).with_source(cause)
        })?;
        let mut profile = Self::from_text(ProfileText { name, toml })?;

        let settings = &mut profile.settings;
        settings.folder = path.parent().unwrap_or(path).into();
        settings.file = Some(path.into());
        resolve_paths(settings);
        Ok(profile)
    }

    /// Loads a profile file, or else the bundled profile of that name.
    #[doc(hidden)]
    pub fn named(path: &Path) -> Result<Self, Error> {
        match as_bare_name(path) {
            Some(name) if !path.is_file() => Self::bundled(name),
            Some(_) | None => Self::load(path),
        }
    }

    /// A bundled profile, such as `nacha`.
    pub fn bundled(name: &str) -> Result<Self, Error> {
        let Some(toml) = recordmill_formats::profile(name) else {
            let names = PROFILES.iter().chain(TABLES).map(|(name, _)| *name);
            let suggestion = did_you_mean(name, names);
            return Err(Error::profile(format!("no profile is named `{name}`{suggestion}")));
        };
        Self::from_text(ProfileText { name: name.into(), toml: toml.into() })
    }

    /// Reads a profile's text.
    pub fn parse(toml: &str) -> Result<Self, Error> {
        Self::from_text(ProfileText { name: "profile".into(), toml: toml.into() })
    }

    /// The document type, in place of detection.
    pub fn format(mut self, format: Format) -> Self {
        self.settings.input.format = Some(format);
        self
    }

    /// The character set, such as `utf-8` or `windows-1252`, whatever the input declares.
    pub fn encoding(mut self, label: &str) -> Result<Self, Error> {
        let label =
            label.parse::<Label>().map_err(|error| Error::caused_by(ErrorKind::Profile, error))?;
        self.settings.input.encoding = Some(label);
        Ok(self)
    }

    /// A table's delimiter, in place of detection.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.settings.input.delimiter = Some(Character(Some(delimiter)));
        self
    }

    /// Whether a table's first row names its columns.
    pub fn header(mut self, header: bool) -> Self {
        self.settings.input.header = Some(header);
        self
    }

    /// How many lines above a table to skip.
    pub fn skip_rows(mut self, rows: u64) -> Self {
        self.settings.input.skip_rows = rows;
        self
    }

    /// A workbook's sheet, by its name or else its number from 1.
    pub fn sheet(mut self, sheet: impl Into<String>) -> Self {
        self.settings.input.sheet = Some(Scalar { text: sheet.into(), is_text: true });
        self
    }

    /// A file or folder of definitions: EDI schemas, a copybook or WE60 exports. `bundled` names the built-in schemas.
    pub fn schema(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.input.schema = Some(path.into());
        self
    }

    /// Reads every input with a parser of your own.
    pub fn parser(mut self, parser: impl Parser + 'static) -> Self {
        self.parser = Some(Arc::new(parser));
        self
    }

    /// Whether every warning is an error.
    pub fn strict(mut self, strict: bool) -> Self {
        self.settings.input.strict = strict;
        self
    }

    /// What one record is: an envelope, a node, a JSON path or an XML element.
    pub fn each(mut self, what: impl Into<String>) -> Self {
        self.settings.records.each = Some(what.into());
        self
    }

    /// Makes each record a row of this ready-made table, such as `claims`. With `all`, the records are
    /// the rows of all tables, and each names its own under the key `table`.
    pub fn table(mut self, name: impl Into<String>) -> Self {
        self.settings.records.table = List(vec![name.into()]);
        self
    }

    /// Whether each input is one record.
    pub fn force_single(mut self, single: bool) -> Self {
        self.settings.records.force_single = single;
        self
    }

    /// Starts a record when any of these fields changes.
    pub fn group_by(mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.records.group_by = List(fields.into_iter().map(Into::into).collect());
        self
    }

    /// Starts a record when all these fields change. `FIELD=V` also needs the new value to be `V`.
    /// For a key of several fields, use [`Profile::group_by`].
    pub fn new_record_on(mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.records.new_record_on = List(fields.into_iter().map(Into::into).collect());
        self
    }

    /// Maps each record with this jq program.
    pub fn jq(mut self, program: impl Into<String>) -> Self {
        self.settings.map.jq = Some(program.into());
        self.settings.map.file = None;
        self
    }

    /// Maps each record with a `.jq` or `.xsl` file.
    pub fn map(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.map.jq = None;
        self.settings.map.file = Some(path.into());
        self
    }

    /// The form to write. The default is JSON Lines.
    pub fn to(mut self, form: Form) -> Self {
        self.settings.write.to = Some(form);
        self
    }

    /// How many records make a chunk. 0 means that there are no chunks.
    pub fn chunk_size(mut self, records: u64) -> Self {
        self.settings.chunk.size = records.try_into().ok();
        self
    }

    /// The folder for the journal and the control numbers. It is made only when needed.
    pub fn state(mut self, folder: impl AsRef<Path>) -> Self {
        self.settings.state = Some(Expanded::literal(folder.as_ref().to_string_lossy()));
        self
    }

    /// How many bytes of records may wait in memory. The rest is swapped.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.settings.limits.memory = Size(bytes);
        self
    }

    /// Where to swap. The default is the system's folder for temporary files.
    pub fn swap_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.limits.swap_dir = Some(folder.into());
        self
    }

    /// How many threads read, the caller's included. 0 means one for each core, up to 16.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.limits.threads = NonZeroUsize::new(threads);
        self
    }

    /// Whether to keep what precedes JSON and XML records, for [`Record::envelope`](crate::Record::envelope).
    pub fn keep_envelopes(mut self, keep: bool) -> Self {
        self.options.keep_envelopes = keep;
        self
    }

    /// Lets the project's tests cut the input at any byte. Not part of the stable API.
    #[doc(hidden)]
    pub fn window_size(mut self, bytes: usize) -> Self {
        self.options.window_size = Some(bytes.max(1));
        self
    }

    /// The same profile without its mapping, chunks and writers.
    #[doc(hidden)]
    pub fn reading_only(mut self, validation: ValidationLevel) -> Self {
        self.settings.map = Default::default();
        self.settings.chunk = Default::default();
        self.options.validation = validation;
        self.to(Form::JsonLines)
    }

    /// Checks the settings for reading, and loads the definitions that they name.
    #[doc(hidden)]
    pub fn rules(&self) -> Result<ReadRules, Error> {
        ReadRules::new(self.settings.clone(), self.options.clone())
            .map_err(|invalid| self.explain(invalid))
    }

    /// The TOML text that the profile was read from, if any.
    #[doc(hidden)]
    pub fn text(&self) -> &str {
        self.text.as_ref().map_or("", |text| &text.toml)
    }

    /// A new memory budget, with its swap file.
    #[doc(hidden)]
    pub fn swap_space(&self) -> Arc<SwapSpace> {
        let limits = &self.settings.limits;
        let folder = limits.swap_dir.clone().unwrap_or_else(env::temp_dir);
        Arc::new(SwapSpace::new(limits.memory.0, folder, limits.threads()))
    }

    /// Makes the error for invalid settings. It shows the profile's line that is at fault, if any.
    #[doc(hidden)]
    pub fn explain(&self, invalid: InvalidSettings) -> Error {
        profile_text::explain(invalid, self.text.as_deref())
    }

    fn from_text(text: ProfileText) -> Result<Self, Error> {
        let settings = Settings::from_toml(&text.toml)
            .map_err(|invalid| profile_text::explain(invalid, Some(&text)))?;
        Ok(Self { settings, text: Some(Arc::new(text)), ..Self::default() })
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text is left out, since it may hold a password.
        let name = self.text.as_ref().map(|text| &text.name);
        f.debug_struct("Profile").field("name", &name).finish_non_exhaustive()
    }
}

/// Makes each relative path in the settings count from their folder. The names of bundled layouts
/// and schemas stay as they are.
fn resolve_paths(settings: &mut Settings) {
    let folder = &settings.folder;
    let resolve = |path: &mut PathBuf| *path = folder.join(&*path);
    let resolve_write = |write: &mut Write| {
        if let Some(layout) = &mut write.layout
            && as_bare_name(layout).is_none()
        {
            resolve(layout);
        }
        if let Some(schema) = &mut write.schema
            && schema != Path::new("bundled")
        {
            resolve(schema);
        }
    };

    resolve_write(&mut settings.write);
    for output in &mut settings.outputs {
        if let Some(write) = &mut output.write {
            resolve_write(write);
        }
        if let Some(file) = &mut output.map {
            resolve(file);
        }
    }
    if let Some(state) = &mut settings.state {
        state.text = folder.join(&state.text).to_string_lossy().into();
    }
    if let Some(schema) = &mut settings.input.schema
        && schema != Path::new("bundled")
    {
        resolve(schema);
    }
    if let Some(swap_dir) = &mut settings.limits.swap_dir {
        resolve(swap_dir);
    }
    if let Some(file) = &mut settings.map.file {
        resolve(file);
    }
    for table in settings.map.tables.values_mut() {
        resolve(table);
    }
}

/// The path as text, if it may be the name of a bundled profile.
fn as_bare_name(path: &Path) -> Option<&str> {
    path.to_str().filter(|name| !name.contains(['/', '.', '\\']))
}
