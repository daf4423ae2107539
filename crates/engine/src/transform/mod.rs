//! From records to what is written: mapping and encoding, side by side and in order.
//!
//! The feed packs records into [`RecordBatch`]. The stage has that mapped and encoded on its threads, and
//! hands it back in order, for documents, chunks or a job's outputs to take.

mod batch;
mod chunks;
mod convert;
mod feed;
mod mapping;
mod stage;
mod worker;
mod xslt;

use std::sync::Arc;

use recordmill_parsers::ReadRules;
use recordmill_settings::{Form, Write};
use recordmill_store::SwapSpace;
use recordmill_writers::{Writer, WriterOptions};

pub use batch::{RecordBatch, RecordMeta, RecordOrigin};
pub use chunks::{BatchHeader, ChunkBoundary, ChunkDocument, ChunkRange, Chunker};
pub use convert::convert;
pub use feed::{RecordFeed, RecordFilter};
pub use mapping::Mapping;
pub use stage::TransformStage;
pub use worker::TransformWorker;
pub use xslt::parse_program_output;

use crate::state::Counters;
use crate::{Error, Profile};

/// A profile, checked and compiled.
pub struct CompiledProfile {
    pub profile: Profile,
    pub rules: Arc<ReadRules>,
    pub space: Arc<SwapSpace>,
    pub mapping: Mapping,
    /// Each value is encoded for each of them.
    pub writers: Vec<Arc<dyn Writer>>,
    /// What file names take from each value.
    pub fields: Vec<String>,
}

impl CompiledProfile {
    pub fn for_conversion(profile: &Profile) -> Result<Self, Error> {
        let write = &profile.settings.write;
        let form = write.to.unwrap_or_default();
        let mut compiled = Self::new(profile, &[(form, write)])?;
        compiled.writers.push(compiled.writer(form, write)?);
        Ok(compiled)
    }

    /// `forms` are those that will be written, since they decide what reading must keep.
    pub fn new(profile: &Profile, forms: &[(Form, &Write)]) -> Result<Self, Error> {
        let mut mapping = Mapping::new(&profile.settings)?;
        let mut profile = profile.clone();
        let settings = &mut profile.settings;
        let shares = |&(form, write): &(Form, &Write)| match form {
            Form::Csv | Form::Fixed => write.layout.is_none() && !settings.nodes.is_empty(),
            Form::Idoc | Form::IdocXml => write.schema.is_none() && settings.input.schema.is_some(),
            _ => false,
        };
        profile.options.shares_definitions = forms.iter().any(shares);
        profile.options.keep_envelopes |= mapping.uses_envelope()
            || settings.chunk.batch.is_some()
            || forms.iter().any(|(form, _)| matches!(form, Form::Xml | Form::Isf));
        profile.options.keep_source |= matches!(mapping, Mapping::Xslt(_));
        let rules = profile.rules()?;
        mapping.read_by(&rules);
        Ok(Self {
            rules: Arc::new(rules),
            space: profile.swap_space(),
            profile,
            mapping,
            writers: Vec::new(),
            fields: Vec::new(),
        })
    }

    pub fn writer(&self, form: Form, write: &Write) -> Result<Arc<dyn Writer>, Error> {
        let settings = &self.rules.settings;
        let own = match (form, &write.layout, &write.schema) {
            (Form::Csv | Form::Fixed, Some(layout), _) => Some(Profile::named(layout)?.rules()?),
            (Form::Idoc | Form::IdocXml, _, Some(schema)) => {
                Some(Profile::new().schema(schema).rules()?)
            }
            _ => None,
        };
        // A layout that reads is the writer's too only if it fits, and if no mapping may have changed the shape.
        let is_shared = form != Form::Csv || !settings.map.is_set() && !self.rules.has_widths();
        let options = WriterOptions {
            write,
            limits: &settings.limits,
            definitions: own.as_ref().or(is_shared.then_some(&*self.rules)).map(writer_template),
            is_mapped: settings.map.is_set(),
            space: self.space.clone(),
            counters: Arc::new(Counters::new(settings)),
            now: self.profile.now,
        };
        recordmill_writers::writer(form, &options)
            .map_err(|why| Error::profile(format!("cannot write {form}: {why}")))
    }

    /// Whether the engine's own text is what is wanted.
    pub fn changes_nothing(&self) -> bool {
        let settings = &self.rules.settings;
        settings.write.to.unwrap_or_default() == Form::JsonLines
            && !settings.map.is_set()
            && settings.chunk.size.is_none()
    }

    /// Whether a stylesheet runs once for each chunk, and so makes its document itself.
    pub fn maps_chunks(&self) -> bool {
        matches!(self.mapping, Mapping::Xslt(_)) && self.rules.settings.chunk.size.is_some()
    }

    /// In other forms, a chunk is just its records.
    pub fn has_chunk_documents(&self, form: Form) -> bool {
        matches!(form, Form::JsonLines | Form::Json | Form::Isf) && !self.maps_chunks()
    }

    /// The most that a mapping takes. In memory, a record has about ten times the size of its text.
    fn longest_mapped(&self) -> usize {
        (self.rules.settings.limits.memory.0 / 8).max(1 << 20)
    }
}

/// What a writer needs of the rules that have its layout or definitions.
pub fn writer_template(rules: &ReadRules) -> recordmill_writers::WriterDefinitions<'_> {
    recordmill_writers::WriterDefinitions {
        settings: &rules.settings,
        layout: rules.layout.as_ref(),
        idoc: rules.schemas.idoc.as_ref(),
    }
}
