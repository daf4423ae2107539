//! Keeps copies of segments whose values are needed only if a later segment states their total.
//!
//! Few messages state a total of their quantities, and a copy costs less than reading a number.

use super::Segment;

/// Past this much text, the segments should be read, so that a message may have any size.
const MAX_LEN: usize = 32 << 10;

/// Why a segment is kept.
#[derive(Clone, Copy)]
pub enum DeferredRole {
    Line,
    FirstQuantityOfLine,
    Quantity,
}

#[derive(Default)]
pub struct DeferredSegments {
    text: Vec<u8>,
    /// The role of each segment, and its end in `text`.
    segments: Vec<(DeferredRole, usize)>,
}

impl DeferredSegments {
    #[inline(always)]
    pub fn push(&mut self, role: DeferredRole, segment: &Segment<'_>) {
        self.text.extend_from_slice(segment.text);
        self.segments.push((role, self.text.len()));
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.text.len() > MAX_LEN
    }

    /// Takes out all segments. Each gets the tag, position and depth of `latest`, which do not matter.
    pub fn drain(
        &mut self,
        latest: &Segment<'_>,
        mut read: impl FnMut(DeferredRole, &Segment<'_>),
    ) {
        let mut start = 0;
        for &(role, end) in &self.segments {
            read(role, &Segment { text: &self.text[start..end], ..*latest });
            start = end;
        }
        self.clear();
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.segments.clear();
    }
}
