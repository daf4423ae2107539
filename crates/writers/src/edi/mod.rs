//! EDIFACT and X12.

mod decimal;
mod document;
mod encoder;
mod header;
mod limits;
mod repertoire;
mod syntax;
mod usual;

use std::io;
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_definitions::edi::ElementPosition;
use recordmill_settings::Delimiters;
use recordmill_store::SwapSpace;

use crate::tree::{Walker, Walking};
use crate::{Counters, Document, DocumentStart, Encoder, Writer, WriterOptions};

const INTERCHANGE: usize = 0;
const GROUP: usize = 1;
const MESSAGE: usize = 2;

/// The kinds of frames. Those with a tier add it.
mod kind {
    /// Segments, in UTF-8.
    pub const TEXT: u8 = 0;
    /// A payload, whose bytes stay as they are.
    pub const RAW: u8 = 1;
    /// The character sets that can carry the text before it.
    pub const FITS: u8 = 2;
    /// A package, which trailers count.
    pub const PACKAGE: u8 = 3;
    /// A [`Head`](super::header::Head) that opens an envelope.
    pub const OPEN: u8 = 4;
    /// The same, unless that very envelope is open.
    pub const SHARE: u8 = 8;
    /// It ends the envelope, with this trailer if there is one.
    pub const CLOSE: u8 = 12;
    /// The [`Usage`](super::decimal::Usage) of the record that follows.
    pub const MARK_AHEAD: u8 = 16;
    /// The same, for a record that has begun already.
    pub const MARK: u8 = 17;
}

/// Bytes that no UTF-8 holds, for what only the document knows.
mod blank {
    pub const REFERENCE: u8 = 0xFF;
    pub const COUNT: u8 = 0xFE;
    pub const CHARSET: u8 = 0xFD;
    /// Parts the fields of a frame.
    pub const PARTING: u8 = 0xFC;
}

#[derive(Clone)]
pub struct Edi(Arc<Style>);

pub struct Style {
    is_x12: bool,
    delimiters: Delimiters,
    /// Values for headers that lack them.
    defaults: Vec<(Vec<u8>, Vec<u8>)>,
    renumber: bool,
    is_mapped: bool,
    /// Whether UNOA and UNOB are held to their repertoires, and not just to ASCII.
    is_exact: bool,
    /// For text whose header names no set.
    charset: Charset,
    line_end: Vec<u8>,
    now: Option<jiff::Timestamp>,
    space: Arc<SwapSpace>,
    counters: Arc<dyn Counters>,
}

impl Style {
    /// Whether the profile has a value for this place in the header `tag`.
    fn gives(&self, tag: &[u8], position: ElementPosition) -> bool {
        self.defaults.iter().any(|(name, _)| syntax::position_of(tag, name) == Some(position))
    }
}

impl Edi {
    pub fn new(is_x12: bool, options: &WriterOptions<'_>) -> Result<Self, String> {
        let write = options.write;
        let style = Style {
            is_x12,
            delimiters: write.delimiters,
            defaults: write
                .envelope
                .iter()
                .map(|(name, value)| (name.clone().into(), value.text.clone().into()))
                .collect(),
            renumber: write.renumber,
            is_mapped: options.is_mapped,
            is_exact: options.is_mapped || write.envelope.contains_key("UNB01"),
            charset: options.charset(),
            line_end: options.line_end(""),
            now: options.now,
            space: options.space.clone(),
            counters: options.counters.clone(),
        };
        let headers = if is_x12 { ["ISA", "GS", "ST"] } else { ["UNB", "UNG", "UNH"] };
        let is_field = |name: &str| {
            headers.iter().any(|tag| syntax::position_of(tag.as_bytes(), name.as_bytes()).is_some())
        };
        if let Some(name) = write.envelope.keys().find(|name| !is_field(name)) {
            return Err(format!(
                "write.envelope: `{name}` is no element of {}",
                headers.join(", ")
            ));
        }
        syntax::Syntax::new(&style, None, None)
            .map_err(|refusal| format!("write.delimiters: {}", refusal.0.1))?;
        Ok(Self(Arc::new(style)))
    }
}

impl Writer for Edi {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(Walking(Walker::default(), encoder::Segments::new(self.0.clone())))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        Ok(Box::new(document::Envelopes::new(self.0.clone(), start.saved()?.unwrap_or_default())))
    }
}
