//! Checks a segment's elements against its definition.

use recordmill_core::{
    Charset, Code, FaultDetail, FaultPlace, Faults, SchemaFinding, Span, quoted,
};

use super::values::{ValueSyntax, judge, rare_flaw};
use super::{ElementPosition, Rule, SegmentSchema};
use crate::edi::syntax::{ByteClass, Syntax};

pub struct ElementChecker<'a> {
    pub syntax: &'a Syntax,
    pub charset: Charset,
    pub is_x12: bool,
    pub input: &'a [u8],
    value: Vec<u8>,
    other: Vec<u8>,
}

/// The segment that is being checked.
struct Subject<'a> {
    definition: &'a SegmentSchema,
    span: Span,
    position: Option<u64>,
    faults: &'a mut Faults,
}

impl<'a> ElementChecker<'a> {
    pub fn new(value_syntax: ValueSyntax<'a>, input: &'a [u8]) -> Self {
        let ValueSyntax { syntax, charset, is_x12 } = value_syntax;
        Self { syntax, charset, is_x12, input, value: Vec::new(), other: Vec::new() }
    }

    /// `span` has the segment with its terminator.
    #[inline]
    pub fn check(
        &mut self,
        definition: &SegmentSchema,
        span: Span,
        position: Option<u64>,
        faults: &mut Faults,
    ) {
        let (syntax, text) = (self.syntax, &self.input[..span.end]);
        let (mut at, mut place) = (span.start, ElementPosition::default());
        let mut subject = Subject { definition, span, position, faults };
        // A bit for each element that is filled, and for each component of the present one.
        let (mut elements, mut components, mut element_start) = (0u128, 0u64, at);
        loop {
            let (start, mut high) = (at, 0);
            while let Some(&byte) =
                text.get(at).filter(|&&byte| syntax.class(byte) == ByteClass::Text)
            {
                (high, at) = (high | byte, at + 1);
            }
            let (mut class, mut end) =
                (text.get(at).map_or(ByteClass::Terminator, |&byte| syntax.class(byte)), at);
            let mut value = &text[start..end];
            at += 1;
            if class as u8 >= ByteClass::Release as u8 {
                let stop = syntax.read_value(text, start, &mut self.value);
                (class, at, end, value, high) = (
                    stop.class,
                    stop.next,
                    stop.next.saturating_sub(1).max(start),
                    &self.value[..],
                    0x80,
                );
            }

            if !value.is_empty() && place.element > 0 {
                (elements, components) = (
                    elements | 1 << place.element.min(127),
                    components | 1 << place.component.min(63),
                );
                let flaw = match definition.field(place) {
                    Some(field)
                        if field.dated_by.is_none()
                            && field.pattern.is_none()
                            && place.repetition == 0
                            && !definition.elements[place.element - 1].whole.unused =>
                    {
                        judge(field, value, high < 0x80, self.charset, self.is_x12)
                    }
                    _ => rare_flaw(
                        self.syntax,
                        &text[subject.span.start..],
                        definition,
                        place,
                        value,
                        self.charset,
                        self.is_x12,
                        &mut self.other,
                    ),
                };
                if let Some((code, what)) = flaw {
                    subject.raise(code, place, start..end, &self.charset.decode(value).0, &what);
                }
            }
            if class != ByteClass::Component {
                let lacking = definition
                    .elements
                    .get(place.element.wrapping_sub(1))
                    .map_or(0, |element| element.required & !components);
                if components != 0 && lacking != 0 {
                    subject.lacks(
                        Code::SchemaMissingElement,
                        (0..64)
                            .filter(|bit| lacking >> bit & 1 == 1)
                            .map(|component| ElementPosition { component, ..place }),
                        true,
                        element_start..end,
                        "is required",
                    );
                }
                (components, element_start) = (0, at);
            }
            if !place.advance(class) {
                break;
            }
        }
        let (lacking, end) = (definition.required & !elements, (at - 1).min(text.len()));
        if lacking != 0 {
            subject.lacks(
                Code::SchemaMissingElement,
                (1..128).filter(|bit| lacking >> bit & 1 == 1).map(whole),
                false,
                end..end,
                "is required",
            );
        }
        for rule in &definition.rules {
            subject.check_rule(rule, elements, end);
        }
    }
}

fn whole(element: usize) -> ElementPosition {
    ElementPosition { element, ..ElementPosition::default() }
}

impl Subject<'_> {
    #[cold]
    fn raise(&mut self, code: Code, place: ElementPosition, span: Span, value: &str, what: &str) {
        let is_composite = self
            .definition
            .elements
            .get(place.element - 1)
            .is_some_and(|element| !element.components.is_empty());
        self.tell(code, place, is_composite || place.component > 0, span, value, what);
    }

    fn tell(
        &mut self,
        code: Code,
        place: ElementPosition,
        is_component: bool,
        span: Span,
        value: &str,
        what: &str,
    ) {
        let Subject { definition, position, .. } = *self;
        let element = definition.elements.get(place.element.wrapping_sub(1));
        let field = if is_component {
            definition.field(place)
        } else {
            element.map(|element| &element.whole)
        };
        self.faults.raise(code, FaultPlace::within(&self.span, span.start), || {
            let key = format!("{}{}", definition.tag, place.suffix());
            let name = field
                .filter(|field| !field.name.is_empty())
                .map(|field| format!(" ({})", field.name))
                .unwrap_or_default();
            let found =
                if value.is_empty() { String::new() } else { format!("{} in ", quoted(value)) };
            let finding = SchemaFinding {
                element: place.element,
                component: if is_component { place.component + 1 } else { 0 },
                repetition: place.repetition + 1,
                id: field.map(|field| field.id.clone()).unwrap_or_default(),
                value: value.chars().take(99).collect(),
                len: span.len(),
                depth: None,
                is_unused: field.is_some_and(|field| field.unused)
                    || element.is_some_and(|element| element.whole.unused),
            };
            FaultDetail {
                finding: Some(Box::new(finding)),
                ..FaultDetail::from(format!("{found}{key}{name} {what}"))
                    .segment(definition.tag.as_bytes(), position)
                    .element(key)
            }
        });
    }

    #[cold]
    fn lacks(
        &mut self,
        code: Code,
        places: impl Iterator<Item = ElementPosition>,
        is_component: bool,
        span: Span,
        what: &str,
    ) {
        places.for_each(|place| self.tell(code, place, is_component, span.clone(), "", what));
    }

    #[inline]
    fn check_rule(&mut self, rule @ Rule { letter, elements }: &Rule, filled: u128, end: usize) {
        let Some((culprit, what)) = rule.breach(filled) else { return };
        let names: Vec<_> =
            elements.iter().map(|element| format!("{}{element:02}", self.definition.tag)).collect();
        let code = if *letter == b'E' { Code::SchemaExclusion } else { Code::SchemaCondition };
        self.lacks(
            code,
            std::iter::once(whole(culprit)),
            false,
            end..end,
            &format!("{what} {}", names.join(", ")),
        );
    }
}

impl Rule {
    /// The element that breaks it, and how. `filled` has a bit for each.
    #[inline]
    pub(super) fn breach(&self, filled: u128) -> Option<(usize, &'static str)> {
        let (elements, has) = (&self.elements, |element: &&usize| filled >> **element & 1 == 1);
        let (count, has_first) = (elements.iter().filter(has).count(), has(&&elements[0]));
        let (culprit, what) = match self.letter {
            b'P' if count > 0 && count < elements.len() => (
                elements.iter().find(|element| !has(element)),
                "is required, since all or none must stand of",
            ),
            b'C' if has_first && count < elements.len() => (
                elements.iter().find(|element| !has(element)),
                "is required, since the first needs the others of",
            ),
            b'R' if count == 0 => (elements.first(), "or another is required, of"),
            b'L' if has_first && count == 1 => {
                (elements.get(1), "or another is required, since the first needs one more of")
            }
            b'E' if count > 1 => {
                (elements.iter().filter(has).nth(1), "is one too many, since only one may stand of")
            }
            _ => return None,
        };
        Some((*culprit?, what))
    }
}
