//! The source text of the envelopes round a record.
//!
//! A file that holds only some of the records needs these headers, and trailers with new counts.

use std::sync::Arc;

use memchr::memmem;
use recordmill_core::edi::{Delimiter, EnvelopeLevel};
use recordmill_core::{EnvelopeLayer, Plan, TrailerCount};
use recordmill_definitions::edi::{HeaderSpec, SegmentRole};

use crate::edi::decoder::EdiDecoder;

#[derive(Default)]
pub struct SourceLayers {
    /// The layers of the UNA, which may be empty, of the interchange, and of the group.
    open: [Option<Arc<EnvelopeLayer>>; 3],
    /// The text of the UNA that is in force, if one is.
    pub una: Vec<u8>,
    /// What follows each terminator in this interchange.
    line_end: &'static [u8],
}

impl SourceLayers {
    /// Takes the start of an interchange, or of messages that stand in none.
    pub fn begin(&mut self, text: &[u8], terminator: Delimiter, plan: &mut Plan) {
        let follows_terminator = |line_end: &&[u8]| {
            memmem::find(text, &[terminator.as_bytes(), line_end].concat()).is_some()
        };
        self.line_end =
            [&b"\r\n"[..], b"\n"].into_iter().find(follows_terminator).unwrap_or_default();
        let mut layer = EnvelopeLayer { line_end: self.line_end, ..EnvelopeLayer::default() };
        if !self.una.is_empty() {
            layer.opening = [&self.una, self.line_end].concat();
        }
        self.open = [Some(Arc::new(layer)), None, None];
        self.add_to(plan);
    }

    /// Takes a header that stands above the records, and prepares its trailer.
    pub fn open(
        &mut self,
        decoder: &EdiDecoder,
        header: HeaderSpec,
        text: &[u8],
        reference: &[u8],
        plan: &mut Plan,
    ) {
        let delimiters = decoder.syntax.delimiters;
        let mut closing = header.trailer.as_bytes().to_vec();
        let mut count_offset = 0;
        for element in 1..=2 {
            closing.extend(delimiters.element.as_bytes());
            match (decoder.standard.role)(header.trailer.as_bytes()) {
                SegmentRole::Trailer(trailer) if trailer.count == element => {
                    count_offset = closing.len()
                }
                _ if decoder.standard.is_x12() => closing.extend(reference),
                _ => delimiters.release_into(reference, &mut closing),
            }
        }
        closing.extend(delimiters.terminator.as_bytes());
        closing.extend(self.line_end);
        let layer = EnvelopeLayer {
            opening: [text, self.line_end].concat(),
            closing,
            count: Some(TrailerCount { at: count_offset, except: b"TA1" }),
            line_end: self.line_end,
            ..EnvelopeLayer::default()
        };
        self.open[header.level as usize + 1] = Some(Arc::new(layer));
        self.add_to(plan);
    }

    pub fn close(&mut self, level: EnvelopeLevel, plan: &mut Plan) {
        // A message has no layer.
        let Some(layer) = self.open.get_mut(level as usize + 1) else { return };
        if layer.take().is_some() {
            self.add_to(plan);
        }
    }

    fn add_to(&self, plan: &mut Plan) {
        plan.set_source_envelope(self.open.iter().flatten().cloned().collect());
    }
}
