//! Copies EDI without some of its segments, and takes those off its counts and totals.

use std::ops::Range;

use recordmill_core::Span;
use recordmill_core::edi::EnvelopeLevel;
use recordmill_definitions::edi::{HeaderSpec, SegmentRole, counted_tag};
use recordmill_parsers::ScannedSegment;

use super::totals::{AmountSegment, MessageTotals};
use super::values::{Decimals, SegmentValues, parse_amount};
use crate::redact::amounts::{Amount, AmountGraph, Progress};
use crate::redact::file_type::RangeFilter;
use crate::redact::windows::TextWindow;
use crate::redact::written_number::{ONE, WrittenNumber};

/// How many of each are dropped in the envelope around them.
#[derive(Default)]
struct DroppedCounts {
    groups: i128,
    messages: i128,
    segments: i128,
    lines: i128,
}

pub struct EdiCut<'a> {
    filter: RangeFilter<'a>,
    out: Vec<u8>,
    /// How much of the window has been copied or passed over.
    copied: usize,
    /// Numbers in `out`, with their new values.
    edits: Vec<(WrittenNumber, i128)>,
    graph: AmountGraph,
    /// The totals of the open message. A dropped message has none.
    message: Option<MessageTotals>,
    line_tag: &'static str,
    has_groups: bool,
    dropped: DroppedCounts,
}

impl<'a> EdiCut<'a> {
    pub fn new(dropped: &'a [Range<u64>]) -> Self {
        Self {
            filter: RangeFilter::new(dropped),
            out: Vec::new(),
            copied: 0,
            edits: Vec::new(),
            graph: AmountGraph::default(),
            message: None,
            line_tag: "",
            has_groups: false,
            dropped: DroppedCounts::default(),
        }
    }

    #[inline]
    pub fn take(&mut self, segment: &ScannedSegment<'_>, window: TextWindow<'_>) {
        self.copy_up_to(window, segment.span.start);
        let is_dropped = self.filter.is_dropped(window.offset_of(segment.span.start));
        let values = SegmentValues { text: window.bytes, segment };
        match segment.role {
            SegmentRole::Header(header) => self.take_header(values, header, is_dropped),
            SegmentRole::Trailer(trailer) if !is_dropped => {
                let count = match trailer.level {
                    EnvelopeLevel::Message => self.dropped.segments,
                    EnvelopeLevel::Interchange if self.has_groups => self.dropped.groups,
                    EnvelopeLevel::Interchange | EnvelopeLevel::Group => self.dropped.messages,
                };
                self.lower_count(values, trailer.count, 1, count);
            }
            _ if self.message.is_some() => self.take_body(values, is_dropped),
            _ => {}
        }
    }

    fn take_header(&mut self, values: SegmentValues<'_>, header: HeaderSpec, is_dropped: bool) {
        self.end_message();
        match header.level {
            EnvelopeLevel::Interchange => {
                self.dropped = DroppedCounts::default();
                self.has_groups = values.segment.tag == b"ISA";
            }
            EnvelopeLevel::Group => {
                self.has_groups = true;
                self.dropped.groups += i128::from(is_dropped);
                self.dropped.messages = 0;
            }
            EnvelopeLevel::Message if is_dropped => self.dropped.messages += 1,
            EnvelopeLevel::Message => {
                self.dropped.segments = 0;
                self.dropped.lines = 0;
                self.line_tag = counted_tag(values.code(header.subject)).unwrap_or("LIN");
                self.message = Some(MessageTotals::new(values, header));
            }
        }
    }

    fn take_body(&mut self, values: SegmentValues<'_>, is_dropped: bool) {
        let tag = values.segment.tag;
        if is_dropped {
            self.dropped.segments += 1;
            self.dropped.lines += i128::from(tag == self.line_tag.as_bytes());
        } else if tag == b"CTT" {
            self.lower_count(values, 1, 1, self.dropped.lines);
        } else if tag == b"CNT" && values.code(1) == b"2" {
            self.lower_count(values, 1, 2, self.dropped.lines);
        }
        let Self { message: Some(message), graph, out, .. } = self else { return };
        let make_amount = &mut |_, span: Span, decimals| {
            if is_dropped {
                return parse_amount(&values.text[span], decimals).map(Amount::dropped);
            }
            Some(graph.add(number_in_output(out, values, span, decimals)?, "", true))
        };
        message.take(&mut AmountSegment { values, make_amount });
    }

    fn lower_count(
        &mut self,
        values: SegmentValues<'_>,
        element: usize,
        component: usize,
        by: i128,
    ) {
        let span = values.span(element, component).filter(|_| by > 0);
        if let Some(count) =
            span.and_then(|(_, span)| number_in_output(&self.out, values, span, Decimals::Written))
        {
            let lowered = (count.value - by * ONE).max(0);
            self.edits.push((count, lowered));
        }
    }

    #[inline]
    fn copy_up_to(&mut self, window: TextWindow<'_>, end: usize) {
        self.filter.copy_kept(
            window.offset_of(self.copied),
            &window.bytes[self.copied..end],
            &mut self.out,
        );
        self.copied = end;
    }

    /// `len` is how much of the window has been scanned.
    pub fn end_window(&mut self, window: TextWindow<'_>, len: usize) {
        self.copy_up_to(window, len);
        self.copied = 0;
    }

    fn end_message(&mut self) {
        let Some(message) = self.message.take() else { return };
        message.finish();
        self.graph.settle(Progress::Complete, |outcome| {
            if !outcome.is_unchanged {
                self.edits.push((outcome.number.clone(), outcome.value));
            }
        });
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_message();
        self.edits.sort_by_key(|(number, _)| number.at);
        let mut adjusted = Vec::with_capacity(self.out.len());
        let mut copied = 0;
        for (number, value) in self.edits {
            let Some(before) = self.out.get(copied..number.at as usize) else { continue };
            adjusted.extend_from_slice(before);
            adjusted.extend(number.at_any_length(value));
            copied = number.at as usize + number.text.len();
        }
        adjusted.extend_from_slice(self.out.get(copied..).unwrap_or_default());
        adjusted
    }
}

/// A number of the segment that is copied next.
fn number_in_output(
    out: &[u8],
    values: SegmentValues<'_>,
    span: Span,
    decimals: Decimals,
) -> Option<WrittenNumber> {
    let at = out.len() + span.start - values.segment.span.start;
    WrittenNumber::new(at as u64, &values.text[span], |text| parse_amount(text, decimals))
}
