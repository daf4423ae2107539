//! How to read: the settings of a profile file, and those that flags can override.

use recordmill_settings::{Expanded, Form};
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use recordmill_core::{Format, did_you_mean};
use recordmill_parsers::{ReadOptions, ReadRules};
use recordmill_settings::{Character, InvalidSettings, Label, List, Scalar, Settings, Size};
use recordmill_store::SwapSpace;

use crate::passwords::hide_passwords;
use crate::{Error, ErrorKind, Parser};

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
    #[doc(hidden)]
    pub options: ReadOptions,
    #[doc(hidden)]
    pub parser: Option<Arc<dyn Parser>>,
    /// The name and text that the settings came from.
    #[doc(hidden)]
    pub source: Option<(String, String)>,
    /// The date of headers that have none, where results must repeat.
    #[doc(hidden)]
    pub now: Option<jiff::Timestamp>,
}

impl Profile {
    /// The default profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a profile file. A relative path in it counts from the file's folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let text = std::fs::read_to_string(path).map_err(|cause| {
            Error::new(ErrorKind::Profile, format!("cannot read the profile {name}: {cause}"))
        })?;
        let mut profile = Self::from_source(name, text)?;
        let Settings { folder, input, limits, map, write, state, name, outputs, .. } =
            &mut profile.settings;
        *folder = path.parent().unwrap_or(path).into();
        name.get_or_insert_with(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        let state = state.get_or_insert_with(|| Expanded::literal(".recordmill"));
        state.text = folder.join(&state.text).to_string_lossy().into();
        for write in outputs.iter_mut().flat_map(|output| &mut output.write).chain([write]) {
            let layout = write.layout.as_mut().filter(|layout| !is_bare(layout));
            layout
                .into_iter()
                .chain(&mut write.schema)
                .for_each(|relative| *relative = folder.join(&*relative));
        }
        let schema = input.schema.as_mut().filter(|schema| *schema != Path::new("bundled"));
        for relative in [&mut limits.swap_dir, &mut map.file]
            .into_iter()
            .flatten()
            .chain(schema)
            .chain(map.tables.values_mut())
        {
            *relative = folder.join(&*relative);
        }
        Ok(profile)
    }

    /// A file wins over a bundled profile of the same name.
    #[doc(hidden)]
    pub fn named(path: &Path) -> Result<Self, Error> {
        path.to_str()
            .filter(|_| is_bare(path) && !path.is_file())
            .map_or_else(|| Self::load(path), Self::bundled)
    }

    /// A bundled profile, such as `nacha`.
    pub fn bundled(name: &str) -> Result<Self, Error> {
        let text = recordmill_formats::profile(name).ok_or_else(|| {
            let nearest =
                did_you_mean(name, recordmill_formats::PROFILES.iter().map(|(name, _)| *name));
            Error::new(ErrorKind::Profile, format!("no profile is named `{name}`{nearest}"))
        })?;
        Self::from_source(name.into(), text.into())
    }

    /// Reads a profile's text.
    pub fn parse(toml: &str) -> Result<Self, Error> {
        Self::from_source("profile".into(), toml.into())
    }

    /// The document type, in place of detection.
    pub fn format(mut self, format: Format) -> Self {
        self.settings.input.format = Some(format);
        self
    }

    /// The character set, such as `utf-8` or `windows-1252`, whatever the input declares.
    pub fn encoding(mut self, label: &str) -> Result<Self, Error> {
        let label = label.parse::<Label>().map_err(|error| Error::profile(error.to_string()))?;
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

    /// How many lines above a table to pass over.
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
        (self.settings.map.jq, self.settings.map.file) = (Some(program.into()), None);
        self
    }

    /// Maps each record with a `.jq` or `.xsl` file.
    pub fn map(mut self, path: impl Into<PathBuf>) -> Self {
        (self.settings.map.jq, self.settings.map.file) = (None, Some(path.into()));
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

    /// How many threads read, the caller's included. 0 means one for each core, up to 8.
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

    /// The same, without mapping, chunks and writers.
    #[doc(hidden)]
    pub fn reading_only(mut self, validation: recordmill_parsers::ValidationLevel) -> Self {
        (self.settings.map, self.settings.chunk, self.options.validation) =
            (Default::default(), Default::default(), validation);
        self.to(Form::JsonLines)
    }

    #[doc(hidden)]
    pub fn rules(&self) -> Result<ReadRules, Error> {
        ReadRules::new(self.settings.clone(), self.options.clone())
            .map_err(|invalid| self.explain(invalid))
    }

    /// The TOML text that the profile was read from, if any.
    #[doc(hidden)]
    pub fn text(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.1)
    }

    #[doc(hidden)]
    pub fn swap_space(&self) -> Arc<SwapSpace> {
        let limits = &self.settings.limits;
        let folder = limits.swap_dir.clone().unwrap_or_else(std::env::temp_dir);
        Arc::new(SwapSpace::new(limits.memory.0, folder, limits.threads()))
    }

    /// Shows the line of the profile that is at fault, if there is one.
    #[doc(hidden)]
    pub fn explain(&self, invalid: InvalidSettings) -> Error {
        let place = self.source.as_ref().zip(invalid.span).and_then(|((name, text), span)| {
            let before = text.get(..span.start)?;
            let number = before.matches('\n').count() + 1;
            let line = text[before.rfind('\n').map_or(0, |at| at + 1)..]
                .lines()
                .next()
                .unwrap_or_default();
            Some((
                format!("{name}, line {number}: "),
                format!("\n  {number} | {}", hide_passwords(line.trim_end())),
            ))
        });
        let (place, line) = place.unwrap_or_default();
        let message = hide_passwords(&invalid.message);
        Error::new(ErrorKind::Profile, format!("{place}{message}{line}"))
    }

    fn from_source(name: String, text: String) -> Result<Self, Error> {
        let settings = Settings::from_toml(&text);
        let mut profile = Self { source: Some((name, text)), ..Self::default() };
        profile.settings = settings.map_err(|invalid| profile.explain(invalid))?;
        Ok(profile)
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text is left out, since it may hold a password.
        let name = self.source.as_ref().map(|(name, _)| name);
        f.debug_struct("Profile").field("name", &name).finish_non_exhaustive()
    }
}

/// Whether it may be the name of a bundled profile.
fn is_bare(path: &Path) -> bool {
    path.to_str().is_some_and(|name| !name.contains(['/', '.', '\\']))
}
