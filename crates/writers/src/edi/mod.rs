//! EDIFACT and X12.
//!
//! The encoder (`encoder.rs`) writes a record's segments, and completes and checks the headers
//! round them. It cannot know control numbers, the counts of groups and interchanges, or which
//! character set all messages of an interchange fit. It leaves placeholders for those
//! (`frame.rs`), which the document (`document.rs`) fills in.

mod charsets;
mod data_segment;
mod decimal_mark;
mod document;
mod enclosure;
mod encoder;
mod fast_path;
mod frame;
mod header_checks;
mod header_defaults;
mod header_text;
mod mapped_numbers;
mod numbering;
mod payload;
mod position;
mod sent;
mod service;
mod settings;
mod syntax;

use std::io;
use std::sync::Arc;

use self::document::EdiDocument;
use self::encoder::EdiEncoder;
use self::position::position_of;
pub use self::sent::SentMessage;
use self::settings::{EdiStandard, EdiWriterSettings};
use self::syntax::SegmentSyntax;
use crate::dates::{Dialect, MappedDates};
use crate::error::SetupError;
use crate::options::WriterOptions;
use crate::segments::SegmentWalker;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

pub(crate) struct EdiWriter {
    settings: Arc<EdiWriterSettings>,
    dates: Option<MappedDates>,
}

impl EdiWriter {
    pub fn edifact(options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        Self::new(EdiStandard::Edifact, options)
    }

    pub fn x12(options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        Self::new(EdiStandard::X12, options)
    }

    fn new(standard: EdiStandard, options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        let (headers, dialect) = match standard {
            EdiStandard::Edifact => (["UNB", "UNG", "UNH"], Dialect::Edifact),
            EdiStandard::X12 => (["ISA", "GS", "ST"], Dialect::X12),
        };
        for name in options.write.envelope.keys() {
            if headers.iter().all(|tag| position_of(tag.as_bytes(), name.as_bytes()).is_none()) {
                return Err(SetupError::UnknownEnvelopeElement { name: name.clone(), headers });
            }
        }
        let settings = EdiWriterSettings::new(standard, options);
        // Delimiters that can never work are reported now, and not for each record.
        SegmentSyntax::new(&settings, None, None).map_err(SetupError::EdiDelimiters)?;
        Ok(Self { settings: Arc::new(settings), dates: MappedDates::new(dialect, options) })
    }
}

impl Writer for EdiWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        let encoder = EdiEncoder::new(self.settings.clone());
        Box::new(SegmentWalker::new(encoder).with_dates(self.dates.clone()))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let state = start.saved_state()?.unwrap_or_default();
        Ok(Box::new(EdiDocument::new(self.settings.clone(), state)))
    }
}
