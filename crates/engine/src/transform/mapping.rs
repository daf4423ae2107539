//! Loads the mapping that a profile names.

use std::fs;
use std::path::Path;
#[cfg(feature = "jq")]
use std::sync::Arc;

use jiff::Timestamp;
use recordmill_core::Charset;
use recordmill_core::column::{ExpectedColumns, RecordShape};
use recordmill_core::projection::Projections;
#[cfg(feature = "jq")]
use recordmill_map::jq::{Optimisation, Program, ProgramOptions};
use recordmill_map::xslt::Stylesheet;
use recordmill_parsers::ReadRules;
use recordmill_settings::Settings;

#[cfg(feature = "jq")]
use super::{jq::NUMBER_FIELDS, lookup_table};
use crate::error::{Error, ErrorKind};
use crate::read::SchemaRules;

/// What turns a record into the values that are written.
#[derive(Clone)]
pub enum Mapping {
    /// Each record is written as it is.
    None,
    #[cfg(feature = "jq")]
    Jq(Arc<Program>),
    Xslt(Stylesheet),
}

impl Mapping {
    /// Compiles the mapping, so that a mistake in it shows before any input is read.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        match (&settings.map.jq, &settings.map.file) {
            (None, None) => Ok(Self::None),
            (Some(code), None) => Self::jq("the mapping", code, settings),
            (None, Some(path)) => Self::load(path, settings),
            (Some(_), Some(_)) => Err(Error::profile("give map.jq or map.file, not both")),
        }
    }

    pub fn is_stylesheet_file(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("xsl") || extension.eq_ignore_ascii_case("xslt")
    }

    fn load(path: &Path, settings: &Settings) -> Result<Self, Error> {
        let name = path.display().to_string();
        let code = fs::read(path).map_err(|cause| {
            Error::profile(format!("cannot read the mapping {name}: {cause}")).with_source(cause)
        })?;
        if !Self::is_stylesheet_file(path) {
            return Self::jq(&name, &Charset::decode_file(&code), settings);
        }
        let swap_dir = settings.limits.swap_dir.clone().unwrap_or_else(std::env::temp_dir);
        Stylesheet::load(path, parameters(settings), swap_dir)
            .map(Self::Xslt)
            .map_err(|cause| Error::caused_by(ErrorKind::Profile, cause))
    }

    /// Compiles a jq program with the settings' tables and parameters. `name` stands in errors.
    #[cfg(feature = "jq")]
    pub fn jq(name: &str, code: &str, settings: &Settings) -> Result<Self, Error> {
        Ok(Self::Jq(Arc::new(compile_jq(name, code, settings)?)))
    }

    #[cfg(not(feature = "jq"))]
    pub fn jq(_: &str, _: &str, _: &Settings) -> Result<Self, Error> {
        Err(Error::profile("this build has the feature `jq` turned off"))
    }

    /// Whether a record is mapped in the same way wherever it stands.
    pub fn is_position_independent(&self) -> bool {
        match self {
            Self::None => true,
            #[cfg(feature = "jq")]
            Self::Jq(program) => !program.counts_records() && !program.uses_index(),
            Self::Xslt(_) => false,
        }
    }

    /// Whether it writes to stderr, so that it must run just once for each record.
    pub(super) fn prints(&self) -> bool {
        match self {
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.prints(),
            Self::None | Self::Xslt(_) => false,
        }
    }

    /// Whether it asks for the number of all records, so that all must be read before the first is mapped.
    pub fn counts_records(&self) -> bool {
        match self {
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.counts_records(),
            Self::None | Self::Xslt(_) => false,
        }
    }

    /// Whether it reads what precedes a JSON or XML record.
    pub fn uses_envelope(&self) -> bool {
        match self {
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.uses_envelope(),
            Self::None | Self::Xslt(_) => false,
        }
    }

    /// The columns of the values that records of this shape are mapped to.
    pub(super) fn expected_columns(&self, shape: &RecordShape) -> ExpectedColumns {
        match self {
            Self::None => ExpectedColumns::of_records(shape),
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.analyse(shape).columns,
            Self::Xslt(_) => ExpectedColumns::default(),
        }
    }

    /// What it reads of its records, if that is known.
    pub(super) fn projections(&self) -> Option<Projections> {
        match self {
            #[cfg(feature = "jq")]
            Self::Jq(program) => {
                let mut projections = program.projections();
                // A failure's message names the record by these.
                for key in NUMBER_FIELDS.iter().flat_map(|(_, keys)| *keys) {
                    projections.segments.fields.insert(key);
                    projections.segments.envelope_fields.insert(key);
                }
                Some(projections)
            }
            Self::None | Self::Xslt(_) => None,
        }
    }

    /// Whether the input's name can make a difference to its values.
    pub fn uses_input_name(&self) -> bool {
        match self {
            Self::None => false,
            #[cfg(feature = "jq")]
            Self::Jq(program) => program.uses_input_name(),
            Self::Xslt(stylesheet) => stylesheet.may_use_input_name(),
        }
    }

    pub(super) fn is_set(&self) -> bool {
        !matches!(self, Self::None)
    }

    pub(super) fn is_xslt(&self) -> bool {
        matches!(self, Self::Xslt(_))
    }

    /// Lets a jq mapping find loops and segments by the definitions that its input is read with.
    /// It must be called before the program is shared.
    #[cfg_attr(not(feature = "jq"), expect(unused_variables, reason = "only jq uses definitions"))]
    pub fn use_definitions(&mut self, rules: &ReadRules) {
        #[cfg(feature = "jq")]
        if let Self::Jq(program) = self
            && let Some(program) = Arc::get_mut(program)
        {
            program.set_definitions(rules.edi_schemas().cloned(), rules.idoc_definitions());
        }
    }

    /// Sets the time that a jq mapping takes for the present. It too must be called before the program is shared.
    #[cfg_attr(not(feature = "jq"), expect(unused_variables, reason = "only jq has a clock"))]
    pub(super) fn set_now(&mut self, now: Option<Timestamp>) {
        #[cfg(feature = "jq")]
        if let Self::Jq(program) = self
            && let Some(program) = Arc::get_mut(program)
        {
            program.now = now;
        }
    }
}

/// Compiles the rules of the schemas, if the reading checks any.
#[cfg(feature = "jq")]
pub(super) fn compile_schema_rules(rules: &ReadRules) -> Result<Option<SchemaRules>, Error> {
    SchemaRules::compile(rules, &|rule| {
        // A table is loaded only for the rules that name it.
        let is_named = |name: &String| rule.spec.check.contains(name.as_str());
        let mut settings =
            Settings { limits: rules.settings.limits.clone(), ..Settings::default() };
        settings.map.tables = (*rule.tables).clone();
        settings.map.tables.retain(|name, _| is_named(name));
        let name = format!("the rule {}", rule.spec.code);
        let mut program = compile_jq(&name, &rule.spec.check, &settings)?;
        program.set_definitions(rules.edi_schemas().cloned(), None);
        Ok(Arc::new(program))
    })
}

#[cfg(not(feature = "jq"))]
pub(super) fn compile_schema_rules(rules: &ReadRules) -> Result<Option<SchemaRules>, Error> {
    if rules.checks_business_rules() {
        return Err(Error::profile("a schema's rules need the feature `jq`"));
    }
    Ok(None)
}

#[cfg(feature = "jq")]
fn compile_jq(name: &str, code: &str, settings: &Settings) -> Result<Program, Error> {
    let tables = settings.map.tables.iter().map(|(name, path)| match lookup_table::load(path) {
        Ok(table) => Ok((name.clone(), table)),
        Err(cause) => {
            Err(Error::profile(format!("the table `{name}`: {cause}")).with_source(cause))
        }
    });
    let tables = tables.collect::<Result<_, Error>>()?;
    let options = ProgramOptions {
        tables,
        parameters: parameters(settings),
        max_depth: settings.limits.depth,
        optimisation: Optimisation::Full,
    };
    Program::compile(name, code, options).map_err(|error| Error::profile(error.to_string()))
}

/// The names and values of `map.parameters`.
fn parameters(settings: &Settings) -> Vec<(String, String)> {
    let parameters = settings.map.parameters.iter();
    parameters.map(|(name, value)| (name.clone(), value.text.clone())).collect()
}
