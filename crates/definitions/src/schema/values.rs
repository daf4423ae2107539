//! Checks one value against its definition: its type, length, code, pattern and date format.

use recordmill_core::{Charset, Code};

use super::dates::{PeriodHyphen, date_picture, fits_period_or_picture, is_date, is_time};
use super::segment::{DataType, FieldSchema, SegmentSchema};
use crate::edi::{ElementPosition, Standard, Syntax};

/// A message lists the codes that an element may have only if they are no more than this.
const MAX_LISTED_CODES: usize = 12;

/// How an interchange writes its values.
#[derive(Clone, Copy)]
pub struct ValueSyntax<'a> {
    pub(super) syntax: &'a Syntax,
    pub(super) charset: Charset,
    is_x12: bool,
}

/// What is wrong with a value.
pub(super) struct ValueFault {
    pub code: Code,
    /// It goes on a sentence that names the value and its element.
    pub problem: String,
}

impl ValueFault {
    #[cold]
    fn new(code: Code, problem: impl Into<String>) -> Self {
        Self { code, problem: problem.into() }
    }

    #[cold]
    fn unused() -> Self {
        Self::new(Code::SchemaExtraElement, "is not used in this guide")
    }
}

/// What the caller has seen of a value's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KnownBytes {
    /// They are all ASCII, so the value's length is their number.
    Ascii,
    Unknown,
}

impl<'a> ValueSyntax<'a> {
    #[inline]
    pub fn new(standard: &Standard, syntax: &'a Syntax, charset: Charset) -> Self {
        Self { syntax, charset, is_x12: standard.is_x12() }
    }

    /// Checks a value's type, length and code. That is enough for a field that
    /// [`SegmentSchema::simple_field`] gives.
    #[inline(always)]
    pub(super) fn check_simple(
        &self,
        field: &FieldSchema,
        value: &[u8],
        known: KnownBytes,
    ) -> Option<ValueFault> {
        if field.unused {
            return Some(ValueFault::unused());
        }
        let characters = || self.charset.decode(value).0.chars().count();
        let (len, has_type) = match field.data_type {
            DataType::Any if known == KnownBytes::Ascii || self.charset.is_single_byte() => {
                (value.len(), true)
            }
            DataType::Any => (characters(), true),
            DataType::Letters => (characters(), !value.iter().any(u8::is_ascii_digit)),
            DataType::Number | DataType::Integer => {
                // Neither the sign nor the decimal mark counts toward the length.
                let unsigned = value.strip_prefix(b"-").unwrap_or(value);
                let digits = unsigned.iter().filter(|byte| byte.is_ascii_digit()).count();
                let is_mark = |&byte: &u8| byte == b'.' || byte == b',' && !self.is_x12;
                let has_one_mark = || {
                    field.data_type == DataType::Number
                        && digits + 1 == unsigned.len()
                        && unsigned.iter().any(is_mark)
                };
                (digits, digits > 0 && (digits == unsigned.len() || has_one_mark()))
            }
            DataType::Date => (value.len(), is_date(value)),
            DataType::Time => (value.len(), is_time(value)),
        };
        if !has_type {
            return Some(type_fault(field.data_type));
        }
        let is_valid = (field.min..=field.max).contains(&len)
            && field.codes.as_ref().is_none_or(|codes| codes.contains(value));
        if is_valid { None } else { Some(length_or_code_fault(field, len)) }
    }

    /// Checks a value in every way, whether or not the definition has a field at `position`.
    /// `segment` begins with the segment's text, in which a date finds the code of its format.
    #[inline(never)]
    pub(super) fn check_fully(
        &self,
        segment: &[u8],
        definition: &SegmentSchema,
        position: ElementPosition,
        value: &[u8],
        scratch: &mut Vec<u8>,
    ) -> Option<ValueFault> {
        let Some(element) = definition.elements.get(position.element - 1) else {
            if definition.is_open {
                return None;
            }
            let problem = format!("is beyond the segment's {} elements", definition.elements.len());
            return Some(ValueFault::new(Code::SchemaExtraElement, problem));
        };
        if element.whole.unused {
            return Some(ValueFault::unused());
        }
        if position.repetition >= element.repeats && !definition.is_open {
            let problem = format!("is beyond the {} that may stand there", element.repeats);
            return Some(ValueFault::new(Code::SchemaTooManyRepetitions, problem));
        }
        let Some(field) = definition.field(position) else {
            if definition.is_open {
                return None;
            }
            let components = element.components.len().max(1);
            let problem = format!("is beyond the element's {components} components");
            return Some(ValueFault::new(Code::SchemaExtraComponent, problem));
        };

        if let Some(fault) = self.check_simple(field, value, KnownBytes::Unknown) {
            return Some(fault);
        }
        if let Some(pattern) = &field.pattern
            && !pattern.is_match(value)
        {
            let problem = format!("does not fit the pattern {pattern}");
            return Some(ValueFault::new(Code::SchemaCharacter, problem));
        }
        let format_position = field.dated_by?;
        let (element, component) = (format_position.element, format_position.component + 1);
        if let Some(format_code) = self.syntax.plain_value(segment, element, component) {
            return self.check_date(value, format_code);
        }
        self.syntax.value(segment, element, component, scratch);
        self.check_date(value, scratch)
    }

    /// Checks a date by the code of its format. Any value fits a code that is not known.
    fn check_date(&self, value: &[u8], format_code: &[u8]) -> Option<ValueFault> {
        let picture = date_picture(format_code)?;
        let hyphen = if self.is_x12 { PeriodHyphen::Required } else { PeriodHyphen::Optional };
        if fits_period_or_picture(picture, value, hyphen) {
            return None;
        }
        let code = if picture.starts_with('H') { Code::SchemaTime } else { Code::SchemaDate };
        Some(ValueFault::new(code, format!("is no date or time of the form {picture}")))
    }
}

#[cold]
fn type_fault(data_type: DataType) -> ValueFault {
    let (code, problem) = match data_type {
        // Every value has the type `Any`, so it never gets here.
        DataType::Any | DataType::Letters => (Code::SchemaCharacter, "may have no digit"),
        DataType::Number => (Code::SchemaCharacter, "is no number"),
        DataType::Integer => (Code::SchemaCharacter, "is no integer"),
        DataType::Date => (Code::SchemaDate, "is no date of the form CCYYMMDD or YYMMDD"),
        DataType::Time => (Code::SchemaTime, "is no time of the form HHMM or HHMMSS"),
    };
    ValueFault::new(code, problem)
}

#[cold]
fn length_or_code_fault(field: &FieldSchema, len: usize) -> ValueFault {
    if len > field.max {
        let problem = format!("has {len} characters, and may have {}", field.max);
        return ValueFault::new(Code::SchemaTooLong, problem);
    }
    match &field.codes {
        Some(codes) if len >= field.min => {
            let allowed = if codes.len() > MAX_LISTED_CODES {
                format!("its {} codes", codes.len())
            } else {
                let mut codes: Vec<_> =
                    codes.iter().map(|code| String::from_utf8_lossy(code)).collect();
                codes.sort();
                codes.join(", ")
            };
            ValueFault::new(Code::SchemaUnknownCode, format!("is not one of {allowed}"))
        }
        _ => {
            let problem = format!("has {len} characters, and needs {}", field.min);
            ValueFault::new(Code::SchemaTooShort, problem)
        }
    }
}

impl SegmentSchema {
    /// The field at `position`, if a check of its type, length and code is all that it needs.
    #[inline(always)]
    pub(super) fn simple_field(&self, position: ElementPosition) -> Option<&FieldSchema> {
        let field = self.field(position)?;
        let is_simple = field.dated_by.is_none()
            && field.pattern.is_none()
            && position.repetition == 0
            && !self.elements[position.element - 1].whole.unused;
        is_simple.then_some(field)
    }

    /// Whether the value fits its place. `segment` begins with the segment's text.
    #[inline(never)]
    pub fn accepts_value(
        &self,
        element: usize,
        component: usize,
        value: &[u8],
        value_syntax: &ValueSyntax<'_>,
        segment: &[u8],
    ) -> bool {
        let position = ElementPosition { element, component, repetition: 0 };
        let fault = match self.simple_field(position) {
            Some(field) => {
                let is_ascii = field.data_type == DataType::Any && value.is_ascii();
                let known = if is_ascii { KnownBytes::Ascii } else { KnownBytes::Unknown };
                value_syntax.check_simple(field, value, known)
            }
            None => value_syntax.check_fully(segment, self, position, value, &mut Vec::new()),
        };
        fault.is_none()
    }
}
