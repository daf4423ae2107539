//! Begins and ends the occurrences, and the records that they make.

use recordmill_core::{JsonBuffer, Plan, Span, Unit, Window};

use super::{XmlFramer, XmlScanners, XmlState};
use crate::SMALL_RECORD;
use crate::xml::builder::RecordBuilder;
use crate::xml::extent::{ElementEnd, OnNested};
use crate::xml::unclosed::FailedSearch;

/// How much of an occurrence [`RecordBuilder::count`] gets.
const COUNTED_LEN: usize = 4096;

pub(super) struct OccurrenceStart<'a> {
    pub name: &'a [u8],
    pub span: Span,
    pub is_empty: bool,
}

/// Who reads an occurrence.
#[derive(Clone, Copy)]
enum OccurrenceReader {
    /// A decoder does, up to this offset.
    Decoder { end: usize },
    /// The framer streams it.
    Framer,
}

impl<B: RecordBuilder> XmlFramer<B> {
    /// Plans the occurrence that `tag` begins, or starts to stream it.
    pub(super) fn read_occurrence(
        &mut self,
        scanners: &mut XmlScanners<'_>,
        tag: &OccurrenceStart<'_>,
        plan: &mut Plan,
    ) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let start = tag.span.start;
        let counted_end = start + COUNTED_LEN;
        match self.choose_reader(scanners, tag, plan)? {
            OccurrenceReader::Decoder { end } => {
                self.begin_occurrence(tag.name, start, plan);
                B::count(&input[start..end.min(counted_end)], &mut self.facts);
                plan.unit(Unit::new(start..end, 0));
                self.end_occurrence(end, plan);
                Some(end)
            }
            // Only a known vocabulary counts anything.
            OccurrenceReader::Framer
                if input.len() < counted_end && !last && B::RECORD_ELEMENT.is_some() =>
            {
                None
            }
            OccurrenceReader::Framer => {
                self.begin_occurrence(tag.name, start, plan);
                B::count(&input[start..input.len().min(counted_end)], &mut self.facts);
                self.state = XmlState::Streaming;
                Some(start)
            }
        }
    }

    /// A decoder reads an occurrence whose end is near. Returns `None` if it takes more input to
    /// tell.
    #[inline]
    fn choose_reader(
        &mut self,
        scanners: &mut XmlScanners<'_>,
        tag: &OccurrenceStart<'_>,
        plan: &Plan,
    ) -> Option<OccurrenceReader> {
        // Entities draw on one budget, so occurrences that may use them are read in series.
        if !self.walker.doctype.entities.is_empty() {
            return Some(OccurrenceReader::Framer);
        }
        if tag.is_empty {
            return Some(OccurrenceReader::Decoder { end: tag.span.end });
        }
        let window = scanners.window;
        let search_end = tag.span.end + SMALL_RECORD.min(plan.value_size());
        let within = tag.span.end..search_end.min(window.bytes.len());
        let on_nested = self.missing_end_tag.on_nested();
        let nested = match scanners.end_tags.find_end(
            &mut scanners.tokenizer,
            tag.name,
            within,
            on_nested,
        ) {
            ElementEnd::At(end) => return Some(OccurrenceReader::Decoder { end }),
            ElementEnd::NotFound { nested } => nested,
        };

        let reached_end = window.bytes.len() < search_end;
        let gave_up = on_nested == OnNested::GiveUp && nested.is_some();
        if reached_end && !window.last && !gave_up {
            return None;
        }
        let search = FailedSearch {
            record_start: tag.span.start,
            nested,
            follows_record: self.has_found_record,
            reached_end,
        };
        Some(match self.missing_end_tag.presumed_end(window, &search, &self.outside.names) {
            Some(end) => OccurrenceReader::Decoder { end },
            None => OccurrenceReader::Framer,
        })
    }

    /// Begins an occurrence, and a record for it unless one is gathering.
    pub(super) fn begin_occurrence(&mut self, name: &[u8], at: usize, plan: &mut Plan) {
        self.count_root(at, plan);
        self.has_found_record = true;
        self.same_name_tags = 0;
        self.resume_prefix.add_record();
        name.clone_into(&mut self.record_name);
        if self.every.is_some() {
            self.update_gathering_head(name, at, plan);
        }
        if plan.in_record() {
            self.outside.note_record();
            plan.text.byte(b',');
            return;
        }
        self.outside.begin_record(plan);
        if let Some(ancestors) = &mut self.ancestors {
            ancestors.begin_record(plan);
        }
        plan.begin(at);
        if self.every.is_some() {
            plan.text.raw(self.gathering_head.as_bytes());
        }
    }

    /// A record states one name and one set of namespaces for all that it gathers. So it ends before
    /// an occurrence that has others.
    fn update_gathering_head(&mut self, name: &[u8], at: usize, plan: &mut Plan) {
        let mut head = JsonBuffer::with_capacity(self.gathering_head.len());
        head.byte(b'{');
        self.outside.write_namespaces(&mut head);
        head.key(name);
        head.byte(b'[');
        if plan.in_record() && head != self.gathering_head {
            self.end_record(at, plan);
        }
        self.gathering_head = head;
    }

    pub(super) fn end_occurrence(&mut self, at: usize, plan: &mut Plan) {
        self.report_swallowed_elements(at, plan);
        self.state = XmlState::Outside;
        self.gathered += 1;
        if self.every.is_none_or(|every| self.gathered >= every) {
            self.end_record(at, plan);
        }
    }

    pub(super) fn end_record(&mut self, at: usize, plan: &mut Plan) {
        if self.every.is_some() {
            plan.text.raw(b"]}");
        }
        plan.end(at);
        self.gathered = 0;
    }
}
