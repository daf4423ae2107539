//! The framer's work outside the segments: it finds the next header and takes its delimiters.

use recordmill_core::edi::{Delimiter, EdiDelimiters, EnvelopeLevel};
use recordmill_core::{Code, FaultDetail, Plan, Span, Window, quoted, span_within};
use recordmill_definitions::edi::{
    DeclaredCharset, HeaderSpec, ISA_WIDTHS, SegmentRole, Syntax, is_line_break,
};

use super::{EdiFramer, FramerMode, FramerProgress};
use crate::BYTE_ORDER_MARK;
use crate::edi::declaration::{self, HeaderError, IsaHeader, MAX_HEADER_LEN};
use crate::edi::recognise::{
    LOOKAHEAD, UnwrappedStart, find_header, starts_with_header, starts_with_trailer,
};
use crate::edi::segment::{IsaElement, RawSegment};

const NO_BREAK_SPACE: char = '\u{A0}';

/// What stands where a header belongs, before its delimiters are known.
struct HeaderCandidate<'a> {
    window: Window<'a>,
    start: usize,
    /// The input from `start` on, as far as a header can reach.
    text: &'a [u8],
    /// The symbol after the tag.
    separator: Delimiter,
    /// Stands in for the segment in faults. It ends with the first line.
    first_line: RawSegment<'a>,
}

impl EdiFramer {
    /// Takes what stands at `at`, where a header belongs.
    pub(super) fn read_header(
        &mut self,
        window: Window<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> FramerProgress {
        let rest = &window.bytes[at..];
        let blanks = rest.iter().take_while(|&&byte| byte <= b' ').count();
        if blanks > 0 {
            return FramerProgress::To(at + blanks);
        }
        if rest.starts_with(BYTE_ORDER_MARK) {
            return FramerProgress::To(at + BYTE_ORDER_MARK.len());
        }
        if rest.len() < MAX_HEADER_LEN && !window.last {
            return FramerProgress::Wait(at);
        }

        let text = &rest[..rest.len().min(MAX_HEADER_LEN)];
        let unwrapped = UnwrappedStart::new(text);
        let (tag, separator) = unwrapped.tag().unwrap_or((b"", Delimiter::byte(0)));
        let role = (self.standard.role)(tag);
        if self.keeps_delimiters(role, separator) {
            self.mode = FramerMode::Segments;
            return FramerProgress::To(at);
        }
        let line_len =
            text.iter().take(LOOKAHEAD).take_while(|&&byte| !is_line_break(byte)).count();
        let line = at..at + line_len;
        if !starts_with_header(self.standard, text) {
            plan.faults.raise(self.standard.skipped_text, &line, || {
                format!(
                    "text outside any interchange is passed over: {}",
                    quoted(&text[..line_len])
                )
            });
            self.mode = FramerMode::Skipping { reported: false };
            return FramerProgress::To(at + 1);
        }

        let first_line = RawSegment {
            input: window.bytes,
            span: line,
            next: at,
            tag,
            plain_start: None,
            isa_elements: None,
        };
        let candidate = HeaderCandidate { window, start: at, text, separator, first_line };
        self.take_delimiters(&candidate, role, plan).unwrap_or_else(|error| {
            self.reject_header(&candidate, &error, plan);
            FramerProgress::To(at + 1)
        })
    }

    /// Whether a segment outside any envelope is read with the delimiters of those before it. That
    /// holds for a further bare message, and for a trailer that has lost its header.
    fn keeps_delimiters(&self, role: SegmentRole, separator: Delimiter) -> bool {
        let may_follow = match role {
            SegmentRole::Header(header) => header.level != EnvelopeLevel::Interchange,
            SegmentRole::Body | SegmentRole::Advice => false,
            SegmentRole::Trailer(_)
            | SegmentRole::Binary(_)
            | SegmentRole::Package
            | SegmentRole::Acknowledgement
            | SegmentRole::Service => true,
        };
        let has_delimiters = self.envelopes.counts.segments > 0 && !self.is_after_una;
        may_follow && has_delimiters && separator == self.syntax().delimiters.element
    }

    fn take_delimiters(
        &mut self,
        candidate: &HeaderCandidate<'_>,
        role: SegmentRole,
        plan: &mut Plan,
    ) -> Result<FramerProgress, HeaderError> {
        if matches!(role, SegmentRole::Header(header) if header.level != EnvelopeLevel::Interchange)
        {
            return self.read_bare_header(candidate, plan);
        }
        self.close_interchange_before(candidate, plan);
        if self.first_only && self.envelopes.counts.interchanges > 0 {
            self.mode = FramerMode::Ignoring(0);
            return Ok(FramerProgress::To(candidate.start));
        }
        match role {
            SegmentRole::Header(header) if self.standard.is_x12() => {
                self.read_isa(candidate, header, plan)
            }
            SegmentRole::Header(header) => self.read_unb(candidate, header, plan),
            _ => self.read_una(candidate, plan),
        }
    }

    fn close_interchange_before(&mut self, candidate: &HeaderCandidate<'_>, plan: &mut Plan) {
        let next = Some(&candidate.first_line);
        self.envelopes.close_unclosed(EnvelopeLevel::Interchange, next, candidate.start, plan);
    }

    /// Makes a rejected record of a header that cannot be read, and skips what follows it.
    fn reject_header(
        &mut self,
        candidate: &HeaderCandidate<'_>,
        error: &HeaderError,
        plan: &mut Plan,
    ) {
        self.close_interchange_before(candidate, plan);
        let RawSegment { span, tag, .. } = &candidate.first_line;
        plan.begin(candidate.start);
        plan.faults.raise(self.standard.bad_header, span, || {
            let message = format!("this {} cannot be read: {error}", String::from_utf8_lossy(tag));
            FaultDetail::from(message).segment(tag, None)
        });
        plan.end(candidate.start + 1);
        self.mode = FramerMode::Skipping { reported: true };
        self.una_delimiters = None;
    }

    /// Passes over text up to a header, or up to a message trailer, which shows that data is lost.
    pub(super) fn skip_text(
        &mut self,
        window: Window<'_>,
        from: usize,
        plan: &mut Plan,
    ) -> FramerProgress {
        let input = window.bytes;
        let limit = search_limit(window);
        let delimiters = self.syntax().delimiters;
        // Unlike EDIFACT, X12 has no default delimiters.
        let knows_delimiters = !self.standard.is_x12() || self.envelopes.counts.segments > 0;
        let trailer = [self.standard.message_trailer, delimiters.element.as_bytes()].concat();
        for at in from..limit {
            let rest = &input[at..];
            let is_reported = self.mode == FramerMode::Skipping { reported: true };
            if rest.starts_with(self.standard.header_start)
                && UnwrappedStart::new(rest).is_certain_header(self.standard)
            {
                // After an error, a message's envelope is not known, so only an interchange counts.
                if !(is_reported && rest.starts_with(b"UNH")) {
                    self.mode = FramerMode::AwaitingHeader;
                    return FramerProgress::To(at);
                }
            } else if !is_reported && !rest[0].is_ascii_alphanumeric() {
                let symbol_len = Delimiter::first_of(rest).map_or(1, Delimiter::byte_len);
                let after = rest[symbol_len..rest.len().min(LOOKAHEAD)].trim_ascii_start();
                if knows_delimiters
                    && delimiters.terminator.is_prefix_of(rest)
                    && after.starts_with(&trailer)
                {
                    self.mode = FramerMode::Segments;
                    return FramerProgress::To(at + symbol_len);
                }
                if starts_with_trailer(&rest[symbol_len..]) {
                    plan.faults.raise(self.standard.stray_segment, at + symbol_len, || {
                        "the text passed over holds the end of a message: of one without its start, or of another standard"
                    });
                    self.mode = FramerMode::Skipping { reported: true };
                }
            }
        }
        if window.last { FramerProgress::To(limit) } else { FramerProgress::Wait(limit.max(from)) }
    }

    fn read_una(
        &mut self,
        candidate: &HeaderCandidate<'_>,
        plan: &mut Plan,
    ) -> Result<FramerProgress, HeaderError> {
        let una = declaration::parse_una(candidate.text)?;
        if una.is_short {
            let message =
                "the UNA has five characters, not six; the last is taken as the terminator";
            plan.faults.raise(Code::EdifactTerminator, &candidate.first_line.span, || message);
        }
        self.una_delimiters = Some(una.delimiters);
        self.is_after_una = true;
        if let Some(layers) = &mut self.envelopes.source_layers {
            layers.una = candidate.text[..una.len].into();
        }
        Ok(FramerProgress::To(candidate.start + una.len))
    }

    /// Takes the delimiters of a UNB or UIB, and then the segment.
    fn read_unb(
        &mut self,
        candidate: &HeaderCandidate<'_>,
        header: HeaderSpec,
        plan: &mut Plan,
    ) -> Result<FramerProgress, HeaderError> {
        let &HeaderCandidate { window, start, text, separator, .. } = candidate;
        let mut delimiters = self.edifact_delimiters(separator)?;
        let mut lacks_terminators = false;
        if !is_line_break(delimiters.terminator.first_byte())
            && let Some(line_break) = declaration::line_break_terminator(text, delimiters)
        {
            delimiters.terminator = line_break;
            lacks_terminators = true;
        }
        let syntax = Syntax::new(delimiters);
        let len = match syntax.segment_end(text, 0) {
            Some(len) => len,
            // The input ends inside the segment.
            None if text.len() < MAX_HEADER_LEN => text.len(),
            None => return Err(HeaderError::Unterminated { terminator: delimiters.terminator }),
        };
        if find_header(self.standard, &text[1..]).is_some_and(|next| next + 1 < len) {
            return Err(HeaderError::Interrupted);
        }

        let mut identifier = Vec::new();
        syntax.value(&text[..len], 1, 1, &mut identifier);
        let mut version = Vec::new();
        syntax.value(&text[..len], 1, 2, &mut version);
        // Repetitions came with version 4 of the syntax.
        let profile_names_repetition =
            self.una_delimiters.is_none() && self.profile_delimiters.repetition.is_some();
        if !matches!(version.as_slice(), [b'4'..=b'9', ..]) && !profile_names_repetition {
            delimiters.repetition = None;
        }
        let declared = DeclaredCharset::by_identifier(&identifier.to_ascii_uppercase());
        self.set_syntax(text, delimiters, declared, plan);

        let span = start..start + len;
        let rejections_before = plan.faults.rejections();
        if self.decide_charset(window, &span, plan).is_err() {
            return Ok(FramerProgress::Wait(start));
        }
        if lacks_terminators {
            let message = "the segments have no terminator; each line is read as one";
            plan.faults.raise(Code::EdifactTerminator, &span, || message);
        }
        let next = start + text.len().min(len + delimiters.terminator.byte_len());
        let segment = RawSegment { span, next, ..candidate.first_line };
        self.envelopes.add_header(&segment, header, rejections_before, plan);
        self.begin_segments();
        Ok(FramerProgress::To(next))
    }

    /// Takes the delimiters of an ISA, and then the segment.
    fn read_isa(
        &mut self,
        candidate: &HeaderCandidate<'_>,
        header: HeaderSpec,
        plan: &mut Plan,
    ) -> Result<FramerProgress, HeaderError> {
        let &HeaderCandidate { window, start, text, .. } = candidate;
        let isa = declaration::parse_isa(text)?;
        self.set_syntax(text, isa.delimiters, DeclaredCharset::Nothing, plan);
        let span = start..start + isa.len;
        let rejections_before = plan.faults.rejections();
        if self.decide_charset(window, &span, plan).is_err() {
            return Ok(FramerProgress::Wait(start));
        }
        let elements = self.decode_isa_elements(&isa, window.bytes, &span, plan);
        let next = start + isa.len_with_terminator;
        let segment = RawSegment {
            input: window.bytes,
            span,
            next,
            tag: b"ISA",
            plain_start: None,
            isa_elements: Some(&elements),
        };
        self.envelopes.add_header(&segment, header, rejections_before, plan);
        self.begin_segments();
        Ok(FramerProgress::To(next))
    }

    /// The ISA's values without their padding. Only the first that is badly padded is reported.
    fn decode_isa_elements(
        &self,
        isa: &IsaHeader,
        input: &[u8],
        span: &Span,
        plan: &mut Plan,
    ) -> Vec<IsaElement> {
        let mut elements = Vec::new();
        let mut padding_fault = None;
        for (index, (value, width)) in isa.elements.iter().zip(ISA_WIDTHS).enumerate() {
            let (value, is_malformed) = self.envelopes.decoder.charset.decode(value);
            let name = format!("ISA{:02}", index + 1);
            if is_malformed {
                plan.faults.raise(Code::EncodingInvalid, span, || format!("{name} is not text"));
            }
            let found = value.chars().count();
            if found != width {
                padding_fault
                    .get_or_insert((format!("{name} has {found} characters, not {width}"), name));
            } else if value.contains(NO_BREAK_SPACE) {
                padding_fault
                    .get_or_insert((format!("{name} is padded with no-break spaces"), name));
            }
            let text = value.trim_matches([' ', NO_BREAK_SPACE]).to_owned();
            let written = input[span.start..][isa.spans[index].clone()].trim_ascii();
            elements
                .push(IsaElement { text, span: span_within(input, written).unwrap_or_default() });
        }
        if let Some((message, name)) = padding_fault {
            let detail = || FaultDetail::from(message).segment(b"ISA", None).element(name);
            plan.faults.raise(Code::X12IsaPadding, span, detail);
        }
        elements
    }

    /// Takes the delimiters of a group or message that stands in no interchange. The header
    /// itself is then read like any other segment.
    fn read_bare_header(
        &mut self,
        candidate: &HeaderCandidate<'_>,
        plan: &mut Plan,
    ) -> Result<FramerProgress, HeaderError> {
        let &HeaderCandidate { start, text, separator, .. } = candidate;
        let delimiters = if self.standard.is_x12() {
            declaration::infer_x12(text, separator, &self.profile_delimiters)
        } else {
            let repetition = declaration::named_delimiter(self.profile_delimiters.repetition);
            EdiDelimiters { repetition, ..self.edifact_delimiters(separator)? }
        };
        delimiters.validate()?;
        self.set_syntax(text, delimiters, DeclaredCharset::Nothing, plan);
        self.begin_segments();
        Ok(FramerProgress::To(start))
    }

    /// The delimiters of an EDIFACT header whose tag `separator` follows.
    fn edifact_delimiters(&self, separator: Delimiter) -> Result<EdiDelimiters, HeaderError> {
        let delimiters = match self.una_delimiters {
            Some(declared) if self.is_after_una || declared.element == separator => declared,
            _ => declaration::edifact_defaults(separator, &self.profile_delimiters),
        };
        if delimiters.element != separator {
            return Err(HeaderError::WrongSeparator {
                found: separator,
                expected: delimiters.element,
            });
        }
        delimiters.validate()?;
        Ok(delimiters)
    }

    /// Puts the delimiters in force. `text` begins with the header that they are for.
    fn set_syntax(
        &mut self,
        text: &[u8],
        delimiters: EdiDelimiters,
        declared: DeclaredCharset,
        plan: &mut Plan,
    ) {
        if let Some(layers) = &mut self.envelopes.source_layers {
            if self.una_delimiters.is_none() {
                layers.una.clear();
            }
            layers.begin(text, delimiters.terminator, plan);
        }
        let certain = self.forced_charset.or(declared.certain(&delimiters));
        self.undecided_charset = if certain.is_some() { None } else { Some(declared) };
        let charset = certain.unwrap_or(declared.presumed());
        self.set_decoder(delimiters, charset, plan);

        // The report shows those of the first interchange.
        let facts = &mut self.envelopes.facts;
        if facts.delimiters.is_empty() {
            facts.delimiters = delimiters.to_report();
            facts.encoding = Some(charset.name());
        }
    }

    fn begin_segments(&mut self) {
        self.mode = FramerMode::Segments;
        self.is_after_una = false;
    }
}

/// How far a window can be searched for headers. Enough must remain to tell one, and no UTF-8
/// character may be cut in two.
fn search_limit(window: Window<'_>) -> usize {
    let input = window.bytes;
    let limit = if window.last { input.len() } else { input.len().saturating_sub(LOOKAHEAD + 8) };
    let is_inside_character = |at: &usize| input.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
    limit - (1..=limit).rev().take(3).take_while(is_inside_character).count()
}
