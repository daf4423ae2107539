//! Checks a segment's elements against its definition.

use recordmill_core::{Charset, Code, Detail, Faults, Finding, Place, Span, quoted};

use super::{Field, Kind, Position, Rule, Segment};
use crate::edi::decoder::EdiDecoder;
use crate::edi::syntax::{Class, Syntax};

pub struct Checker<'a> {
    pub syntax: &'a Syntax,
    pub charset: Charset,
    pub is_x12: bool,
    pub input: &'a [u8],
    value: Vec<u8>,
    other: Vec<u8>,
}

/// The segment that is being checked.
struct Subject<'a> {
    definition: &'a Segment,
    span: Span,
    position: Option<u64>,
    faults: &'a mut Faults,
}

impl<'a> Checker<'a> {
    pub fn new(syntax: &'a Syntax, charset: Charset, is_x12: bool, input: &'a [u8]) -> Self {
        Self { syntax, charset, is_x12, input, value: Vec::new(), other: Vec::new() }
    }

    /// `span` has the segment with its terminator.
    #[inline]
    pub fn check(
        &mut self,
        definition: &Segment,
        span: Span,
        position: Option<u64>,
        faults: &mut Faults,
    ) {
        let (syntax, text) = (self.syntax, &self.input[..span.end]);
        let (mut at, mut place) = (span.start, Position::default());
        let mut subject = Subject { definition, span, position, faults };
        // A bit for each element that is filled, and for each component of the present one.
        let (mut elements, mut components, mut element_start) = (0u128, 0u64, at);
        loop {
            let (start, mut high) = (at, 0);
            while let Some(&byte) = text.get(at).filter(|&&byte| syntax.class(byte) == Class::Text)
            {
                (high, at) = (high | byte, at + 1);
            }
            let (mut class, mut end) =
                (text.get(at).map_or(Class::Terminator, |&byte| syntax.class(byte)), at);
            let mut value = &text[start..end];
            at += 1;
            if class as u8 >= Class::Release as u8 {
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
            if class != Class::Component {
                let lacking = definition
                    .elements
                    .get(place.element.wrapping_sub(1))
                    .map_or(0, |element| element.required & !components);
                if components != 0 && lacking != 0 {
                    subject.lacks(
                        Code::SchemaMissingElement,
                        (0..64)
                            .filter(|bit| lacking >> bit & 1 == 1)
                            .map(|component| Position { component, ..place }),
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

fn whole(element: usize) -> Position {
    Position { element, ..Position::default() }
}

impl Subject<'_> {
    #[cold]
    fn raise(&mut self, code: Code, place: Position, span: Span, value: &str, what: &str) {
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
        place: Position,
        is_component: bool,
        span: Span,
        value: &str,
        what: &str,
    ) {
        let Subject { definition, position, .. } = *self;
        let field = if is_component {
            definition.field(place)
        } else {
            definition.elements.get(place.element.wrapping_sub(1)).map(|element| &element.whole)
        };
        self.faults.raise(code, Place::within(&self.span, span.start), || {
            let key = format!("{}{}", definition.tag, place.suffix());
            let name = field
                .filter(|field| !field.name.is_empty())
                .map(|field| format!(" ({})", field.name))
                .unwrap_or_default();
            let found =
                if value.is_empty() { String::new() } else { format!("{} in ", quoted(value)) };
            let finding = Finding {
                element: place.element,
                component: if is_component { place.component + 1 } else { 0 },
                repetition: place.repetition + 1,
                id: field.map(|field| field.id.clone()).unwrap_or_default(),
                value: value.chars().take(99).collect(),
                len: span.len(),
            };
            Detail {
                finding: Some(Box::new(finding)),
                ..Detail::from(format!("{found}{key}{name} {what}"))
                    .segment(definition.tag.as_bytes(), position)
                    .element(key)
            }
        });
    }

    #[cold]
    fn lacks(
        &mut self,
        code: Code,
        places: impl Iterator<Item = Position>,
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
    fn breach(&self, filled: u128) -> Option<(usize, &'static str)> {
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

/// What can be told of a value by its length and the delimiter after it.
#[derive(Clone, Copy)]
pub struct Glance {
    /// Any value up to this length fits.
    pub longest: u16,
    pub is_required: bool,
    /// Whether a later component is required.
    pub needs_more: bool,
}

impl Glance {
    pub const DOUBTFUL: Self = Self { longest: 0, is_required: false, needs_more: false };

    pub(super) fn all(segment: &Segment) -> Vec<Self> {
        let glance = |place: usize| {
            let (position, element) = (
                Position { element: place / 16, component: place % 16, repetition: 0 },
                segment.elements.get((place / 16).wrapping_sub(1)),
            );
            let is_free = |field: &Field| {
                field.kind == Kind::Any
                    && field.min <= 1
                    && !field.unused
                    && field.codes.is_none()
                    && field.pattern.is_none()
                    && field.dated_by.is_none()
            };
            let longest = match segment.field(position) {
                _ if element.is_some_and(|element| element.whole.unused) => 0,
                Some(field) if is_free(field) => field.max,
                None if segment.is_open => usize::MAX,
                _ => 0,
            };
            let required = element.map_or(0, |element| element.required >> position.component);
            Self {
                longest: longest.try_into().unwrap_or(u16::MAX),
                is_required: required & 1 == 1,
                needs_more: required > 1,
            }
        };
        (0..16 * (segment.elements.len() + if segment.is_open { 12 } else { 1 }))
            .map(glance)
            .collect()
    }
}

impl Segment {
    /// Whether the value fits its place. `text` begins with the segment.
    #[inline(never)]
    pub(in crate::edi) fn admits(
        &self,
        element: usize,
        component: usize,
        value: &[u8],
        decoder: &EdiDecoder,
        text: &[u8],
    ) -> bool {
        let (place, is_x12) =
            (Position { element, component, repetition: 0 }, decoder.dialect.is_x12());
        match self.field(place) {
            Some(field)
                if field.dated_by.is_none()
                    && field.pattern.is_none()
                    && !self.elements[element - 1].whole.unused =>
            {
                judge(
                    field,
                    value,
                    field.kind == Kind::Any && value.is_ascii(),
                    decoder.charset,
                    is_x12,
                )
            }
            _ => rare_flaw(
                &decoder.syntax,
                text,
                self,
                place,
                value,
                decoder.charset,
                is_x12,
                &mut Vec::new(),
            ),
        }
        .is_none()
    }

    /// Whether those elements may stand together that have a bit in `filled`.
    #[inline(always)]
    pub(in crate::edi) fn is_content_with(&self, filled: u128) -> bool {
        self.required & !filled == 0 && self.rules.iter().all(|rule| rule.breach(filled).is_none())
    }
}

type Flaw = Option<(Code, String)>;

#[expect(clippy::too_many_arguments, reason = "the checker's buffers are borrowed apart")]
#[inline(never)]
fn rare_flaw(
    syntax: &Syntax,
    segment: &[u8],
    definition: &Segment,
    place: Position,
    value: &[u8],
    charset: Charset,
    is_x12: bool,
    other: &mut Vec<u8>,
) -> Flaw {
    let Some(element) = definition.elements.get(place.element - 1) else {
        return (!definition.is_open).then(|| {
            (
                Code::SchemaExtraElement,
                format!("is beyond the segment's {} elements", definition.elements.len()),
            )
        });
    };
    let field = match definition.field(place) {
        _ if element.whole.unused => {
            return Some((Code::SchemaExtraElement, "is not used in this guide".into()));
        }
        _ if place.repetition >= element.repeats && !definition.is_open => {
            return Some((
                Code::SchemaTooManyRepetitions,
                format!("is beyond the {} that may stand there", element.repeats),
            ));
        }
        None => {
            return (!definition.is_open).then(|| {
                (
                    Code::SchemaExtraComponent,
                    format!(
                        "is beyond the element's {} components",
                        element.components.len().max(1)
                    ),
                )
            });
        }
        Some(field) => field,
    };
    judge(field, value, false, charset, is_x12).or_else(|| {
        if let Some(pattern) = field.pattern.as_ref().filter(|pattern| !pattern.is_match(value)) {
            return Some((Code::SchemaCharacter, format!("does not fit the pattern {pattern}")));
        }
        let at = field.dated_by?;
        syntax.value(segment, at.element, at.component + 1, other);
        let picture = PICTURES.iter().find(|(code, _)| code.as_bytes() == other)?.1;
        let fits = match picture.split_once('-') {
            None => fits_picture(picture, value),
            // EDIFACT writes a period without its hyphen.
            Some((half, _)) => value.split_at_checked(half.len()).is_some_and(|(first, rest)| {
                fits_picture(half, first)
                    && rest
                        .strip_prefix(b"-")
                        .or((!is_x12).then_some(rest))
                        .is_some_and(|last| fits_picture(half, last))
            }),
        };
        (!fits).then(|| {
            (
                if picture.starts_with('H') { Code::SchemaTime } else { Code::SchemaDate },
                format!("is no date or time of the form {picture}"),
            )
        })
    })
}

/// The commonest codes of EDIFACT's element 2379 and X12's 1250.
const PICTURES: [(&str, &str); 15] = [
    ("102", "CCYYMMDD"),
    ("203", "CCYYMMDDHHMM"),
    ("D8", "CCYYMMDD"),
    ("101", "YYMMDD"),
    ("201", "YYMMDDHHMM"),
    ("202", "YYMMDDHHMMSS"),
    ("204", "CCYYMMDDHHMMSS"),
    ("401", "HHMM"),
    ("402", "HHMMSS"),
    ("717", "YYMMDD-YYMMDD"),
    ("718", "CCYYMMDD-CCYYMMDD"),
    ("D6", "YYMMDD"),
    ("DT", "CCYYMMDDHHMM"),
    ("RD8", "CCYYMMDD-CCYYMMDD"),
    ("TM", "HHMM"),
];

fn fits_picture(picture: &str, value: &[u8]) -> bool {
    let Some((date, time)) = value
        .split_at_checked(picture.find('H').unwrap_or(picture.len()))
        .filter(|_| value.len() == picture.len())
    else {
        return false;
    };
    (date.is_empty() || is_date(date)) && (time.is_empty() || is_time(time))
}

fn number(digits: &[u8]) -> i16 {
    digits.iter().fold(0, |number, digit| number * 10 + i16::from(digit - b'0'))
}

fn is_date(value: &[u8]) -> bool {
    if !matches!(value.len(), 6 | 8) || !value.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let (year, rest) = value.split_at(value.len() - 4);
    jiff::civil::Date::new(
        number(year) + if year.len() == 2 { 2000 } else { 0 },
        number(&rest[..2]) as i8,
        number(&rest[2..]) as i8,
    )
    .is_ok()
}

fn is_time(value: &[u8]) -> bool {
    matches!(value.len(), 4 | 6..=8)
        && value.iter().all(u8::is_ascii_digit)
        && value.chunks(2).zip([24, 60, 60]).all(|(part, limit)| number(part) < limit)
}

#[inline(always)]
fn judge(field: &Field, value: &[u8], is_ascii: bool, charset: Charset, is_x12: bool) -> Flaw {
    let (len, misfit) = match field.kind {
        _ if field.unused => {
            return Some((Code::SchemaExtraElement, "is not used in this guide".into()));
        }
        Kind::Any if is_ascii || charset.is_single_byte() => (value.len(), None),
        Kind::Any => (charset.decode(value).0.chars().count(), None),
        Kind::Letters => (
            charset.decode(value).0.chars().count(),
            value
                .iter()
                .any(u8::is_ascii_digit)
                .then_some((Code::SchemaCharacter, "may have no digit")),
        ),
        Kind::Number | Kind::Integer => {
            // Neither the sign nor the mark counts toward the length.
            let unsigned = value.strip_prefix(b"-").unwrap_or(value);
            let digits = unsigned.iter().filter(|byte| byte.is_ascii_digit()).count();
            let has_mark = || {
                field.kind == Kind::Number
                    && unsigned.iter().any(|&byte| byte == b'.' || byte == b',' && !is_x12)
            };
            let is_sound = digits > 0
                && (digits == unsigned.len() || digits + 1 == unsigned.len() && has_mark());
            (
                digits,
                (!is_sound).then_some((
                    Code::SchemaCharacter,
                    if field.kind == Kind::Number { "is no number" } else { "is no integer" },
                )),
            )
        }
        Kind::Date => (
            value.len(),
            (!is_date(value))
                .then_some((Code::SchemaDate, "is no date of the form CCYYMMDD or YYMMDD")),
        ),
        Kind::Time => (
            value.len(),
            (!is_time(value))
                .then_some((Code::SchemaTime, "is no time of the form HHMM or HHMMSS")),
        ),
    };
    let is_sound = misfit.is_none()
        && (field.min..=field.max).contains(&len)
        && field.codes.as_ref().is_none_or(|codes| codes.contains(value));
    (!is_sound).then(|| explain(field, len, misfit))
}

#[cold]
fn explain(field: &Field, len: usize, misfit: Option<(Code, &str)>) -> (Code, String) {
    match (misfit, &field.codes) {
        (Some((code, what)), _) => (code, what.into()),
        _ if len > field.max => {
            (Code::SchemaTooLong, format!("has {len} characters, and may have {}", field.max))
        }
        (_, Some(codes)) if len >= field.min && codes.len() <= 12 => {
            let mut codes: Vec<_> =
                codes.iter().map(|code| String::from_utf8_lossy(code)).collect();
            codes.sort();
            (Code::SchemaUnknownCode, format!("is not one of {}", codes.join(", ")))
        }
        (_, Some(codes)) if len >= field.min => {
            (Code::SchemaUnknownCode, format!("is not one of its {} codes", codes.len()))
        }
        _ => (Code::SchemaTooShort, format!("has {len} characters, and needs {}", field.min)),
    }
}
