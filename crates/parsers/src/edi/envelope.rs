//! Follows interchanges, groups and messages: checks their trailers, and cuts them into records.
//!
//! Segments of a record that follow each other are collected in a *run*, which becomes one unit of
//! the plan. The run must be flushed before anything else is added to the plan, and before the
//! window ends, since its offsets count in the window.

mod body_run;
mod control_numbers;
mod header;
mod landmarks;
mod nesting;
mod next_message;
mod schema_choice;
mod service_checks;
mod source_layers;
mod stretch;
mod trailer;

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{
    Counts, FaultDetail, Faults, FramerState, InputFacts, JsonBuffer, Plan, Span, TreeWriter, Unit,
    quoted,
};
use serde::{Deserialize, Serialize};

use self::control_numbers::ControlNumbers;
pub use self::nesting::ElementChecks;
use self::nesting::Nesting;
use self::next_message::HeaderPattern;
use self::source_layers::SourceLayers;
use self::stretch::Assumptions;
use super::decoder::EdiDecoder;
use super::segment::{IsaElement, RawSegment};
use super::unit_kind;
use crate::options::{Purpose, ValidationLevel};
use crate::rules::ReadRules;

/// The latest envelope of one level. Journals hold it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct EnvelopeState {
    /// The tag of the trailer that is awaited. It is set only while the envelope is open.
    trailer: Option<Cow<'static, str>>,
    reference: Vec<u8>,
    /// The header's values as JSON members, if the header stands above the records.
    members: JsonBuffer,
    /// Whether the header has an error, which rejects each record under it.
    #[serde(rename = "spoiled")]
    has_error: bool,
    #[serde(flatten)]
    tally: Tally,
}

/// What an envelope holds so far.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    groups: u64,
    /// The messages in it, including those in its groups.
    messages: u64,
    packages: u64,
    /// The messages and packages in it that stand in no group.
    ungrouped: u64,
}

impl Tally {
    /// Corrects a fork's tally, which began at the guess `start`, to begin at `actual_start`.
    fn moved(self, start: Self, actual_start: Self) -> Self {
        Self {
            groups: self.groups - start.groups + actual_start.groups,
            messages: self.messages - start.messages + actual_start.messages,
            packages: self.packages - start.packages + actual_start.packages,
            ungrouped: self.ungrouped - start.ungrouped + actual_start.ungrouped,
        }
    }
}

impl EnvelopeState {
    fn is_open(&self) -> bool {
        self.trailer.is_some()
    }
}

/// What the open record began with. Journals hold it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum RecordStart {
    Header(EnvelopeLevel),
    /// A segment that belongs in a message, and stands in none.
    Stray,
    /// A TA1 or a package.
    #[serde(rename = "Whole")]
    Standalone,
}

/// Segments that are not planned yet.
struct SegmentRun {
    span: Span,
    /// The first segment's position in its message, or 0 outside one.
    first_position: u64,
}

pub struct EnvelopeTracker {
    /// The decoder for the present delimiters and character set.
    pub decoder: Arc<EdiDecoder>,
    pub facts: InputFacts,
    pub counts: Counts,
    /// Present only if the records' source text is kept.
    pub source_layers: Option<SourceLayers>,

    /// The envelope that makes one record.
    record_level: EnvelopeLevel,
    validation: ValidationLevel,
    purpose: Purpose,
    /// Whether headers, trailers and landmarks are reported.
    audits: bool,
    /// Whether a message with fewer segments than its trailer says is rejected.
    needs_all_segments: bool,
    /// Whether the plan is told where each interchange begins.
    marks_interchanges: bool,

    /// Indexed by [`EnvelopeLevel`], as is `control_numbers`.
    envelopes: [EnvelopeState; 3],
    control_numbers: [ControlNumbers; 3],
    nesting: Nesting,
    pattern: HeaderPattern,
    record: Option<RecordStart>,
    /// Whether the last segment was a stray one.
    in_strays: bool,
    /// How many segments the open message has so far.
    position: u64,
    /// Whether the open record's text has no segment yet.
    is_record_empty: bool,
    run: Option<SegmentRun>,
    /// Whether the run is only to be checked, with a note in the plan for each of its segments.
    is_run_check_only: bool,
    /// The value that was read last.
    value: Vec<u8>,
    /// Present in a fork, until it is joined.
    assumptions: Option<Box<Assumptions>>,
}

impl EnvelopeTracker {
    pub fn new(decoder: EdiDecoder, record_level: EnvelopeLevel, rules: &ReadRules) -> Self {
        let ReadRules { settings, options, .. } = rules;
        let standard = decoder.standard;
        let segment_count_code = standard.count[EnvelopeLevel::Message as usize];
        Self {
            decoder: Arc::new(decoder),
            facts: InputFacts::default(),
            counts: Counts::default(),
            source_layers: options.keep_source.then(SourceLayers::default),
            record_level,
            validation: options.validation,
            purpose: options.purpose,
            audits: options.audits,
            needs_all_segments: options.purpose == Purpose::Deliver
                && !settings.sets_level_of(segment_count_code),
            marks_interchanges: settings.records.split.is_some()
                || options.purpose == Purpose::Screen,
            envelopes: Default::default(),
            control_numbers: Default::default(),
            nesting: Nesting::new(rules, standard.format),
            pattern: HeaderPattern::default(),
            record: None,
            in_strays: false,
            position: 0,
            is_record_empty: true,
            run: None,
            is_run_check_only: false,
            value: Vec::new(),
            assumptions: None,
        }
    }

    /// Journals hold the state as an array, so the order of its parts must not change.
    pub fn save(&self) -> Option<FramerState> {
        FramerState::of((
            self.counts,
            &self.envelopes,
            self.record,
            self.in_strays,
            self.position,
            self.is_record_empty,
            &self.nesting.walker,
            &self.nesting.tree,
            &self.nesting.group_version,
        ))
    }

    pub fn restore(&mut self, saved: &FramerState) -> Option<()> {
        (
            self.counts,
            self.envelopes,
            self.record,
            self.in_strays,
            self.position,
            self.is_record_empty,
            self.nesting.walker,
            self.nesting.tree,
            self.nesting.group_version,
        ) = saved.load()?;
        self.forget_pattern();
        Some(())
    }

    pub fn record_level(&self) -> EnvelopeLevel {
        self.record_level
    }

    pub fn is_open(&self, level: EnvelopeLevel) -> bool {
        self.envelopes[level as usize].is_open()
    }

    /// Whether any envelope is open, or stray segments are being read.
    pub fn expects_segments(&self) -> bool {
        self.in_strays || self.envelopes.iter().any(EnvelopeState::is_open)
    }

    /// The position of the latest segment, if a message is open.
    fn message_position(&self) -> Option<u64> {
        self.is_open(EnvelopeLevel::Message).then_some(self.position)
    }

    /// A fault's message, with the tag and the position of `segment`.
    pub fn fault_detail(&self, segment: &RawSegment<'_>, message: String) -> FaultDetail {
        FaultDetail::from(message).segment(segment.tag, self.message_position())
    }

    /// A fault's message, with the name and the place of one element of `segment`.
    fn element_detail(
        &self,
        segment: &RawSegment<'_>,
        element: usize,
        message: String,
    ) -> FaultDetail {
        let value = self.decoder.syntax.element_span(segment.input, segment.span.clone(), element);
        self.fault_detail(segment, message).element(segment.element_name(element)).value(value)
    }

    /// Adds `count` whole segments of the open record to the run.
    #[inline]
    pub fn extend_run(&mut self, span: Span, count: u64) {
        let first_position =
            if self.is_open(EnvelopeLevel::Message) { self.position + 1 } else { 0 };
        match &mut self.run {
            Some(run) => run.span.end = span.end,
            None => self.run = Some(SegmentRun { span, first_position }),
        }
        self.position += count;
        self.counts.segments += count;
    }

    /// Plans the run as one unit.
    pub fn flush(&mut self, plan: &mut Plan) {
        self.flush_as(unit_kind::SEGMENTS, plan);
    }

    /// Plans the run as one unit, with these flags of [`unit_kind`].
    pub fn flush_as(&mut self, flags: u32, plan: &mut Plan) {
        let Some(run) = self.run.take() else { return };
        let kind = if mem::take(&mut self.is_run_check_only) {
            unit_kind::CHECK_ONLY
        } else if mem::take(&mut self.is_record_empty) {
            flags | unit_kind::FIRST
        } else {
            flags
        };
        plan.use_decoder(&self.decoder);
        plan.unit(Unit::new(run.span, kind).numbered(run.first_position));
    }

    /// Plans the run as one unit that adds no text.
    fn flush_unwritten(&mut self, plan: &mut Plan) {
        let Some(run) = self.run.take() else { return };
        plan.use_decoder(&self.decoder);
        plan.unit(Unit::new(run.span, unit_kind::UNWRITTEN).numbered(run.first_position));
    }

    /// Adds one segment to the open record, inside its loops if the message has a schema.
    pub fn add_segment(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) {
        let span = segment.span_with_terminator();
        if self.is_nesting() {
            self.nest(segment.input, span, segment.tag, ElementChecks::Wanted, plan);
        } else {
            self.extend_run(span, 1);
        }
    }

    /// Counts a segment, and adds it to the open record if there is one.
    pub fn count_segment(&mut self, segment: &RawSegment<'_>) {
        match self.record {
            Some(_) => self.extend_run(segment.span_with_terminator(), 1),
            None => self.counts.segments += 1,
        }
    }

    /// Takes a segment that may stand between messages.
    pub fn add_service_segment(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) {
        self.end_strays(segment.span.start, plan);
        if self.record.is_none() {
            self.facts.left_out.add(&String::from_utf8_lossy(segment.tag), 1);
        }
        self.count_segment(segment);
    }

    /// Begins a record for a TA1 or a package, unless one is open. Says whether it did.
    pub fn begin_standalone(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) -> bool {
        self.close_unclosed(EnvelopeLevel::Message, Some(segment), segment.span.start, plan);
        self.flush(plan);
        if self.record.is_some() {
            return false;
        }
        self.begin_record(RecordStart::Standalone, Some(segment.tag), segment.span.start, plan);
        true
    }

    pub fn count_package(&mut self) {
        let is_grouped = self.is_open(EnvelopeLevel::Group);
        let [interchange, group, _] = &mut self.envelopes;
        for envelope in [interchange, group] {
            envelope.tally.packages += 1;
            if !is_grouped {
                envelope.tally.ungrouped += 1;
            }
        }
    }

    /// Notes a segment that belongs in a message and stands in none. The caller adds it. Stray
    /// segments in a row share one fault and one record.
    pub fn note_stray(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) {
        if self.in_strays {
            return;
        }
        self.in_strays = true;
        if self.record.is_none() {
            self.begin_record(RecordStart::Stray, None, segment.span.start, plan);
        }
        plan.faults.raise(self.decoder.standard.stray_segment, &segment.span, || {
            let message = format!("the segment {} stands outside any message", quoted(segment.tag));
            self.fault_detail(segment, message)
        });
    }

    fn end_strays(&mut self, at: usize, plan: &mut Plan) {
        self.in_strays = false;
        if self.record == Some(RecordStart::Stray) {
            self.end_record(at, plan);
        }
    }

    fn begin_record(
        &mut self,
        start: RecordStart,
        record_type: Option<&[u8]>,
        at: usize,
        plan: &mut Plan,
    ) {
        plan.begin(at);
        self.write_record_start(start, record_type, &mut plan.text);
        self.note_record_start(start, plan);
    }

    /// Starts a record's text. Its `envelope` gets the values of the open interchange and group.
    fn write_record_start(
        &self,
        start: RecordStart,
        record_type: Option<&[u8]>,
        out: &mut JsonBuffer,
    ) {
        let [interchange, group, _] = &self.envelopes;
        let no_members = JsonBuffer::default();
        let members = [interchange, group]
            .map(|envelope| if envelope.is_open() { &envelope.members } else { &no_members });
        let is_interchange = start == RecordStart::Header(EnvelopeLevel::Interchange);
        TreeWriter::default().open(out, record_type, (!is_interchange).then_some(&members));
    }

    #[inline(always)]
    fn note_record_start(&mut self, start: RecordStart, plan: &mut Plan) {
        let [interchange, group, _] = &self.envelopes;
        if [interchange, group].iter().any(|envelope| envelope.is_open() && envelope.has_error) {
            plan.reject();
        }
        self.record = Some(start);
        self.is_record_empty = true;
    }

    pub fn end_record(&mut self, at: usize, plan: &mut Plan) {
        self.flush(plan);
        TreeWriter::default().close(&mut plan.text);
        self.end_closed_record(at, plan);
    }

    /// Ends a record whose text the caller has completed.
    pub fn end_closed_record(&mut self, at: usize, plan: &mut Plan) {
        plan.end(at);
        self.record = None;
    }

    /// Reads a component of an element into `self.value`. An ISA's elements have no components.
    fn read_component(&mut self, segment: &RawSegment<'_>, element: usize, component: usize) {
        match segment.isa_elements {
            Some(elements) => elements[element - 1].text.as_bytes().clone_into(&mut self.value),
            None => self.decoder.syntax.value(segment.text(), element, component, &mut self.value),
        }
    }

    /// Reads an element's first component into `self.value`.
    fn read_element(&mut self, segment: &RawSegment<'_>, element: usize) {
        match segment.plain_start_value(element) {
            Some(value) => value.clone_into(&mut self.value),
            None => self.read_component(segment, element, 1),
        }
    }

    fn component_text(
        &mut self,
        segment: &RawSegment<'_>,
        element: usize,
        component: usize,
    ) -> String {
        self.read_component(segment, element, component);
        String::from_utf8_lossy(&self.value).into()
    }
}

/// Writes a service segment's values as JSON members, each with a comma before it.
fn write_members(
    decoder: &EdiDecoder,
    segment: &RawSegment<'_>,
    out: &mut JsonBuffer,
    faults: &mut Faults,
) {
    let Some(elements) = segment.isa_elements else {
        return decoder.write_members(segment.input, segment.span.clone(), out, faults);
    };
    for (index, IsaElement { text, span }) in elements.iter().enumerate() {
        if !text.is_empty() {
            let name = segment.element_name(index + 1);
            faults.marker.member(out, name.as_bytes(), text.as_bytes(), span.clone());
        }
    }
}
