//! The framer's work outside the segments: it finds the next header and takes its delimiters.

use recordmill_core::{Code, FaultDetail, Plan, Window, quoted};

use super::super::declaration;
use super::super::declaration::{Flaw, LONGEST};
use super::super::envelope::Segment;
use super::super::recognise::{
    LOOKAHEAD, Unwrapped, find_header, starts_with_header, starts_with_trailer,
};
use super::{EdiFramer, Mode, Step};
use crate::BYTE_ORDER_MARK;
use recordmill_definitions::edi::ISA_WIDTHS;
use recordmill_definitions::edi::charset::DeclaredCharset;
use recordmill_definitions::edi::standard::{EnvelopeLevel, HeaderSpec, SegmentRole};
use recordmill_definitions::edi::syntax::{Delimiter, Delimiters, Syntax, is_break};

impl EdiFramer {
    pub(super) fn between(&mut self, window: Window<'_>, at: usize, plan: &mut Plan) -> Step {
        let rest = &window.bytes[at..];
        let blanks = rest.iter().take_while(|&&byte| byte <= b' ').count();
        if blanks > 0 || rest.starts_with(BYTE_ORDER_MARK) {
            return Step::To(at + if blanks > 0 { blanks } else { BYTE_ORDER_MARK.len() });
        }
        if rest.len() < LONGEST && !window.last {
            return Step::Wait(at);
        }
        let text = &rest[..rest.len().min(LONGEST)];
        let unwrapped = Unwrapped::new(text);
        let (tag, separator) = unwrapped.tag().unwrap_or((b"", Delimiter::byte(0)));
        let role = (self.dialect.role)(tag);
        let line =
            at..at + text.iter().take(LOOKAHEAD).take_while(|&&byte| !is_break(byte)).count();
        let known = self.envelopes.counts.segments > 0 && !self.fresh;
        let same_separator = known && separator == self.envelopes.decoder.syntax.delimiters.element;
        if !starts_with_header(self.dialect, text) {
            // Bare messages may differ from the patterns, and a trailer may have lost its header.
            let inner = !matches!(
                role,
                SegmentRole::Header(HeaderSpec { tier: EnvelopeLevel::Interchange, .. })
            );
            if same_separator && inner && !matches!(role, SegmentRole::Body | SegmentRole::Advice) {
                self.mode = Mode::Segments;
                return Step::To(at);
            }
            plan.faults.raise(self.dialect.skipped_text, &line, || {
                format!(
                    "text outside any interchange is passed over: {}",
                    quoted(&window.bytes[line.clone()])
                )
            });
            self.mode = Mode::Skipping { reported: false };
            return Step::To(at + 1);
        }

        let segment = Segment { input: window.bytes, span: line, next: at, tag, elements: None };
        let taken = match role {
            SegmentRole::Header(header) if header.tier > EnvelopeLevel::Interchange => {
                if same_separator {
                    self.mode = Mode::Segments;
                    return Step::To(at);
                }
                self.bare_header(text, separator, plan).map(|()| Step::To(at))
            }
            _ => {
                self.envelopes.close_unclosed(0, Some(&segment), at, plan);
                if self.first_only && self.envelopes.counts.interchanges > 0 {
                    self.mode = Mode::Rest(0);
                    return Step::To(at);
                }
                match role {
                    SegmentRole::Header(header) if self.dialect.is_x12() => {
                        self.isa(window, text, at, header, plan)
                    }
                    SegmentRole::Header(header) => {
                        self.unb(window, text, &segment, separator, header, plan)
                    }
                    _ => self.una(text, &segment, plan),
                }
            }
        };
        taken.unwrap_or_else(|flaw| {
            self.envelopes.close_unclosed(0, Some(&segment), at, plan);
            plan.begin(at);
            plan.faults.raise(self.dialect.bad_header, &segment.span, || {
                let message =
                    format!("this {} cannot be read: {flaw}", String::from_utf8_lossy(tag));
                FaultDetail::from(message).segment(tag, None)
            });
            plan.end(at + 1);
            (self.mode, self.advised) = (Mode::Skipping { reported: true }, None);
            Step::To(at + 1)
        })
    }

    /// Passes over text up to a header, or up to a message trailer, which shows that data is lost.
    pub(super) fn skip(
        &mut self,
        window: Window<'_>,
        from: usize,
        mut reported: bool,
        plan: &mut Plan,
    ) -> Step {
        let input = window.bytes;
        let limit =
            if window.last { input.len() } else { input.len().saturating_sub(LOOKAHEAD + 8) };
        let inside_character = |at: &usize| input.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
        let limit = limit - (1..=limit).rev().take(3).take_while(inside_character).count();
        let delimiters = self.envelopes.decoder.syntax.delimiters;
        let known = !self.dialect.is_x12() || self.envelopes.counts.segments > 0;
        let trailer = [self.dialect.message_trailer, delimiters.element.as_bytes()].concat();
        for at in from..limit {
            let rest = &input[at..];
            if rest.starts_with(self.dialect.header_start)
                && Unwrapped::new(rest).is_certain_header(self.dialect)
            {
                // After an error, a message's envelope is not known.
                if !(reported && rest.starts_with(b"UNH")) {
                    self.mode = Mode::Between;
                    return Step::To(at);
                }
            } else if !reported && !rest[0].is_ascii_alphanumeric() {
                let lead = Delimiter::first_of(rest).map_or(1, Delimiter::len);
                let after = rest[lead..rest.len().min(LOOKAHEAD)].trim_ascii_start();
                if known && delimiters.terminator.starts(rest) && after.starts_with(&trailer) {
                    self.mode = Mode::Segments;
                    return Step::To(at + lead);
                } else if starts_with_trailer(&rest[lead..]) {
                    plan.faults.raise(self.dialect.stray_segment, at + lead, || {
                        "the text passed over holds the end of a message: of one without its start, or of another standard"
                    });
                    (reported, self.mode) = (true, Mode::Skipping { reported: true });
                }
            }
        }
        if window.last { Step::To(limit) } else { Step::Wait(limit.max(from)) }
    }

    fn una(&mut self, text: &[u8], segment: &Segment<'_>, plan: &mut Plan) -> Result<Step, Flaw> {
        let advice = declaration::una(text)?;
        if advice.short {
            plan.faults.raise(
                Code::EdifactTerminator,
                &segment.span,
                || "the UNA has five characters, not six; the last is taken as the terminator",
            );
        }
        (self.advised, self.fresh) = (Some(advice.delimiters), true);
        self.envelopes
            .layers
            .iter_mut()
            .for_each(|layers| layers.advice = text[..advice.len].into());
        Ok(Step::To(segment.span.start + advice.len))
    }

    /// Takes the delimiters of a UNB or UIB, and then the segment.
    fn unb(
        &mut self,
        window: Window<'_>,
        text: &[u8],
        start: &Segment<'_>,
        separator: Delimiter,
        header: HeaderSpec,
        plan: &mut Plan,
    ) -> Result<Step, Flaw> {
        let at = start.span.start;
        let mut delimiters = self.edifact_delimiters(separator)?;
        let line_break = declaration::ends_with_its_line(text, delimiters)
            .filter(|_| !is_break(delimiters.terminator.lead()));
        delimiters.terminator = line_break.unwrap_or(delimiters.terminator);
        let syntax = Syntax::new(delimiters);
        let end = syntax.segment_end(text, 0).or((text.len() < LONGEST).then_some(text.len()));
        let end = end.ok_or_else(|| {
            format!("no terminator {} ends it", quoted(delimiters.terminator.text()))
        })?;

        if find_header(self.dialect, &text[1..]).is_some_and(|next| next + 1 < end) {
            return Err("it breaks off, and another header follows".into());
        }

        let (mut identifier, mut version) = (Vec::new(), Vec::new());
        syntax.value(&text[..end], 1, 1, &mut identifier);
        syntax.value(&text[..end], 1, 2, &mut version);
        let by_profile = self.advised.is_none() && self.profile.repetition.is_some();
        if !matches!(version.as_slice(), [b'4'..=b'9', ..]) && !by_profile {
            delimiters.repetition = None;
        }
        self.set_syntax(
            text,
            delimiters,
            DeclaredCharset::by_identifier(&identifier.to_ascii_uppercase()),
            plan,
        );
        let (span, rejections) = (at..at + end, plan.faults.rejections());
        if !self.settle_charset(window, &span, plan) {
            return Ok(Step::Wait(at));
        }
        if line_break.is_some() {
            plan.faults.raise(
                Code::EdifactTerminator,
                &span,
                || "the segments have no terminator; each line is read as one",
            );
        }
        let next = at + text.len().min(end + delimiters.terminator.len());
        self.begin_interchange(&Segment { span, next, ..*start }, header, rejections, plan);
        Ok(Step::To(next))
    }

    fn isa(
        &mut self,
        window: Window<'_>,
        text: &[u8],
        at: usize,
        header: HeaderSpec,
        plan: &mut Plan,
    ) -> Result<Step, Flaw> {
        let isa = declaration::isa(text)?;
        self.set_syntax(text, isa.delimiters, DeclaredCharset::Nothing, plan);
        let (span, rejections) = (at..at + isa.ends.start, plan.faults.rejections());
        if !self.settle_charset(window, &span, plan) {
            return Ok(Step::Wait(at));
        }
        let mut elements = Vec::new();
        let mut misfit = None;
        for (index, value) in isa.elements.iter().enumerate() {
            let (value, malformed) = self.envelopes.decoder.charset.decode(value);
            let name = format!("ISA{:02}", index + 1);
            if malformed {
                plan.faults.raise(Code::EncodingInvalid, &span, || format!("{name} is not text"));
            }
            let (found, width) = (value.chars().count(), ISA_WIDTHS[index]);
            if found != width {
                misfit.get_or_insert((format!("{name} has {found} characters, not {width}"), name));
            } else if value.contains('\u{A0}') {
                misfit.get_or_insert((format!("{name} is padded with no-break spaces"), name));
            }
            elements.push(value.trim_matches([' ', '\u{A0}']).to_owned());
        }
        if let Some((message, name)) = misfit {
            let detail = || FaultDetail::from(message).segment(b"ISA", None).element(name);
            plan.faults.raise(Code::X12IsaPadding, &span, detail);
        }
        let next = at + isa.ends.end;
        let segment =
            Segment { input: window.bytes, span, next, tag: b"ISA", elements: Some(&elements) };
        self.begin_interchange(&segment, header, rejections, plan);
        Ok(Step::To(next))
    }

    fn begin_interchange(
        &mut self,
        segment: &Segment<'_>,
        header: HeaderSpec,
        rejections: u64,
        plan: &mut Plan,
    ) {
        self.envelopes.header(segment, header, plan);
        self.envelopes.spoil(header.tier, rejections, plan);
        (self.mode, self.fresh) = (Mode::Segments, false);
    }

    /// Takes the delimiters of a group or message that stands in no interchange.
    fn bare_header(
        &mut self,
        text: &[u8],
        separator: Delimiter,
        plan: &mut Plan,
    ) -> Result<(), Flaw> {
        let delimiters = if self.dialect.is_x12() {
            declaration::x12_inferred(text, separator, &self.profile)
        } else {
            let repetition =
                self.profile.repetition.and_then(|chosen| chosen.0).map(Delimiter::from);
            Delimiters { repetition, ..self.edifact_delimiters(separator)? }
        };
        delimiters.flaw().map_or(Ok(()), Err)?;
        self.set_syntax(text, delimiters, DeclaredCharset::Nothing, plan);
        (self.mode, self.fresh) = (Mode::Segments, false);
        Ok(())
    }

    fn edifact_delimiters(&self, separator: Delimiter) -> Result<Delimiters, Flaw> {
        let advised = self.advised.filter(|advised| self.fresh || advised.element == separator);
        let delimiters =
            advised.unwrap_or_else(|| declaration::edifact_defaults(separator, &self.profile));
        if delimiters.element != separator {
            let (found, expected) = (quoted(separator.text()), quoted(delimiters.element.text()));
            return Err(format!(
                "{found} follows the tag, but the element separator is {expected}"
            ));
        }
        delimiters.flaw().map_or(Ok(delimiters), Err)
    }
}
