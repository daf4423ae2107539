//! Checks one value: its type, length, code and date.

use recordmill_core::{Charset, Code};

use super::{DataType, ElementPosition, FieldSchema, SegmentSchema};
use crate::edi::standard::Standard;
use crate::edi::syntax::Syntax;

/// How an interchange writes its values.
#[derive(Clone, Copy)]
pub struct ValueSyntax<'a> {
    pub(super) syntax: &'a Syntax,
    pub(super) charset: Charset,
    pub(super) is_x12: bool,
}

impl<'a> ValueSyntax<'a> {
    #[inline]
    pub fn new(standard: &Standard, syntax: &'a Syntax, charset: Charset) -> Self {
        Self { syntax, charset, is_x12: standard.is_x12() }
    }
}

type Flaw = Option<(Code, String)>;

#[expect(clippy::too_many_arguments, reason = "the checker's buffers are borrowed apart")]
#[inline(never)]
pub fn rare_flaw(
    syntax: &Syntax,
    segment: &[u8],
    definition: &SegmentSchema,
    place: ElementPosition,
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
pub fn judge(
    field: &FieldSchema,
    value: &[u8],
    is_ascii: bool,
    charset: Charset,
    is_x12: bool,
) -> Flaw {
    let (len, misfit) = match field.kind {
        _ if field.unused => {
            return Some((Code::SchemaExtraElement, "is not used in this guide".into()));
        }
        DataType::Any if is_ascii || charset.is_single_byte() => (value.len(), None),
        DataType::Any => (charset.decode(value).0.chars().count(), None),
        DataType::Letters => (
            charset.decode(value).0.chars().count(),
            value
                .iter()
                .any(u8::is_ascii_digit)
                .then_some((Code::SchemaCharacter, "may have no digit")),
        ),
        DataType::Number | DataType::Integer => {
            // Neither the sign nor the mark counts toward the length.
            let unsigned = value.strip_prefix(b"-").unwrap_or(value);
            let digits = unsigned.iter().filter(|byte| byte.is_ascii_digit()).count();
            let has_mark = || {
                field.kind == DataType::Number
                    && unsigned.iter().any(|&byte| byte == b'.' || byte == b',' && !is_x12)
            };
            let is_sound = digits > 0
                && (digits == unsigned.len() || digits + 1 == unsigned.len() && has_mark());
            (
                digits,
                (!is_sound).then_some((
                    Code::SchemaCharacter,
                    if field.kind == DataType::Number { "is no number" } else { "is no integer" },
                )),
            )
        }
        DataType::Date => (
            value.len(),
            (!is_date(value))
                .then_some((Code::SchemaDate, "is no date of the form CCYYMMDD or YYMMDD")),
        ),
        DataType::Time => (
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
fn explain(field: &FieldSchema, len: usize, misfit: Option<(Code, &str)>) -> (Code, String) {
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
