//! What a schema adds to the envelopes: loops inside messages, and the checks of service segments.

use std::sync::Arc;

use crate::ValidationLevel;
use recordmill_core::{
    Code, FaultDetail, JsonBuffer, Plan, SchemaFinding, ServiceSegment, Span, TreeWriter, Unit,
    quoted,
};
use recordmill_settings::Settings;

use super::landmarks::Landmarks;
use super::{Envelopes, Segment};
use crate::edi::decoder::kind;
use crate::edi::references::References;
use recordmill_definitions::edi::standard::{EnvelopeLevel, HeaderSpec};
use recordmill_definitions::schema::{
    DETACHED_KEY, ElementChecker, LoopWalker, NAMED_LOOP_KEY, Schemas, SegmentPlace,
    StructureFault, ValueSyntax,
};

#[derive(Default)]
pub struct Nesting {
    pub schemas: Option<Arc<Schemas>>,
    pub validation: ValidationLevel,
    most_depth: usize,
    /// The tag or name of the loops that are to be records.
    each_loop: Option<String>,
    /// Whether a level that stands apart from its parent is moved under it.
    relinks: bool,
    pub walker: LoopWalker,
    pub tree: TreeWriter,
    /// Set for an X12 message that is to be acknowledged.
    pub(super) landmarks: Option<Landmarks>,
    /// GS08.
    pub version: String,
    faults: Vec<StructureFault>,
    references: [References; 3],
}

impl Nesting {
    pub fn new(
        settings: &Settings,
        options: &crate::ReadOptions,
        schemas: Option<Arc<Schemas>>,
        each_loop: Option<String>,
    ) -> Self {
        // A message that is shown beside its faults keeps the order of its file.
        let keeps_order = options.purpose == crate::Purpose::Show && each_loop.is_none();
        Self {
            relinks: options.validation < ValidationLevel::FaultsOnly && !keeps_order,
            each_loop,
            schemas,
            validation: options.validation,
            most_depth: settings.limits.depth,
            ..Self::default()
        }
    }
}

impl Envelopes {
    #[inline]
    pub fn is_nesting(&self) -> bool {
        self.nesting.walker.is_walking()
    }

    /// Adds a segment of a message that has a schema, and leaves its object open.
    #[inline(always)]
    pub fn nest(
        &mut self,
        input: &[u8],
        span: Span,
        tag: &[u8],
        is_checked: bool,
        plan: &mut Plan,
    ) {
        let (Nesting { schemas: Some(schemas), walker, faults, validation, .. }, syntax) =
            (&mut self.nesting, &self.decoder.syntax)
        else {
            return;
        };
        let SegmentPlace { depth, definition } = walker.step(
            schemas,
            tag,
            &mut |at, value| {
                syntax.value(&input[span.clone()], at.element, at.component + 1, value)
            },
            faults,
        );
        let is_only_judged = *validation >= ValidationLevel::FaultsOnly && faults.is_empty();
        if *validation >= ValidationLevel::Acknowledgement {
            self.tell_landmark(input, span.clone(), tag, depth, plan);
        }
        match definition.filter(|_| is_checked) {
            // Where no text is wanted, a run of segments is one unit, with a note for each.
            Some(definition) if is_only_judged => {
                if !self.is_run_noted {
                    self.flush(plan);
                }
                plan.notes.push(definition as u32);
                self.extend(span, 1);
                self.is_run_noted = true;
            }
            definition => self.nest_alone(span, tag, depth, definition, plan),
        }
    }

    #[inline(never)]
    fn nest_alone(
        &mut self,
        span: Span,
        tag: &[u8],
        depth: usize,
        definition: Option<usize>,
        plan: &mut Plan,
    ) {
        self.flush(plan);
        let Nesting { tree, faults, .. } = &mut self.nesting;
        (self.position, self.counts.segments) = (self.position + 1, self.counts.segments + 1);
        if !faults.is_empty() {
            raise(faults, &span, tag.len(), self.position, plan);
        }
        plan.text.prefix(b",", usize::from(tree.depth() == 0));
        tree.enter(&mut plan.text, depth);
        let definition = definition.map_or(0, |number| number as u32 + 1);
        plan.use_decoder(&self.decoder);
        plan.unit(
            Unit::new(span, kind::FIRST | kind::OPEN | definition << kind::DEFINITION)
                .numbered(self.position),
        );
        let Nesting { schemas: Some(schemas), walker, each_loop, relinks, .. } = &mut self.nesting
        else {
            return;
        };
        if walker.take_detached() && *relinks {
            plan.text.member(DETACHED_KEY, b"");
            plan.relink();
        }
        if let Some(name) = each_loop
            && definition > 0
            && walker.has_opened(schemas, name)
        {
            plan.text.member(NAMED_LOOP_KEY, b"");
        }
    }

    /// Ends the loops of the open message. Without its trailer, nothing is said to be missing.
    pub fn end_nesting(&mut self, trailer: Option<&Segment<'_>>, plan: &mut Plan) {
        if self.is_run_noted {
            self.flush(plan);
        }
        let Nesting { schemas: Some(schemas), walker, tree, faults, .. } = &mut self.nesting else {
            return;
        };
        walker.end(schemas, faults);
        tree.close_open(&mut plan.text);
        match trailer {
            Some(trailer) => {
                raise(faults, &trailer.span, trailer.tag.len(), self.position + 1, plan)
            }
            None => faults.clear(),
        }
    }

    /// Takes a header once it has been counted.
    pub(super) fn examine_header(
        &mut self,
        segment: &Segment<'_>,
        header: HeaderSpec,
        plan: &mut Plan,
    ) {
        if self.nesting.validation >= ValidationLevel::Elements {
            self.check_service(segment, plan);
            let (tier, scope) = (
                header.tier as usize,
                if header.tier == EnvelopeLevel::Interchange {
                    self.text(segment, header.subject, 1)
                } else {
                    String::new()
                },
            );
            self.nesting.references[tier + 1..].iter_mut().for_each(References::clear);
            let reference = &self.open[tier].reference;
            if !reference.is_empty()
                && !self.nesting.references[tier].insert(scope.as_bytes(), reference)
            {
                let element =
                    format!("{}{:02}", String::from_utf8_lossy(segment.tag), header.reference);
                plan.faults.raise(Code::SchemaDuplicate, &segment.span, || {
                    self.detail(
                        segment,
                        format!(
                            "an earlier {} has the control number {} too",
                            header.tier.name(),
                            quoted(reference)
                        ),
                    )
                    .element(element)
                });
            }
        }
        let (Some(schemas), is_x12) = (self.nesting.schemas.clone(), self.decoder.dialect.is_x12())
        else {
            return;
        };
        if header.tier < EnvelopeLevel::Message {
            self.nesting.version = if header.tier == EnvelopeLevel::Group && is_x12 {
                self.text(segment, 8, 1)
            } else {
                String::new()
            };
            return;
        }
        let version = match is_x12 {
            true => Some(self.text(segment, 3, 1))
                .filter(|own| own.starts_with("00"))
                .unwrap_or_else(|| self.nesting.version.clone()),
            false => format!(
                "{}.{}",
                self.text(segment, header.subject, 2),
                self.text(segment, header.subject, 3)
            ),
        };
        let kind = self.text(segment, header.subject, 1);
        if is_x12 && self.nesting.validation >= ValidationLevel::Acknowledgement {
            self.nesting.landmarks = Some(Landmarks::new(&kind));
        }
        let each_loop = self.nesting.each_loop.as_deref();
        let Some(message) = schemas.find(self.decoder.dialect.format, &kind, &version) else {
            let mut found =
                format!("no schema is for {} of version {}", quoted(kind), quoted(version));
            let mut code = Code::SchemaUnknownMessage;
            if let Some(name) = each_loop {
                found += &format!(", so its {name} loops cannot be found");
                code = Code::EachNoSchema;
            }
            return plan.faults.raise(code, &segment.span, || self.detail(segment, found));
        };
        if let Some(name) = each_loop
            && !schemas.messages[message].has_tag_or_loop(name)
        {
            plan.faults.raise(Code::EachUnmatched, &segment.span, || {
                self.detail(segment, format!("the schema of {} has no loop {name}", quoted(kind)))
            });
        }
        self.nesting.walker.begin(&schemas, message, self.nesting.most_depth);
    }

    pub(super) fn check_service(&self, segment: &Segment<'_>, plan: &mut Plan) {
        // Two of an ISA's values are delimiters.
        let span = segment.span.start..if segment.elements.is_some() {
            segment.span.end
        } else {
            segment.next
        };
        if let Some(definition) = Schemas::service(segment.tag)
            .filter(|_| self.nesting.validation >= ValidationLevel::Elements)
        {
            let decoder = &*self.decoder;
            let whole = segment.elements.map(|_| {
                recordmill_definitions::edi::syntax::Syntax::new(
                    recordmill_definitions::edi::syntax::Delimiters {
                        component: None,
                        repetition: None,
                        ..decoder.syntax.delimiters
                    },
                )
            });
            ElementChecker::new(
                ValueSyntax::new(
                    decoder.dialect,
                    whole.as_ref().unwrap_or(&decoder.syntax),
                    decoder.charset,
                ),
                segment.input,
            )
            .check(definition, span, self.position(), &mut plan.faults);
        }
    }

    /// Tells of a header, or of a trailer that has come or is missing.
    pub(super) fn tell(
        &mut self,
        tier: EnvelopeLevel,
        is_header: bool,
        segment: Option<&Segment<'_>>,
        plan: &mut Plan,
    ) {
        if self.nesting.validation < ValidationLevel::Acknowledgement {
            return;
        }
        self.flush(plan);
        let mut values = JsonBuffer::default();
        match segment.map(|segment| (segment, segment.elements)) {
            Some((_, Some(elements))) => super::write_isa(elements, &mut values),
            Some((segment, None)) => self.decoder.members(
                segment.input,
                segment.span.clone(),
                &mut values,
                &mut recordmill_core::Faults::new(*plan.faults.levels()),
            ),
            None => {}
        }
        values.enclose(0);
        let delimiters =
            if is_header { self.decoder.syntax.delimiters.by_role() } else { Default::default() };
        plan.tell(ServiceSegment { tier: tier as usize, is_header, values, delimiters });
    }

    fn text(&mut self, segment: &Segment<'_>, element: usize, component: usize) -> String {
        match segment.elements {
            Some(_) => self.read(segment, element),
            None => self.decoder.syntax.value(
                &segment.input[segment.span.clone()],
                element,
                component,
                &mut self.value,
            ),
        }
        String::from_utf8_lossy(&self.value).into()
    }
}

#[cold]
fn raise(
    faults: &mut Vec<StructureFault>,
    span: &Span,
    len: usize,
    position: u64,
    plan: &mut Plan,
) {
    for StructureFault { code, tag, loop_name, message, depth, is_unused } in faults.drain(..) {
        let finding = Some(Box::new(SchemaFinding {
            id: loop_name,
            len,
            depth: Some(depth),
            is_unused,
            ..SchemaFinding::default()
        }));
        plan.faults.raise(code, span, || FaultDetail {
            finding,
            ..FaultDetail::from(message).segment(tag.as_bytes(), Some(position))
        });
    }
}
