//! What the higher validation levels add for service segments: checks of their elements and of
//! their control numbers, and a report of each for the acknowledgement.

use recordmill_core::edi::{EdiDelimiters, EnvelopeLevel, ServiceSegmentKind};
use recordmill_core::{Code, Faults, JsonBuffer, Plan, ServiceSegment, quoted};
use recordmill_definitions::edi::{HeaderSpec, Syntax};
use recordmill_definitions::schema::{ElementChecker, Schemas, ValueSyntax};

use super::{EnvelopeTracker, write_members};
use crate::edi::segment::RawSegment;
use crate::options::{Purpose, ValidationLevel};

impl EnvelopeTracker {
    /// Checks a header whose envelope has been opened.
    pub(super) fn check_header(
        &mut self,
        segment: &RawSegment<'_>,
        header: HeaderSpec,
        plan: &mut Plan,
    ) {
        if self.validation >= ValidationLevel::Elements {
            self.check_elements(segment, plan);
            self.check_control_number(segment, header, plan);
        }
    }

    fn check_elements(&self, segment: &RawSegment<'_>, plan: &mut Plan) {
        let Some(definition) = Schemas::service(segment.tag) else { return };
        let decoder = &*self.decoder;
        let isa_syntax;
        let (syntax, span) = if segment.isa_elements.is_some() {
            // Two of an ISA's values are delimiters, which must be read as text.
            isa_syntax = Syntax::new(EdiDelimiters {
                component: None,
                repetition: None,
                ..decoder.syntax.delimiters
            });
            (&isa_syntax, segment.span.clone())
        } else {
            (&decoder.syntax, segment.span_with_terminator())
        };
        let syntax = ValueSyntax::new(decoder.standard, syntax, decoder.charset);
        let mut checker = ElementChecker::new(syntax, segment.input);
        checker.check(definition, span, self.message_position(), &mut plan.faults);
    }

    /// A control number must be unique in the envelope round it. That of an interchange must be
    /// unique for its sender.
    pub(super) fn check_control_number(
        &mut self,
        segment: &RawSegment<'_>,
        header: HeaderSpec,
        plan: &mut Plan,
    ) {
        let scope = match header.level {
            EnvelopeLevel::Interchange => self.component_text(segment, header.subject, 1),
            EnvelopeLevel::Group | EnvelopeLevel::Message => String::new(),
        };
        let index = header.level as usize;
        for inner in &mut self.control_numbers[index + 1..] {
            inner.clear();
        }
        let reference = &self.envelopes[index].reference;
        // A job tells by the messages' content whether an interchange has come twice.
        let is_left_to_job =
            header.level == EnvelopeLevel::Interchange && self.purpose == Purpose::Deliver;
        if is_left_to_job
            || reference.is_empty()
            || self.control_numbers[index].insert(scope.as_bytes(), reference)
        {
            return;
        }
        plan.faults.raise(Code::SchemaDuplicate, &segment.span, || {
            let name = header.level.name();
            let message =
                format!("an earlier {name} has the control number {} too", quoted(reference));
            self.fault_detail(segment, message).element(segment.element_name(header.reference))
        });
    }

    pub(super) fn report_header(
        &mut self,
        level: EnvelopeLevel,
        segment: &RawSegment<'_>,
        plan: &mut Plan,
    ) {
        if self.audits {
            let kind = ServiceSegmentKind::Header(self.decoder.syntax.delimiters);
            self.report(level, kind, Some(segment), plan);
        }
    }

    /// Reports a trailer. Without `segment`, it is missing.
    pub(super) fn report_trailer(
        &mut self,
        level: EnvelopeLevel,
        segment: Option<&RawSegment<'_>>,
        plan: &mut Plan,
    ) {
        if self.audits {
            self.report(level, ServiceSegmentKind::Trailer, segment, plan);
        }
    }

    fn report(
        &mut self,
        level: EnvelopeLevel,
        kind: ServiceSegmentKind,
        segment: Option<&RawSegment<'_>>,
        plan: &mut Plan,
    ) {
        self.flush(plan);
        let mut values = JsonBuffer::default();
        if let Some(segment) = segment {
            // The segment's faults are raised when it is decoded for its record.
            let mut ignored = Faults::new(*plan.faults.levels());
            write_members(&self.decoder, segment, &mut values, &mut ignored);
        }
        values.enclose(0);
        let at = segment.map(|segment| segment.span.start);
        plan.add_service_segment(ServiceSegment { level, kind, at, values });
    }
}
