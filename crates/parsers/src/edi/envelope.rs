//! Follows interchanges, groups and messages: checks their trailers, and cuts them into records.

mod landmarks;
mod nesting;

pub use nesting::Nesting;
use std::borrow::Cow;
use std::sync::Arc;

use recordmill_core::{
    Code, Counts, FaultDetail, FramerState, InputFacts, JsonBuffer, Plan, Span, TreeWriter, Unit,
    counted, quoted,
};

use super::decoder::{EdiDecoder, kind};
use super::layers::Layers;
use recordmill_definitions::edi::standard::{EnvelopeLevel, HeaderSpec};

/// A segment in a window.
pub struct Segment<'a> {
    pub input: &'a [u8],
    pub span: Span,
    /// Past its terminator.
    pub next: usize,
    pub tag: &'a [u8],
    /// Set for an ISA, which its delimiters cannot read.
    pub elements: Option<&'a [String]>,
}

impl Segment<'_> {
    pub fn is_terminated(&self, decoder: &EdiDecoder) -> bool {
        decoder.syntax.delimiters.terminator.starts(&self.input[self.span.end..])
    }
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Open {
    /// Set between the header and the trailer.
    trailer: Option<Cow<'static, str>>,
    reference: Vec<u8>,
    /// The header's values, if it stands above the records.
    members: JsonBuffer,
    /// Whether the header has an error, which is one of each record under it.
    spoiled: bool,
    groups: u64,
    /// Those in groups included.
    messages: u64,
    packages: u64,
    /// Messages and packages that stand in no group.
    ungrouped: u64,
}

/// What the open record began with.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Opener {
    Header(EnvelopeLevel),
    Stray,
    Whole,
}

pub struct Envelopes {
    pub decoder: Arc<EdiDecoder>,
    pub facts: InputFacts,
    pub counts: Counts,
    /// Only if sources are kept.
    pub layers: Option<Layers>,
    /// Whether a message with fewer segments than its trailer says is rejected.
    pub needs_all_segments: bool,
    pub tells_of_interchanges: bool,
    pub nesting: Nesting,
    each: EnvelopeLevel,
    open: [Open; 3],
    record: Option<Opener>,
    /// Whether the last segment stood outside any message.
    straying: bool,
    /// Segments of the open message so far.
    position: u64,
    /// Whether the open record has no segment yet.
    empty: bool,
    /// Segments that are not yet planned, with the first one's position.
    run: Option<(Span, u64)>,
    /// Whether the plan has a note with the definition of each.
    is_run_noted: bool,
    value: Vec<u8>,
}

impl Envelopes {
    pub fn new(decoder: EdiDecoder, each: EnvelopeLevel) -> Self {
        Self {
            decoder: Arc::new(decoder),
            facts: InputFacts::default(),
            counts: Counts::default(),
            layers: None,
            needs_all_segments: false,
            tells_of_interchanges: false,
            nesting: Nesting::default(),
            each,
            open: Default::default(),
            record: None,
            straying: false,
            position: 0,
            empty: true,
            run: None,
            is_run_noted: false,
            value: Vec::new(),
        }
    }

    pub fn save(&self) -> Option<FramerState> {
        FramerState::of((
            self.counts,
            &self.open,
            self.record,
            self.straying,
            self.position,
            self.empty,
            &self.nesting.walker,
            &self.nesting.tree,
            &self.nesting.version,
        ))
    }

    pub fn restore(&mut self, saved: &FramerState) -> Option<()> {
        (
            self.counts,
            self.open,
            self.record,
            self.straying,
            self.position,
            self.empty,
            self.nesting.walker,
            self.nesting.tree,
            self.nesting.version,
        ) = saved.load()?;
        Some(())
    }

    pub fn each(&self) -> EnvelopeLevel {
        self.each
    }

    pub fn is_open(&self, tier: EnvelopeLevel) -> bool {
        self.open[tier as usize].trailer.is_some()
    }

    pub fn any_open(&self) -> bool {
        self.straying || EnvelopeLevel::ALL.into_iter().any(|tier| self.is_open(tier))
    }

    pub fn position(&self) -> Option<u64> {
        self.is_open(EnvelopeLevel::Message).then_some(self.position)
    }

    /// Adds `count` whole segments of the open record.
    #[inline]
    pub fn extend(&mut self, span: Span, count: u64) {
        let first = if self.is_open(EnvelopeLevel::Message) { self.position + 1 } else { 0 };
        match &mut self.run {
            Some((run, _)) => run.end = span.end,
            None => self.run = Some((span, first)),
        }
        self.position += count;
        self.counts.segments += count;
    }

    /// Adds one segment of the open record.
    pub fn add(&mut self, segment: &Segment<'_>, plan: &mut Plan) {
        let span = segment.span.start..segment.next;
        if self.is_nesting() {
            self.nest(segment.input, span, segment.tag, true, plan)
        } else {
            self.extend(span, 1)
        }
    }

    /// Plans the segments that have been added, as one unit.
    pub fn flush(&mut self, plan: &mut Plan) {
        self.flush_as(kind::SEGMENTS, plan);
    }

    pub fn flush_as(&mut self, flags: u32, plan: &mut Plan) {
        if let Some((span, position)) = self.run.take() {
            let first = if std::mem::take(&mut self.empty) { kind::FIRST } else { 0 };
            plan.use_decoder(&self.decoder);
            let flags =
                if std::mem::take(&mut self.is_run_noted) { kind::NOTED } else { flags | first };
            plan.unit(Unit::new(span, flags).numbered(position));
        }
    }

    pub fn header(&mut self, segment: &Segment<'_>, header: HeaderSpec, plan: &mut Plan) {
        self.tell(header.tier, true, Some(segment), plan);
        self.open_envelope(segment, header, plan);
        self.examine_header(segment, header, plan);
    }

    fn open_envelope(&mut self, segment: &Segment<'_>, header: HeaderSpec, plan: &mut Plan) {
        let tier = header.tier;
        self.flush(plan);
        if tier == EnvelopeLevel::Interchange && self.tells_of_interchanges {
            plan.begin_interchange();
        }
        self.read(segment, header.subject);
        let value = std::mem::take(&mut self.value);
        let kind = (tier == EnvelopeLevel::Message).then(|| self.decoder.charset.decode(&value).0);
        kind.iter().for_each(|kind| self.facts.types.add(kind, 1));
        let rejections = plan.faults.rejections();
        if self.record.is_none() && tier >= self.each {
            self.begin(
                Opener::Header(tier),
                kind.as_deref().map(str::as_bytes),
                segment.span.start,
                plan,
            );
        }
        self.value = value;
        self.enter(tier, segment, plan);
        if tier == EnvelopeLevel::Interchange {
            let sender = self.decoder.charset.decode(&self.value).0.into_owned();
            self.read(segment, header.recipient);
            self.facts.add_partners(&sender, &self.decoder.charset.decode(&self.value).0);
        }
        self.read(segment, header.reference);
        let open = &mut self.open[tier as usize];
        std::mem::swap(&mut open.reference, &mut self.value);
        open.members.clear();
        (open.groups, open.messages, open.packages, open.ungrouped) = (0, 0, 0, 0);
        (open.trailer, self.position) = (Some(header.trailer.into()), 0);

        let in_record = self.record.is_some();
        if let Some(layers) = self.layers.as_mut().filter(|_| !in_record) {
            let text = &segment.input[segment.span.start..segment.next];
            layers.open(&self.decoder, header, text, &open.reference, plan);
        }
        if in_record && segment.elements.is_none() {
            open.spoiled = false;
            return self.extend(segment.span.start..segment.next, 1);
        }
        self.counts.segments += 1;
        match segment.elements {
            Some(elements) => write_isa(elements, &mut open.members),
            None => {
                let span = segment.span.clone();
                self.decoder.members(segment.input, span, &mut open.members, &mut plan.faults);
            }
        }
        open.spoiled = plan.faults.rejections() > rejections;
        if in_record {
            plan.text.raw(b"{\"tag\":\"ISA\"");
            plan.text.raw(open.members.as_bytes());
            plan.text.byte(b'}');
            self.empty = false;
        }
    }

    /// Rejects the records under the header just read, if a fault since `rejections` is an error.
    pub fn spoil(&mut self, tier: EnvelopeLevel, rejections: u64, plan: &Plan) {
        self.open[tier as usize].spoiled |= plan.faults.rejections() > rejections;
    }

    pub fn trailer(
        &mut self,
        segment: &Segment<'_>,
        tier: EnvelopeLevel,
        at: [usize; 2],
        plan: &mut Plan,
    ) {
        if tier == EnvelopeLevel::Message && !self.is_open(tier) {
            self.stray(segment, plan);
            self.extend(segment.span.start..segment.next, 1);
            return self.end_strays(segment.next, plan);
        }
        self.close_unclosed(tier as usize + 1, Some(segment), segment.span.start, plan);
        if tier == EnvelopeLevel::Message {
            self.end_nesting(Some(segment), plan);
        }
        self.pass(segment);
        if self.is_open(tier) {
            self.check_count(segment, tier, at[0], plan);
            self.check_reference(segment, tier, at[1], plan);
            self.tell(tier, false, Some(segment), plan);
        } else {
            plan.faults.raise(self.decoder.dialect.no_envelope, &segment.span, || {
                let (tag, name) = (String::from_utf8_lossy(segment.tag), tier.name());
                self.detail(segment, format!("{tag} closes no {name}: its header is missing"))
            });
        }
        self.open[tier as usize].trailer = None;
        self.layers.iter_mut().for_each(|layers| layers.close(tier, plan));
        if self.record == Some(Opener::Header(tier)) {
            self.end(segment.next, plan);
        }
    }

    /// Whether a trailer has lost its terminator and the end of its reference.
    pub fn is_cut_short(
        &mut self,
        segment: &Segment<'_>,
        tier: EnvelopeLevel,
        reference: usize,
    ) -> bool {
        if segment.is_terminated(&self.decoder) || !self.is_open(tier) {
            return false;
        }
        self.read(segment, reference);
        self.open[tier as usize]
            .reference
            .strip_prefix(&self.value[..])
            .is_some_and(|lost| !lost.is_empty())
    }

    /// Takes a segment that may stand between messages.
    pub fn service(&mut self, segment: &Segment<'_>, plan: &mut Plan) {
        self.end_strays(segment.span.start, plan);
        if self.record.is_none() {
            self.facts.left_out.add(&String::from_utf8_lossy(segment.tag), 1);
        }
        self.pass(segment);
    }

    /// Begins a record for a TA1 or a package, unless it stands in one. Says whether it did.
    pub fn begin_whole(&mut self, segment: &Segment<'_>, plan: &mut Plan) -> bool {
        self.close_unclosed(
            EnvelopeLevel::Message as usize,
            Some(segment),
            segment.span.start,
            plan,
        );
        self.flush(plan);
        let own = self.record.is_none();
        if own {
            self.begin(Opener::Whole, Some(segment.tag), segment.span.start, plan);
        }
        own
    }

    pub fn count_package(&mut self) {
        let grouped = self.is_open(EnvelopeLevel::Group);
        for open in &mut self.open[..2] {
            open.packages += 1;
            open.ungrouped += u64::from(!grouped);
        }
    }

    /// Notes a segment that belongs in a message and stands in none. The caller adds it.
    pub fn stray(&mut self, segment: &Segment<'_>, plan: &mut Plan) {
        if std::mem::replace(&mut self.straying, true) {
            return;
        }
        if self.record.is_none() {
            self.begin(Opener::Stray, None, segment.span.start, plan);
        }
        plan.faults.raise(self.decoder.dialect.stray_segment, &segment.span, || {
            self.detail(
                segment,
                format!("the segment {} stands outside any message", quoted(segment.tag)),
            )
        });
    }

    /// Ends what is open from the tier with index `outermost` inward, since `next` or the input's
    /// end has come before its trailer.
    pub fn close_unclosed(
        &mut self,
        outermost: usize,
        next: Option<&Segment<'_>>,
        at: usize,
        plan: &mut Plan,
    ) {
        self.end_strays(at, plan);
        for &tier in EnvelopeLevel::ALL[outermost..].iter().rev() {
            if tier == EnvelopeLevel::Message {
                self.end_nesting(None, plan);
            }
            let open = &mut self.open[tier as usize];
            let Some(trailer) = open.trailer.take() else { continue };
            self.layers.iter_mut().for_each(|layers| layers.close(tier, plan));
            let dialect = self.decoder.dialect;
            let code = if tier == EnvelopeLevel::Message {
                dialect.unclosed_message
            } else {
                dialect.unclosed_envelope
            };
            plan.faults.raise(code, next.map_or(at..at, |next| next.span.clone()), || {
                let found = next.map_or("the input ends".into(), |next| {
                    format!("{} comes", String::from_utf8_lossy(next.tag))
                });
                let (name, reference) = (tier.name(), quoted(&open.reference));
                format!("{found} before the {trailer} of {name} {reference}")
            });
            self.tell(tier, false, None, plan);
            if self.record == Some(Opener::Header(tier)) {
                if plan.faults.levels().of(code) == recordmill_core::Level::Error {
                    plan.reject();
                }
                self.end(at, plan);
            }
        }
    }

    pub fn end(&mut self, at: usize, plan: &mut Plan) {
        self.flush(plan);
        TreeWriter::default().close(&mut plan.text);
        self.end_closed(at, plan);
    }

    /// Ends the record, whose text is complete.
    pub fn end_closed(&mut self, at: usize, plan: &mut Plan) {
        plan.end(at);
        self.record = None;
    }

    pub fn detail(&self, segment: &Segment<'_>, message: String) -> FaultDetail {
        FaultDetail::from(message).segment(segment.tag, self.position())
    }

    fn end_strays(&mut self, at: usize, plan: &mut Plan) {
        self.straying = false;
        if self.record == Some(Opener::Stray) {
            self.end(at, plan);
        }
    }

    /// Counts a segment, which is kept if it stands in a record.
    pub fn pass(&mut self, segment: &Segment<'_>) {
        match self.record {
            Some(_) => self.extend(segment.span.start..segment.next, 1),
            None => self.counts.segments += 1,
        }
    }

    fn begin(&mut self, opener: Opener, kind: Option<&[u8]>, at: usize, plan: &mut Plan) {
        plan.begin(at);
        let above =
            [&self.open[0], &self.open[1]].map(|open| open.trailer.as_ref().and(Some(open)));
        let nothing = JsonBuffer::default();
        let parts = above.map(|open| open.map_or(&nothing, |open| &open.members));
        let whole = opener == Opener::Header(EnvelopeLevel::Interchange);
        TreeWriter::default().open(&mut plan.text, kind, (!whole).then_some(&parts));
        if above.iter().flatten().any(|open| open.spoiled) {
            plan.reject();
        }
        (self.record, self.empty) = (Some(opener), true);
    }

    /// Counts a header, and checks what it stands in.
    fn enter(&mut self, tier: EnvelopeLevel, segment: &Segment<'_>, plan: &mut Plan) {
        let dialect = self.decoder.dialect;
        let grouped = tier == EnvelopeLevel::Group || self.is_open(EnvelopeLevel::Group);
        let missing = match tier {
            EnvelopeLevel::Interchange => return self.counts.interchanges += 1,
            _ if !self.is_open(EnvelopeLevel::Interchange) => Some(EnvelopeLevel::Interchange),
            _ => (dialect.is_x12() && !grouped).then_some(EnvelopeLevel::Group),
        };
        let [interchange, group, _] = &mut self.open;
        let others = if grouped { interchange.ungrouped } else { interchange.groups };
        if tier == EnvelopeLevel::Group {
            self.counts.groups += 1;
            interchange.groups += 1;
        } else {
            self.counts.messages += 1;
            interchange.messages += 1;
            interchange.ungrouped += u64::from(!grouped);
            group.messages += 1;
        }
        let detail = |message: String| FaultDetail::from(message).segment(segment.tag, None);
        if let Some(missing) = missing {
            plan.faults.raise(dialect.no_envelope, &segment.span, || {
                detail(format!("this {} stands in no {}", tier.name(), missing.name()))
            });
        } else if others > 0 && !dialect.is_x12() && (tier == EnvelopeLevel::Group || !grouped) {
            plan.faults.raise(Code::EdifactMixedGrouping, &segment.span, || {
                detail("the interchange has both groups and messages outside them".into())
            });
        }
    }

    fn check_count(
        &mut self,
        segment: &Segment<'_>,
        tier: EnvelopeLevel,
        element: usize,
        plan: &mut Plan,
    ) {
        self.read(segment, element);
        let (dialect, open) = (self.decoder.dialect, &self.open[tier as usize]);
        let (found, things) = match tier {
            EnvelopeLevel::Message => (self.position, "segment"),
            EnvelopeLevel::Interchange if open.groups > 0 || dialect.is_x12() => {
                (open.groups, "group")
            }
            _ => (open.messages, "message"),
        };
        let said =
            str::from_utf8(&self.value).ok().and_then(|text| text.trim().parse::<u64>().ok());
        let with_packages = things == "message" && said == Some(found + open.packages);
        if said == Some(found) || with_packages || self.may_be_blank(segment) {
            return;
        }
        // Some senders count the messages where they should count the groups.
        let miscounted = !dialect.is_x12() && said == Some(open.messages + open.packages);
        let lost = tier != EnvelopeLevel::Message && said > Some(found) && !miscounted;
        let code = match () {
            _ if lost => dialect.missing_content,
            _ if tier == EnvelopeLevel::Message
                && said > Some(found)
                && self.needs_all_segments =>
            {
                dialect.missing_segments
            }
            _ => dialect.count[tier as usize],
        };
        plan.faults.raise(code, &segment.span, || {
            let tag = String::from_utf8_lossy(segment.tag);
            let said = said.map_or_else(|| quoted(&self.value), |said| counted(said, things));
            let message = format!("{tag} says {said}, the {} has {found}", tier.name());
            self.detail(segment, message).element(format!("{tag}{element:02}"))
        });
    }

    fn check_reference(
        &mut self,
        segment: &Segment<'_>,
        tier: EnvelopeLevel,
        element: usize,
        plan: &mut Plan,
    ) {
        self.read(segment, element);
        let expected = &self.open[tier as usize].reference;
        if self.value.trim_ascii() == expected.trim_ascii() || self.may_be_blank(segment) {
            return;
        }
        plan.faults.raise(self.decoder.dialect.reference[tier as usize], &segment.span, || {
            let tag = String::from_utf8_lossy(segment.tag);
            let (said, expected, name) = (quoted(&self.value), quoted(expected), tier.name());
            let message =
                format!("{tag} has the reference {said}, the {name}'s header has {expected}");
            self.detail(segment, message).element(format!("{tag}{element:02}"))
        });
    }

    /// Interactive trailers need neither count nor reference.
    fn may_be_blank(&self, segment: &Segment<'_>) -> bool {
        self.value.is_empty() && segment.tag.starts_with(b"UI")
    }

    /// Leaves an element's first component in `self.value`.
    fn read(&mut self, segment: &Segment<'_>, element: usize) {
        match segment.elements {
            Some(elements) => elements[element - 1].as_bytes().clone_into(&mut self.value),
            None => {
                let text = &segment.input[segment.span.clone()];
                self.decoder.syntax.value(text, element, 1, &mut self.value);
            }
        }
    }
}

fn write_isa(elements: &[String], out: &mut JsonBuffer) {
    for (index, value) in elements.iter().enumerate().filter(|(_, value)| !value.is_empty()) {
        out.member(format!("ISA{:02}", index + 1).as_bytes(), value.as_bytes());
    }
}
