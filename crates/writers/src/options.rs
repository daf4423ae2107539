//! Everything that a writer is made from.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use recordmill_core::Charset;
use recordmill_core::column::ExpectedColumns;
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::layout::Layout;
use recordmill_settings::{Limits, Settings, Write};
use recordmill_store::SwapSpace;

use crate::table::{ColumnSelection, KeptTypes};

/// Gives out the control numbers of interchanges and groups.
pub trait ControlNumberSource: Send + Sync {
    /// The next number of the counter `name`. No number of a counter is ever given twice.
    fn next(&self, name: &str) -> io::Result<u64>;
}

/// The layout or IDoc definitions that a writer follows, with the settings of their profile.
#[derive(Clone, Copy)]
pub struct WriterDefinitions<'a> {
    pub settings: &'a Settings,
    pub layout: Option<&'a Arc<Layout>>,
    pub idoc: Option<&'a Arc<IdocDefinitions>>,
}

/// The settings and shared resources that [`writer`](crate::writer) needs.
pub struct WriterOptions<'a> {
    pub write: &'a Write,
    pub limits: &'a Limits,
    pub definitions: Option<WriterDefinitions<'a>>,
    /// Whether a mapping made the values. If so, no sender has vouched for their envelopes.
    pub is_mapped: bool,
    /// What the mapping and the profile say of a table's columns, whatever the input.
    pub expected: Arc<ExpectedColumns>,
    /// Set in a job, whose later files get the types that were inferred for its earlier ones.
    pub kept_types: Option<Arc<KeptTypes>>,
    /// Set for Arrow batches that have just these columns.
    pub selection: Option<Arc<ColumnSelection>>,
    /// Where documents keep what they hold back.
    pub space: Arc<SwapSpace>,
    pub counters: Arc<dyn ControlNumberSource>,
    /// The time for headers that have no date. If absent, it is the time of writing.
    pub now: Option<Timestamp>,
}

/// A value from `[write.envelope]`, for headers that lack it.
#[derive(Clone)]
pub(crate) struct EnvelopeDefault {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

impl WriterOptions<'_> {
    pub(crate) fn charset(&self) -> Charset {
        self.write.encoding.map_or(Charset::Utf8, |label| label.0)
    }

    pub(crate) fn line_end_or(&self, default: &str) -> Vec<u8> {
        self.write.line_end.as_deref().unwrap_or(default).into()
    }

    pub(crate) fn envelope_defaults(&self) -> Vec<EnvelopeDefault> {
        let entries = self.write.envelope.iter();
        entries
            .map(|(name, value)| EnvelopeDefault {
                name: name.clone().into(),
                value: value.text.clone().into(),
            })
            .collect()
    }
}
