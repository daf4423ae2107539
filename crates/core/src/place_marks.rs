//! Lets a parser say where in the input each value stands, for those who show both side by side.
//!
//! A mark is JSON white space before a value, so it moves with that value when records are grouped
//! or cut into loops. It is two binary numbers, the start and the length, each ended by a line feed.
//! A value that is made of several pieces of input has several marks. Record text has none of these
//! bytes otherwise, as it is compact and its strings are escaped.

use std::ops::Range;
use std::sync::Arc;

use crate::Span;
use crate::json::JsonBuffer;

const ZERO: u8 = b'\t';
const ONE: u8 = b'\r';
const NUMBER_END: u8 = b'\n';

/// Turns offsets in a batch into bytes of its document.
type ToDocumentBytes = dyn Fn(Span) -> Range<u64> + Send + Sync;

/// Writes marks. The default is off and writes nothing, as in every reading but the viewer's second.
#[derive(Clone, Default)]
pub struct PlaceMarker(Option<Arc<ToDocumentBytes>>);

impl PlaceMarker {
    pub fn new(to_document_bytes: impl Fn(Span) -> Range<u64> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(to_document_bytes)))
    }

    /// A fast path that writes no marks must not be taken if this holds.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Marks the value that begins at the offset `at` of `out`.
    #[inline(always)]
    pub fn mark_at(&self, out: &mut JsonBuffer, at: usize, span: Span) {
        if let Some(to_document_bytes) = &self.0 {
            insert_mark(out, at, to_document_bytes(span));
        }
    }

    /// Marks the value that will be written next.
    #[inline(always)]
    pub fn mark_next(&self, out: &mut JsonBuffer, span: Span) {
        self.mark_at(out, out.len(), span);
    }

    /// Marks the string whose opening quote has just been written.
    #[inline(always)]
    pub fn mark_open_string(&self, out: &mut JsonBuffer, span: Span) {
        self.mark_at(out, out.len().saturating_sub(1), span);
    }

    /// Adds a string member, as [`JsonBuffer::member`] does, with its mark.
    #[inline]
    pub fn member(&self, out: &mut JsonBuffer, name: &[u8], text: &[u8], span: Span) {
        out.byte(b',');
        out.key(name);
        self.mark_next(out, span);
        out.string(text);
    }
}

#[cold]
fn insert_mark(out: &mut JsonBuffer, at: usize, bytes: Range<u64>) {
    let mut mark = Vec::new();
    for number in [bytes.start, bytes.end.saturating_sub(bytes.start)] {
        for bit in (0..u64::BITS - number.leading_zeros()).rev() {
            mark.push(if number >> bit & 1 == 1 { ONE } else { ZERO });
        }
        mark.push(NUMBER_END);
    }
    out.insert(at, &mark);
}

/// Whether this byte of record text belongs to a mark.
#[inline(always)]
pub fn is_mark_byte(byte: u8) -> bool {
    byte < b' '
}

/// The bytes of the document that these marks name.
pub fn read_marks(marks: &[u8]) -> Vec<Range<u64>> {
    let read_number =
        |bits: &[u8]| bits.iter().fold(0, |sum, &bit| sum << 1 | u64::from(bit == ONE));
    let numbers: Vec<u64> = marks.split(|&byte| byte == NUMBER_END).map(read_number).collect();
    let (pairs, _) = numbers.as_chunks();
    pairs.iter().map(|&[start, len]| start..start.saturating_add(len)).collect()
}

/// Where `part` stands in `whole`, if it is a slice of that.
#[inline]
pub fn span_within(whole: &[u8], part: &[u8]) -> Option<Span> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    let end = start + part.len();
    if end <= whole.len() { Some(start..end) } else { None }
}
