//! The settings that the EDI writer's encoders and documents share.

use std::sync::Arc;

use jiff::Timestamp;
use recordmill_core::Charset;
use recordmill_definitions::edi::ElementPosition;
use recordmill_settings::Delimiters;
use recordmill_store::SwapSpace;

use super::position::position_of;
use crate::options::{ControlNumberSource, EnvelopeDefault, WriterOptions};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EdiStandard {
    Edifact,
    X12,
}

pub(super) struct EdiWriterSettings {
    pub standard: EdiStandard,
    /// The profile's delimiters, which overrule a header's.
    pub delimiters: Delimiters,
    pub envelope_defaults: Vec<EnvelopeDefault>,
    /// Whether counters replace the control numbers that interchanges and groups come with.
    pub renumber: bool,
    /// Whether a mapping made the records.
    pub is_mapped: bool,
    /// Whether UNOA and UNOB are held to their repertoires, and not just to ASCII.
    pub has_strict_repertoires: bool,
    /// For text whose header names no character set.
    pub charset: Charset,
    pub line_end: Vec<u8>,
    /// For headers that have no date. If absent, it is the time of writing.
    pub now: Option<Timestamp>,
    pub space: Arc<SwapSpace>,
    pub counters: Arc<dyn ControlNumberSource>,
}

impl EdiWriterSettings {
    pub fn new(standard: EdiStandard, options: &WriterOptions<'_>) -> Self {
        let write = options.write;
        Self {
            standard,
            delimiters: write.delimiters,
            envelope_defaults: options.envelope_defaults(),
            renumber: write.renumber,
            is_mapped: options.is_mapped,
            has_strict_repertoires: options.is_mapped || write.envelope.contains_key("UNB01"),
            charset: options.charset(),
            line_end: options.line_end_or(""),
            now: options.now,
            space: options.space.clone(),
            counters: options.counters.clone(),
        }
    }

    #[inline]
    pub fn is_x12(&self) -> bool {
        self.standard == EdiStandard::X12
    }

    /// Whether the profile has a value for this position in the header `tag`.
    pub fn has_default(&self, tag: &[u8], position: ElementPosition) -> bool {
        self.envelope_defaults
            .iter()
            .any(|default| position_of(tag, &default.name) == Some(position))
    }
}
