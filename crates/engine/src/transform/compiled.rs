//! A profile that has been checked, with its rules, its mapping and its writers ready for use.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use recordmill_core::Format;
use recordmill_core::column::{ExpectedColumns, RecordShape};
use recordmill_core::projection::Projections;
use recordmill_parsers::ReadRules;
use recordmill_settings::{Form, Map, Settings, Write};
use recordmill_store::SwapSpace;
use recordmill_writers::{Writer, WriterDefinitions, WriterOptions};

use super::checked_writer::{CheckedWriter, TrialCounters};
use super::fields::has_chunk_fields;
use super::mapping::{Mapping, compile_schema_rules};
use super::output_mapping::{OutputMapping, shape_of_values};
use crate::counters::StoredCounters;
use crate::error::Error;
use crate::input::Input;
use crate::profile::Profile;
use crate::read::{RecordStream, SchemaRules, record_shape};

/// How much of the memory budget it takes to afford one thread that maps.
pub(super) const MEMORY_PER_THREAD: usize = 4 << 20;

/// All that the threads of a run share. It does not change once reading has begun.
pub struct CompiledProfile {
    pub profile: Profile,
    pub rules: Arc<ReadRules>,
    pub space: Arc<SwapSpace>,
    pub mapping: Mapping,
    /// Each value is encoded for each of them.
    pub writers: Vec<Arc<dyn Writer>>,
    /// The fields that file names take from each value.
    pub fields: Vec<String>,
    /// The field of each business key that a job wants of the records.
    pub key_fields: BTreeMap<String, String>,
    schema_rules: Option<Arc<SchemaRules>>,
    pub(super) output_mappings: Vec<OutputMapping>,
    /// Whether each element at the top of a stylesheet's result is a value of its own. Chunks take
    /// the result as it is, and so does a profile that writes only text.
    pub(super) splits_xslt_results: bool,
    /// In the profile of one output: the mapping whose values are its records.
    earlier_mapping: Mapping,
    /// Once this is set, a mapping that is running ends, and its batch must not be used.
    pub stop: Arc<AtomicBool>,
    /// The columns that have been worked out for each shape of record.
    expected_by_shape: Mutex<Vec<(RecordShape, Arc<ExpectedColumns>)>>,
    projections: OnceLock<Option<Arc<Projections>>>,
}

impl CompiledProfile {
    /// Compiles the profile with the one writer that its `write` table describes.
    pub fn for_conversion(profile: &Profile) -> Result<Self, Error> {
        let write = &profile.settings.write;
        let form = write.to.unwrap_or_default();
        let mut compiled = Self::new(profile, &[(form, write)])?;
        compiled.writers.push(compiled.writer(form, write)?);
        Ok(compiled)
    }

    /// Compiles the profile without writers. `outputs` are those that the caller will add, since
    /// they decide what reading must keep.
    pub fn new(profile: &Profile, outputs: &[(Form, &Write)]) -> Result<Self, Error> {
        let settings = &profile.settings;
        let mut mapping = Mapping::new(settings)?;

        let mut profile = profile.clone();
        let options = &mut profile.options;
        options.shares_definitions |=
            outputs.iter().any(|&(form, write)| uses_input_definitions(form, write, settings));
        options.keep_envelopes |= mapping.uses_envelope()
            || settings.chunk.batch.is_some()
            || outputs.iter().any(|(form, _)| matches!(form, Form::Xml | Form::Isf));
        options.wants_column_types |=
            outputs.iter().any(|(form, _)| matches!(form, Form::Parquet | Form::Xlsx));
        options.keep_source |= mapping.is_xslt();

        let writes_only_text = outputs.iter().all(|(form, _)| *form == Form::Text);

        let rules = profile.rules()?;
        mapping.use_definitions(&rules);
        mapping.set_now(profile.now);
        Ok(Self {
            schema_rules: compile_schema_rules(&rules)?.map(Arc::new),
            rules: Arc::new(rules),
            space: profile.swap_space(),
            stop: profile.options.stop.clone().unwrap_or_default(),
            profile,
            mapping,
            writers: Vec::new(),
            fields: Vec::new(),
            key_fields: BTreeMap::new(),
            output_mappings: Vec::new(),
            splits_xslt_results: !writes_only_text && settings.chunk.size.is_none(),
            earlier_mapping: Mapping::None,
            expected_by_shape: Mutex::default(),
            projections: OnceLock::new(),
        })
    }

    /// The records of these inputs, before any mapping.
    pub(crate) fn stream(&self, inputs: Vec<Input>) -> RecordStream {
        let mut stream = RecordStream::new(inputs, &self.profile, &self.rules, &self.space);
        stream.check_rules(self.schema_rules.clone());
        stream
    }

    /// Compiles an output's own mapping, which takes the values of this profile's. The caller adds
    /// its writer, and then passes it to [`Self::add_output_mapping`].
    pub fn for_output(&self, map: Map, form: Form, write: &Write) -> Result<Self, Error> {
        let mut profile = self.profile.clone();
        profile.settings.map = map;
        profile.settings.chunk = Default::default();
        Ok(Self {
            space: self.space.clone(),
            stop: self.stop.clone(),
            earlier_mapping: self.mapping.clone(),
            ..Self::new(&profile, &[(form, write)])?
        })
    }

    /// Adds an output that has its own mapping, in the place of the next writer.
    pub fn add_output_mapping(&mut self, name: String, compiled: Self) -> Result<(), Error> {
        let writer = self.writers.len();
        self.writers.push(self.writer(Form::JsonLines, &Write::default())?);
        self.output_mappings.push(OutputMapping { writer, name, compiled: compiled.into() });
        Ok(())
    }

    /// The profile that has the real writer in this position, and that writer's position there.
    pub fn profile_of_writer(&self, position: usize) -> (&Self, usize) {
        match self.output_mappings.iter().find(|output| output.writer == position) {
            Some(output) => (&output.compiled, 0),
            None => (self, position),
        }
    }

    pub(super) fn follows_mapping(&self) -> bool {
        !matches!(self.earlier_mapping, Mapping::None)
    }

    /// Whether the profile's mapping, or that of an output, passes the test.
    pub fn any_mapping(&self, test: fn(&Mapping) -> bool) -> bool {
        let mut outputs = self.output_mappings.iter();
        test(&self.mapping) || outputs.any(|output| test(&output.compiled.mapping))
    }

    /// Compiles the profile with a writer of Arrow's buffers, for the Python package.
    #[cfg(feature = "parquet")]
    pub fn for_arrow(
        profile: &Profile,
        selection: Option<Arc<recordmill_writers::table::ColumnSelection>>,
    ) -> Result<Self, Error> {
        let profile = profile.clone().to(Form::Parquet);
        let write = &profile.settings.write;
        let mut compiled = Self::new(&profile, &[(Form::Parquet, write)])?;
        let options = WriterOptions { selection, ..compiled.writer_options(write) };
        let writer = recordmill_writers::arrow_writer(&options);
        compiled.writers.push(writer);
        Ok(compiled)
    }

    /// Makes a writer. It is not added to `writers`.
    pub fn writer(&self, form: Form, write: &Write) -> Result<Arc<dyn Writer>, Error> {
        self.writer_with(form, self.writer_options(write))
    }

    /// Makes a writer from [`Self::writer_options`] that the caller may have changed.
    pub fn writer_with(
        &self,
        form: Form,
        options: WriterOptions<'_>,
    ) -> Result<Arc<dyn Writer>, Error> {
        let output_rules = output_rules(form, options.write)?;
        let definitions = match &output_rules {
            Some(rules) => Some(rules),
            // The input's layout does not suit CSV if it has widths, or a mapping may change the shape.
            None if form == Form::Csv && (options.is_mapped || self.rules.has_widths()) => None,
            None if self.rules.tables.is_some() => None,
            None => Some(&*self.rules),
        };
        let options = WriterOptions { definitions: definitions.map(writer_template), ..options };
        let make = |options: &WriterOptions<'_>| {
            recordmill_writers::writer(form, options)
                .map_err(|cause| Error::profile(format!("cannot write {form}: {cause}")))
        };
        let writer = make(&options)?;
        let format = match form {
            Form::Edifact => Format::Edifact,
            Form::X12 => Format::X12,
            _ => return Ok(writer),
        };
        let trial = WriterOptions { counters: Arc::<TrialCounters>::default(), ..options };
        CheckedWriter::wrap(writer, make(&trial)?, format, trial.write, &self.rules.settings)
    }

    /// The options of a writer that follows no layout.
    pub fn writer_options<'a>(&'a self, write: &'a Write) -> WriterOptions<'a> {
        let settings = &self.rules.settings;
        let shape = record_shape(&self.rules, self.rules.format(), &[]);
        let mut expected = (*self.expected_columns(&shape)).clone();
        // An input may turn out to be of another shape than the profile suggests. A table's rows cannot.
        if self.rules.tables.is_none() {
            expected.is_complete &= self.expected_columns(&RecordShape::Unknown).is_complete;
        }
        WriterOptions {
            write,
            limits: &settings.limits,
            definitions: None,
            is_mapped: settings.map.is_set(),
            expected: expected.into(),
            kept_types: None,
            selection: None,
            space: self.space.clone(),
            counters: Arc::new(StoredCounters::new(settings)),
            now: self.profile.now,
        }
    }

    /// The columns of the values that records of this shape are mapped to.
    pub(super) fn expected_columns(&self, shape: &RecordShape) -> Arc<ExpectedColumns> {
        let mut known = self.expected_by_shape.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, expected)) = known.iter().find(|(other, _)| other == shape) {
            return expected.clone();
        }
        let expected = Arc::new(match &self.earlier_mapping {
            Mapping::None => self.mapping.expected_columns(shape),
            earlier => {
                self.mapping.expected_columns(&shape_of_values(&earlier.expected_columns(shape)))
            }
        });
        known.push((shape.clone(), expected.clone()));
        expected
    }

    /// The parts of each record that reading must keep. Returns `None`, for all parts, if anything
    /// besides the mapping reads the records.
    pub(super) fn projections(&self) -> Option<&Arc<Projections>> {
        let chunk = &self.rules.settings.chunk;
        let reads_fields = !self.fields.is_empty() || !self.key_fields.is_empty();
        let maps_other_records = self.rules.groups_records() || self.rules.tables.is_some();
        if maps_other_records
            || has_chunk_fields(chunk)
            || reads_fields
            || self.schema_rules.is_some()
        {
            return None;
        }
        self.projections.get_or_init(|| self.mapping.projections().map(Arc::new)).as_ref()
    }

    /// Whether a stylesheet runs once for each chunk, and so makes the chunk's document itself.
    pub fn maps_chunks(&self) -> bool {
        self.mapping.is_xslt() && self.rules.settings.chunk.size.is_some()
    }

    /// Whether a chunk in this form is a [`ChunkDocument`](super::ChunkDocument). If not, it is
    /// just its records.
    pub fn has_chunk_documents(&self, form: Form) -> bool {
        matches!(form, Form::JsonLines | Form::Json | Form::Isf) && !self.maps_chunks()
    }

    /// The longest record that a mapping takes. Parsed, a record has about three times this size.
    pub(super) fn max_mapped_len(&self) -> usize {
        self.rules.settings.limits.mapping_memory.0 / 4
    }

    pub(super) fn mapping_threads(&self) -> usize {
        let limits = &self.rules.settings.limits;
        limits.threads().min(limits.memory.0 / MEMORY_PER_THREAD)
    }

    /// The limits of a mapping's value, where it is printed as JSON.
    #[cfg(feature = "jq")]
    #[inline]
    pub(super) fn print_limits(&self) -> recordmill_value::PrintLimits {
        let limits = &self.rules.settings.limits;
        recordmill_value::PrintLimits { depth: limits.depth, len: limits.value_size.0 }
    }

    /// A batch ends with the record whose values take it past this size.
    #[inline]
    pub(super) fn max_batch_output(&self) -> usize {
        (self.rules.settings.limits.memory.0 / 16).clamp(1 << 20, 4 << 20)
    }
}

/// Whether an output is written by the layout or the IDoc definitions that the input is read with.
fn uses_input_definitions(form: Form, write: &Write, settings: &Settings) -> bool {
    let uses_layout = takes_layout(form) && write.layout.is_none() && !settings.nodes.is_empty();
    let uses_schema = is_idoc(form) && write.schema.is_none() && settings.input.schema.is_some();
    uses_layout || uses_schema
}

/// The rules that hold an output's own layout or IDoc definitions, if it names any.
fn output_rules(form: Form, write: &Write) -> Result<Option<ReadRules>, Error> {
    if takes_layout(form)
        && let Some(layout) = &write.layout
    {
        return Profile::named(layout)?.rules().map(Some);
    }
    if is_idoc(form)
        && let Some(schema) = &write.schema
    {
        return Profile::new().schema(schema).rules().map(Some);
    }
    Ok(None)
}

fn takes_layout(form: Form) -> bool {
    matches!(form, Form::Csv | Form::Fixed)
}

fn is_idoc(form: Form) -> bool {
    matches!(form, Form::Idoc | Form::IdocXml)
}

/// What a writer needs of the rules that hold its layout or definitions.
pub fn writer_template(rules: &ReadRules) -> WriterDefinitions<'_> {
    WriterDefinitions {
        settings: &rules.settings,
        layout: rules.layout.as_ref(),
        idoc: rules.schemas.idoc.as_ref(),
    }
}
