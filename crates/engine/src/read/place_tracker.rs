//! Gives the batches round some wanted bytes of a document their [`PlaceMarker`].

use std::ops::Range;

use recordmill_core::{Charset, PlaceMarker, Span};
use recordmill_definitions::table::typed::RowTextIndex;

/// How the bytes of a batch differ from those that its document's offsets count.
#[derive(Clone, Copy)]
pub(super) enum BatchEncoding {
    Unchanged,
    DecodedFrom(Charset),
    TypedRows,
}

impl BatchEncoding {
    /// How many bytes of the document the first `len` of a batch's are.
    fn document_len(self, bytes: &[u8], len: usize) -> u64 {
        match self {
            Self::Unchanged => len as u64,
            Self::DecodedFrom(charset) => charset.encoded_len(&bytes[..len]) as u64,
            Self::TypedRows => RowTextIndex::new(bytes).text_offset(len) as u64,
        }
    }
}

pub(super) struct PlaceTracker {
    pub wanted: Range<u64>,
    /// Where in the document the next batch begins.
    pub byte: u64,
}

impl PlaceTracker {
    /// The marker for the next batch. It is off if that has none of the wanted bytes.
    pub fn marker(&self, bytes: &[u8], encoding: BatchEncoding) -> PlaceMarker {
        let start = self.byte;
        if start > self.wanted.end
            || start + encoding.document_len(bytes, bytes.len()) < self.wanted.start
        {
            return PlaceMarker::default();
        }
        let in_document = move |span: Span| start + span.start as u64..start + span.end as u64;
        match encoding {
            BatchEncoding::Unchanged => PlaceMarker::new(in_document),
            BatchEncoding::DecodedFrom(charset) => {
                let offsets = encoded_offsets(bytes, charset);
                PlaceMarker::new(move |span| {
                    let offset = |at: usize| offsets[at.min(offsets.len() - 1)];
                    in_document(offset(span.start)..offset(span.end))
                })
            }
            BatchEncoding::TypedRows => {
                let index = RowTextIndex::new(bytes);
                let rows = bytes.to_vec();
                PlaceMarker::new(move |span| in_document(index.text_span(&rows, span)))
            }
        }
    }

    /// Moves past as many of a batch's bytes as were planned.
    pub fn advance(&mut self, bytes: &[u8], planned: usize, encoding: BatchEncoding) {
        self.byte += encoding.document_len(bytes, planned);
    }
}

/// For each offset in the UTF-8 `text`, and for its end, the offset in what it was decoded from.
fn encoded_offsets(text: &[u8], charset: Charset) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(text.len() + 1);
    let mut encoded_len = 0;
    for character in text.chunk_by(|_, next| next & 0xC0 == 0x80) {
        offsets.resize(offsets.len() + character.len(), encoded_len);
        encoded_len += charset.encoded_len(character);
    }
    offsets.push(encoded_len);
    offsets
}
