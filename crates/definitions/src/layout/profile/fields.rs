//! Builds a node's fields from a profile.

use recordmill_core::JsonLiteral;
use recordmill_core::date::DateFormat;
use recordmill_core::decimal::DecimalMark;
use recordmill_core::number::NumberFormat;
use recordmill_settings::{Align, Field, FieldType, Input, InvalidSettings, Sign, Usage};
use regex::bytes::Regex;
use toml::Spanned;

use super::error::LayoutError;
use crate::layout::field::{CellRepeat, LayoutField, ValueType};

pub(super) fn build_all(
    written: &[Spanned<Field>],
    input: &Input,
) -> Result<Vec<LayoutField>, InvalidSettings> {
    let mut fields = Vec::new();
    for (index, field) in written.iter().enumerate() {
        let at_field = |error: LayoutError| error.in_field(field);
        check(written, index).map_err(at_field)?;
        fields.push(build(field, &fields, input).map_err(at_field)?);
    }
    Ok(fields)
}

/// Checks a field's name, size and place among its node's fields.
fn check(all: &[Spanned<Field>], index: usize) -> Result<(), LayoutError> {
    let field = all[index].get_ref();
    if field.is_gap {
        return Ok(());
    }
    if matches!(field.name.as_str(), "tag" | "segments") {
        return Err(LayoutError::ReservedFieldName);
    }
    if all[..index].iter().any(|earlier| earlier.get_ref().name == field.name) {
        return Err(LayoutError::DuplicateField);
    }
    let width = field.width.map(u32::from);
    let has_type = field.kind != FieldType::Text;
    let fits_usage = match field.usage {
        Usage::Display => true,
        Usage::Float => has_type && matches!(width, Some(4 | 8)),
        Usage::Packed | Usage::Binary | Usage::Unsigned => {
            has_type && matches!(width, Some(1..=16))
        }
    };
    if !fits_usage {
        return Err(LayoutError::BadUsage);
    }
    if field.keep_leading_blanks && (has_type || width.is_none()) {
        return Err(LayoutError::MisplacedLeadingBlanks);
    }
    let is_number = matches!(field.kind, FieldType::Integer | FieldType::Decimal);
    let pads_with_digit = field.pad.is_some_and(|pad| pad.is_ascii_digit());
    if is_number && pads_with_digit && field.align == Some(Align::Left) {
        return Err(LayoutError::DigitsAfterNumber);
    }
    let is_last = index + 1 == all.len();
    if field.rest && (!is_last || width.is_some()) {
        return Err(LayoutError::MisplacedRest);
    }
    Ok(())
}

fn build(
    written: &Spanned<Field>,
    earlier: &[LayoutField],
    input: &Input,
) -> Result<LayoutField, LayoutError> {
    let field = written.get_ref();
    Ok(LayoutField {
        name: field.name.clone(),
        key: JsonLiteral::key(",", &field.name, ""),
        width: field.width.map(|width| width.get() as usize),
        start: earlier.last().map_or(0, |last| last.start + last.width.unwrap_or(0)),
        is_gap: field.is_gap,
        rest: field.rest,
        repeat: build_repeat(field, earlier, input)?,
        announces: field.announces,
        sequence: field.sequence,
        keeps_leading_blanks: field.keep_leading_blanks,
        pattern: field.pattern.as_deref().map(Regex::new).transpose()?,
        value_type: build_value_type(field, input.decimal_mark)?,
        usage: field.usage,
        floats: input.floats.unwrap_or_default(),
        is_national: false,
        new_record: field.new_record,
        sign: field.sign,
        default: field.default.clone(),
        align: field.align,
        pad: field.pad,
        span: written.span(),
    })
}

fn build_repeat(
    field: &Field,
    earlier: &[LayoutField],
    input: &Input,
) -> Result<Option<CellRepeat>, LayoutError> {
    let Some(repeat) = &field.repeat else { return Ok(None) };
    let is_plain_text = field.kind == FieldType::Text && field.width.is_none() && !field.rest;
    let is_first_repeat = earlier.iter().all(|other| other.repeat.is_none());
    if !is_plain_text || !is_first_repeat || input.header == Some(true) {
        return Err(LayoutError::MisplacedRepeat);
    }
    let Some(count) = earlier.iter().position(|other| other.name == repeat.count) else {
        return Err(LayoutError::UnknownRepeatCount(repeat.count.clone()));
    };
    let cells = repeat.cells.map_or(1, |cells| cells.get() as usize);
    Ok(Some(CellRepeat { count, cells }))
}

fn build_value_type(
    field: &Field,
    default_mark: Option<DecimalMark>,
) -> Result<ValueType, LayoutError> {
    let is_numeric = matches!(field.kind, FieldType::Integer | FieldType::Decimal);
    if field.scale.is_some() && field.kind != FieldType::Decimal {
        return Err(LayoutError::MisplacedScale);
    }
    if (field.sign.is_some() || field.decimal_mark.is_some()) && !is_numeric {
        return Err(LayoutError::MisplacedSign);
    }
    if !field.format.is_empty() && field.kind != FieldType::Date {
        return Err(LayoutError::MisplacedFormat);
    }
    Ok(match field.kind {
        FieldType::Text => ValueType::Text,
        FieldType::Date => {
            ValueType::Date(DateFormat::new(&field.format).map_err(LayoutError::DateFormat)?)
        }
        FieldType::Integer | FieldType::Decimal => ValueType::Number(NumberFormat {
            integer: field.kind == FieldType::Integer,
            scale: field.scale.unwrap_or(0).into(),
            zeros: 0,
            overpunch: field.sign == Some(Sign::Overpunch),
            mark: field.decimal_mark.or(default_mark).map(|mark| match mark {
                DecimalMark::Point => b'.',
                DecimalMark::Comma => b',',
            }),
        }),
    })
}
