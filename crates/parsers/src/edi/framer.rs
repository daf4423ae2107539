//! Finds the segments of EDIFACT and X12, and the delimiters that hold for them.

mod body;
mod header;

use std::sync::Arc;

use memchr::memmem;
use recordmill_core::scan::MatchList;
use recordmill_core::{
    Charset, Code, Framer, FramerState, InputFacts, Plan, Span, Window, counted, did_you_mean,
};
use recordmill_settings as settings;
use recordmill_settings::InvalidSettings;

use super::binary;
use super::decoder::EdiDecoder;
use super::envelope::{Envelopes, Segment};
use super::recognise::{LOOKAHEAD, Unwrapped, starts_with_header};
use recordmill_definitions::edi::charset::DeclaredCharset;
use recordmill_definitions::edi::standard::{EnvelopeLevel, SegmentRole, Standard};
use recordmill_definitions::edi::syntax::{Delimiters, Syntax, is_break};

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Mode {
    /// Where a header belongs.
    Between,
    /// In text that is no EDI. It is searched for message trailers unless it has its error already.
    Skipping {
        reported: bool,
    },
    Segments,
    /// After the one interchange that is wanted, with the bytes left so far.
    Rest(u64),
}

/// How far a step came, and whether it needs more input to go on.
enum Step {
    To(usize),
    Wait(usize),
}

pub struct EdiFramer {
    dialect: &'static Standard,
    envelopes: Envelopes,
    mode: Mode,
    profile: settings::Delimiters,
    first_only: bool,
    /// From the UNA, until its interchange ends.
    advised: Option<Delimiters>,
    /// Whether no header has followed that UNA yet.
    fresh: bool,
    forced: Option<Charset>,
    /// Set until the interchange's character set is settled.
    undecided: Option<DeclaredCharset>,
    hits: Box<MatchList>,
    /// The first of them that has not been passed.
    next_hit: usize,
    header_start: memmem::Finder<'static>,
    tag: Vec<u8>,
}

impl EdiFramer {
    /// With a `forced` character set, what the input declares is ignored.
    pub fn new(
        dialect: &'static Standard,
        rules: &crate::ReadRules,
        forced: Option<Charset>,
    ) -> Result<Self, InvalidSettings> {
        let crate::ReadRules { settings, options, .. } = rules;
        let schemas = rules.schemas.edi.clone();
        let each_loop = rules.each_loop(dialect.format);
        let each =
            if each_loop.is_some() { EnvelopeLevel::Message } else { record_tier(dialect, rules)? };
        let decoder = EdiDecoder {
            dialect,
            syntax: Syntax::new(Delimiters::EDIFACT),
            charset: Charset::Utf8,
            most_values: settings.limits.columns,
            checks: schemas
                .clone()
                .filter(|_| options.validation >= crate::ValidationLevel::Elements),
        };
        let mut envelopes = Envelopes::new(decoder, each);
        envelopes.layers = options.keep_source.then(Default::default);
        envelopes.needs_all_segments = options.purpose == crate::Purpose::Deliver
            && !settings.sets_level_of(dialect.count[EnvelopeLevel::Message as usize]);
        envelopes.nesting = super::envelope::Nesting::new(settings, options, schemas, each_loop);
        envelopes.tells_of_interchanges = settings.records.split.is_some();
        Ok(Self {
            dialect,
            envelopes,
            mode: Mode::Between,
            profile: settings.input.delimiters,
            first_only: settings.records.first_only,
            advised: None,
            fresh: false,
            forced,
            undecided: None,
            hits: Box::default(),
            next_hit: 0,
            header_start: memmem::Finder::new(dialect.header_start),
            tag: Vec::new(),
        })
    }

    /// `text` begins with the header that the delimiters are for.
    fn set_syntax(
        &mut self,
        text: &[u8],
        delimiters: Delimiters,
        declared: DeclaredCharset,
        plan: &mut Plan,
    ) {
        if let Some(layers) = &mut self.envelopes.layers {
            layers.advice.truncate(if self.advised.is_some() { usize::MAX } else { 0 });
            layers.begin(text, delimiters.terminator, plan);
        }
        let settled = self.forced.or(declared.settled(&delimiters));
        self.undecided = settled.is_none().then_some(declared);
        self.set_decoder(delimiters, settled.unwrap_or(declared.presumed()), plan);

        let facts = &mut self.envelopes.facts;
        if facts.delimiters.is_empty() {
            facts.delimiters = delimiters.by_role();
            facts.encoding = Some(self.envelopes.decoder.charset.name());
        }
    }

    fn set_decoder(&mut self, delimiters: Delimiters, charset: Charset, plan: &mut Plan) {
        let old = &self.envelopes.decoder;
        if old.syntax.delimiters != delimiters || old.charset != charset {
            let decoder = Arc::new(old.with(delimiters, charset));
            self.envelopes.flush(plan);
            self.envelopes.decoder = decoder;
        }
    }

    /// Settles the character set if `span` calls for it. False if that takes more input.
    fn settle_charset(&mut self, window: Window<'_>, span: &Span, plan: &mut Plan) -> bool {
        let Some(declared) = self.undecided else { return true };
        let beyond = window.bytes[span.clone()].iter().position(|byte| !byte.is_ascii());
        let Some(first) = beyond.map(|offset| span.start + offset) else { return true };
        let Some(charset) = declared.decide(self.dialect, window, first, span, &mut plan.faults)
        else {
            return false;
        };
        self.undecided = None;
        self.set_decoder(self.envelopes.decoder.syntax.delimiters, charset, plan);
        if self.envelopes.counts.interchanges <= 1 {
            self.envelopes.facts.encoding = Some(charset.name());
        }
        true
    }

    /// Takes segments until the delimiters or the character set may change.
    fn segments(
        &mut self,
        window: Window<'_>,
        mut at: usize,
        suspect: &mut Suspect,
        plan: &mut Plan,
    ) -> Step {
        let (input, decoder) = (window.bytes, self.envelopes.decoder.clone());
        let (syntax, undecided) = (&decoder.syntax, self.undecided.is_some());
        let terminator = syntax.delimiters.terminator;
        self.hits.len = 0;
        while self.mode == Mode::Segments
            && self.undecided.is_some() == undecided
            && !plan.is_full()
        {
            at += input[at..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
            if at == input.len() {
                return Step::To(at);
            }
            if self.envelopes.is_open(EnvelopeLevel::Message) && terminator.len() == 1 {
                let bound = suspect.next(self, window, at).min(at + plan.value_size());
                let pass = if self.envelopes.is_nesting() {
                    Self::pass_body::<true>
                } else {
                    Self::pass_body::<false>
                };
                at = pass(self, syntax, input, at..bound, plan);
                if at == input.len() {
                    return Step::To(at);
                }
            }
            let mut end = self.hit_from(input, terminator.lead(), at);
            while end < input.len()
                && (!terminator.starts(&input[end..]) || syntax.releases_next(&input[at..end]))
            {
                end = self.hit_from(input, terminator.lead(), end + 1);
            }
            let header = suspect.next(self, window, at);
            let (end, next) = match header {
                _ if header < end && !suspect.certain => return Step::Wait(at),
                _ if header < end => {
                    suspect.found = false;
                    (header, header)
                }
                _ if end < input.len() => (end, end + terminator.len()),
                _ if window.last => (at + trim_blank_end(&input[at..]).len(), end),
                _ => {
                    plan.refuses("a segment is", at..end);
                    return Step::Wait(at);
                }
            };
            if plan.refuses("a segment is", at..end) {
                return Step::Wait(at);
            }
            match self.segment(window, at..end, next, plan) {
                Some(next) => at = next,
                None => return Step::Wait(at),
            }
        }
        Step::To(at)
    }

    /// Takes one segment. Returns where the next begins, or nothing if that takes more input.
    fn segment(
        &mut self,
        window: Window<'_>,
        span: Span,
        next: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        if span.is_empty() {
            if next == span.start {
                self.mode = Mode::Between;
            } else {
                self.envelopes.flush(plan);
                plan.faults.raise(
                    self.dialect.terminator,
                    span.start,
                    || "a terminator is doubled",
                );
            }
            return Some(next);
        }
        let mut tag = std::mem::take(&mut self.tag);
        self.envelopes.decoder.syntax.read_value(&window.bytes[..span.end], span.start, &mut tag);
        let segment =
            Segment { input: window.bytes, span, next, tag: tag.trim_ascii(), elements: None };
        let next = self.take(window, &segment, plan);
        self.tag = tag;
        next
    }

    fn take(
        &mut self,
        window: Window<'_>,
        segment: &Segment<'_>,
        plan: &mut Plan,
    ) -> Option<usize> {
        let (span, in_message) = (&segment.span, self.envelopes.is_open(EnvelopeLevel::Message));
        let role = (self.dialect.role)(segment.tag);
        let declares = match role {
            SegmentRole::Header(header) => header.tier == EnvelopeLevel::Interchange,
            _ => segment.tag.starts_with(b"UNA") && !self.dialect.is_x12(),
        };
        if declares && starts_with_header(self.dialect, &window.bytes[span.start..segment.next]) {
            self.mode = Mode::Between;
            return Some(span.start);
        }
        if let SegmentRole::Header(header) = role {
            self.envelopes.close_unclosed(header.tier as usize, Some(segment), span.start, plan);
        }
        let rejections = plan.faults.rejections();
        if !matches!(role, SegmentRole::Binary(_)) && !self.settle_charset(window, span, plan) {
            return None;
        }
        match role {
            SegmentRole::Header(header) => {
                self.envelopes.header(segment, header, plan);
                self.envelopes.spoil(header.tier, rejections, plan);
                self.check_isa16(segment, plan);
            }
            SegmentRole::Trailer { tier, reference, .. }
                if self.envelopes.is_cut_short(segment, tier, reference) =>
            {
                self.envelopes.end_nesting(None, plan);
                self.envelopes.pass(segment);
            }
            SegmentRole::Trailer { tier, count, reference } => {
                self.trailer(segment, tier, [count, reference], plan)
            }
            SegmentRole::Binary(element) if in_message => {
                return binary::segment(&mut self.envelopes, window, segment, element, plan);
            }
            SegmentRole::Package => {
                return binary::package(&mut self.envelopes, window, segment, plan);
            }
            SegmentRole::Acknowledgement if !in_message => {
                let own_record = self.envelopes.begin_whole(segment, plan);
                if !segment.is_terminated(&self.envelopes.decoder) {
                    plan.faults.raise(self.dialect.unclosed_message, span, || "the TA1 breaks off");
                }
                self.envelopes.extend(span.start..segment.next, 1);
                if own_record {
                    self.envelopes.end(segment.next, plan);
                }
            }
            SegmentRole::Service if !in_message => self.envelopes.service(segment, plan),
            _ => {
                if !in_message {
                    self.envelopes.stray(segment, plan);
                }
                self.envelopes.add(segment, plan);
            }
        }
        if segment.next == span.end {
            // Without its terminator it would run into the next unit.
            self.envelopes.flush(plan);
        }
        Some(segment.next)
    }

    fn trailer(
        &mut self,
        segment: &Segment<'_>,
        tier: EnvelopeLevel,
        elements: [usize; 2],
        plan: &mut Plan,
    ) {
        let terminator = self.envelopes.decoder.syntax.delimiters.terminator;
        let terminated = segment.is_terminated(&self.envelopes.decoder);
        if !terminated && !is_break(terminator.lead()) {
            plan.faults.raise(self.dialect.terminator, &segment.span, || {
                self.envelopes.detail(segment, "the last segment has no terminator".into())
            });
        }
        let next = if terminated { segment.next } else { segment.span.end };
        let segment = Segment { span: segment.span.clone(), next, ..*segment };
        self.envelopes.trailer(&segment, tier, elements, plan);
        if tier == EnvelopeLevel::Interchange {
            self.advised = None;
        }
        if tier == EnvelopeLevel::Interchange && self.first_only {
            self.mode = Mode::Rest(0);
        } else if !self.envelopes.any_open() {
            self.mode = Mode::Between;
        }
    }

    /// An ISA without ISA16 is read by position, so its terminator passes for that separator.
    fn check_isa16(&self, segment: &Segment<'_>, plan: &mut Plan) {
        let delimiters = self.envelopes.decoder.syntax.delimiters;
        let tilde = delimiters.component.is_some_and(|component| component.lead() == b'~');
        if segment.tag == b"GS"
            && tilde
            && segment.input[segment.span.clone()].trim_ascii_end().ends_with(b"~")
        {
            plan.faults.raise(Code::X12Terminator, &segment.span, || {
                "the ISA seems to lack ISA16: \"~\" is read as the component separator, and each line as a segment"
            });
        }
    }

    fn finish(&mut self, end: usize, plan: &mut Plan) {
        self.envelopes.close_unclosed(0, None, end, plan);
        if self.fresh {
            plan.faults.raise(
                self.dialect.unclosed_envelope,
                end,
                || "no interchange follows the UNA",
            );
        }
        match self.mode {
            Mode::Rest(left @ 1..) => plan.faults.raise(Code::FirstOnly, end, || {
                format!(
                    "reading stops after the first interchange, which leaves {}",
                    counted(left, "byte")
                )
            }),
            Mode::Skipping { reported: false } if self.envelopes.counts.segments == 0 => {
                plan.faults.raise(Code::InputUnknownType, end, || {
                    format!("the input holds no {} header", self.dialect.format)
                });
            }
            _ => {}
        }
    }
}

/// The envelope that makes one record, where that is no loop.
fn record_tier(
    dialect: &Standard,
    rules: &crate::ReadRules,
) -> Result<EnvelopeLevel, InvalidSettings> {
    let crate::ReadRules { settings, options, .. } = rules;
    let Some(each) = settings.records.each.as_deref() else {
        let only_converts = options.validation == crate::ValidationLevel::Structure
            || options.purpose == crate::Purpose::Deliver;
        let is_whole = dialect.is_x12() && only_converts;
        return Ok(if is_whole { EnvelopeLevel::Interchange } else { EnvelopeLevel::Message });
    };
    if let Some(tier) =
        EnvelopeLevel::ALL.into_iter().find(|tier| tier.name().eq_ignore_ascii_case(each))
    {
        return Ok(tier);
    }
    let format = dialect.format;
    let mut known = Vec::from(EnvelopeLevel::ALL.map(EnvelopeLevel::name));
    if let Some(schemas) = rules.edi_schemas() {
        known.extend(schemas.loop_names(format));
    }
    Err(format!(
        "for {format}, --each takes message, group or interchange, or with --schema a loop's name \
         or the tag that opens it; not `{each}`{}",
        did_you_mean(each, known)
    )
    .into())
}

impl Framer for EdiFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        let mut suspect = Suspect::default();
        while at < input.len() && !plan.is_full() {
            let step = match self.mode {
                Mode::Segments => self.segments(window, at, &mut suspect, plan),
                Mode::Between => self.between(window, at, plan),
                Mode::Skipping { reported } => self.skip(window, at, reported, plan),
                Mode::Rest(left) => {
                    let rest =
                        if left == 0 { input[at..].trim_ascii_start() } else { &input[at..] };
                    self.mode = Mode::Rest(left + rest.len() as u64);
                    Step::To(input.len())
                }
            };
            match step {
                Step::To(next) => at = next,
                Step::Wait(next) => {
                    at = next;
                    break;
                }
            }
        }
        if window.last && at == input.len() {
            self.finish(at, plan);
        }
        self.envelopes.flush(plan);
        at
    }

    fn facts(&mut self) -> InputFacts {
        InputFacts {
            counts: Some(self.envelopes.counts),
            ..std::mem::take(&mut self.envelopes.facts)
        }
    }

    fn save(&self) -> Option<FramerState> {
        let decoder = &self.envelopes.decoder;
        FramerState::of((
            self.mode,
            self.advised,
            self.fresh,
            self.undecided,
            decoder.syntax.delimiters,
            decoder.charset,
            self.envelopes.save()?,
        ))
    }

    fn restore(&mut self, saved: FramerState, plan: &mut Plan) -> Option<()> {
        let (delimiters, charset, envelopes);
        (self.mode, self.advised, self.fresh, self.undecided, delimiters, charset, envelopes) =
            saved.load()?;
        self.set_decoder(delimiters, charset, plan);
        self.envelopes.restore(&envelopes)
    }

    fn rejection_note(&self) -> Option<&'static str> {
        match self.envelopes.each() {
            EnvelopeLevel::Interchange => {
                Some("the whole interchange is rejected; --each message keeps its sound messages")
            }
            EnvelopeLevel::Group => {
                Some("the whole group is rejected; --each message keeps its sound messages")
            }
            EnvelopeLevel::Message => None,
        }
    }
}

/// The next header that may stand inside a segment, as it does where a file that was cut off has
/// another joined to it.
#[derive(Default)]
struct Suspect {
    /// Where it is, or how far there is none.
    at: usize,
    found: bool,
    /// False if the window ends too soon to tell.
    certain: bool,
}

impl Suspect {
    /// Its place from `from` on, or else a place past the segment at `from` and some after it.
    #[inline]
    fn next(&mut self, framer: &EdiFramer, window: Window<'_>, from: usize) -> usize {
        if !self.found || self.at < from {
            self.search(framer, window, from);
        }
        self.at
    }

    fn search(&mut self, framer: &EdiFramer, window: Window<'_>, from: usize) {
        let input = window.bytes;
        (self.at, self.found, self.certain) = (input.len(), true, true);
        for at in framer.header_start.find_iter(&input[from..]).map(|offset| from + offset) {
            let rest = &input[at..];
            if !matches!(rest, [_, _, b'A' | b'B' | b'H', ..]) {
                continue;
            }
            // A UNH where a segment begins is read as any other segment.
            let syntax = &framer.envelopes.decoder.syntax;
            let before = trim_blank_end(&input[from..at]);
            let terminator = syntax.delimiters.terminator;
            let after_break =
                is_break(terminator.lead()) && input[..at].last().is_some_and(|&b| is_break(b));
            if rest[2] == b'H'
                && (before.is_empty() || after_break || before.ends_with(terminator.as_bytes()))
            {
                continue;
            }
            self.certain = rest.len() >= LOOKAHEAD || window.last;
            if !self.certain || Unwrapped::new(rest).is_certain_header(framer.dialect) {
                return self.at = at;
            }
        }
    }
}

fn trim_blank_end(text: &[u8]) -> &[u8] {
    let blank = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0 | 0x1A);
    &text[..text.len() - text.iter().rev().take_while(blank).count()]
}
