//! Loads the mapping that a profile names.

use std::path::Path;
#[cfg(feature = "jq")]
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_settings::Settings;

use super::xslt::Stylesheet;
use crate::Error;

pub enum Mapping {
    None,
    #[cfg(feature = "jq")]
    Jq(Arc<recordmill_map::jq::Program>),
    Xslt(Stylesheet),
}

impl Mapping {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let is_xslt = |path: &Path| {
            path.extension()
                .is_some_and(|own| ["xsl", "xslt"].iter().any(|one| own.eq_ignore_ascii_case(one)))
        };
        match (&settings.map.jq, &settings.map.file) {
            (None, None) => Ok(Self::None),
            (Some(_), Some(_)) => Err(Error::profile("give map.jq or map.file, not both")),
            (Some(code), _) => Self::jq("the mapping", code, settings),
            (_, Some(path)) => {
                let code = std::fs::read(path).map_err(|cause| {
                    Error::profile(format!("cannot read the mapping {}: {cause}", path.display()))
                })?;
                if is_xslt(path) {
                    Stylesheet::new(path, settings).map(Self::Xslt).map_err(Error::profile)
                } else {
                    Self::jq(&path.display().to_string(), &Charset::decode_file(&code), settings)
                }
            }
        }
    }

    #[cfg(feature = "jq")]
    pub fn jq(name: &str, code: &str, settings: &Settings) -> Result<Self, Error> {
        let table = |(name, path): (&String, &std::path::PathBuf)| {
            Ok((
                name.clone(),
                table(path).map_err(|why| Error::profile(format!("the table `{name}`: {why}")))?,
            ))
        };
        let tables = settings.map.tables.iter().map(table).collect::<Result<_, Error>>()?;
        let parameters: Vec<_> = settings
            .map
            .parameters
            .iter()
            .map(|(name, value)| (name.clone(), value.text.clone()))
            .collect();
        let program = recordmill_map::jq::Program::compile(
            name,
            code,
            tables,
            &parameters,
            settings.limits.depth,
            settings.limits.value_size.0,
        );
        program.map(|program| Self::Jq(Arc::new(program))).map_err(Error::profile)
    }

    #[cfg(not(feature = "jq"))]
    pub fn jq(_: &str, _: &str, _: &Settings) -> Result<Self, Error> {
        Err(Error::profile("this build has the feature `jq` turned off"))
    }

    /// Lets a jq mapping find loops and segments by the definitions that its input is read with.
    pub fn read_by(&mut self, rules: &recordmill_parsers::ReadRules) {
        #[cfg(feature = "jq")]
        if let Self::Jq(program) = self
            && let Some(program) = Arc::get_mut(program)
        {
            program.read_by(rules.edi_schemas().cloned(), rules.idoc_definitions());
        }
        #[cfg(not(feature = "jq"))]
        let _ = rules;
    }

    pub fn uses_envelope(&self) -> bool {
        match self {
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.uses_envelope,
            _ => false,
        }
    }

    /// Whether a record is mapped in the same way wherever it stands.
    pub fn is_position_independent(&self) -> bool {
        match self {
            Self::None => true,
            #[cfg(feature = "jq")]
            Self::Jq(program) => !program.counts_records && !program.uses_index,
            Self::Xslt(_) => false,
        }
    }

    pub fn counts_records(&self) -> bool {
        match self {
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.counts_records,
            _ => false,
        }
    }
}

/// Reads a table as any input, so that it may be saved in any of the ways that those are.
#[cfg(feature = "jq")]
fn table(path: &Path) -> Result<recordmill_map::jq::LookupTable, String> {
    let mut reader = crate::Reader::open(path).map_err(|error| error.to_string())?;
    let mut rows = std::collections::HashMap::<Vec<u8>, Vec<u8>>::new();
    let mut marks = Default::default();
    while let Some(entry) = reader.next_entry().map_err(|error| error.to_string())? {
        let Ok(text) = entry.text else { continue };
        marks = entry.input.decimal_marks();
        let mut row = Vec::new();
        text.write_to(&mut row).map_err(|error| error.to_string())?;
        let mut pull = recordmill_core::JsonCursor::new(&row);
        let key = pull
            .value()
            .and_then(|_| pull.member())
            .map_or(&[][..], |(_, key)| pull.text(key).trim_ascii());
        if rows.insert(key.into(), row.clone()).is_some_and(|other| other != row) {
            return Err(format!(
                "two rows of {} have the key {}",
                path.display(),
                recordmill_core::quoted(key)
            ));
        }
    }
    let report = reader.report();
    let is_fatal = |one: &&crate::Diagnostic| {
        one.severity == crate::Severity::Error
            || one.code == recordmill_core::Code::InputEmpty.name()
    };
    match report.diagnostics.iter().find(is_fatal) {
        Some(error) => Err(error.to_string()),
        None => Ok(recordmill_map::jq::LookupTable::new(rows, marks)),
    }
}
