//! The envelopes round a record, as they are written, for a file that holds only some records.

use std::sync::Arc;

use recordmill_core::{EnvelopeLayer, Plan, TrailerCount};

use super::decoder::EdiDecoder;
use recordmill_definitions::edi::standard::{EnvelopeLevel, HeaderSpec, SegmentRole};
use recordmill_definitions::edi::syntax::Delimiter;

#[derive(Default)]
pub struct Layers {
    /// The UNA, or an empty layer; the interchange; the group.
    open: [Option<Arc<EnvelopeLayer>>; 3],
    /// The UNA that holds.
    pub advice: Vec<u8>,
    line_end: &'static [u8],
}

impl Layers {
    /// Takes the start of an interchange, or of bare messages.
    pub fn begin(&mut self, text: &[u8], terminator: Delimiter, plan: &mut Plan) {
        let ends = |line_end: &&[u8]| {
            memchr::memmem::find(text, &[terminator.as_bytes(), line_end].concat()).is_some()
        };
        self.line_end = [&b"\r\n"[..], b"\n"].into_iter().find(ends).unwrap_or_default();
        let opening = if self.advice.is_empty() {
            Vec::new()
        } else {
            [&self.advice, self.line_end].concat()
        };
        self.open = [
            Some(Arc::new(EnvelopeLayer {
                opening,
                line_end: self.line_end,
                ..EnvelopeLayer::default()
            })),
            None,
            None,
        ];
        self.tell(plan);
    }

    /// Takes a header that stands above the records.
    pub fn open(
        &mut self,
        decoder: &EdiDecoder,
        header: HeaderSpec,
        text: &[u8],
        reference: &[u8],
        plan: &mut Plan,
    ) {
        let delimiters = decoder.syntax.delimiters;
        let (mut closing, mut at) = (header.trailer.as_bytes().to_vec(), 0);
        for element in 1..=2 {
            closing.extend(delimiters.element.as_bytes());
            match (decoder.dialect.role)(header.trailer.as_bytes()) {
                SegmentRole::Trailer { count, .. } if count == element => at = closing.len(),
                _ if decoder.dialect.is_x12() => closing.extend(reference),
                _ => delimiters.release_into(reference, &mut closing),
            }
        }
        closing.extend([delimiters.terminator.as_bytes(), self.line_end].concat());
        let (opening, count) =
            ([text, self.line_end].concat(), Some(TrailerCount { at, except: b"TA1" }));
        let layer = EnvelopeLayer {
            opening,
            closing,
            count,
            line_end: self.line_end,
            ..EnvelopeLayer::default()
        };
        self.open[header.tier as usize + 1] = Some(Arc::new(layer));
        self.tell(plan);
    }

    pub fn close(&mut self, tier: EnvelopeLevel, plan: &mut Plan) {
        if self.open.get_mut(tier as usize + 1).and_then(Option::take).is_some() {
            self.tell(plan);
        }
    }

    fn tell(&self, plan: &mut Plan) {
        plan.wrap(self.open.iter().flatten().cloned().collect());
    }
}
