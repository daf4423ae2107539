//! A profile that has been checked, with its rules, its mapping and its writers ready for use.

use std::sync::Arc;

use recordmill_parsers::ReadRules;
use recordmill_settings::{Form, Settings, Write};
use recordmill_store::SwapSpace;
use recordmill_writers::{Writer, WriterDefinitions, WriterOptions};

use super::mapping::Mapping;
use crate::error::Error;
use crate::profile::Profile;
use crate::state::StoredCounters;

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
        options.shares_definitions =
            outputs.iter().any(|&(form, write)| uses_input_definitions(form, write, settings));
        options.keep_envelopes |= mapping.uses_envelope()
            || settings.chunk.batch.is_some()
            || outputs.iter().any(|(form, _)| matches!(form, Form::Xml | Form::Isf));
        options.keep_source |= mapping.is_xslt();

        let rules = profile.rules()?;
        mapping.use_definitions(&rules);
        Ok(Self {
            rules: Arc::new(rules),
            space: profile.swap_space(),
            profile,
            mapping,
            writers: Vec::new(),
            fields: Vec::new(),
        })
    }

    /// Makes a writer. It is not added to `writers`.
    pub fn writer(&self, form: Form, write: &Write) -> Result<Arc<dyn Writer>, Error> {
        let settings = &self.rules.settings;
        let is_mapped = settings.map.is_set();
        let output_rules = output_rules(form, write)?;
        let definitions = match &output_rules {
            Some(rules) => Some(rules),
            // The input's layout does not suit CSV if it has widths, or a mapping may change the shape.
            None if form == Form::Csv && (is_mapped || self.rules.has_widths()) => None,
            None => Some(&*self.rules),
        };
        let options = WriterOptions {
            write,
            limits: &settings.limits,
            definitions: definitions.map(writer_template),
            is_mapped,
            space: self.space.clone(),
            counters: Arc::new(StoredCounters::new(settings)),
            now: self.profile.now,
        };
        recordmill_writers::writer(form, &options)
            .map_err(|cause| Error::profile(format!("cannot write {form}: {cause}")))
    }

    /// Whether the records are wanted just as reading makes them, so that no stage is needed.
    pub fn changes_nothing(&self) -> bool {
        let settings = &self.rules.settings;
        settings.write.to.unwrap_or_default() == Form::JsonLines
            && !settings.map.is_set()
            && settings.chunk.size.is_none()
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

    /// The longest record that a mapping takes. Parsed, a record has about ten times this size.
    pub(super) fn max_mapped_len(&self) -> usize {
        (self.rules.settings.limits.memory.0 / 8).max(1 << 20)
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
