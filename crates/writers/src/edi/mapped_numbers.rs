//! Refuses a mapping's numbers that the partner would read as other numbers.

use recordmill_core::JsonKind;
use recordmill_core::decimal::DecimalMarks;
use recordmill_definitions::edi::ElementPosition;

use super::decimal_mark::{mark_of, numeric_components};
use super::position::{position_of, refuse_element};
use super::settings::EdiStandard;
use crate::error::Refusal;
use crate::segments::Fields;
use crate::value::ValueSource;

const GROUPED: &str = "may have a separator of thousands, which the partner would take for a \
    decimal mark; convert it with `dec` in the mapping";
const OTHER_SPELLING: &str = "is not spelt as X12's numbers are, with only a point and a sign in front; convert it with `dec` in the mapping";
const MARK_IN_CENTS: &str = "has a decimal mark, but the element has two implied places; give the \
    hundredths, as `dec_mul(100) | dec_round(0)` does";

/// Whether segments with this tag have amounts, quantities or the like.
#[inline]
pub(super) fn has_numbers(standard: EdiStandard, tag: &[u8]) -> bool {
    match standard {
        EdiStandard::Edifact => numeric_components(tag).is_some(),
        EdiStandard::X12 => !decimal_elements(tag).is_empty() || !cent_elements(tag).is_empty(),
    }
}

pub(super) fn check_numbers(
    standard: EdiStandard,
    tag: &[u8],
    fields: Fields<'_>,
) -> Result<(), Refusal> {
    if !has_numbers(standard, tag) {
        return Ok(());
    }
    for ((key, value), kind) in fields.iter().zip(fields.kinds()) {
        if value.iter().all(u8::is_ascii_digit) {
            continue;
        }
        let Some(position) = position_of(tag, key) else { continue };
        let is_grouped = || kind == JsonKind::Text && may_be_grouped(value, fields.source);
        let problem = match standard {
            EdiStandard::Edifact => edifact_problem(tag, position, is_grouped),
            EdiStandard::X12 => x12_problem(tag, position, value, is_grouped),
        };
        if let Some(problem) = problem {
            return Err(refuse_element(tag, position, value, problem));
        }
    }
    Ok(())
}

fn edifact_problem(
    tag: &[u8],
    position: ElementPosition,
    is_grouped: impl Fn() -> bool,
) -> Option<&'static str> {
    let is_numeric = numeric_components(tag)?.has(position);
    (is_numeric && is_grouped()).then_some(GROUPED)
}

fn x12_problem(
    tag: &[u8],
    position: ElementPosition,
    value: &[u8],
    is_grouped: impl Fn() -> bool,
) -> Option<&'static str> {
    let is_cents = cent_elements(tag).contains(&position.element);
    if !is_cents && !decimal_elements(tag).contains(&position.element) {
        return None;
    }
    if is_cents && mark_of(value).is_some() {
        return Some(MARK_IN_CENTS);
    }
    if is_grouped() {
        return Some(GROUPED);
    }
    has_other_spelling(value).then_some(OTHER_SPELLING)
}

/// Neither standard has a separator of thousands, so `1,234` would be read as little more than one.
fn may_be_grouped(value: &[u8], source: &ValueSource<'_>) -> bool {
    if DecimalMarks::is_ambiguous(value) {
        // Only jq can tell where a text comes from.
        return source.marks_of.is_some()
            && source.marks_for(value).parse(value) != DecimalMarks::EITHER.parse(value);
    }
    let separators = value.iter().filter(|byte| b".,".contains(byte)).count();
    separators > 1 && DecimalMarks::UNKNOWN.parse(value).is_ok()
}

/// Whether it is a number with a comma, with groups or with its sign at the end.
fn has_other_spelling(value: &[u8]) -> bool {
    let value = value.trim_ascii();
    let unsigned = value.strip_prefix(b"-").or(value.strip_prefix(b"+")).unwrap_or(value);
    let is_plain = unsigned.iter().all(|byte| byte.is_ascii_digit() || b".Ee".contains(byte));
    !is_plain && DecimalMarks::EITHER.parse(value).is_ok()
}

/// The elements of X12's type R that hold amounts, quantities, measures and rates.
#[inline]
fn decimal_elements(tag: &[u8]) -> &'static [usize] {
    match tag {
        b"ADX" | b"FST" | b"IT3" | b"SCH" | b"W01" | b"W07" | b"W14" => &[1],
        b"ACK" | b"AMT" | b"BPR" | b"CLM" | b"QTY" | b"SHP" | b"ZA" => &[2],
        b"ADJ" => &[2, 3],
        b"CAS" => &[3, 4, 6, 7, 9, 10, 12, 13, 15, 16, 18, 19],
        b"CLP" => &[3, 4, 5, 12, 13],
        b"CTP" => &[3, 4, 7, 8],
        b"CN1" | b"CTT" => &[2, 3, 5],
        b"CUR" | b"ITD" => &[3],
        b"EB" => &[7, 8, 10],
        b"HCP" => &[2, 3, 5, 7, 12],
        b"ISS" => &[1, 3, 5],
        b"IT1" | b"PO1" | b"SV1" => &[2, 4],
        b"MEA" => &[3, 5, 6],
        b"PLB" => &[4, 6, 8, 10, 12, 14],
        b"PO4" => &[2, 6, 8, 10, 11, 12],
        b"POC" => &[3, 4, 6],
        b"RMR" => &[4, 5, 6, 8],
        b"SAC" => &[7, 8, 10, 11],
        b"SDQ" => &[4, 6, 8, 10, 12, 14, 16, 18, 20, 22],
        b"SLN" => &[4, 6],
        b"SN1" => &[2, 4, 5],
        b"STC" => &[4, 5],
        b"SV2" => &[3, 5, 6, 7],
        b"SV3" => &[2, 6],
        b"SV5" => &[3, 4, 5],
        b"SVC" => &[2, 3, 5, 7],
        b"SVD" => &[2, 5],
        b"TD1" => &[7, 9],
        b"TXI" => &[2, 3, 8],
        b"W03" => &[1, 2],
        b"W12" => &[2, 3, 4],
        _ => &[],
    }
}

/// The elements of X12's type N2, in which `1250` is twelve and a half.
#[inline]
fn cent_elements(tag: &[u8]) -> &'static [usize] {
    match tag {
        b"B3" | b"ITA" => &[7],
        b"BCD" | b"CDD" => &[4],
        b"G33" => &[1],
        b"G72" => &[8],
        b"ITD" => &[8, 10],
        b"L1" => &[4, 5, 6],
        b"L3" => &[5, 6, 7],
        b"SAC" => &[5],
        b"TDS" => &[1, 2, 3, 4],
        _ => &[],
    }
}
