//! Checks a segment's elements against its definition, and raises the faults that it finds.

use recordmill_core::{Code, FaultDetail, FaultPlace, Faults, SchemaFinding, Span, quoted};

use super::rules::{RuleKind, RuleViolation, SyntaxRule};
use super::segment::SegmentSchema;
use super::values::{KnownBytes, ValueFault, ValueSyntax};
use crate::edi::{ByteClass, ElementPosition};

/// An acknowledgement repeats no more of a bad value than this.
const MAX_FINDING_CHARACTERS: usize = 99;

/// Checks the segments of one stretch of input.
pub struct ElementChecker<'a> {
    value_syntax: ValueSyntax<'a>,
    input: &'a [u8],
    /// The value at hand, if it could not be borrowed from the input.
    value: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'a> ElementChecker<'a> {
    pub fn new(value_syntax: ValueSyntax<'a>, input: &'a [u8]) -> Self {
        Self { value_syntax, input, value: Vec::new(), scratch: Vec::new() }
    }

    /// Checks the segment in `span`, which includes its terminator. `number` is its place in its
    /// message.
    ///
    /// This is a hot loop, with one turn for each value. It notes in bit sets which elements and
    /// components are filled, so that a comparison shows whether a required one is missing.
    #[inline]
    pub fn check(
        &mut self,
        definition: &SegmentSchema,
        span: Span,
        number: Option<u64>,
        faults: &mut Faults,
    ) {
        let text = &self.input[..span.end];
        let mut start = span.start;
        let mut element_start = start;
        let mut position = ElementPosition::default();
        let mut filled_elements = 0u128;
        let mut filled_components = 0u64;
        let mut reporter = SegmentReporter { definition, span, number, faults };
        loop {
            let ScannedValue { value, known, end, delimiter, next } =
                scan_value(&self.value_syntax, text, start, &mut self.value);
            if !value.is_empty() && position.element > 0 {
                filled_elements |= 1 << position.element.min(127);
                filled_components |= 1 << position.component.min(63);
                let fault = match definition.simple_field(position) {
                    Some(field) => self.value_syntax.check_simple(field, value, known),
                    None => {
                        let segment = &text[reporter.span.start..];
                        let scratch = &mut self.scratch;
                        self.value_syntax.check_fully(segment, definition, position, value, scratch)
                    }
                };
                if let Some(fault) = fault {
                    let value = self.value_syntax.charset.decode(value).0;
                    reporter.bad_value(&fault, position, start..end, &value);
                }
            }
            if delimiter != ByteClass::Component {
                let element = definition.element(position.element);
                let missing = element.map_or(0, |element| element.required & !filled_components);
                if filled_components != 0 && missing != 0 {
                    reporter.missing_components(missing, position, element_start..end);
                }
                filled_components = 0;
                element_start = next;
            }
            start = next;
            if !position.advance(delimiter) {
                break;
            }
        }
        reporter.check_presence(filled_elements, (start - 1).min(text.len()));
    }
}

struct ScannedValue<'a> {
    /// The value without release characters.
    value: &'a [u8],
    known: KnownBytes,
    /// Where its text ends.
    end: usize,
    delimiter: ByteClass,
    /// Where the next value begins.
    next: usize,
}

/// Reads the value at `start`. Most values are borrowed from `text`; the others go to `buffer`.
#[inline(always)]
fn scan_value<'a>(
    value_syntax: &ValueSyntax<'_>,
    text: &'a [u8],
    start: usize,
    buffer: &'a mut Vec<u8>,
) -> ScannedValue<'a> {
    let syntax = value_syntax.syntax;
    let mut end = start;
    let mut all_bits = 0;
    while let Some(&byte) = text.get(end)
        && syntax.class(byte) == ByteClass::Text
    {
        all_bits |= byte;
        end += 1;
    }
    let delimiter = text.get(end).map_or(ByteClass::Terminator, |&byte| syntax.class(byte));
    if delimiter.ends_value() {
        let known = if all_bits.is_ascii() { KnownBytes::Ascii } else { KnownBytes::Unknown };
        return ScannedValue { value: &text[start..end], known, end, delimiter, next: end + 1 };
    }
    let stop = syntax.read_value(text, start, buffer);
    ScannedValue {
        value: buffer,
        known: KnownBytes::Unknown,
        end: stop.next.saturating_sub(1).max(start),
        delimiter: stop.class,
        next: stop.next,
    }
}

/// What a fault is about.
#[derive(Clone, Copy)]
enum FaultSubject {
    Element(ElementPosition),
    Component(ElementPosition),
}

impl FaultSubject {
    fn element(element: usize) -> Self {
        Self::Element(ElementPosition { element, ..ElementPosition::default() })
    }
}

/// Raises the faults of one segment.
struct SegmentReporter<'a> {
    definition: &'a SegmentSchema,
    span: Span,
    number: Option<u64>,
    faults: &'a mut Faults,
}

impl SegmentReporter<'_> {
    /// Checks required elements and syntax rules. `end` is where the segment's last value ends.
    #[inline(always)]
    fn check_presence(&mut self, filled: u128, end: usize) {
        let missing = self.definition.required & !filled;
        if missing != 0 {
            self.missing_elements(missing, end);
        }
        for rule in &self.definition.rules {
            if let Some(violation) = rule.violation(filled) {
                self.broken_rule(rule, violation, end);
            }
        }
    }

    #[cold]
    fn bad_value(
        &mut self,
        fault: &ValueFault,
        position: ElementPosition,
        span: Span,
        value: &str,
    ) {
        let element = self.definition.element(position.element);
        let is_composite = element.is_some_and(|element| !element.components.is_empty());
        let subject = if is_composite || position.component > 0 {
            FaultSubject::Component(position)
        } else {
            FaultSubject::Element(position)
        };
        self.raise(fault.code, subject, span, value, &fault.problem);
    }

    #[cold]
    fn missing_components(&mut self, missing: u64, position: ElementPosition, span: Span) {
        for component in (0..64).filter(|bit| missing >> bit & 1 == 1) {
            let subject = FaultSubject::Component(ElementPosition { component, ..position });
            self.raise(Code::SchemaMissingElement, subject, span.clone(), "", "is required");
        }
    }

    #[cold]
    fn missing_elements(&mut self, missing: u128, end: usize) {
        for element in (1..128).filter(|bit| missing >> bit & 1 == 1) {
            let subject = FaultSubject::element(element);
            self.raise(Code::SchemaMissingElement, subject, end..end, "", "is required");
        }
    }

    #[cold]
    fn broken_rule(&mut self, rule: &SyntaxRule, violation: RuleViolation, end: usize) {
        let tag = &self.definition.tag;
        let names: Vec<_> =
            rule.elements.iter().map(|number| format!("{tag}{number:02}")).collect();
        let is_exclusion = rule.kind == RuleKind::Exclusion;
        let code = if is_exclusion { Code::SchemaExclusion } else { Code::SchemaCondition };
        let problem = format!("{} {}", violation.problem, names.join(", "));
        self.raise(code, FaultSubject::element(violation.element), end..end, "", &problem);
    }

    fn raise(&mut self, code: Code, subject: FaultSubject, span: Span, value: &str, problem: &str) {
        let definition = self.definition;
        let (FaultSubject::Element(position) | FaultSubject::Component(position)) = subject;
        let whole = definition.element(position.element).map(|element| &element.whole);
        let (field, component) = match subject {
            FaultSubject::Element(_) => (whole, 0),
            FaultSubject::Component(_) => (definition.field(position), position.component + 1),
        };
        self.faults.raise(code, FaultPlace::within(&self.span, span.start), || {
            let key = format!("{}{}", definition.tag, position.suffix());
            let name = match field {
                Some(field) if !field.name.is_empty() => format!(" ({})", field.name),
                _ => String::new(),
            };
            let found =
                if value.is_empty() { String::new() } else { format!("{} in ", quoted(value)) };
            let finding = SchemaFinding {
                element: position.element,
                component,
                repetition: position.repetition + 1,
                id: field.map(|field| field.id.clone()).unwrap_or_default(),
                value: value.chars().take(MAX_FINDING_CHARACTERS).collect(),
                len: span.len(),
                depth: None,
                is_unused: field.is_some_and(|field| field.unused)
                    || whole.is_some_and(|whole| whole.unused),
            };
            let detail = FaultDetail::from(format!("{found}{key}{name} {problem}"))
                .segment(definition.tag.as_bytes(), self.number)
                .element(key);
            FaultDetail { finding: Some(Box::new(finding)), ..detail }
        });
    }
}
